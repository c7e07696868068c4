"""The express path gives the bytes of the long way, in every output and record."""

import json
from collections import Counter
from dataclasses import fields
from itertools import count, cycle
from random import Random

import numpy as np
import pytest

from placerd.core import express, express_answers, pulses, requests
from placerd.core.exchange import Limits
from placerd.core.risks.dirty_set import DirtySet
from placerd.model import decode
from placerd.model.events.requests import Place
from placerd.model.spec import Spec
from placerd.placement.choose import board, fit_cache, front
from placerd.placement.choose.overlay import Overlay
from placerd.placement.choose.shares import Shares
from placerd.placement.plan import express as booking
from placerd.state.columns import ChangeLog
from placerd.state.inventory import Inventory
from placerd.state.workloads import Workload
from tests.properties.lifecycle.drivers import never
from tests.properties.lifecycle.ledger import new_cell
from tests.properties.lifecycle.test_shortcuts import as_input, batch_of
from tests.properties.seeds import EFFORT

AWKWARD = ["", "", "", ' "é\\', "/ü"]


class Flood:
    """Bursts of the usual requests, among a little of all that could make them unusual."""

    def __init__(self, random):
        self.random, self.pick = random, random.choice
        self.nodes = [f"n{n}{self.pick(AWKWARD)}" for n in range(self.pick([1, 4, 12, 60, 300]))]
        self.models = [self.capacity() for _ in range(self.pick([1, 3, 20]))]
        self.sizes = [self.needs() for _ in range(self.pick([1, 4, 20, 200]))]
        self.oddness = self.pick([0, 0, 0.3, 1])
        self.numbers = count()
        self.placed = ["nothing"]

    def some(self, **options):
        is_given = {name: self.random.random() < chance for name, (chance, _) in options.items()}
        return {name: self.pick(options[name][1]) for name in options if is_given[name]}

    def capacity(self):
        cpu = self.pick([2, 7, 16, 96, 999_983])
        memory = self.pick([cpu << 28, (cpu << 28) + 1, 48 << 30, 511 << 40])
        return {"cpu": cpu, "memory": memory, "disk": "200Gi"} | self.some(fpga=(0.3, [4]))

    def needs(self):
        cpu = self.pick([100, 250, 1000, self.random.randint(1, 3000)])
        memory = self.pick([1 << 28, 1 << 30, self.random.randint(1, 1 << 31)])
        usual = {"cpu": f"{cpu}m", "memory": memory}
        others = [{}, {"cpu": 1}, usual | {"disk": "30Gi"}, usual | {"fpga": 1}, {"gpu": 1}]
        return self.pick([usual] * 30 + others)

    def heartbeat(self, node):
        labels = self.some(zone=(0.97, ["a", "b", "c", 'd"']), region=(0.1, ["r"]), ssd=(0.6, "y"))
        capacity = self.pick([{}] * (self.random.random() < 0.004 * self.oddness) or self.models)
        return {"type": "node.heartbeat", "node": node, "labels": labels, "capacity": capacity}

    def constraints(self):
        group = {"group": f"g{self.random.randrange(6)}"}
        match = [{"key": "group", "values": [group["group"]]}]
        topology = self.pick(["zone", "zone", "zone", "node", "rack"])
        entry = {"required": self.random.random() < 0.9, "match": match}
        spread = {"topology": topology} | self.some(selector=(0.9, [group]), max=(0.2, [3]))
        kinds = [
            *({}, {}, {"selector": {"ssd": "y"}}, {"spread": [spread]}),
            {"affinity": [entry | {"kind": "workload-anti"}]},
            {"affinity": [entry | {"kind": "workload-anti", "topology": topology}]},
            {"affinity": [entry | {"kind": "workload-anti"}], "spread": [spread]},
            *[{"affinity": [entry | {"kind": "workload", "topology": "zone"}]}]
            * (self.oddness > 0),
        ]
        labels = self.pick([group, group | {"team": 'x"é'}, {"team": "y"}, {}])
        return self.pick(kinds) | {"labels": labels} if self.random.random() < 0.6 else {}

    def burst(self):
        shared, churn = self.constraints(), self.pick([0, 0, 0.4])
        for _ in range(self.pick([1, 5, 40])):
            while self.random.random() < churn:
                yield self.turnover()
            self.placed.append(name := f"w{next(self.numbers)}{self.pick(AWKWARD)}")
            request = {"type": "workload.place", "workload": name, "needs": self.pick(self.sizes)}
            yield (request | shared) | self.some(
                data=(0.1, [{"z": None, "a": 'é"'}, 0, "", []]),
                owner=(0.1, ['o"']),
                actor=(0.1, ["me", ""]),
                reason=(0.1, ["a\nb\x7f\u2028"]),
                priority=(0.1, [-1, 0, 5]),
                wait_s=(0.05 * self.oddness, [60]),
                reserve=(0.3, [True]),
                on_node_loss=(0.2, ["replace"]),
                fence=(0.1, [False]),
                movable=(0.05, [False]),
                preemptible=(0.05, [False]),
                handover=(0.05, [True]),
                alert=(0.05, ["info"]),
                replicas=(0.03, [1, 2]),
                exact=(0.01 * self.oddness, [True]),
            )

    def turnover(self):
        """Mostly a release; else an update, which leaves history, or a name that is used again."""
        named = {"workload": self.pick(self.pick([self.placed, self.placed, self.placed[-3:]]))}
        if self.random.random() < 0.2:
            again = named | {"type": "workload.place", "needs": self.pick(self.sizes)}
            sync = {"set": "s", "digest": "0" * 16}
            return again | self.some(changes_only=(0.2, [True]), sync=(0.2, [sync]))
        return (named | {"type": "workload.release"}) | self.some(
            owner=(0.1, ['o"']),
            actor=(0.1, ["me", ""]),
            reason=(0.1, ["a\nb"]),
            dry_run=(0.03, [True]),
            if_generation=(0.03, [1]),
        )

    def change(self):
        node, name = self.pick(self.nodes), self.pick(self.placed)
        coming = [f"w{len(self.placed) + step}" for step in range(4)]
        usual = [
            {"type": "workload.release", "workload": name},
            {"type": "workload.place", "workload": name, "needs": self.pick(self.sizes)},
            {"type": f"node.{self.pick(['cordon', 'uncordon'])}", "node": node},
            {"type": "node.heartbeat", "node": node, "disk_free": self.pick(["1Gi", "150Gi"])},
            {"type": "node.heartbeat", "node": node, "running": []},
            {"type": "node.heartbeat", "node": node, "ready": False},
            {"type": "replica.status", "node": node, "workload": name, "replica": 0}
            | {"state": "started"},
            self.heartbeat(self.pick([node, f"late{len(self.placed)}"])),
        ]
        pool = {"type": "pool.put", "name": "p", "selector": {"zone": "a"}}
        quota = {"type": "quota.put", "name": self.pick("qr")}
        quota["selector"] = self.pick([{}, {"team": "y"}])
        odd = [
            {"type": "policy.set", "policy": {"strategy": self.pick(["pack", "spread", "tight"])}},
            {"type": "policy.set", "policy": {"cpu_overcommit_percent": self.pick([50, 300])}},
            {"type": "policy.set", "policy": {"reject_unknown": True}},
            pool | {"policy": {"strategy": "pack"}},
            pool | {"only_for": {"team": ["y"]}},
            quota | {"limit": {"replicas": len(self.placed)}, "max_priority": 3},
            quota | {"guarantee": {"cpu": 4}},
            {"type": "rule.put", "name": "k", "workloads": coming}
            | {"kind": self.pick(["apart", "together"])},
            {"type": "rule.put", "name": "k", "workloads": coming, "kind": "node", "nodes": [node]},
            {"type": "budget.put", "name": "b", "selector": {"team": "y"}, "max_unavailable": 1},
            {"type": "node.remove", "node": node},
        ]
        return self.pick(odd if self.random.random() < 0.4 * self.oddness else usual)

    def events(self):
        told = [*map(self.heartbeat, self.nodes)]
        for second in range(14):
            told += *self.burst(), *(self.change() for _ in range(self.pick([0, 1, 3])))
            bare = self.random.choices([*self.nodes, "new"], k=self.pick([0, 3]))
            told += [{"type": "node.heartbeat", "node": node} for node in bare]
            told += [{"type": "clock", "time": second}] * (self.random.random() < 0.4)
        asked = (event for event in told if event["type"] not in NO_ID)
        for number, event in enumerate(asked):
            event["id"] = f"r{number - (self.random.random() < 0.01)}{self.pick(AWKWARD)}"
        return told


