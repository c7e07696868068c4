"""GPU cards, where the cases are silent."""

import pytest

from tests.engine.lifecycle import Led, follow_ups

A100 = {"model": "A100", "memory": "80Gi"}


def with_cards(*names, sim=None, **card):
    sim = sim or Led()
    sim.beat("g", gpus=[{"name": name, **card} for name in names])
    return sim


def held(decision):
    return [(card["name"], card["share"]) for p in decision["placements"] for card in p["gpus"]]


def needs(gpu):
    return {"needs": {"gpu": gpu}}


def test_a_share_takes_the_fullest_card_that_fits():
    sim = with_cards("x", "y", "z")
    asked = (0.5, 0.7, 0.3, 0.3, 1)
    got = [held(sim.place(f"w{i}", **needs(gpu))) for i, gpu in enumerate(asked)]
    assert got == [[("x", 0.5)], [("y", 0.7)], [("y", 0.3)], [("x", 0.3)], [("z", 1)]]


@pytest.mark.parametrize(
    ("taken", "asked", "most"),
    [((0.6, 0.7), 0.5, 0.4), ((0.6, 0.7), 1, 0.4), ((0.5,), 2, 1), ((1, 1), 1, None)],
)
def test_a_hint_offers_what_one_replica_could_have(taken, asked, most):
    sim = with_cards("x", "y")
    for number, share in enumerate(taken):
        sim.place(f"w{number}", **needs(share))
    [hint] = sim.place("late", **needs(asked))["hints"]
    assert hint["change"]["needs"] == ({"gpu": most} if most else {})


def test_thirds_of_a_card_s_memory_fill_it():
    sim = with_cards("x", memory="24Gi")
    assert len(held(sim.place("w", replicas=3, gpu={"memory": "8Gi"}))) == 3
    assert sim.place("late", **needs(0.001))["outcome"] == "rejected"


def test_a_replica_keeps_its_card_through_an_update_of_its_data():
    sim = with_cards("x", "y", **A100)
    sim.place("first", **needs(1))
    sim.place("w", **needs(0.5))
    sim.command("workload.release", workload="first")
    assert held(sim.place("w", data=2, **needs(0.5))) == [("y", 0.5)]


def test_a_card_that_mends_in_time_keeps_its_replica():
    sim = with_cards("x", "y")
    sim.place("w", on_node_loss="replace", **needs(1))
    sim.beat("g", gpus=[{"name": "x", "healthy": False}, {"name": "y"}])
    with_cards("x", "y", sim=sim)
    for second in range(20, 1000, 20):
        assert not follow_ups(sim.at(second) + sim.beat("g", gpus=[{"name": "x"}, {"name": "y"}]))


@pytest.mark.parametrize("count", [0, 1, 100])
def test_an_update_cannot_grow_past_the_gpus_of_its_node(count):
    sim = Led()
    sim.beat("g", capacity={"gpu": count})
    sim.place("w", **needs(count))
    assert sim.place("w", **needs(count + 1))["outcome"] == "rejected"
