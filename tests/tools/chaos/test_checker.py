"""Each of the checker's findings, on the smallest history that should raise it."""

import json
from collections import Counter

import pytest

from tests.tools.chaos.checker import check
from tests.tools.chaos.history import History

NODES = {
    name: {"node": name, "capacity": {"cpu": 2}, "labels": {"zone": name, "disk": disk}}
    for name, disk in (("a", "ssd"), ("b", "hdd"))
}
OF_DB = {"required": True, "match": [{"key": "app", "values": ["db"]}]}
SHY = {"affinity": [{"kind": "workload-anti"} | OF_DB]}
CLINGY = {"affinity": [{"kind": "workload"} | OF_DB]}
DB = {"labels": {"app": "db"}}


def ask(name, replicas=1, cpu=1, **fields):
    return {
        "type": "workload.place",
        "id": name,
        "workload": name,
        "replicas": replicas,
        "needs": {"cpu": cpu},
    } | fields


def placed(name, nodes, **fields):
    placements = [{"replica": number, "node": node} for number, node in enumerate(nodes)]
    answer = {"type": "decision", "request": name, "workload": name, "cause": "request"}
    return answer | {"outcome": "placed", "placements": placements} | fields


def drained(name, nodes):
    return placed(name, nodes, request=None, cause="drain")


def rule(kind, **fields):
    return {
        "type": "rule.put",
        "id": "c",
        "name": "r",
        "kind": kind,
        "workloads": ["x", "y"],
    } | fields


APPLIED = {"type": "ack", "request": "c", "outcome": "applied"}
OFFLINE = {"type": "risk", "kind": "node_offline", "key": "node_offline/a", "state": "firing"}


def findings(events, outputs, **facts):
    numbered = [{"seq": seq} | output for seq, output in enumerate(outputs, 1)]
    history = History(
        **{"nodes": NODES, "healthy": {"a"}, "dead": set()} | facts,
        events={each["id"]: each for each in events},
        accepted=Counter(each["id"] for each in events),
        published=[("decisions", each.get("workload"), json.dumps(each)) for each in numbered],
    )
    return {each.kind for each in check(history)}


def test_repeats_of_a_request_and_of_an_output_are_sound():
    outputs = [placed("x", "a"), placed("x", "a", duplicate=True), placed("x", "a", seq=1)]
    assert findings([ask("x"), ask("x")], outputs) == set()


def rolled(*revisions, **fields):
    decision = placed("x", "ab", revision=max(revisions), revisions={"1": {"needs": {"cpu": 1}}})
    for placement, revision in zip(decision["placements"], revisions, strict=True):
        placement["revision"] = revision
    return decision | {"rollout": {"state": "rolling"}} | fields


@pytest.mark.parametrize(("sent_after", "found"), [(2, set()), (3, {"budget"})])
def test_a_step_must_follow_the_report_that_pays_for_it(sent_after, found):
    request = ask("x", 2, max_unavailable=1)
    outputs = [placed("x", "ab"), rolled(2, 1, request="new")]
    outputs.append(rolled(2, 2, request=None, cause="rollout"))
    started = {"workload": "x", "state": "started"}
    first, second = started | {"replica": 0, "node": "a"}, started | {"replica": 1, "node": "b"}
    reports = [[1, first], [1, second], [sent_after, first]]
    events = [request, request | {"id": "new", "data": 2}]
    assert findings(events, outputs, reports=reports) == found


def test_a_rollout_must_be_over_at_the_end():
    finals = [{"as_of": 1, "workloads": [rolled(1, 1)]}]
    assert findings([ask("x", 2)], [placed("x", "ab")], finals=finals) == {"rollout_unfinished"}


