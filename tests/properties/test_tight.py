"""The cached, vectorised cost of `tight` equals one worked out plainly for each node."""

import random
from itertools import combinations_with_replacement

import numpy as np
import pytest

from placerd.placement.tight import cost, vacancies
from placerd.placement.tight.worth import worths_of
from placerd.state.cards import size_of
from tests.support.scenario import Sim


def part(want, card):
    return want.part_of(card) * 1000 / size_of(card) if want.ask.allows(card) else None


def worth_of(rest, worths):
    best = {0: 0}  # by the thousandths taken
    for size, worth in worths:
        for taken, total in [*best.items()]:
            for count in range(1, (rest - taken) // size + 1):
                more = taken + count * size
                best[more] = max(best.get(more, 0), total + count * worth)
    return max(best.values())


def plain_cost(mix, cpu, memory, rests):
    rests = [(int(rest), card) for rest, card in rests]
    idle, total = sum(rest for rest, _ in rests), sum(weight for _, weight in mix.shapes)
    found = 0
    for shape, weight in mix.shapes:
        want = shape.want
        parts = [(rest, int(each)) for rest, card in rests if (each := part(want, card))]
        count = sum(rest // each for rest, each in parts) // want.cards
        for has, need in (cpu, shape.cpu), (memory, shape.memory):
            count = min(count, has // need) if need else count
        usable = sum(rest for rest, each in parts if rest >= each) if count else 0
        filled = count and count * want.cards * min(each for _, each in parts)
        found += (cost.ONE_MORE * (idle - usable) + cost.FILL * (idle - filled)) * weight / total
    sized = [(shape, weight) for shape, weight in mix.shapes if shape.want.thousandths]
    gpu, fed = sum(weight * shape.want.thousandths for shape, weight in sized), idle
    for place, has in enumerate((cpu, memory)):
        if need := sum(weight * shape[place] for shape, weight in sized):
            fed = min(fed, has * gpu / need)
    found += cost.BALANCE * (idle - fed)
    for rest, card in rests:
        found += cost.RESTS * (rest - worth_of(rest, mix.worths)) * (rest < 1000)
        found -= cost.SCARCITY * rest * dict(mix.prices).get(card.model, 0) / 1000
    return found


def plain_rises(mix, node, ask):
    """By the names of the cards taken: each run of fitting ones, from the fullest on."""
    cpu, memory, want = ask
    cards = [card for card in node.cards.listed if card.healthy and node.cards.free(card) > 0]
    rests = [(node.cards.free(card) * 1000 / size_of(card), card) for card in cards]
    rests.sort(key=lambda each: (each[0], each[1].model, each[1].memory))
    fitting = [card for _, card in rests if want and card in node.cards.fitting(want)]
    count = want.cards if want else 0
    has = node.free("cpu"), node.free("memory")
    rises = {}
    for first in range(len(fitting) - count + 1):
        taken = fitting[first : first + count]
        after = [(rest - (part(want, card) if card in taken else 0), card) for rest, card in rests]
        rise = plain_cost(mix, has[0] - cpu, has[1] - memory, after) - plain_cost(mix, *has, rests)
        rises[frozenset(card.name for card in taken)] = rise
    return rises


def any_card(rng, name):
    kind = {"model": rng.choice("AAB"), "memory": rng.choice(["16Gi", "24Gi"])}
    return {"name": str(name), "healthy": rng.random() > 0.1} | kind


def any_ask(rng):
    needs = {"cpu": rng.choice([0, 1, 3]), "memory": rng.choice(["1Gi", "9Gi"])}
    needs["gpu"] = rng.choice([0, 0, 0.15, 0.25, 0.4, 0.6, 1, 2])
    cards = [{}, {}, {"memory": "7Gi"}, {"memory": "20Gi"}]
    cards += [{"models": ["B"]}] * bool(needs["gpu"])
    return {"needs": needs, "gpu": rng.choice(cards) or None}


@pytest.mark.parametrize("seed", range(3))
def test_the_choice_has_the_least_plain_rise(seed, monkeypatch):
    monkeypatch.setattr(cost, "_MOST_CELLS", 32)
    monkeypatch.setattr(vacancies, "_SPARE", 4)
    rng, sim = random.Random(seed), Sim()
    state = sim.cell.state
    sim.send("policy.set", policy={"strategy": "tight"})
    compared = 0
    for number in range(50):
        if number % 8 == 0:
            gpus = [any_card(rng, name) for name in range(rng.randint(1, 5))]
            capacity = {"cpu": rng.choice([6, 16]), "memory": "64Gi"}
            sim.beat(f"n{number}", capacity=capacity, gpus=gpus)
        if number % 3 == 0:
            sim.send("workload.release", workload=f"w{rng.randrange(number + 1)}")
        ask = any_ask(rng)
        mix = state.demand.mix
        if (
            sim.place(name := f"w{number}", **ask)["outcome"] != "placed"
            or state.demand.mix != mix
            or not mix.shapes
        ):
            continue
        workload = state.workloads[name]
        [replica], fit = workload.replicas.values(), state.fit(workload)
        with state.log.trial():
            state.unbook(replica)
            rows = np.flatnonzero(fit.refresh()[0] == 0)
            plain = {row: plain_rises(mix, state.fleet.nodes[row], fit.ask) for row in rows}
            least = [min(plain[row].values()) for row in rows]
            assert state.rises.of(fit.ask, rows).tolist() == pytest.approx(least, abs=0.501)
        taken = frozenset(replica.gpus.cards if replica.gpus else ())
        assert plain[replica.node.row][taken] <= min(least) + 1
        compared += 1
    assert compared > 15


def test_worths_are_the_duals_of_the_best_packing():
    assert worths_of({700: 3, 300: 1}) == ((300, 0), (700, 1000))  # the small ones ride free
    assert worths_of({700: 1, 300: 9}) == ((300, 333), (700, 667))
    rng = random.Random(0)
    for _ in range(20):
        weights = {size: rng.randint(1, 50) for size in rng.sample(range(201, 1000), 5)}
        worths = dict(worths_of(weights))
        cards = (c for n in range(1, 5) for c in combinations_with_replacement(weights, n))
        assert 998 <= max(sum(map(worths.get, c)) for c in cards if sum(c) <= 1000) <= 1002
        assert sum(weight * (worths[size] + 1 - size) for size, weight in weights.items()) >= 0
