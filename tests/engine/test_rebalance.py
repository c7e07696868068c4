"""The fewest moves that mend a workload."""

import pytest

from tests.engine.lifecycle import fleet, follow_ups, join, moves, transitions, where


def rebalance(sim, workload="web", **fields):
    return sim.send("workload.rebalance", workload=workload, **fields)


def crowded(**fields):
    sim = fleet("a1", "a2")
    sim.place("web", **{"replicas": 4, "needs": {"cpu": 1}} | fields)
    assert follow_ups(join(sim, "b1") + join(sim, "c1")) == []
    return sim


def test_one_move_mends_a_single_zone_and_a_second_rebalance_makes_none():
    sim = crowded()
    outputs = rebalance(sim)
    [decision] = follow_ups(outputs)
    assert (decision["cause"], decision["request"]) == ("rebalance", None)
    assert decision["generation"] == decision["seq"]
    assert [move["to"] for move in decision["moves"]] == ["b1"]
    assert transitions(outputs) == [("replicas_one_zone/web", "resolved", "warn")]
    [ack] = rebalance(sim)
    assert (ack["outcome"], ack["moves"]) == ("applied", [])


def test_a_dry_run_lists_the_move_and_makes_none():
    sim = crowded()
    [ack] = rebalance(sim, dry_run=True)
    assert set(where(sim, "web")) == {"a1", "a2"}
    [decision] = follow_ups(rebalance(sim))
    assert ack["moves"] == [{"workload": "web", **decision["moves"][0]}]


@pytest.mark.parametrize(
    "fields",
    [{"movable": False}, {"pin": ["a1", "a2", "a1", "a2"]}, {"pattern": "a*"}, {"replicas": 1}],
    ids=str,
)
def test_what_may_not_move_or_would_gain_nothing_stays(fields):
    assert follow_ups(rebalance(crowded(**fields))) == []


def test_with_no_room_elsewhere_nothing_moves():
    sim = crowded()
    sim.place("hog", replicas=2, needs={"cpu": 4})
    assert follow_ups(rebalance(sim)) == []


def test_one_move_mends_both_the_zone_and_the_provider():
    sim = fleet()
    join(sim, "a1", provider="aws")
    sim.place("web", replicas=2, needs={"cpu": 1})
    join(sim, "b1", cpu=64, provider="aws")
    join(sim, "c1", provider="gcp")
    assert [move[-1] for move in moves(rebalance(sim))] == ["c1"]


def test_one_move_mends_both_a_breach_and_the_zone():
    sim = crowded(replicas=2)
    sim.send("pool.put", name="theirs", nodes=["a1"], only_for={"tenant": ["acme"]})
    assert moves(rebalance(sim)) == [("rebalance", "web", 0, "a1", "b1")]


def test_only_the_replica_that_breaks_a_rule_moves():
    sim = fleet("a1", "b1", "c1")
    sim.place("web", replicas=2)
    sim.place("db", target="b1")
    sim.send("rule.put", name="split", kind="apart", workloads=["web", "db"])
    outputs = rebalance(sim)
    assert moves(outputs) == [("rebalance", "web", 1, "b1", "c1")]
    assert set(transitions(outputs)) == {
        (f"rule_violated/{name}", "resolved", "warn") for name in ("web", "db")
    }


def test_a_replica_returns_to_its_higher_priority_node_only_when_asked():
    sim = fleet("b1")
    sim.send("rule.put", name="home", kind="node", workloads=["web"], nodes={"a1": 2, "b1": 1})
    sim.place("web")
    assert follow_ups(join(sim, "a1")) == []
    assert moves(rebalance(sim)) == [("rebalance", "web", 0, "b1", "a1")]
    assert follow_ups(rebalance(sim)) == []


def test_a_split_group_gathers_where_most_of_it_is():
    sim = fleet("a1", "b1")
    sim.place("web", replicas=3, target="b1")
    sim.place("db", target="a1")
    sim.send("rule.put", name="pair", kind="together", workloads=["web", "db"])
    assert moves(rebalance(sim)) == [("rebalance", "db", 0, "a1", "b1")]


def test_a_rebalanced_replica_is_handed_over():
    [decision] = follow_ups(rebalance(crowded(handover=True)))
    assert [each["node"] for each in decision["placements"] if "from" in each] == ["b1"]


def test_an_unknown_workload_is_rejected():
    [ack] = rebalance(fleet("a1"))
    assert ack["outcome"] == "rejected"
    assert "web" in ack["error"]


@pytest.mark.parametrize("level", [False, True])
def test_nodes_that_it_passes_over_are_not_blamed_on_a_spread(level):
    sim = fleet("a1", "a2", "a3")
    sim.place("web", replicas=2)
    join(sim, "b1")
    outputs = sim.send("workload.rebalance", workload="web", level=level)
    [decision] = [output for output in outputs if output["type"] == "decision"]
    assert [move["to"] for move in decision["moves"]] == ["b1"]
    assert "spread" not in decision["rejected"]
    assert decision["eligible"] + sum(decision["rejected"].values()) == 4
