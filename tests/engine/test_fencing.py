"""A fenced replica that moves does not start while it may still run where it was."""

import pytest

from tests.engine.lifecycle import Led, fleet, follow_ups, join, listed


def placed(confirms=True, **fields):
    sim = fleet("a1", sim=Led())
    sim.place("db", **{"on_node_loss": "replace"} | fields)
    sim.beat("a1", running=["db/0"], as_of=sim.cell.seq if confirms else None)
    join(sim, "a2")
    return sim


def awaits(sim):
    return listed(sim, "db")["placements"][0].get("awaits")


@pytest.mark.parametrize(
    "move",
    [
        {"type": "node.drain", "node": "a1"},
        {"type": "workload.move", "workload": "db", "replica": 0},
        {"type": "workload.place", "workload": "db", "on_node_loss": "replace", "nodes": ["a2"]},
    ],
    ids=lambda move: move["type"],
)
def test_it_waits_until_the_old_agent_has_seen_the_move_and_stopped_it(move):
    sim = placed()
    before = sim.cell.seq
    sim.send(**move)
    sim.take_over()
    sim.beat("a1", running=[], as_of=before)
    sim.beat("a1", running=["db/0"], as_of=sim.cell.seq)
    sim.beat("a1")
    assert awaits(sim) == ["a1"]
    [decision] = follow_ups(sim.beat("a1", running=[], as_of=sim.cell.seq))
    assert (decision["cause"], "awaits" in decision["placements"][0]) == ("fence", False)


@pytest.mark.parametrize(
    "fields",
    [{"confirms": False}, {"fence": False}, {"on_node_loss": "keep"}, {"handover": True}],
    ids=str,
)
def test_others_start_at_once(fields):
    sim = placed(**fields)
    sim.send("node.drain", node="a1")
    assert awaits(sim) is None


def test_draining_a_node_that_is_cut_off_waits_until_it_has_fenced():
    sim = placed()
    sim.beat("a1", ready=False)
    sim.send("node.drain", node="a1")
    sim.listen(119)
    assert awaits(sim) == ["a1"]
    sim.listen(3)
    assert awaits(sim) is None


def test_one_that_leaves_beside_a_lost_sibling_still_waits():
    sim = fleet("a1", "a2", sim=Led())
    sim.place("db", replicas=2, on_node_loss="replace")
    for number, node in enumerate(("a1", "a2")):
        sim.beat(node, running=[f"db/{number}"], as_of=sim.cell.seq)
    sim.beat("a1", ready=False)
    sim.listen(100)
    sim.beat("a2", ready=False)
    sim.send("node.drain", node="a2")
    sim.listen(30)
    join(sim, "a3")
    placements = listed(sim, "db")["placements"]
    assert [(each["node"], each.get("awaits")) for each in placements] == [
        ("a3", None),
        ("a3", ["a2"]),
    ]


def test_a_replacement_is_not_delayed():
    sim = placed()
    sim.beat("a1", ready=False)
    [decision] = follow_ups(sim.listen(122))
    assert "awaits" not in decision["placements"][0]


def test_a_second_move_awaits_both_and_removing_a_node_ends_the_wait_for_it():
    sim = placed()
    sim.beat("a2", running=[], as_of=0)
    sim.send("node.drain", node="a1")
    join(sim, "a3")
    sim.send("node.drain", node="a2")
    assert awaits(sim) == ["a1", "a2"]
    sim.send("node.remove", node="a1")
    assert awaits(sim) == ["a2"]
