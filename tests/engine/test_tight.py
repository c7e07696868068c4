"""The `tight` strategy: what it chooses, and that every copy of a cell chooses alike."""

import random

import orjson
import pytest

from placerd.core.exchange import STATE_FORMAT, Input
from placerd.model.decode import decode, parse
from placerd.placement.tight import learning
from placerd.recovery import load_backup
from placerd.recovery.backup_file import Ending, Header, writing
from tests.engine.lifecycle import Led, set_policy
from tests.support.scenario import Sim, nodes_of


def fleet(strategy="tight", sim=None, **nodes):
    """Each node is its cpu, and a letter for the model of each card."""
    sim = sim or Led()
    set_policy(sim, strategy=strategy, heartbeat_timeout_s=0)
    for name, (cpu, models) in nodes.items():
        gpus = [{"name": str(i), "model": m, "memory": "16Gi"} for i, m in enumerate(models)]
        capacity = {"cpu": cpu, "memory": "64Gi"}
        sim.beat(name, capacity=capacity, gpus=gpus, labels={"zone": "z"})
    return sim


def teach(sim, *asks):
    for ask in asks:
        sim.place("lesson", **ask)
        sim.send("workload.release", workload="lesson")


def needs(gpu, cpu=0, **more):
    return {"needs": {"gpu": gpu, "cpu": cpu}, **more}


def seats(decision):
    return [(p["node"], *(c["name"] for c in p.get("gpus", ()))) for p in decision["placements"]]


@pytest.mark.parametrize(("strategy", "node"), [("pack", "small"), ("tight", "large")])
def test_work_with_no_gpu_leaves_the_cpu_that_cards_need(strategy, node):
    sim = fleet(strategy, small=(8, "A"), large=(32, "A"))
    teach(sim, needs(1, 8))
    assert nodes_of(sim.place("web", needs={"cpu": 4})) == [node]


@pytest.mark.parametrize(("strategy", "card"), [("pack", "0"), ("tight", "1")])
def test_a_share_leaves_the_rest_that_a_common_one_fills(strategy, card):
    sim = fleet(strategy, g=(8, "AB"))
    sim.place("half", **needs(0.5), gpu={"models": ["A"]})
    sim.place("third", **needs(0.3), gpu={"models": ["B"]})
    teach(sim, *[needs(0.5)] * 14)
    assert seats(sim.place("fifth", **needs(0.2))) == [("g", card)]


@pytest.mark.parametrize("scarce", "AB")
def test_a_model_that_others_name_is_taken_last(scarce):
    sim = fleet(g=(8, "AABB"))
    teach(sim, needs(1) | {"gpu": {"models": [scarce]}})
    assert seats(sim.place("any", **needs(2))) == [("g", *("23" if scarce == "A" else "01"))]


def test_why_says_what_is_stranded():
    sim = fleet(a=(8, "A"), b=(9, "A"))
    teach(sim, needs(0.7))
    assert sim.place("w", **needs(0.7))["why"].endswith("for recent requests goes from 0 to 0.3")
    why = sim.place("v", **needs(0.3), dry_run=True)["why"]
    assert "a strands the least GPU" in why
    assert why.endswith("goes from 0.3 to 0")


@pytest.mark.parametrize("strategy", ["spread", "tight"])
def test_domains_give_the_gpu_that_the_cells_work_could_not_use(strategy):
    sim = fleet(strategy, a=(8, "AA"), b=(2, "A"))
    sim.place("w", **needs(0.7, 4))
    [zone] = sim.ask("query.domains")["zones"]
    assert (zone["gpu_free"], zone["gpu_stranded"]) == (2.3, 1.3)  # a rest, and a card with no cpu


@pytest.mark.parametrize(
    ("strategies", "winner"), [(("pack", "tight"), "tight"), (("tight", "spread"), "spread")]
)
def test_among_pools_spread_wins_and_then_tight(strategies, winner):
    sim = fleet("pack", a=(8, "A"))
    for name in strategies:
        sim.send("pool.put", name=name, pattern="a", policy={"strategy": name})
    assert sim.place("w", **needs(1))["policy"]["strategy"] == winner