FEWER = (board, "_MOST_SIZES", 6), (board, "_FEW_ROWS", 5), (booking, "_LATELY", 9)
WATCHED = [(booking.Express, "book"), (board.Board, "add")]
WATCHED += (Shares, "best"), (front.Front, "best"), (fit_cache.FitCache, "best")
WATCHED += (Overlay, "_apart"), (Overlay, "_spread"), (Inventory, "renew_reading")
NO_ID = "node.heartbeat", "replica.status", "clock"


def counting(monkeypatch, seen, owner, name):
    def counted(*arguments):
        result = original(*arguments)
        seen[owner, name, result is not None] += 1
        return result

    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, counted)


def lengths_of_results(monkeypatch, owner, name):
    def measured(*arguments):
        result = original(*arguments)
        lengths.append(len(result))
        return result

    original, lengths = getattr(owner, name), []
    monkeypatch.setattr(owner, name, measured)
    return lengths


@pytest.mark.stories
def test_the_outputs_and_records_are_those_of_the_long_way(monkeypatch):
    small = Limits(remembered_ids=9, workloads=90, replicas=95)
    seeds = range(int(40 * EFFORT))
    told = [(Flood(Random(seed)).events(), Limits() if seed % 5 else small) for seed in seeds]
    monkeypatch.setattr(requests, "hints", lambda *_: [])  # only the long way rejects
    seen = Counter()
    for owner, name in WATCHED:
        counting(monkeypatch, seen, owner, name)
    for module, name, few in (front, "LEAST_NODES", 40), (front, "_SIZE", 8), *FEWER:
        monkeypatch.setattr(module, name, few)
    reaches = cycle([64, 64, 0])  # or these short bursts would seldom be sized
    mostly = property(lambda _: next(reaches), lambda *_: None)
    monkeypatch.setattr(booking.Express, "reach", mostly, raising=False)
    runs = lengths_of_results(monkeypatch, booking.Express, "book_unconcerned")
    releases = lengths_of_results(monkeypatch, express_answers, "_released")
    quick = [batch_of(*each) for each in told]
    in_turn = seen[booking.Express, "book", True]
    assert in_turn + sum(runs) > 2000 and in_turn > 1500
    assert len(seen) == 14 and min(seen.values()) > 5
    assert sum(runs) > 400 and sum(length > 3 for length in runs) > 20
    assert sum(releases) > 50

    monkeypatch.setattr(express, "may_take", lambda *_: False)
    monkeypatch.setattr(pulses, "take", lambda *_: 0)
    monkeypatch.setattr(fit_cache, "_FEW_ROWS", 0)
    monkeypatch.setattr(decode, "_usual_place", lambda _: None)
    monkeypatch.setattr(DirtySet, "_sound_among", lambda *_: [])
    for batch, each in zip(quick, told, strict=True):
        assert batch_of(*each) == batch


