"""Reports around an update that restarts a replica where it is."""

import pytest

from tests.engine.lifecycle import Led, fleet, follow_ups, moves, risks, transitions

IN_PLACE = {"replica": 0, "node": "a1", "zone": "a", "revision": 2}
FAILED = IN_PLACE | {"failed": True}


def report(sim, state, decision=None):
    about = {"node": "a1", "workload": "api", "replica": 0}
    generation = decision and decision["generation"]
    return sim.send("replica.status", state=state, generation=generation, **about)


def placements(sim):
    listed = sim.ask("query.workloads")["workloads"][0]["placements"]
    return [{key: each[key] for key in each.keys() - {"state"}} for each in listed]


def updated(**change):
    sim = fleet("a1", "a2", sim=Led())
    first = sim.place("api", data="v1")
    report(sim, "started", first)
    return sim, first, sim.place("api", **{"data": "v1"} | (change or {"data": "v2"}))


@pytest.mark.parametrize("change", [{"data": "v2"}, {"needs": {"cpu": 1}}], ids=str)
def test_a_failure_on_a_new_release_keeps_its_place_even_after_a_takeover(change):
    sim, _, second = updated(**change)
    sim.take_over()
    outputs = report(sim, "failed", second)
    [decision] = follow_ups(outputs)
    assert (decision["placements"], decision["missing"]) == ([FAILED], 0)
    assert transitions(outputs) == [("replicas_missing/api", "firing", "critical")]
    assert sim.take_over() + report(sim, "failed", second) == []
    assert placements(sim) == [FAILED]


@pytest.mark.parametrize("change", [{"priority": 3}, {"labels": {"app": "api"}}], ids=str)
def test_an_update_that_restarts_nothing_excuses_no_node(change):
    sim, _, second = updated(**change)
    assert moves(report(sim, "failed", second)) == [("retry", "api", 0, "a1", "a2")]


def test_once_the_release_has_started_a_failure_is_the_nodes():
    sim, _, second = updated()
    report(sim, "started", second)
    sim.take_over()
    assert moves(report(sim, "failed", second)) == [("retry", "api", 0, "a1", "a2")]


def test_a_late_start_of_the_old_release_does_not_vouch_for_the_new_one():
    sim, first, second = updated()
    assert report(sim, "started", first) == []
    report(sim, "failed", second)
    assert placements(sim) == [FAILED]
    assert report(sim, "started", first) == []


def test_a_late_failure_of_the_old_release_is_ignored():
    sim, first, second = updated()
    assert report(sim, "failed", first) == []
    report(sim, "started", second)
    assert report(sim, "failed", first) == []


@pytest.mark.parametrize("data", ["v1", "v2"])
def test_the_next_request_clears_the_mark_and_outdates_the_failure(data):
    sim, _, second = updated()
    report(sim, "failed", second)
    third = sim.place("api", data=data)
    again = IN_PLACE | {"revision": 2 if data == "v2" else 3}
    assert (third["placements"], third["generation"]) == ([again], third["seq"])
    assert [risk["state"] for risk in risks(sim.outputs)] == ["firing", "resolved"]
    assert report(sim, "failed", second) == []
    report(sim, "failed", third)
    assert placements(sim) == [again | {"failed": True}]


@pytest.mark.parametrize("fields", [{"dry_run": True}, {"needs": {"cpu": 99}}], ids=str)
def test_a_request_that_changes_nothing_leaves_the_mark(fields):
    sim, _, second = updated()
    report(sim, "failed", second)
    sim.place("api", **fields)
    assert placements(sim) == [FAILED]


def test_a_start_after_all_clears_the_mark():
    sim, _, second = updated()
    report(sim, "failed", second)
    outputs = report(sim, "started", second)
    assert [decision["placements"] for decision in follow_ups(outputs)] == [[IN_PLACE]]
    assert transitions(outputs) == [("replicas_missing/api", "resolved", "critical")]


def test_a_drain_starts_a_failed_replica_afresh_elsewhere():
    sim, _, second = updated()
    report(sim, "failed", second)
    sim.send("node.drain", node="a1")
    assert placements(sim) == [IN_PLACE | {"node": "a2"}]
