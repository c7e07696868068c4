"""A cell with its topics and its store as plain lists, so that any past can be cut out of it."""

import json
import zlib
from collections import defaultdict
from typing import NamedTuple

from placerd.core.exchange import Input
from placerd.core.records.tables import TABLES
from placerd.recovery.losses import Loss, Losses
from placerd.recovery.published import Published
from placerd.recovery.rebuild import Rebuild
from placerd.recovery.report import describe
from placerd_consumers.history import Span
from tests.properties.lifecycle.drivers import ALL_READINGS, never, raise_failures
from tests.properties.lifecycle.ledger import cell_from

PARTITIONS = 3


class Stored(NamedTuple):
    """What Redis holds."""

    records: dict
    positions: dict
    outbox: list


EMPTY = Stored({table: {} for table in TABLES}, {}, [])


def partition_of(key):
    return zlib.crc32(key or b"") % PARTITIONS


def laid_over(records, changes):
    merged = {table: records[table] | changes.get(table, {}) for table in TABLES}
    return {table: {key: row for key, row in merged[table].items() if row} for table in TABLES}


class World:
    def __init__(self):
        self.inputs = defaultdict(list)  # by topic and partition
        self.outputs = defaultdict(list)
        self.firsts = defaultdict(int)  # the offsets before which retention has removed all
        self.now_ms = 1
        self.past = []
        self.plan = []  # of the last recovery
        self.start(EMPTY)

    def start(self, stored):
        """As a daemon does."""
        self.records, self.positions = stored.records, defaultdict(int, stored.positions)
        self.cell = cell_from(stored.records)
        self.publish(stored.outbox)
        self.cell.lead(self.now_ms)

    def copy_of_topics(self):
        other = World()
        other.inputs.update((at, list(log)) for at, log in self.inputs.items())
        other.outputs.update((at, list(log)) for at, log in self.outputs.items())
        other.now_ms = self.now_ms
        return other

    def produce(self, event, key=None):
        topic = "control" if "id" in event else "heartbeats"
        if event["type"] in ("workload.place", "workload.release") and "pin" not in event:
            topic = "requests"
        key = (key or event.get("node") or event.get("workload") or event["type"]).encode()
        partition, self.now_ms = partition_of(key), self.now_ms + 1
        log = self.inputs[topic, partition]
        log.append(Input(json.dumps(event).encode(), topic, partition, len(log), self.now_ms, key))

    def send(self, *events):
        for event in events:
            if event["type"] == "clock":
                self.pass_time(event["time"] * 1000 - self.now_ms)
            else:
                self.produce(event)
            self.work()

    def pass_time(self, elapsed_ms):
        self.now_ms += max(1, elapsed_ms)
        self.cell.listened(dict.fromkeys(range(PARTITIONS), 0))
        self.cell.advance(self.now_ms)
        self.cell.listened(dict.fromkeys(range(PARTITIONS), max(1, elapsed_ms)))

    def work(self):
        """Handle all input, commit and publish."""
        self.cell.advance(self.now_ms)
        waiting = [r for at, log in self.inputs.items() for r in log[self.position(at) :]]
        for record in sorted(waiting, key=lambda record: record.time_ms):
            self.cell.handle(record)
            self.positions[record.topic, record.partition] = record.offset + 1
        self.cell.settle(never)
        self.cell.assess(never)
        raise_failures(self.cell)
        self.cell.checkpoint(ALL_READINGS)
        batch = self.cell.batch()
        self.cell.commit()
        self.records = laid_over(self.records, batch.records)
        self.past.append(Stored(self.records, dict(self.positions), batch.outputs))
        self.publish(batch.outputs)

    def position(self, at):
        return max(self.positions[at], self.firsts[at])

    def publish(self, outputs):
        for output in outputs:
            self.outputs[output.topic, partition_of(output.key)].append(output)

    def said(self):
        """Every output by seq. One that was published twice must have the same bytes."""
        values = {}
        for output in (each for log in self.outputs.values() for each in log if each.value):
            assert values.setdefault(output.seq, output.value) == output.value, "a seq was reused"
        return [json.loads(values[seq]) for seq in sorted(values)]

    def recover(self, stored):
        """What `placerd recover` would store, and what it could not rebuild."""
        cell, losses = cell_from(stored.records), Losses()
        spans = [Span(*at, self.firsts[at], len(log)) for at, log in self.outputs.items()]
        published = Published(cell.seq, stored.outbox, spans)
        for span in spans:
            for offset, output in list(enumerate(self.outputs[span[:2]]))[span.first :]:
                published.take(span, offset, output.key, output.value)
        if not published.is_ahead:
            return stored, losses
        starts = {at: max(stored.positions.get(at, 0), self.firsts[at]) for at in self.inputs}
        for at, start in starts.items():
            if start > stored.positions.get(at, 0):
                losses.add(Loss.INPUT, str(at))
        inputs = [record for at, log in self.inputs.items() for record in log[starts[at] :]]
        requests = [record for record in inputs if record.topic != "heartbeats"]
        rebuild = Rebuild(cell, published, requests, losses, self.now_ms)
        for record in inputs:
            if record.topic == "heartbeats":
                rebuild.hear(record)
        rebuilt = rebuild.finish()
        raise_failures(cell)
        self.plan = describe(cell, published, stored.records, rebuilt, losses)
        positions = starts | {at: offset for at, (offset, _) in rebuilt.positions.items()}
        return Stored(laid_over(stored.records, rebuilt.records), positions, rebuilt.outbox), losses
