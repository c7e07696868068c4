"""In the daemon too, a dry run lists the moves that its command would start."""

import pytest

from tests.engine.lifecycle import Led, fleet, join, moves, set_policy


def lost(*nodes, **policy):
    sim = fleet("a1", *nodes, sim=Led(), **{"replace_after_s": 5} | policy)
    sim.place("web", prefer="a1", needs={"cpu": 3}, on_node_loss="replace")
    sim.beat("a1", ready=False)
    return sim


def shorter_delay():
    sim = lost("b1", replace_after_s=120)
    return sim, "policy.set", {"policy": {"replace_after_s": 5}}


def end_of_a_pause():
    sim = lost("b1", pause_moves=True)
    return sim, "policy.set", {"policy": {"pause_moves": False}}


def more_overcommit():
    sim = lost()
    join(sim, "b1")
    sim.place("hog", needs={"cpu": 2})
    return sim, "policy.set", {"policy": {"cpu_overcommit_percent": 200}}


def uncordon():
    sim = lost("b1")
    sim.send("node.cordon", node="b1")
    return sim, "node.uncordon", {"node": "b1"}


def cordon_that_lifts_the_brake():
    sim = lost("a2", "a3", "b1", replace_after_s=0, pause_moves=True)
    sim.beat("a2", ready=False)
    sim.beat("a3", ready=False)
    set_policy(sim, pause_moves=False)
    return sim, "node.cordon", {"node": "a3"}


def shorter_timeout():
    sim = fleet("a1", "b1", sim=Led(), replace_after_s=0)
    sim.place("web", prefer="a1", on_node_loss="replace")
    sim.listen(60)
    sim.beat("b1")
    return sim, "policy.set", {"policy": {"heartbeat_timeout_s": 30}}


@pytest.mark.parametrize(
    "story",
    [
        shorter_delay,
        end_of_a_pause,
        more_overcommit,
        uncordon,
        cordon_that_lifts_the_brake,
        shorter_timeout,
    ],
)
def test_a_dry_run_lists_a_replacement_and_leaves_it_to_the_command(story):
    sim, command, fields = story()
    sim.listen(10)
    [ack] = sim.send(command, dry_run=True, **fields)
    assert ack["moves"] == [{"workload": "web", "replica": 0, "from": "a1", "to": "b1"}]
    assert moves(sim.listen(10)) == moves(sim.outputs) == []
    # Nodes become lost only as listening is measured, once a second.
    outputs = sim.send(command, **fields) + sim.listen(1)
    assert moves(outputs) == [("node_loss", "web", 0, "a1", "b1")]


def test_time_that_was_not_listened_to_makes_nothing_due():
    sim, command, fields = shorter_delay()
    sim.at(100)
    assert sim.command(command, dry_run=True, **fields)["moves"] == []
    assert moves(sim.send(command, **fields)) == []
