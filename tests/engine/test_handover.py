"""Live migration, and replicas that fail to start."""

import pytest

from tests.engine.lifecycle import Led, fleet, follow_ups, join, moves, risks, where
from tests.support.scenario import nodes_of


def report(sim, node, state, workload="vm", replica=0, **fields):
    fields |= {"node": node, "workload": workload, "replica": replica, "state": state}
    return sim.send("replica.status", **fields)


def loads(sim):
    return {node["node"]: node["load"] for node in sim.ask("query.nodes")["nodes"]}


def migrating(sim=None):
    sim = fleet("a1", "b1", sim=sim)
    sim.place("vm", prefer="a1", needs={"cpu": 3}, handover=True, on_node_loss="replace")
    [decision] = follow_ups(sim.send("node.drain", node="a1"))
    return sim, decision


def test_a_replica_is_booked_on_both_nodes_until_it_has_started():
    sim, begun = migrating()
    assert begun["placements"] == [
        {"replica": 0, "node": "b1", "zone": "b", "revision": 1, "from": "a1"}
    ]
    assert loads(sim) == {"a1": 1, "b1": 1}
    assert sim.command("node.remove", node="a1")["outcome"] == "rejected"
    for node in ("a1", "b1"):
        [listed] = sim.ask("query.workloads", node=node)["workloads"]
        assert listed["placements"] == [begun["placements"][0] | {"state": "starting"}]

    [done] = follow_ups(report(sim, "b1", "started", generation=begun["generation"]))
    assert (done["cause"], done["request"], done["generation"]) == ("handover", None, done["seq"])
    assert done["placements"] == [{"replica": 0, "node": "b1", "zone": "b", "revision": 1}]
    assert (done["moves"], done["removed"]) == ([], [])
    assert loads(sim) == {"a1": 0, "b1": 1}
    assert report(sim, "b1", "started") == []


def test_the_old_end_keeps_its_room_and_then_frees_it_for_a_wait():
    sim, _ = migrating()
    sim.send("node.uncordon", node="a1")
    assert sim.place("next", needs={"cpu": 3}, wait_s=60)["outcome"] == "waiting"
    assert [d["cause"] for d in follow_ups(report(sim, "b1", "started"))] == ["handover", "wait"]


def test_the_old_end_keeps_a_rival_out_until_the_handover_ends():
    sim = fleet("a1", "b1")
    sim.place("vm", prefer="a1", labels={"app": "vm"}, handover=True)
    assert sim.place("vm", exclude=["a1"], labels={"app": "vm"}, handover=True)["moves"]
    match = [{"key": "app", "values": ["vm"]}]
    shy = [{"kind": "workload-anti", "required": True, "match": match}]
    assert sim.place("shy", affinity=shy, wait_s=60)["rejected"] == {"workload_anti_affinity": 2}
    _, placed = follow_ups(report(sim, "b1", "started"))
    assert (placed["workload"], nodes_of(placed)) == ("shy", ["a1"])


def test_a_handover_survives_a_takeover():
    sim, begun = migrating(Led())
    assert sim.take_over() == []
    assert loads(sim) == {"a1": 1, "b1": 1}
    assert report(sim, "b1", "started", generation=begun["generation"] - 1) == []
    report(sim, "b1", "started", generation=begun["generation"])
    assert loads(sim) == {"a1": 0, "b1": 1}


def test_a_failed_handover_goes_back_and_the_drain_tries_another_node():
    sim, _ = migrating()
    outputs = report(sim, "b1", "failed")
    assert moves(outputs) == [("handover", "vm", 0, "b1", "a1")]
    assert follow_ups(outputs)[0]["placements"] == [
        {"replica": 0, "node": "a1", "zone": "a", "revision": 1}
    ]
    assert loads(sim) == {"a1": 1, "b1": 0}
    assert [risk["state"] for risk in risks(outputs, "drain_blocked")] == ["firing"]
    assert moves(join(sim, "c1")) == [("drain", "vm", 0, "a1", "c1")]


def test_after_three_failed_handovers_a_drain_needs_a_new_request():
    sim = fleet("a1", "b1", "c1", "d1", "e1")
    sim.place("vm", handover=True)
    sim.send("node.drain", node="a1")
    for node in ("b1", "c1", "d1"):
        report(sim, node, "failed")
    assert where(sim, "vm") == ["a1"]
    [blocked] = risks(sim.outputs)
    assert "send the request again" in blocked["message"]
    again = sim.send("workload.place", workload="vm", handover=True)
    assert moves(again) == [("drain", "vm", 0, "a1", "b1")]


