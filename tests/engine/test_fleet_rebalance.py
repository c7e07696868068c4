"""Plans for the fleet, from their making to their last step."""

import orjson
import pytest

from placerd.core.exchange import read_ahead
from tests.engine.lifecycle import Led, fleet, follow_ups, join, moves, set_policy, start, where
from tests.tools.rebalancing.fleets import apart


def put(sim, name, node, cpu=1, **fields):
    placed = sim.place(name, needs={"cpu": cpu}, target=node, labels={"app": name}, **fields)
    assert placed["outcome"] == "placed", placed


def rebalance(sim, goal="consolidate", **fields):
    return sim.command("fleet.rebalance", goal=goal, **fields)


def progress(sim):
    return sim.ask("query.plan")["rebalance"]


def tally(sim):
    return tuple(map(progress(sim).get, ("state", "moved", "dropped", "left")))


@pytest.fixture
def held():
    """The first of three moves from a2 to a1 is made, and the second waits for db's budget."""
    sim = fleet("a1", "a2", cpu=8, sim=Led())
    put(sim, "local", "a1", movable=False)
    put(sim, "db", "a2", 2, replicas=2, max_unavailable=1)
    put(sim, "web", "a2")
    start(sim, "db")
    ack = rebalance(sim, id="tidy", actor="ann", reason="costs")
    assert (len(ack["moves"]), ack["emptied"]) == (3, ["a2"])
    assert tally(sim) == ("running", 1, 0, 2)
    return sim


def test_a_new_leader_goes_on_with_the_plan(held):
    before = progress(held)
    assert "max_unavailable of db" in before["held"]
    assert held.cell.stats().plan_moves_left == 2
    assert moves(held.take_over()) == []
    assert progress(held) == before
    outputs = start(held, "db")
    assert moves(outputs) == [
        ("rebalance", "db", 1, "a2", "a1"),
        ("rebalance", "web", 0, "a2", "a1"),
    ]
    authors = {(o["caused_by"], o["actor"], o["reason"]) for o in follow_ups(outputs)}
    assert authors == {("tidy", "ann", "costs")}
    assert tally(held) == ("done", 3, 0, 0)
    assert list(held.stored["plan"]) == ["progress"]
    assert held.cell.stats().plan_moves_left == 0


def test_a_step_that_no_longer_holds_is_dropped_with_the_rest_of_its_node(held):
    put(held, "late", "a1", 4)
    assert moves(start(held, "db")) == []
    assert tally(held) == ("done", 1, 2, 0)
    assert progress(held)["last_dropped"] == "replica 1 of db to a1: that node no longer takes it"


def test_a_plan_goes_on_past_a_workload_that_was_released_during_a_pause(held):
    set_policy(held, pause_moves=True)
    assert moves(held.send("workload.release", workload="db")) == []
    assert "pause_moves" in progress(held)["held"]
    held.take_over()
    assert moves(set_policy(held, pause_moves=False)) == [("rebalance", "web", 0, "a2", "a1")]
    assert tally(held) == ("done", 2, 1, 0)


def test_a_cancelled_plan_makes_way_for_another(held):
    assert "'tidy' has 2 moves left" in rebalance(held, "level")["error"].replace('"', "'")
    held.command("fleet.cancel", dry_run=True)
    assert tally(held) == ("running", 1, 0, 2)
    held.command("fleet.cancel")
    held.take_over()
    assert tally(held) == ("cancelled", 1, 2, 0)
    assert held.command("fleet.cancel")["warnings"] == ["no plan is running"]
    assert moves(start(held, "db")) == []
    held.send("workload.release", workload="db")
    assert rebalance(held)["emptied"] == ["a2"]


def test_a_named_budget_lets_one_step_through_at_a_time():
    sim = fleet("a1", "a2", cpu=8)
    put(sim, "local", "a1", movable=False)
    for name in ("x", "y"):
        put(sim, name, "a2")
    for name in ("local", "x", "y"):
        start(sim, name)
    sim.command("budget.put", name="all", selector={}, max_unavailable=0)
    assert rebalance(sim)["moves"] == []  # they could never be made
    sim.command("budget.put", name="all", selector={}, max_unavailable=1)
    rebalance(sim)
    assert tally(sim) == ("running", 1, 0, 1)
    assert moves(start(sim, "x")) == [("rebalance", "y", 0, "a2", "a1")]


