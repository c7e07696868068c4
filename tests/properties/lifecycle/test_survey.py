"""The survey is passed over only where it would have found nothing."""

from collections import Counter
from random import Random

from placerd.core.risks.survival import Survival
from tests.properties.lifecycle.test_express import led
from tests.properties.seeds import EFFORT


def crowded(random):
    """A few zones that are filled to about where the loss of one begins to strand replicas."""
    pick = random.choice
    for number in range(pick([3, 5, 8])):
        labels = {"zone": pick("abc"), "disk": pick(["ssd", "ssd", "hdd"])}
        capacity = {"cpu": pick([4, 8, 16]), "memory": "16Gi"}
        yield {"type": "node.heartbeat", "node": f"n{number}", "labels": labels} | {
            "capacity": capacity,
            "ready": random.random() < 0.9,
        }
    kinds = [*[{}] * 9, {"selector": {"disk": "ssd"}}, {"movable": False}, {"replicas": 3}]
    kinds += {"spread": [{"topology": "zone", "max": 1}], "replicas": 2}, {"exact": True}
    for number in range(pick([2, 5, 9, 14])):
        needs = {"cpu": pick([1, 1, 2, 4]), "memory": pick(["1Gi", "1Gi", "5Gi"])}
        name = f"w{random.randint(0, number)}" if random.random() < 0.1 else f"w{number}"
        request = {"type": "workload.place", "id": f"r{number}", "workload": name}
        yield request | {"needs": needs} | pick(kinds)


def test_a_survey_that_is_not_needed_would_strand_nothing(monkeypatch):
    cells = [led(*crowded(Random(seed))) for seed in range(int(200 * EFFORT))]
    needed = [cell.needs_survey() for cell in cells]
    monkeypatch.setattr(Survival, "zones_for", lambda *_: set())
    seen = Counter(zip(needed, (bool(cell.survey()) for cell in cells), strict=True))
    assert not seen[False, True]
    assert min(seen[False, False], seen[True, True]) > len(cells) / 10


def bound(random):
    """As `crowded`, with replicas that count each other, and some on an older, larger revision."""
    pick = random.choice
    zones = pick(["ab", "abc", "abcde"])
    for number in range(pick([4, 7, 12])):
        labels = {"zone": pick(zones), "rack": pick("xyz"), "disk": pick(["ssd", "ssd", "hdd"])}
        labels.pop("zone" if random.random() < 0.1 else "", None)
        capacity = {"cpu": pick([2, 4, 16, 32]), "memory": "64Gi"}
        yield {"type": "node.heartbeat", "node": f"n{number}", "labels": labels} | {
            "capacity": capacity
        }
    for number in range(pick([1, 2, 4, 7])):
        group = {"group": pick("gh")}
        topology = pick(["zone", "zone", "node", "node", "rack"])
        limit = {"topology": topology} | pick([{}, {}, {"max": 1}, {"max": 2, "max_skew": 2}])
        match = [{"key": "group", "op": pick(["In", "In", "NotIn"]), "values": [pick("gh")]}]
        anti = {"kind": "workload-anti", "required": True, "topology": topology, "match": match}
        request = {"type": "workload.place", "id": f"r{number}", "workload": f"w{number}"}
        request |= {"needs": {"cpu": pick([1, 1, 2, 4])}, "labels": group}
        request |= pick([{}, {"replicas": 2}, {"replicas": 3}, {"selector": {"disk": "ssd"}}])
        counted = limit | {"selector": pick([group, group, {"group": "g"}])}
        request |= pick([{}, {"spread": [limit]}, {"spread": [counted]}]) | pick(
            [{}, {}, {"affinity": [anti]}]
        )
        yield request
        if random.random() < 0.15:
            smaller = {"needs": {"cpu": "100m"}, "max_unavailable": 0, "rollout": {"max_surge": 1}}
            yield request | {"id": f"u{number}"} | smaller


def test_a_zone_that_is_shown_to_survive_strands_nothing_when_rehearsed(monkeypatch):
    cells = [led(*bound(Random(seed))) for seed in range(int(150 * EFFORT))]
    zones_for, seen = Survival.zones_for, Counter()

    def counted(survival, movers):
        movers = [*movers]
        found = zones_for(survival, movers)
        is_bound = any(each.spec.spread or each.spec.affinity for each in movers)
        seen["shown"] += is_bound and len(found) > 2
        return found

    monkeypatch.setattr(Survival, "zones_for", counted)
    quick = [cell.survey() for cell in cells]
    monkeypatch.setattr(Survival, "zones_for", lambda *_: set())
    for seed, cell in enumerate(cells):
        assert quick[seed] == cell.survey(), seed
    assert min(seen["shown"], sum(map(bool, quick))) > len(cells) / 10


def test_a_spec_is_forgotten_with_its_last_workload():
    node = {"type": "node.heartbeat", "node": "n"}
    asks = [("a", 1), ("b", 1), ("b", 2), ("a", 2)]
    places = [
        {"type": "workload.place", "id": f"{name}{count}", "workload": name, "replicas": count}
        for name, count in asks
    ]
    assert led(node, *places).state.specs == {b'{"replicas":2}': 2}
    releases = [{"type": "workload.release", "id": name, "workload": name} for name in "ab"]
    assert led(node, *places, *releases).state.specs == {}
