"""Emptying a node."""

from tests.engine.lifecycle import Led, fleet, follow_ups, join, moves, set_policy, where

WEB_DRAINED = [("drain", "web", 0, "a1", "b1")]


def busy_node():
    sim = fleet("a1", "b1")
    sim.place("small", needs={"memory": "1Gi"}, target="a1")
    sim.place("pair", replicas=2, needs={"memory": "1Gi"}, target="a1")
    sim.place("vast", needs={"memory": "8Gi"}, pin="a1")
    return sim


def blocked_drain(sim=None):
    sim = fleet("a1", "b1", sim=sim)
    sim.place("web", needs={"cpu": 1}, prefer="a1")
    sim.place("hog", needs={"cpu": 4})
    assert follow_ups(sim.send("node.drain", node="a1")) == []
    return sim


def test_a_drain_moves_the_largest_memory_first_then_by_workload_and_replica():
    outputs = busy_node().send("node.drain", id="d", node="a1")
    assert (outputs[0]["request"], outputs[0]["outcome"]) == ("d", "applied")
    order = [("vast", 0), ("pair", 0), ("pair", 1), ("small", 0)]
    assert moves(outputs) == [("drain", *replica, "a1", "b1") for replica in order]
    for decision in follow_ups(outputs):
        assert (decision["request"], decision["generation"]) == (None, decision["seq"])
    first = outputs[0]["seq"]
    assert [output["seq"] for output in outputs] == list(range(first, first + len(outputs)))


def test_a_dry_run_lists_the_moves_of_the_real_drain_and_changes_nothing():
    sim = busy_node()
    before = sim.ask("query.nodes")["nodes"], sim.ask("query.workloads")["workloads"]
    [ack] = sim.send("node.drain", id="d", node="a1", dry_run=True)
    assert (ack["outcome"], ack["dry_run"]) == ("applied", True)
    assert (sim.ask("query.nodes")["nodes"], sim.ask("query.workloads")["workloads"]) == before
    made = follow_ups(sim.send("node.drain", id="d", node="a1"))
    assert ack["moves"] == [{"workload": d["workload"], **m} for d in made for m in d["moves"]]
    assert len(ack["moves"]) == 4


def test_a_replica_that_does_not_fit_holds_up_no_smaller_one():
    sim = busy_node()
    sim.place("hog", needs={"memory": "62Gi"}, pin="b1")
    assert [move[1] for move in moves(sim.send("node.drain", node="a1"))] == ["pair", "pair"]
    assert where(sim, "vast") == where(sim, "small") == ["a1"]


def test_the_rest_move_when_they_can_even_after_a_takeover():
    sim = blocked_drain(Led())
    assert sim.take_over() == []
    assert moves(sim.send("workload.release", workload="hog")) == WEB_DRAINED


def test_uncordoning_ends_the_drain():
    sim = blocked_drain()
    sim.send("node.uncordon", node="a1")
    sim.send("node.cordon", node="a1")
    assert follow_ups(sim.send("workload.release", workload="hog")) == []


def test_neither_a_heartbeat_nor_a_cordon_ends_the_drain():
    sim = blocked_drain()
    join(sim, "a1")
    sim.send("node.cordon", node="a1")
    assert moves(join(sim, "b1", cpu=5)) == WEB_DRAINED


def test_scarce_room_goes_to_the_drained_node_with_the_lowest_name():
    sim = fleet("a1", "a2")
    sim.place("x", needs={"cpu": 4}, prefer="a2")
    sim.place("y", needs={"cpu": 4})
    sim.send("node.drain", node="a2")
    sim.send("node.drain", node="a1")
    assert moves(join(sim, "b1")) == [("drain", "y", 0, "a1", "b1")]


def test_pause_moves_halts_a_drain():
    sim = fleet("a1", "b1", pause_moves=True)
    sim.place("web", prefer="a1")
    assert follow_ups(sim.send("node.drain", node="a1")) == []
    assert moves(set_policy(sim, pause_moves=False)) == WEB_DRAINED


def test_a_drain_moves_a_keep_workload_off_a_dead_node_which_can_then_be_removed():
    sim = fleet("a1", "b1")
    sim.place("web", prefer="a1")
    sim.beat("a1", ready=False)
    assert sim.command("node.remove", node="a1")["outcome"] == "rejected"
    assert moves(sim.send("node.drain", node="a1")) == WEB_DRAINED
    assert sim.command("node.remove", node="a1")["outcome"] == "applied"
    assert sim.command("node.drain", node="a1")["outcome"] == "rejected"


def test_replicas_of_all_leave_last_and_return_after_an_uncordon():
    sim = fleet("a1", "b1")
    sim.place("logs", replicas="all")
    sim.place("disk", prefer="a1", movable=False)
    assert follow_ups(sim.send("node.drain", node="a1")) == []
    [gone] = follow_ups(sim.send("workload.release", workload="disk"))
    assert (gone["cause"], gone["missing"], gone["moves"]) == ("drain", 0, [])
    assert gone["removed"] == [{"replica": 0, "node": "a1", "zone": "a", "revision": 1}]
    assert [d["cause"] for d in follow_ups(sim.send("node.uncordon", node="a1"))] == ["fleet"]
    assert where(sim, "logs") == ["a1", "b1"]


def test_a_replica_does_not_repel_its_own_replacement():
    sim = fleet("a1", "a2", "b1")
    match = [{"key": "app", "values": ["web"]}]
    apart = {"kind": "workload-anti", "required": True, "topology": "zone", "match": match}
    sim.place("web", replicas=2, labels={"app": "web"}, affinity=[apart])
    assert moves(sim.send("node.drain", node="a1")) == [("drain", "web", 0, "a1", "a2")]


def test_a_group_stays_whole_until_one_node_takes_it_all():
    sim = fleet("a1")
    sim.command("rule.put", name="pair", kind="together", workloads=["app", "db"])
    for name in ("app", "db"):
        sim.place(name, needs={"cpu": 2})
    join(sim, "b1", cpu=3)
    assert follow_ups(sim.send("node.drain", node="a1")) == []
    assert moves(join(sim, "c1")) == [("drain", name, 0, "a1", "c1") for name in ("app", "db")]


def test_an_update_that_would_move_an_unmovable_workload_is_rejected():
    sim = fleet("a1", "b1")
    first = sim.place("db", prefer="a1", movable=False)
    update = sim.place("db", exclude=["a1"], movable=False)
    assert update["outcome"] == "rejected"
    assert (update["placements"], update["generation"]) == (first["placements"], first["seq"])
