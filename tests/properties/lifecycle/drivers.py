"""The two ways to run a cell: as a replay does, and as the daemon does."""

import json
from random import Random

from placerd.core.exchange import read_ahead
from placerd.core.replay import Replay
from tests.properties.lifecycle.ledger import Ledger, cell_from, new_cell
from tests.support.stories.whole_sets import WholeSets

PARTITIONS = range(3)
ALL_READINGS = 1000


def never():
    return False


def ask(cell, kind, **fields):
    answer = cell.ask(json.dumps({"type": f"query.{kind}", **fields}).encode())
    assert "error" not in answer, answer
    return json.loads(json.dumps(answer))


def handle(cell, event, partition=0):
    topic = "control" if "id" in event else "heartbeats"
    cell.handle(read_ahead(json.dumps(event).encode(), topic, partition, 0, cell.state.now_ms))


def drain_outputs(cell):
    """Lets a copy's moves happen, and takes what it has published."""
    cell.settle(never)
    outputs = [json.loads(output.value) for output in cell.state.outputs if output.value]
    cell.commit()
    raise_failures(cell)
    return outputs


def raise_failures(cell):
    if cell.failures:
        raise cell.failures[0]


class Replayed(Replay):
    def __init__(self):
        super().__init__(new_cell())
        self.ledger = Ledger()
        self._sets = WholeSets()

    def on_batch(self):
        raise_failures(self.cell)
        self.cell.checkpoint(ALL_READINGS)
        self.ledger.take(self.cell.batch())
        state = self.cell.state
        outage = state.firing.get("main", {}).get("mass_outage")
        if outage and state.now_ms - outage.since_ms > state.policy.replace_after_s * 1000:
            self.ledger.seen["long outage"] += 1

    def send(self, event):
        """The outputs that the event causes."""
        return [self._sets.read(json.loads(line)) for line in self.feed(json.dumps(event).encode())]


class Daemon:
    """Works in short slices, loses commits, and hands over to its standby, all at random."""

    def __init__(self):
        self.random = Random(0)
        self.ledger = Ledger()
        self.cell, self.standby = cell_from({}), cell_from({})
        self.now_ms = 0
        self.unsent = []  # the events since the last commit, which Kafka would deliver again
        self.cell.lead(0)

    def send(self, event):
        self.random.seed(json.dumps(event))  # so that a shortened story fails in the same way
        self._take(event)
        if self.random.random() < 0.6:
            self._work()
        if self.random.random() < 0.06:
            self._lose_batch()
        if self.random.random() < 0.5:
            self.commit()

    def _take(self, event):
        if event["type"] != "clock":
            self.unsent.append(event)
            moved = self.random.random() < 0.05
            handle(self.cell, event, (sum(map(ord, event.get("node", ""))) + moved) % 3)
            return
        elapsed_ms = event["time"] * 1000 - self.now_ms
        self.now_ms += elapsed_ms
        self.cell.listened(dict.fromkeys(PARTITIONS, 0))
        self.cell.advance(self.now_ms)
        self.cell.listened({p: elapsed_ms for p in PARTITIONS if self.random.random() < 0.9})

    def _out_of_time(self):
        return self.random.random() < 0.7

    def _work(self):
        self.cell.advance(self.now_ms)
        is_unsettled = self.cell.settle(self._out_of_time)
        return self.cell.assess(self._out_of_time) or is_unsettled

    def _lose_batch(self):
        self.cell.checkpoint(1)
        self.cell.rollback()
        if self.random.random() < 0.5:
            self.cell, self.standby = self.standby, cell_from(self.ledger.records)
        self.cell.lead(self.now_ms)
        events, self.unsent = self.unsent, []
        for event in events:
            self._take(event)

    def commit(self, readings=1):
        raise_failures(self.cell)
        self.cell.checkpoint(readings)
        batch = self.cell.batch()
        self.ledger.take(batch)
        self.standby.load(batch.records)
        self.cell.commit()
        self.unsent.clear()

    def come_to_rest(self):
        while self._work():
            self.commit()
        if self.cell.survey_due():
            self.cell.begin_survey()
            self.cell.accept_survey(self.cell.survey())
        self.commit(ALL_READINGS)