def led(*events):
    cell = new_cell()
    cell.lead(0)
    records = [as_input(event, 1) for event in events]
    assert cell.handle_all(records, never) == len(records)
    return cell


def node(name, memory=1 << 40):
    return {"type": "node.heartbeat", "node": name, "capacity": {"cpu": 1000, "memory": memory}}


def place(name, memory=1):
    needs = {"cpu": "1m", "memory": memory}
    return {"type": "workload.place", "id": name, "workload": name, "needs": needs}


def test_a_node_that_misses_a_permille_by_one_byte_does_not_win_by_its_name():
    cell = led(node("a", 10**12 - 1), node("b", 10**12), node("c"), place("first"))
    cell.handle(as_input({"type": "node.cordon", "id": "c", "node": "c"}, 1))
    cell.handle(as_input({"type": "workload.release", "id": "r", "workload": "first"}, 1))
    cell.handle(as_input(place("seen"), 1))
    cell.handle(as_input({"type": "workload.release", "id": "s", "workload": "seen"}, 1))
    cell.handle(as_input(place("w", 10**11), 1))
    answer = json.loads(cell.batch().outputs[-1].value)
    assert (answer["placements"][0]["node"], answer["considered"][0]["headroom_permille"]) == (
        "b",
        900,
    )


def test_requests_are_sized_ahead_while_they_fit_and_not_once_they_do_not(monkeypatch):
    cell = led(node("n", memory=200), place("first"), place("second"))
    runs = lengths_of_results(monkeypatch, booking.Express, "book_unconcerned")
    seen = Counter()
    counting(monkeypatch, seen, Workload, "asked_by")
    cell.handle_all([as_input(place(f"w{number}"), 1) for number in range(500)], never)
    assert len(cell.state.workloads) == 200 and sum(runs) > 150
    assert seen.total() < 3 * 500


def same_both_ways(monkeypatch, *events):
    """The outcomes of the decisions, having checked them and the records against the long way."""
    quick = led(*events).batch()
    monkeypatch.setattr(express, "may_take", lambda *_: False)
    assert led(*events).batch() == quick
    return [output.outcome for output in quick.outputs if output.type == "decision"]


def release(name):
    return {"type": "workload.release", "id": f"end-{name}", "workload": name}