def test_a_handover_to_a_node_that_is_lost_goes_back():
    sim, _ = migrating()
    sim.beat("b1", ready=False)
    assert moves(sim.at(120)) == [("node_loss", "vm", 0, "b1", "a1")]
    assert loads(sim) == {"a1": 1, "b1": 0}


def test_a_release_frees_both_ends():
    sim, _ = migrating()
    sim.send("workload.release", workload="vm")
    assert loads(sim) == {"a1": 0, "b1": 0}


def test_nothing_is_handed_over_from_an_offline_node():
    sim = fleet("a1", "b1")
    sim.place("vm", replicas=3, target="a1", handover=True)
    sim.beat("a1", ready=False)
    sim.send("node.drain", node="a1")
    assert loads(sim) == {"a1": 0, "b1": 3}


@pytest.mark.parametrize(("fields", "in_flight"), [({}, 2), ({"max_moves": 1}, 1)])
def test_max_moves_caps_the_handovers_in_flight(fields, in_flight):
    sim = fleet("a1", "b1")
    for number in range(4):
        sim.place(f"vm{number}", target="a1", handover=True)
    begun = moves(sim.send("node.drain", node="a1", **fields))
    assert [move[1] for move in begun] == ["vm0", "vm1"][:in_flight]
    following = moves(report(sim, "b1", "started", "vm0"))
    assert following == [("drain", f"vm{in_flight}", 0, "a1", "b1")]
    assert risks(sim.outputs, "drain_blocked") == []


@pytest.mark.parametrize(
    "wrong", [{"node": "a1"}, {"node": "z9"}, {"replica": 1}, {"workload": "x"}, {"generation": 1}]
)
@pytest.mark.parametrize("state", ["started", "failed"])
def test_a_report_about_something_else_is_ignored(state, wrong):
    sim, _ = migrating()
    assert report(sim, state=state, **{"node": "b1"} | wrong) == []


def test_a_report_stays_valid_while_its_replica_stays_put():
    sim = fleet("a1", "b1")
    first = sim.place("vm", prefer="a1")
    sim.place("vm", replicas=2)
    outputs = report(sim, "a1", "failed", generation=first["generation"])
    assert moves(outputs) == [("retry", "vm", 0, "a1", "b1")]


def test_a_replica_avoids_its_failures_and_is_given_up_after_three():
    sim = fleet("a1", "b1", "c1", "d1")
    sim.place("vm")
    assert moves(report(sim, "a1", "failed")) == [("retry", "vm", 0, "a1", "b1")]
    assert moves(report(sim, "b1", "failed")) == [("retry", "vm", 0, "b1", "c1")]
    [last] = follow_ups(report(sim, "c1", "failed"))
    assert (last["cause"], last["request"], last["missing"]) == ("retry", None, 1)
    assert (last["placements"], [each["node"] for each in last["removed"]]) == ([], ["c1"])
    assert follow_ups(join(sim, "e1")) == []
    assert nodes_of(sim.place("vm")) == ["a1"]


@pytest.mark.parametrize("fields", [{"pin": "a1"}, {"movable": False}], ids=str)
def test_a_failed_replica_with_disks_keeps_its_place_until_the_next_request(fields):
    sim = fleet("a1", "b1", sim=Led())
    sim.place("vm", **fields)
    [decision] = follow_ups(report(sim, "a1", "failed"))
    assert (decision["cause"], decision["missing"], decision["moves"]) == ("retry", 0, [])
    assert decision["placements"] == [
        {"replica": 0, "node": "a1", "zone": "a", "revision": 1, "failed": True}
    ]
    assert sim.take_over() == []
    assert loads(sim) == {"a1": 1, "b1": 0}
    again = sim.place("vm", **fields)
    assert again["placements"] == [{"replica": 0, "node": "a1", "zone": "a", "revision": 1}]
    assert again["generation"] == again["seq"]


@pytest.mark.parametrize("fields", [{"replicas": "all"}, {"pattern": "a*"}], ids=str)
def test_a_failed_replica_that_cannot_move_is_missing_until_the_next_request(fields):
    sim = fleet("a1", "b1", sim=Led())
    sim.place("vm", **fields)
    [decision] = follow_ups(report(sim, "a1", "failed"))
    assert (decision["cause"], decision["missing"], decision["moves"]) == ("retry", 1, [])
    assert sim.take_over() == []
    assert follow_ups(join(sim, "a1", cpu=8)) == []
    assert sim.place("vm", **fields)["missing"] == 0
    assert "a1" in where(sim, "vm")
