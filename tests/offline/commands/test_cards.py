"""Asking for cards, and seeing who holds them."""

import pytest

from tests.offline.commands.support import objects, offline, place, rows

CARDS = [
    {"name": "GPU-a", "model": "T4", "memory": "16Gi"},
    {"name": "GPU-b", "model": "A100", "memory": "80Gi"},
    {"name": "GPU-c", "healthy": False},
]
NODE = {"type": "node.heartbeat", "node": "g-1", "labels": {"zone": "g"}, "gpus": CARDS}
NODE["capacity"] = {"cpu": 8, "memory": "8Gi"}
INFER = place("infer", replicas=2, needs={"gpu": 0.6})


@pytest.mark.parametrize(
    ("flags", "held"),
    [
        ("--gpu 2", "GPU-a, GPU-b"),
        ("--gpu 0.25", "GPU-a (0.25)"),
        ("--gpu 0.5 --gpu-model H100 --gpu-model A100", "GPU-b (0.5)"),
        ("--gpu-memory 20Gi", "GPU-b (0.25)"),
        ("--gpu 1 --gpu-memory 20Gi", "GPU-b"),
    ],
)
def test_place_asks_for_cards_and_shows_them(flags, held):
    shown = rows(offline(f"place new --dry-run {flags}", NODE))
    assert f"cards replica 0 on g-1: {held}" in shown


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("--gpu 1.5", "whole number of cards"),
        ("--gpu 1 --need gpu=2", "two values"),
        ("--gpu-model T4", "--gpu or --gpu-memory"),
        ("--gpu 1 --gpu-model T4,A100", "one model each time"),
        ("--gpu-memory lots", "gpu.memory"),
    ],
)
def test_a_mistake_is_named(flags, told):
    assert told in offline(f"place new --dry-run {flags}", NODE, status=2).output


def test_memory_without_a_unit_is_warned_of():
    assert "gpu.memory: 24 is in bytes" in offline("place x --dry-run --gpu-memory 24", NODE).stderr


def test_simulate_counts_by_the_memory_of_cards():
    [answer] = objects(offline("simulate --json --count 7 --gpu-memory 16Gi", NODE, status=1))
    assert answer["unplaced"] == 1
    offline("simulate --gpu-memory 40Gi", NODE)


def test_cards_are_listed_with_their_holders_and_summed_by_domain():
    events = NODE, INFER, {"type": "node.heartbeat", "node": "many", "capacity": {"gpu": 99}}
    assert rows(offline("gpus", *events))[1:] == [
        "g-1 GPU-a T4 16Gi online 0.6 infer/0 (0.6)",
        "g-1 GPU-b A100 80Gi online 0.6 infer/1 (0.6)",
        "g-1 GPU-c - - unhealthy 0 -",
        "Only a count of GPUs is known for many.",
    ]
    domains = rows(offline("domains", *events))
    assert domains[0].endswith("GPU FREE STRANDED") and "zone g 1 1 2 8 8Gi 3 0.8 0.8" in domains
    assert "g-1 online g 2 0/8 0/8Gi 1.2/3" in rows(offline("nodes", *events))


def test_a_fleet_without_cards_shows_no_columns_for_them():
    assert "GPU" not in offline("domains").stdout + offline("nodes").stdout
    assert "No GPUs found" in offline("gpus").stderr
