"""Over seeded stories, each card stays within its share and each replica has what it asked for."""

from random import Random

import pytest

from tests.properties.lifecycle.drivers import Replayed, ask
from tests.support.oracle.cards import Cards

MODELS = {"T4": "16Gi", "A100": "80Gi"}
NODES = [f"g{number}" for number in range(4)]


def heartbeat(random, node, is_ailing):
    model = sorted(MODELS)[NODES.index(node) % 2]
    cards = [{"name": f"c{i}", "model": model, "memory": MODELS[model]} for i in range(3)]
    if is_ailing:
        cards[random.randrange(3)]["healthy"] = False
        cards = random.sample(cards, random.choice([2, 3]))
    return {"type": "node.heartbeat", "node": node, "capacity": {"cpu": 16}, "gpus": cards}


def request(random):
    gpu = random.choice([0, 0, 0.1, 0.25, 0.5, 0.6, 0.75, 1, 1, 2])
    fields = {"replicas": random.randint(1, 3), "needs": {"cpu": 1, "gpu": gpu}}
    options = {
        "gpu": random.choice([{"models": ["T4"]}, {"memory": "8Gi"}, {"memory": "20Gi"}]),
        "on_node_loss": "replace",
        "handover": True,
        "wait_s": 500,
        "max_unavailable": 1,
        "priority": random.randint(1, 3),
        "preempt": True,
        "data": random.randint(1, 2),
    }
    return fields | {name: value for name, value in options.items() if random.random() < 0.35}


def story(random):
    yield from (heartbeat(random, node, False) for node in NODES)
    time = 0
    for number in range(70):
        node, roll = random.choice(NODES), random.random()
        named = {"id": f"r{number}", "workload": random.choice("abcdefg")}
        if roll < 0.45:
            yield {"type": "workload.place"} | named | request(random)
        elif roll < 0.55:
            yield {"type": random.choice(["workload.release", "workload.rebalance"])} | named
        elif roll < 0.67:
            yield heartbeat(random, node, random.random() < 0.6)
        elif roll < 0.75:
            kind = random.choice(["node.drain", "node.uncordon", "node.uncordon"])
            yield {"type": kind, "id": named["id"], "node": node}
        elif roll < 0.9:
            for node in NODES:
                where = {"node": node, "workload": named["workload"], "state": "started"}
                yield from ({"type": "replica.status", "replica": i} | where for i in range(3))
        else:
            yield {"type": "clock", "time": (time := time + 130)}


@pytest.mark.parametrize("seeds", [range(20), range(20, 40)], ids=str)
def test_the_oracle_has_no_complaint(seeds):
    fullest = 0
    for seed in seeds:
        run, oracle = Replayed(), Cards()
        for event in story(Random(seed)):
            assert not oracle.take(event, run.send(event)), (seed, event)
            fullest = max(fullest, *oracle.used().values(), 0)
        nodes = ask(run.cell, "nodes")["nodes"]
        shown = {(n["node"], c["name"]): c["used"] for n in nodes for c in n["gpus"] if c["used"]}
        assert shown == pytest.approx(dict(oracle.used())), seed
    assert fullest == 1


@pytest.mark.parametrize(
    ("card", "got", "said"),
    [
        ({}, {"name": "c", "share": 0.6}, "is booked to 6/5"),
        ({}, {"name": "d", "share": 0.5}, "not 3/5"),
        ({"healthy": False}, {"name": "d", "share": 0.6}, "unhealthy or gone"),
        ({"model": "A100"}, {"name": "d", "share": 0.6}, "against"),
    ],
)
def test_the_oracle_can_complain(card, got, said):
    oracle = Cards()
    cards = [{"name": "c", "model": "T4"}, {"name": "d", "model": "T4"} | card]
    oracle.take({"type": "node.heartbeat", "node": "g", "gpus": cards}, [])

    def place(name, holding):
        asked = {"id": name, "workload": name, "needs": {"gpu": 0.6}, "gpu": {"models": ["T4"]}}
        placements = [{"replica": 0, "node": "g", "gpus": [holding]}]
        decision = {"type": "decision", "outcome": "placed", "request": name, "workload": name}
        return oracle.take(
            {"type": "workload.place"} | asked, [decision | {"placements": placements}]
        )

    assert not place("first", {"name": "c", "share": 0.6})
    [complaint] = place("second", got)
    assert said in complaint.detail
