"""What is undone leaves no trace: not in the records, the answers or any later decision."""

import json
from collections import Counter
from functools import partial

import orjson
import pytest

from placerd.core.cell import Cell
from placerd.core.exchange import Input
from placerd.core.records.tables import TABLES
from tests.properties.scenarios import large_fleet, small_fleet
from tests.properties.seeds import for_scenarios
from tests.support.stories.changes import change_story
from tests.support.stories.sharing import sharing_story

QUESTIONS = ["query.nodes", "query.workloads", "query.domains", "query.rules", "query.risks"]
UNCOMPARED = {"cell": None, "ids": None}  # a rejection uses up a seq and an id


def timed(story, random):
    events, time = [], 1
    for event in story(random):
        time = event.get("time", time)
        if event["type"] != "clock":
            events.append({k: v for k, v in event.items() if k != "generation"} | {"time": time})
    return events


FLEETS = pytest.mark.parametrize(
    ("count", "make"),
    [
        (12, partial(small_fleet, lifecycle=True)),
        (2, partial(large_fleet, lifecycle=True)),
        pytest.param(3, partial(timed, change_story), marks=pytest.mark.stories),
        pytest.param(2, partial(timed, sharing_story), marks=pytest.mark.stories),
    ],
    ids=["small", "large", "changes", "sharing"],
)


def never():
    return False


class StoredCell:
    """A cell whose batches are kept as the daemon's store would keep them."""

    def __init__(self):
        self.cell = Cell("main")
        self.cell.lead(0)
        self.stored = {table: {} for table in TABLES}
        self.now_ms = 0

    def handle(self, event):
        time_ms = event["time"] * 1000
        is_report = event["type"] in ("node.heartbeat", "replica.status")
        self.cell.advance(time_ms)
        self.cell.settle(never)
        topic = "heartbeats" if is_report else "control"
        self.cell.handle(Input(json.dumps(event).encode(), topic, 0, 0, time_ms))
        self.cell.settle(never)
        self.cell.assess(never)

    def commit(self):
        self.cell.checkpoint(1000)
        batch = self.cell.batch()
        self.cell.commit()
        for table, records in batch.records.items():
            merged = self.stored[table] | records
            self.stored[table] = {key: value for key, value in merged.items() if value is not None}
        return batch

    def send(self, event):
        self.handle(event)
        self.now_ms = event["time"] * 1000
        return self.commit()

    def lead(self):
        self.cell.lead(self.now_ms)

    def answers(self):
        asked = (json.dumps({"type": question}).encode() for question in QUESTIONS)
        answers = [self.cell.ask(question) for question in asked]
        assert not any("error" in answer for answer in answers)
        return orjson.loads(orjson.dumps(answers))


def published(batch):
    outputs = [json.loads(output.value) for output in batch.outputs if output.value]
    assert not any(output["type"] == "dead_letter" for output in outputs), outputs
    return outputs


@FLEETS
def test_a_batch_that_is_rolled_back_never_happened(count, make):
    def check(events):
        plain, undone = StoredCell(), StoredCell()
        for position, event in enumerate(events):
            if position % 5 == 0 and "id" in event:
                for other in reversed(events[position : position + 8]):
                    undone.handle(other | {"time": event["time"]})
                undone.cell.rollback()
                assert undone.cell.batch().outputs == []
                assert undone.answers() == plain.answers()
                undone.lead()
                plain.lead()
            assert published(undone.send(event)) == published(plain.send(event)), event
            assert undone.stored == plain.stored, event

    for_scenarios(count, make, check)


def unnumbered(value):
    """Without what depends on `seq`, which even a preview uses up."""
    if isinstance(value, list):
        return list(map(unnumbered, value))
    if isinstance(value, dict):
        return {
            k: unnumbered(v) for k, v in value.items() if k not in ("seq", "generation", "as_of")
        }
    return value


def is_rejection(outputs, event):
    own = [each for each in outputs if "id" in event and each.get("request") == event["id"]]
    return bool(own) and own[0]["outcome"] == "rejected" and not event.get("wait_s")


@FLEETS
def test_dry_runs_and_rejections_change_nothing(count, make):
    seen = Counter()

    def check(events):
        plain, tried = StoredCell(), StoredCell()
        for event in events:
            tick = {"type": "replica.status", "node": "none", "workload": "none", "replica": 0}
            tick |= {"state": "started", "time": event["time"]}
            assert unnumbered(published(tried.send(tick))) == unnumbered(
                published(plain.send(tick))
            )
            if "id" in event:
                before = dict(tried.stored)
                (preview,) = published(tried.send(event | {"dry_run": True}))
                assert tried.stored | {"cell": None} == before | {"cell": None}, event
                if event.get("dry_run"):
                    continue
            before = dict(tried.stored)
            outputs = published(tried.send(event))
            if len(outputs) == 1 and is_rejection(outputs, event):
                assert preview["outcome"] == "rejected"
                assert tried.stored | UNCOMPARED == before | UNCOMPARED, event
                seen["rejected"] += 1
            else:
                assert unnumbered(outputs) == unnumbered(published(plain.send(event))), event
        assert unnumbered(tried.answers()) == unnumbered(plain.answers())

    for_scenarios(count, make, check)

    assert seen["rejected"] > count


@FLEETS
def test_a_cell_loaded_from_the_records_decides_alike(count, make):
    def check(events):
        leader, standby, restarted = StoredCell(), StoredCell(), StoredCell()
        standby.cell.loaded()
        for event in events[:-15]:
            standby.cell.load(leader.send(event).records)
        restarted.cell.load(leader.stored)
        restarted.cell.loaded()
        for each in (leader, standby, restarted):
            each.now_ms, each.stored = leader.now_ms, dict(leader.stored)
            assert each.answers() == leader.answers()
            each.lead()
        for event in events[-15:]:
            outputs = published(leader.send(event))
            for each in (standby, restarted):
                assert published(each.send(event)) == outputs, event
                assert each.stored == leader.stored, event

    for_scenarios(count, make, check)


@FLEETS
def test_a_new_leader_finds_nothing_left_to_do(count, make):
    """A running leader revisits only what an event touched, whereas a new one looks at it all."""

    def check(events):
        leader, successor = StoredCell(), Cell("main")
        successor.loaded()
        for event in events:
            successor.load(leader.send(event).records)
            successor.lead(leader.now_ms)
            successor.settle(never)
            successor.assess(never)
            assert published(successor.batch()) == [], event
            successor.rollback()

    for_scenarios(count, make, check)
