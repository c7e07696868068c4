"""Sets near the size of a record, and work that must not be done."""

from unittest.mock import patch

import pytest

from placerd.core.work.runner import Runner
from tests.support.scenario import Sim

RIVAL = {
    "labels": {"app": "x"},
    "affinity": [
        {"kind": "workload-anti", "required": True, "match": [{"key": "app", "values": ["x"]}]}
    ],
}


def fleet(nodes, cpu=4):
    sim = Sim()
    for number in range(nodes):
        sim.beat(f"{number:0200}", capacity={"cpu": cpu, "memory": "1Gi"})
    return sim


def tries_during(action):
    with patch.object(Runner, "_do", autospec=True, side_effect=Runner._do) as tried:
        action()
    return [call.args[1].workload for call in tried.call_args_list]


def release(sim, name):
    return lambda: sim.send("workload.release", workload=name)


def test_a_set_grows_until_its_record_is_full_and_then_costs_nothing():
    sim = fleet(1)
    sim.place("small", needs={"cpu": 1})
    sim.place("agent", replicas="all", per_node=2000)
    *_, grown, risk = sim.beat("1" * 200, capacity={"cpu": 4, "memory": "1Gi"})
    assert 0 < grown["missing"] < 2000
    assert (grown["warnings"], risk["kind"]) == ([], "replicas_missing")
    assert "changes_only" in risk["message"]
    assert tries_during(release(sim, "small")) == []

    lifted = sim.place("agent", replicas="all", per_node=2000, changes_only=True)
    assert (lifted["count"], len(lifted["added"])) == (4000, grown["missing"])
    refused = sim.place("agent", replicas="all", per_node=2000)
    assert (refused["type"], refused["outcome"]) == ("change", "rejected")
    assert "changes_only" in refused["why"]


def test_an_all_workload_has_a_limit_even_with_changes_only():
    answer = fleet(21).place("w", replicas="all", per_node=10_000, changes_only=True)
    assert answer["why"] == "it would take 210,000 replicas, over the limit of 200,000"


def test_a_release_tries_no_job_that_is_still_too_large():
    sim = fleet(2)
    for number in range(8):
        sim.place(f"run{number}", needs={"cpu": 1})
    for size in 3, 2:
        sim.place(f"job{size}", needs={"cpu": 1}, replicas=size, wait_s=99)
    assert tries_during(release(sim, "run0")) == []
    assert tries_during(release(sim, "run1")) == ["job2"]
    assert sim.ask("query.workloads", workload="job2")["workloads"]


def test_of_waits_that_are_alike_one_fails_for_all_and_each_expires():
    sim = fleet(2)
    for name in "ab":
        sim.place(name, **RIVAL)
    for number in range(50):
        sim.place(f"wait{number}", wait_s=99 - number, priority=int(number == 7), **RIVAL)
    assert tries_during(release(sim, "a")) == ["wait7", "wait0"]
    assert [each["workload"] for each in sim.at(51) if "outcome" in each] == ["wait49", "wait48"]


@pytest.mark.parametrize(
    ("field", "meant"),
    [
        ("capcity", "capacity"),
        ("Lables", "labels"),
        ("diskFree", "disk_free"),
        ("capability", None),
    ],
)
def test_a_slip_is_named_in_a_first_heartbeat_and_listed_later(field, meant):
    sim = Sim()
    errors = [each["error"] for each in sim.beat("n", **{field: {}})]
    assert (
        errors
        == [f"{field}: unknown field in a node's first heartbeat; is it {meant!r}?"][: bool(meant)]
    )
    for fields in {}, {field: {}}, {}:
        assert not sim.beat("n", **fields)
    assert sim.ask("query.nodes")["nodes"][0]["ignored_fields"] == [field]
    sim.beat("n", labels={})
    assert "ignored_fields" not in sim.ask("query.nodes")["nodes"][0]


def test_a_search_that_reaches_its_limit_says_so():
    sim = Sim()
    for name, zone, cpu in ("a", "1", 3), ("b", "2", 2), ("c", "2", 2):
        sim.beat(name, labels={"zone": zone}, capacity={"cpu": cpu, "memory": "1Gi"})
    near = [RIVAL["affinity"][0] | {"kind": "workload", "topology": "zone"}]
    request = {"replicas": 2, "needs": {"cpu": 2}, "labels": {"app": "x"}, "affinity": near}
    with patch("placerd.model.limits.SEARCH_STEPS", 1):
        assert "reached its limit of 1 steps" in sim.place("w", **request)["why"]
    assert sim.place("w", **request)["outcome"] == "placed"
