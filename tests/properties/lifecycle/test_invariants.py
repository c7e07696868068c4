"""After every event of a random story, the cell agrees with what is worked out afresh."""

from random import Random

import pytest

from placerd.core.risks.kinds import LEVELS
from tests.properties.lifecycle.clocks import Clocks
from tests.properties.lifecycle.drivers import Daemon, Replayed, ask
from tests.properties.lifecycle.invariants import booked, check_cell, check_survey, is_over
from tests.properties.lifecycle.stories import EVENTFUL, Story, plain_story, story
from tests.properties.seeds import for_scenarios, seeds_below
from tests.support.stories.changes import change_story
from tests.support.stories.sharing import sharing_story

FOLLOW_UPS = ("wait", "drain", "node_loss", "fleet", "rebalance", "handover", "retry")
FOLLOW_UPS += ("rollout", "move", "preempted", "completed")
OF_CHANGE = ("rollout", "move", "rollout_stalled", "node_flapping", "quorum_in_one_zone")
OF_SHARING = (
    "preempted",
    "completed",
)
BIG = {"type": "workload.place", "needs": {"cpu": 4, "gpu": 1}}
RARE = [  # what random stories seldom or never come to
    {"type": "policy.set", "id": "r1", "policy": {"heartbeat_timeout_s": 0}},
    {"type": "node.heartbeat", "node": "n", "capacity": {"cpu": 4}, "gpus": [{"name": "g"}]},
    BIG | {"id": "r2", "workload": "first"},
    BIG | {"id": "r3", "workload": "second", "reserve": True, "wait_s": 9000},
    {"type": "clock", "time": 4000},
    {"type": "quota.put", "id": "r4", "name": "all", "selector": {}, "limit": {"cpu": 1}},
    {"type": "node.heartbeat", "node": "n", "gpus": [{"name": "g", "healthy": False}]},
    {"type": "node.heartbeat", "node": "n", "gpus": [{"name": "g"}]},
    {"type": "workload.release", "id": "r5", "workload": "second"},
    {"type": "workload.release", "id": "r6", "workload": "first"},
]


def check_replay(events):
    run, clocks, pinned = Replayed(), Clocks(), set()
    for event in events:
        before = booked(run.ledger)
        outputs = run.send(event)
        check_cell(run.cell, run.ledger)
        clocks.check(event, outputs, run.cell, run.ledger)
        if "pin" in event:
            pinned.add(event["workload"])
        is_pin = "pin" in event or (
            event["type"] in ("workload.revert", "workload.scale") and event["workload"] in pinned
        )
        if not is_pin:
            _check_nothing_overbooked(run.cell, booked(run.ledger), before)
    return run.ledger.seen


def _check_nothing_overbooked(cell, now, before):
    nodes = {node["node"]: node for node in ask(cell, "nodes")["nodes"]}
    for name, resource in now - before:
        assert resource == "load" or not is_over(nodes[name], resource, now[name, resource] / 1000)


def check_surveys(events):
    run = Replayed()
    for event in events:
        run.send(event)
        check_survey(run.cell, run.send({"type": "query.risks"})[-1]["risks"])


def check_daemon(events):
    daemon = Daemon()
    for event in events:
        daemon.send(event)
        if daemon.random.random() < 0.25 or event is events[-1]:
            daemon.come_to_rest()
            check_cell(daemon.cell, daemon.ledger)
            check_survey(daemon.cell, daemon.ledger.risks.values())
            for kind in ("nodes", "workloads", "risks", "rules"):
                assert ask(daemon.standby, kind) == ask(daemon.cell, kind)


@pytest.mark.stories
def test_a_replay_agrees_with_a_fresh_calculation_after_every_event():
    for_scenarios(4, story, check_replay)
    for_scenarios(3, change_story, check_replay)


def test_so_does_a_shared_fleet():
    for_scenarios(2, sharing_story, check_replay)


def test_that_holds_for_every_kind_of_risk_and_every_cause():
    kinds = LEVELS.keys() - {"topic_misconfigured"}  # which no event can raise
    unmet = {(kind, state) for kind in kinds for state in ("firing", "resolved")}
    unmet |= {(cause, "placed") for cause in FOLLOW_UPS}
    unmet |= {("wait", "rejected"), ("wait", "cancelled"), "tombstone", "long outage"}
    unmet -= check_replay(RARE).keys()
    rounds = (seeds_below(300, first) for first in (EVENTFUL, [11, 3], [0]))
    for seed, of_change, of_sharing in zip(*rounds, strict=True):
        teller = Story(Random(seed))
        events = teller.events()
        if unmet & teller.replay.ledger.seen.keys():
            unmet -= check_replay(events).keys()
        if any(each[0] in OF_CHANGE for each in unmet):
            unmet -= check_replay(change_story(Random(of_change))).keys()
        if any(each[0] in OF_SHARING for each in unmet):
            unmet -= check_replay(sharing_story(Random(of_sharing))).keys()
        if not unmet:
            break
    assert not unmet, "the stories are too tame"


def test_a_zone_is_unsurvivable_just_when_query_fail_says_so():
    for_scenarios(5, story, check_surveys)
    for_scenarios(12, plain_story, check_surveys)


@pytest.mark.stories
def test_short_slices_lost_commits_and_takeovers_change_none_of_that():
    for_scenarios(6, story, check_daemon)
    for_scenarios(4, change_story, check_daemon)


@pytest.mark.stories
def test_nor_on_a_shared_fleet():
    for_scenarios(2, sharing_story, check_daemon)