def test_two_handovers_leave_a_node_at_a_time_and_a_node_with_a_newcomer_is_not_touched():
    sim = fleet("a1", "a2", "a3", cpu=16)
    put(sim, "local", "a1", 6, movable=False)
    put(sim, "vm", "a2", replicas=3, handover=True)
    put(sim, "web", "a3", 4)
    assert rebalance(sim)["emptied"] == ["a2", "a3"]
    assert tally(sim) == ("running", 2, 0, 2)
    put(sim, "late", "a3")
    sim.send("replica.status", node="a1", workload="vm", replica=0, state="started")
    assert (where(sim, "vm"), where(sim, "web")) == (["a1"] * 3, ["a3"])
    assert tally(sim) == ("done", 3, 1, 0)


def test_a_step_waits_for_the_room_that_an_earlier_handover_keeps():
    sim = fleet("a1", cpu=10)
    join(sim, "a2", 20)
    join(sim, "a3", 100)
    put(sim, "vm", "a1", 10, handover=True)
    put(sim, "local", "a2", 8, movable=False)
    put(sim, "web", "a2", 4, nodes=["a1", "a2"])
    assert [(m["workload"], m["to"]) for m in rebalance(sim, "level")["moves"]] == [
        ("vm", "a3"),
        ("web", "a1"),
    ]
    assert "handovers" in progress(sim)["held"]
    assert ("rebalance", "web", 0, "a2", "a1") in moves(start(sim, "vm"))


def test_tied_replicas_move_as_one_step():
    sim = fleet("a1", "a2", cpu=8)
    sim.command("rule.put", name="pair", kind="together", workloads=["x", "y"])
    put(sim, "local", "a1", movable=False)
    put(sim, "x", "a2")
    put(sim, "y", "a2")
    assert rebalance(sim, max_moves=1)["moves"] == []
    assert rebalance(sim)["emptied"] == ["a2"]
    assert where(sim, "x") == where(sim, "y") == ["a1"]
    assert (progress(sim)["moved"], sim.cell.state.progress.turn) == (2, 1)


def test_no_replica_is_moved_beside_one_that_would_rather_be_alone():
    sim = fleet("a1", "a2", cpu=8)
    put(sim, "shy", "a1", movable=False, affinity=[apart("loud", weight=5)])
    put(sim, "loud", "a2")
    assert rebalance(sim)["moves"] == []
    put(sim, "shy", "a1", movable=False)
    assert rebalance(sim)["emptied"] == ["a2"]


def test_consolidating_does_not_gather_a_workload_on_one_node():
    sim = fleet("a1", "a2", cpu=8)
    sim.place("web", needs={"cpu": 1}, replicas=2)
    assert rebalance(sim)["moves"] == []


def test_the_search_finds_a_packing_that_the_tightest_fit_misses():
    sim = fleet("a1", "a2", "a3", "a4", cpu=20)
    put(sim, "one", "a1", 13, movable=False)
    put(sim, "two", "a2", 14, movable=False)
    for name, node, cpu in ("p", "a3", 4), ("q", "a4", 6), ("r", "a4", 3):
        put(sim, name, node, cpu)
    assert rebalance(sim)["emptied"] == ["a3", "a4"]


def test_mend_ends_a_breach_and_leaves_a_sound_workload_uneven():
    sim = fleet("a1", "b1", cpu=8)
    put(sim, "strayed", "a1")
    sim.place("uneven", needs={"cpu": 1}, replicas=4)
    join(sim, "c1", 8)
    rule = {"kind": "node", "workloads": ["strayed"], "nodes": ["b1", "c1"], "strict": True}
    sim.command("rule.put", name="r", **rule)
    ack = rebalance(sim, "mend", nodes=["a1", "b1"])
    assert ack["moves"] == [{"workload": "strayed", "replica": 0, "from": "a1", "to": "b1"}]
    assert rebalance(sim, "mend")["moves"] == []