@pytest.mark.parametrize(
    ("terms", "last_ones"),
    [
        ({"limit": {"replicas": 30}}, {}),
        ({"limit": {"cpu": "30m"}}, {}),
        ({"limit": {"memory": 30}}, {}),
        ({"guarantee": {"memory": 30}}, {"preemptible": False}),
        ({"max_priority": 3}, {"priority": 4}),
    ],
)
def test_a_quota_stops_a_run_at_the_same_request(monkeypatch, terms, last_ones):
    runs = lengths_of_results(monkeypatch, booking.Express, "book_unconcerned")
    quotas = [
        {"type": "quota.put", "id": "q", "name": "all", "selector": {"team": "t"}} | terms,
        {"type": "budget.put", "id": "b", "name": "b", "selector": {"team": "t"}}
        | {"max_unavailable": 1},
    ]
    asks = [
        place(f"w{n}") | {"labels": {"team": "t"}} | (last_ones if n >= 30 else {})
        for n in range(40)
    ]
    asks.insert(8, {"type": "node.heartbeat", "node": "n"})  # only a later run is sized ahead
    outcomes = same_both_ways(monkeypatch, node("n"), *quotas, *asks)
    assert outcomes == 30 * ["placed"] + 10 * ["rejected"] and sum(runs) == 22


@pytest.mark.parametrize(
    "before",
    [
        [place("old") | {"exact": True, "needs": {"cpu": 1000, "memory": 1 << 40}}],
        [place("old"), place("old", 2) | {"id": "grow"}],
        [place("old") | {"sync": {"set": "s", "digest": "0" * 16}}],
        [place("old") | {"replicas": 3, "data": 1, "run_s": 9}],
    ],
)
def test_a_release_within_a_run_leaves_nothing_of_its_workload(monkeypatch, before):
    releases = lengths_of_results(monkeypatch, express_answers, "_released")
    run = place("a"), place("b"), release("old"), place("c"), place("d", 5), place("e", 5)
    outcomes = same_both_ways(monkeypatch, node("m"), node("n"), *before, *run)
    assert outcomes[-4:] == ["released", *3 * ["placed"]] and releases == [1]


def test_a_batch_that_is_rolled_back_leaves_nothing():
    cell = led(node("n"), place("old"))
    cell.commit()
    seq = cell.seq
    records = [as_input(each, 1) for each in (place("a"), release("old"), place("b"), place("c"))]
    cell.handle_all(records, never)
    first = cell.batch()
    cell.rollback()
    cell.lead(0)
    assert ([*cell.state.workloads], cell.seq, [*cell.state.ids.known]) == (["old"], seq, ["old"])
    assert not any(cell.batch())
    cell.handle_all(records, never)
    assert cell.batch() == first


def test_a_fault_is_counted_and_the_long_way_answers(monkeypatch):
    expected = led(node("n"), place("a"), place("b")).batch()
    monkeypatch.setattr(express_answers, "_cores", None)
    cell = led(node("n"), place("a"), place("b"))
    assert cell.batch() == expected and len(cell.failures) == 1


@pytest.mark.parametrize(
    "unusual",
    [{"dry_run": True}, {"explain": 2}, {"changes_only": True}, {"run_s": 9}, {"prefer": "n"}],
)
def test_a_field_that_is_not_listed_turns_it_off(unusual):
    assert unusual.keys() < {each.name for model in (Place, Spec) for each in fields(model)}
    state = led(node("n")).state
    assert express.may_take(state, as_input(place("a"), 1).event)
    assert not express.may_take(state, as_input(place("a") | unusual, 1).event)


@pytest.mark.parametrize("models", [2, 3, 4, 8, 11, 32, 33, 40])
def test_the_front_is_small_however_a_fleet_repeats(models):
    rows = np.arange(50_000)
    keys = rows % models * len(rows) + rows + 1
    assert 256 < len(front.Front(keys, ChangeLog())._rows) < 1024


@pytest.mark.parametrize("seed", range(3))
def test_a_front_that_drops_rows_still_finds_the_highest_key(seed):
    chance, nodes, log = np.random.default_rng(seed), 20_000, ChangeLog()
    keys = chance.integers(1, 1000, nodes) * nodes + np.arange(nodes)
    found = front.Front(keys, log)
    first, answers = len(found._rows), 0
    while (best := found.best(keys)) is not None:
        assert best == keys.argmax()
        answers += 1
        for row in best, int(chance.integers(nodes)):  # some rise above the floor
            keys[row] = chance.integers(1, 1000) * nodes + row
            log.add(row)
    assert answers > first * 0.9  # with no row dropped, it would be full after about half as many
