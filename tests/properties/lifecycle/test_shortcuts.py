"""The shortcuts for simple events change no output and no stored record."""

import json
from collections import Counter
from itertools import groupby
from random import Random

import pytest

from placerd.core import decisions, express, step
from placerd.core.exchange import Limits, read_ahead
from placerd.core.risks.dirty_set import DirtySet
from placerd.placement.choose import fit_cache
from placerd.placement.plan.rejections import Rejections
from tests.properties.lifecycle.drivers import never
from tests.properties.lifecycle.ledger import new_cell
from tests.properties.lifecycle.stories import Story, plain_story, story
from tests.properties.seeds import EFFORT
from tests.support.stories.changes import change_story
from tests.support.stories.sharing import sharing_story


class Rush(Story):
    """Bursts of new workloads of a few kinds, among all else that happens to a fleet."""

    def place(self):
        if self.random.random() < 0.6:
            kinds = [self.constraints(), self.constraints(), {"needs": self.needs()}]
            for _ in range(self.pick([2, 5, 12])):
                self.tell(self.newcomer(self.pick(kinds)))
                if self.random.random() < 0.1:  # its id again, which the cell may have forgotten
                    self.told.append(self.pick([e for e in self.told[-8:] if "id" in e]))
        return super().place()

    def newcomer(self, fields):
        name = self.pick([f"new-{self.count}"] * 4 + self.workloads)
        rare = self.some(
            labels=(0.2, [{"app": "web"}, {"app": "db", "tenant": "acme"}]),
            data=(0.1, [{"image": "x"}]),
            wait_s=(0.1, [120]),
            if_generation=(0.1, [0, 3]),
            min_replicas=(0.05, [0]),
            explain=(0.05, [0, 2]),
        )
        return {"type": "workload.place", "workload": name, **fields, **rare}


def as_input(event, now_ms):
    topic = "control" if "id" in event else "heartbeats"
    return read_ahead(json.dumps(event).encode(), topic, 0, 0, now_ms - 1, None, b"trace")


def batch_of(events, limits):
    leader, now_ms = new_cell(limits), 0
    leader.lead(0)
    for is_clock, run in groupby(events, lambda event: event["type"] == "clock"):
        if is_clock:
            time_ms = list(run)[-1]["time"] * 1000
            leader.listened({0: time_ms - now_ms})
            leader.advance(now_ms := time_ms)
        else:
            records = [as_input(event, now_ms) for event in run]
            assert leader.handle_all(records, never) == len(records)
        leader.settle(never)
        leader.assess(never)
    assert leader.failures == []
    leader.checkpoint(len(events))
    records, outputs = leader.batch()
    # Risks that are found together may be found in any order.
    risks = [json.loads(o.value) | {"seq": 0} for o in outputs if o.type == "risk"]
    others = [output for output in outputs if output.topic != "risks"]
    return records, others, sorted(risks, key=lambda risk: risk["key"])


def asked_twice(events):
    for event in events:
        yield event
        if event["type"] == "workload.place" and "wait_s" not in event:
            yield event | {"id": f"{event['id']}-again"}


def stories():
    tight = Limits(remembered_ids=4, waiting_requests=2, workloads=12, replicas=14)
    for seed in range(int(14 * EFFORT)):
        yield story(Random(seed)), Limits()
        yield plain_story(Random(seed)), Limits()
        yield Rush(Random(seed)).events(90), Limits()
        yield Rush(Random(f"tight {seed}")).events(60), tight
        if seed % 3 == 0:
            yield change_story(Random(seed)), Limits()
        if seed % 6 == 0:
            yield list(asked_twice(sharing_story(Random(seed)))), Limits()


def count_shortcuts(monkeypatch):
    taken, rejected = Counter(), []
    take_run = step._take_run
    place = Rejections.place

    def counting_runs(scheduler, *rest):
        placed = take_run(scheduler, *rest)
        taken["in runs"] += placed * (placed > 1)
        taken["beside tasks"] += placed * bool(scheduler.runner.queue.tasks)
        return placed

    def counting_repeats(*arguments):
        plan = place(*arguments)
        taken["repeated rejections"] += any(plan is earlier for earlier in rejected[-5:])
        rejected.append(plan)
        return plan

    monkeypatch.setattr(step, "_take_run", counting_runs)
    monkeypatch.setattr(Rejections, "place", counting_repeats)
    return taken


@pytest.mark.stories
def test_the_outputs_and_records_are_those_of_the_long_way(monkeypatch):
    told, taken = list(stories()), count_shortcuts(monkeypatch)
    quick = [batch_of(*each) for each in told]
    assert min(taken.values()) > 10

    monkeypatch.setattr(express, "may_take", lambda *_: False)
    monkeypatch.setattr(step, "_may_join_run", lambda *_: False)
    monkeypatch.setattr(step, "_is_inert", lambda *_: False)
    monkeypatch.setattr(DirtySet, "_sound_among", lambda *_: [])
    monkeypatch.setattr(Rejections, "_rests_on_spec_alone", lambda *_: False)
    monkeypatch.setattr(fit_cache, "_FEW_ROWS", 0)
    for batch, each in zip(quick, told, strict=True):
        assert batch_of(*each) == batch


def test_a_run_stops_when_time_is_out():
    leader = new_cell()
    leader.lead(0)
    places = [{"type": "workload.place", "id": name, "workload": name} for name in "abc"]
    records = [as_input(e, 1) for e in ({"type": "node.heartbeat", "node": "n"}, *places)]
    assert leader.handle_all(records, lambda: True) == 1
    assert leader.handle_all(records[1:], lambda: True) == 1
    assert list(leader.state.workloads) == ["a"]


def test_a_fault_in_a_run_costs_only_its_own_request(monkeypatch):
    def fussy(state, name, *rest):
        assert name != "b"
        return decision(state, name, *rest)

    leader, decision = new_cell(), decisions.decision
    leader.lead(0)
    monkeypatch.setattr(decisions, "decision", fussy)
    places = [{"type": "workload.place", "id": n, "workload": n, "replicas": 2} for n in "abc"]
    records = [as_input(e, 1) for e in ({"type": "node.heartbeat", "node": "n"}, *places)]
    assert leader.handle_all(records, never) == 4
    outcomes = [output.outcome for output in leader.batch().outputs if output.type == "decision"]
    assert outcomes == ["placed", "invalid", "placed"]
    assert list(leader.state.workloads) == ["a", "c"]
    assert len(leader.failures) == 1