@pytest.mark.parametrize(("cpu", "node"), [(5, "p"), (64, "t2")])
def test_the_best_of_a_tight_pool_meets_other_nodes_by_headroom(cpu, node):
    sim = fleet("pack", t1=(8, "A"), t2=(16, "A"), p=(cpu, "A"))
    sim.send("pool.put", name="t", pattern="t*", policy={"strategy": "tight"})
    teach(sim, needs(1, 8))
    assert nodes_of(sim.place("w", needs={"cpu": 4})) == [node]


def test_only_new_demand_under_tight_teaches():
    plain = fleet("pack", a=(8, "AA"))
    plain.place("w", **needs(0.5))
    assert not plain.stored["demand"]
    sim = fleet(a=(8, "AA"))
    sim.place("w", **needs(0.5))
    sim.place("w", **needs(0.5))
    sim.place("dry", **needs(0.5), dry_run=True)
    sim.place("web", needs={"cpu": 1})
    assert sim.cell.state.demand.seen == 1
    sim.send("workload.scale", workload="w", replicas=3)
    assert sim.place("large", **needs(8))["outcome"] == "rejected"
    assert sim.cell.state.demand.seen == 4


def requests(count=90):
    rng = random.Random(1)
    for number in range(count):
        ask = needs(rng.choice([0, 0.2, 0.3, 0.5, 0.7, 1, 2]), rng.choice([1, 2, 5]))
        if ask["needs"]["gpu"] and number % 4 == 0:
            ask["gpu"] = {"models": [rng.choice("AB")]}
        elif number % 7 == 0:
            ask = {"gpu": {"memory": "5Gi"}}
        yield {"id": f"r{number}", "workload": f"w{number}", **ask}


def as_input(request):
    line = orjson.dumps({"type": "workload.place", **request})
    return Input(line, "requests", 0, 0, 0, event=decode(parse(line), line))


def test_every_copy_of_a_cell_chooses_alike(monkeypatch, tmp_path):
    monkeypatch.setattr(learning, "PERIOD", 16)  # so that the tally fades too
    nodes = {f"n{i}": (8 + 4 * (i % 5), ("AAAA", "BB", "AABB")[i % 3]) for i in range(18)}
    replay = fleet(sim=Sim(), **nodes)
    expected = [seats(replay.command("workload.place", **each)) for each in requests()]
    packed = fleet("pack", **nodes)
    assert expected != [seats(packed.command("workload.place", **each)) for each in requests()]

    sim = fleet(**nodes)
    for number, (request, seat) in enumerate(zip(requests(), expected, strict=True)):
        preview = sim.command("workload.place", **request | {"id": f"d{number}", "dry_run": True})
        if number % 3 == 0:
            lost = [as_input({"id": f"l{i}", "workload": f"l{i}", **needs(0.9)}) for i in range(9)]
            sim.cell.handle_all(lost, lambda: False)
            sim.cell.rollback()
            sim.cell.lead(0)
        elif number % 5 == 0:
            sim.stored["demand"] = dict(reversed(sim.stored["demand"].items()))
            sim.take_over()
        elif number % 11 == 0:
            with writing(path := tmp_path / "backup", Header("main", STATE_FORMAT, 0)) as backup:
                backup.records(sim.stored)
                backup.end(Ending({}, []))
            sim.cell = load_backup(path)
            sim.cell.lead(0)
        assert seats(preview) == seats(sim.command("workload.place", **request)) == seat

    batched = fleet(**nodes)
    batched.cell.handle_all([*map(as_input, requests())], lambda: False)
    assert [seats(each) for each in batched.at(0) if each["type"] == "decision"] == expected
    assert batched.stored["demand"] == sim.stored["demand"]
