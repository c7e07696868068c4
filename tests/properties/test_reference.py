"""The engine decides as the reference does, and the scenarios give it enough to decide."""

from collections import Counter

from tests.properties.comparison import compare
from tests.properties.scenarios import crowded_fleet, large_fleet, small_fleet, tangled_fleet
from tests.properties.seeds import for_scenarios

CHECKS = [
    *("excluded", "cordoned", "offline", "nodes", "pattern", "selector", "node_affinity", "pool"),
    *("node_rule", "exact", "unverified", "cpu", "memory", "disk", "gpu", "together", "apart"),
    *("workload_affinity", "workload_anti_affinity", "spread"),
]


def test_small_fleets():
    seen = Counter()
    for_scenarios(80, small_fleet, lambda events: compare(events, seen))

    requests = seen["placed"] + seen["rejected"]
    assert min(seen["placed"], seen["rejected"]) > requests / 4
    assert min(seen["moves"], seen["removed"], seen["missing"], seen["fleet"]) > requests / 100
    assert [check for check in CHECKS if seen[f"check {check}"] < 3] == []


def test_dead_ends():
    seen = Counter()
    for_scenarios(50, tangled_fleet, lambda events: compare(events, seen))

    assert min(seen["searched"], seen["fleet"], seen["moves"]) >= 3


def test_large_fleets():
    seen = Counter()
    for_scenarios(6, large_fleet, lambda events: compare(events, seen))

    assert min(seen["placed"], seen["rejected"], seen["moves"]) > 3


def test_large_tallies():
    for_scenarios(3, crowded_fleet, compare)