def test_fit_makes_room_for_every_replica_or_moves_nothing():
    sim = fleet("a1", "a2", "a3", "a4")
    for node in ("a1", "a2", "a3", "a4"):
        put(sim, f"on-{node}", node, 2)
    sim.place("big", needs={"cpu": 4}, replicas=3, wait_s=600)
    ack = rebalance(sim, "fit", workload="big")
    assert (ack["moves"], ack["warnings"]) == ([], ["no moves were found that make room for big"])
    sim.place("big", needs={"cpu": 4}, replicas=2, wait_s=600)
    assert rebalance(sim, "fit", workload="big", max_moves=1)["moves"] == []
    ack = rebalance(sim, "fit", workload="big")
    assert (len(ack["moves"]), sorted(where(sim, "big"))) == (2, ack["emptied"])
    assert rebalance(sim, "fit", workload="big")["moves"] == []


def test_fit_ends_when_its_request_no_longer_waits():
    sim = fleet("a1", "a2")
    put(sim, "local", "a1", 2, movable=False)
    put(sim, "db", "a2", replicas=2, max_unavailable=1)
    start(sim, "db")
    sim.place("big", needs={"cpu": 4}, wait_s=600)
    rebalance(sim, "fit", workload="big")
    assert tally(sim) == ("running", 1, 0, 1)
    sim.send("workload.release", workload="big")
    assert tally(sim) == ("done", 1, 1, 0)


@pytest.mark.parametrize(
    ("fields", "outcome", "error"),
    [
        ({"goal": "tidy"}, "invalid", "consolidate"),
        ({"goal": "fit"}, "invalid", "required for the goal fit"),
        ({"workload": "web"}, "invalid", "only for the goal fit"),
        ({"max_moves": 0}, "invalid", "max_moves"),
        ({"goal": "fit", "workload": "web"}, "rejected", "there is no workload"),
        ({"selector": {"pool": "none"}}, "rejected", "picks no node"),
    ],
)
def test_a_bad_command_says_why(fields, outcome, error):
    sim = fleet("a1")
    ack = sim.command("fleet.rebalance", **fields)
    assert ack["outcome"] == outcome
    assert error in ack["error"]
    assert progress(sim) is None


def test_the_rests_of_two_cards_do_not_take_a_share():
    sim = fleet()
    for node in ("g1", "g2"):
        sim.beat(node, capacity={"cpu": 8, "memory": "64Gi", "gpu": 2})
    sim.place("held", needs={"gpu": 0.7}, replicas=2, target="g1", movable=False)
    sim.place("infer", needs={"gpu": 0.5}, target="g2")
    assert rebalance(sim)["moves"] == []
    sim.place("infer", needs={"gpu": 0.3})
    assert (where(sim, "infer"), rebalance(sim)["emptied"]) == (["g2"], ["g2"])
    assert tally(sim) == ("done", 1, 0, 0)


def test_a_plan_leaves_reserved_room_alone():
    sim = fleet("a1", cpu=8)
    join(sim, "a2", 2)
    put(sim, "local", "a1", 4, movable=False)
    put(sim, "web", "a2", 2)
    assert rebalance(sim, dry_run=True)["emptied"] == ["a2"]
    assert sim.place("big", needs={"cpu": 8}, wait_s=600, reserve=True)["outcome"] == "waiting"
    assert rebalance(sim)["moves"] == []


def remove_a1(sim):
    sim.send("workload.release", workload="local")
    assert sim.command("node.remove", node="a1")["outcome"] == "applied"


@pytest.mark.parametrize("goal", ["consolidate", "level"])
@pytest.mark.parametrize(
    ("meanwhile", "moved"),
    [
        (lambda sim: None, 1),
        (lambda sim: sim.send("workload.release", workload="web"), 0),
        (lambda sim: sim.send("node.cordon", node="a1"), 0),
        (remove_a1, 0),
        (lambda sim: put(sim, "filler", "a1", 6, movable=False), 0),
    ],
)
def test_a_plan_of_an_earlier_state_takes_only_the_steps_that_hold(goal, meanwhile, moved):
    sim = fleet("a1", "a2", cpu=8)
    put(sim, "local", "a1", movable=False)
    put(sim, "web", "a2", 2)
    if goal == "level":
        put(sim, "heavy", "a2", 5, movable=False)
    value = orjson.dumps({"type": "fleet.rebalance", "id": "tidy", "goal": goal})
    record = read_ahead(value, "control", 0, 0, 0)
    plan = orjson.loads(orjson.dumps(sim.cell.plan(record.event)))
    meanwhile(sim)
    sim.cell.handle_planned(record, plan)
    sim.at(1)
    assert tally(sim) == ("done", moved, 1 - moved, 0)
    assert sim.cell.state.planned_ahead is None
