"""The survey is passed over only where it would have found nothing."""

from collections import Counter
from random import Random

from placerd.core.risks import survey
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
    monkeypatch.setattr(survey, "_surely_survived", lambda *_: set())
    seen = Counter(zip(needed, (bool(cell.survey()) for cell in cells), strict=True))
    assert not seen[False, True]
    assert min(seen[False, False], seen[True, True]) > len(cells) / 10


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