@pytest.mark.parametrize(
    ("kind", "events", "outputs"),
    [
        ("unanswered", [ask("x")], []),
        ("unanswered", [ask("x"), ask("x")], [placed("x", "a")]),
        ("unanswered", [ask("x")], [placed("x", "", outcome="waiting")]),
        ("answered_too_often", [ask("x")], [placed("x", "a"), placed("x", "a", duplicate=True)]),
        ("decided_twice", [ask("x"), ask("x")], [placed("x", "a"), placed("x", "b")]),
        ("decided_twice", [ask("x")], [placed("x", "a"), placed("x", "a", cause="wait")]),
        (
            "answer_changed",
            [ask("x"), ask("x")],
            [placed("x", "a"), placed("x", "a", duplicate=True, outcome="rejected")],
        ),
        ("seq_reused", [ask("x")], [placed("x", "a"), placed("x", "b", seq=1)]),
        ("output_lost", [ask("x")], [placed("x", "a", seq=2)]),
        ("out_of_order", [ask("x")], [drained("x", "b") | {"seq": 2}, placed("x", "a", seq=1)]),
        ("overbooked", [ask("x", cpu=2), ask("y")], [placed("x", "a"), placed("y", "a")]),
        ("state_differs", [ask("x")], [placed("x", "a", outcome="rejected")]),
        ("healthy_declared_dead", [], [OFFLINE]),
    ],
)
def test_a_broken_promise_is_named(kind, events, outputs):
    assert findings(events, outputs) == {kind}


@pytest.mark.parametrize(
    ("kind", "events", "outputs"),
    [
        ("wrong_count", [ask("x", 2)], [placed("x", "a")]),
        ("selection", [ask("x", selector={"disk": "ssd"})], [placed("x", "b")]),
        ("anti_affinity", [ask("x", **SHY), ask("y", **DB)], [placed("x", "a"), placed("y", "a")]),
        ("anti_affinity", [ask("x", **DB), ask("y", **SHY)], [placed("x", "a"), placed("y", "a")]),
        ("max", [ask("x", 2, spread=[{"topology": "node", "max": 1}])], [placed("x", "aa")]),
        (
            "max_skew",
            [ask("x", 2, spread=[{"topology": "zone", "max_skew": 1}])],
            [placed("x", "aa")],
        ),
        (
            "apart",
            [rule("apart"), ask("x"), ask("y")],
            [APPLIED, placed("x", "a"), placed("y", "a")],
        ),
        (
            "together",
            [rule("together"), ask("x"), ask("y")],
            [APPLIED, placed("x", "a"), placed("y", "b")],
        ),
        (
            "node_rule",
            [rule("node", nodes=["a"], strict=True), ask("x")],
            [APPLIED, placed("x", "b")],
        ),
        (
            "closed_node",
            [{"type": "node.cordon", "id": "c", "node": "a"}, ask("x")],
            [APPLIED, placed("x", "a")],
        ),
        (
            "stranded",
            [ask("x", **DB), ask("y", **CLINGY)],
            [placed("x", "a"), placed("y", "a"), drained("x", "b")],
        ),
    ],
)
def test_a_broken_constraint_is_found(kind, events, outputs):
    assert findings(events, outputs) == {kind}


def test_tied_workloads_may_move_in_one_decision_each():
    outputs = [placed("x", "a"), placed("y", "a"), drained("x", "b"), drained("y", "b")]
    assert findings([ask("x", **DB), ask("y", **CLINGY)], outputs) == set()


def test_a_final_state_is_compared_with_the_history_as_of_its_seq():
    def kinds(as_of):
        final = {"as_of": as_of, "workloads": [placed("x", "a")]}
        outputs = [placed("x", "a"), placed("y", "b")]
        return findings([ask("x"), ask("y")], outputs, finals=[final])

    assert (kinds(1), kinds(2)) == (set(), {"state_differs"})


def test_a_node_that_fell_silent_must_be_noticed():
    assert findings([], [], dead={"b"}) == {"death_unnoticed"}


def test_an_anchor_may_leave_its_follower_only_from_a_node_that_is_reported_offline():
    events = [ask("x", on_node_loss="replace", **DB), ask("y", **CLINGY)]
    before = [placed("x", "a"), placed("y", "a")]
    replaced = placed("x", "b", request=None, cause="node_loss")
    resolved = OFFLINE | {"state": "resolved"}
    assert findings(events, [*before, OFFLINE, replaced, resolved], healthy=set()) == set()
    assert findings(events, [*before, OFFLINE, resolved, replaced], healthy=set()) == {"stranded"}
