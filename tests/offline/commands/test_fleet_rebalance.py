import pytest

from tests.offline.commands.support import objects, offline, place, rows

STRAY = place("stray", target="a-2")


def test_a_dry_run_shows_the_plan_and_the_nodes_that_it_empties():
    command = "rebalance --fleet --goal consolidate --zone a --dry-run"
    local = place("local", target="a-1", movable=False)
    assert rows(offline(command, STRAY, local))[1:] == [
        "stray 0 a-2 a-1",
        "The plan has 1 move, and empties 1 node: a-2.",
    ]
    [ack] = objects(offline(f"{command} --json", STRAY, local))
    assert ack["emptied"] == ["a-2"]
    assert rows(offline("rebalance --fleet --dry-run")) == ["No move would gain anything."]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("", "name a workload, or give --fleet"),
        ("web --goal level", "without --fleet"),
        ("--fleet web", "no other goal takes one"),
        ("--fleet --goal fit", "needs a workload"),
        ("--fleet --level", "--goal level"),
        ("--fleet --cancel --goal level", "go alone"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(arguments, error):
    assert error in offline(f"rebalance {arguments} --dry-run", status=2).stderr
