import pytest

from tests.tools.trace import queueing
from tests.tools.trace.alibaba import Node, Size, Task
from tests.tools.trace.waits import measure

NODES = [Node("small", Size(9000, 99, 2), ""), Node("large", Size(9000, 99, 8), "")]


def task(name, cards, created_s, length_s):
    return Task(name, Size(1000, 1, cards), [], created_s, created_s + length_s)


TASKS = [
    task("first", 1, 0, 100),
    task("whole", 8, 10, 50),
    task("short", 1, 20, 80),
    task("long", 1, 30, 500),
]


@pytest.mark.parametrize(
    ("policy", "starts"),
    [
        *zip(
            queueing.POLICIES,
            [[0, 530, 20, 30], [0, 100, 150, 150], [0, 100, 20, 150], [0, 100, 20, 150]],
            strict=True,
        )
    ],
)
def test_a_reservation_brings_the_large_task_forward_and_backfill_the_short_one(policy, starts):
    stays = queueing.replay(NODES[1:], TASKS, policy)
    assert [stays[each.name].start_s for each in TASKS] == starts
    assert queueing.faults(NODES, TASKS, stays) == []


def test_the_figures_of_a_fleet_that_is_cut_down_to_its_largest_node():
    assert queueing.peak_cards(TASKS) == 11
    figures = measure(NODES, TASKS, queueing.POLICIES[1], 0.7)
    assert (figures["cards"], figures["utilisation"]) == (8, 12.5)
    assert figures["eight_mean_h"] == pytest.approx(90 / 3600)
    assert figures["small_mean_h"] == pytest.approx((0 + 130 + 120) / 3 / 3600)


def test_the_audit_finds_a_task_that_never_ran_and_an_overbooked_node():
    stays = {"first": queueing.Stay("large", 0), "whole": queueing.Stay("large", 99)}
    assert queueing.faults(NODES, TASKS[:3], stays) == ["short never ran", "whole overbooks large"]
