"""A request or a rebalance does what its dry run showed, or nothing."""

import pytest

from tests.engine.lifecycle import fleet, where
from tests.support.scenario import nodes_of


@pytest.mark.parametrize("exists", [False, True])
def test_a_request_keeps_to_its_plan(exists):
    sim = fleet("a1", "b1", "b2")
    if exists:
        sim.place("web", nodes=["a1"])
    request = {"selector": {"zone": "b"}}
    preview = sim.place("web", dry_run=True, **request)
    sim.command("node.cordon", node=nodes_of(preview)[0])

    refused = sim.place("web", if_plan=preview["plan"], wait_s=60, **request)
    assert (refused["outcome"], nodes_of(refused)) == ("rejected", ["a1"] * exists)
    again = sim.place("web", dry_run=True, **request)
    assert again["plan"] in refused["why"] and again["plan"] != preview["plan"]
    sim.place("other", nodes=["a1"])  # a change that does not concern it
    assert nodes_of(sim.place("web", if_plan=again["plan"], **request)) == nodes_of(again)


def test_a_move_that_became_a_removal_is_another_plan():
    sim = fleet("a1", "b1")
    sim.place("web", nodes=["a1"])
    request = {"nodes": ["b1"], "min_replicas": 0}
    plan = sim.place("web", dry_run=True, **request)["plan"]
    sim.command("node.cordon", node="b1")
    assert sim.place("web", dry_run=True, **request)["removed"]
    assert sim.place("web", if_plan=plan, **request)["outcome"] == "rejected"
    assert "no longer holds" in sim.place("web", if_plan=plan, nodes=["b1"])["why"]
    assert where(sim, "web") == ["a1"]


def test_a_wait_is_cancelled_only_if_the_preview_said_so():
    sim = fleet("a1")
    sim.place("web")
    before = sim.place("web", data=1, dry_run=True)
    sim.place("web", id="grow", needs={"cpu": 99}, wait_s=60)

    assert sim.place("web", data=1, if_plan=before["plan"])["outcome"] == "rejected"
    assert len(sim.ask("query.workloads")["waiting"]) == 1
    after = sim.place("web", data=1, dry_run=True)
    assert ("cancels" in before, after["cancels"]) == (False, "grow")
    assert sim.place("web", data=1, if_plan=after["plan"])["outcome"] == "placed"
    assert sim.ask("query.workloads")["waiting"] == []


def test_a_rebalance_keeps_to_its_plan():
    sim = fleet("a1", "b1", "c1")
    sim.place("web", replicas=2, nodes=["a1"])
    sim.place("web", replicas=2)

    def rebalance(**fields):
        return sim.command("workload.rebalance", workload="web", **fields)

    first = rebalance(dry_run=True)
    sim.command("node.cordon", node=first["moves"][0]["to"])
    assert rebalance(if_plan=first["plan"])["outcome"] == "rejected"
    assert where(sim, "web") == ["a1", "a1"]
    second = rebalance(dry_run=True)
    done = rebalance(if_plan=second["plan"])
    assert (done["plan"], done["moves"]) == (second["plan"], second["moves"])
    assert rebalance(if_plan=second["plan"])["outcome"] == "rejected"  # it would move nothing
