"""What `recover` makes of the marks of a sync."""

import pytest

from placerd.recovery.losses import Loss
from tests.offline.recovery.world import World
from tests.properties.lifecycle.drivers import ask
from tests.properties.lifecycle.ledger import cell_from
from tests.support import heartbeat, place


def synced(digest):
    return {"id": f"sync-{digest}", "sync": {"set": "shop", "digest": digest}}


def order(verb, **fields):
    return {"type": f"workload.{verb}", "id": verb, "workload": "web", **fields}


def pool(digest):
    return {"type": "pool.put", "name": "p", "labels": {"v": digest}, **synced(digest)}


def marks(cell):
    return {each["object"]: each["digest"] for each in ask(cell, "marks")["marks"]}


def lived(before, since):
    """The world, and what was stored before the later events."""
    world = World()
    world.send(heartbeat("a"), *before)
    backup = world.past[-1]
    world.send(*since)
    return world, backup


FIRST = place("web", **synced("1"))
SECOND = place("web", data=2, **synced("2"))
WAITS = place("web", cpu=8, wait_s=900, **synced("3"))


@pytest.mark.parametrize(
    ("before", "since", "digest"),
    [
        ([], [FIRST], "1"),
        ([place("web")], [FIRST], "1"),
        ([FIRST], [SECOND], "2"),
        ([FIRST], [SECOND | {"dry_run": True}, SECOND | {"nodes": []}], "1"),
        ([FIRST], [order("scale", replicas=2), place("web", data="by hand")], "1"),
        ([FIRST], [order("release")], None),
        ([FIRST], [order("release"), place("web")], None),
        ([FIRST, WAITS], [heartbeat("b", cpu=8)], "3"),
        ([FIRST], [WAITS, heartbeat("b", cpu=8)], "3"),
    ],
)
def test_a_workloads_mark_is_as_it_was(before, since, digest):
    world, backup = lived(before, since)
    recovered, _ = world.recover(backup)
    found = cell_from(recovered.records)
    assert found.state.marks == world.cell.state.marks
    assert marks(found).get("workload/web") == digest


def test_a_workload_whose_spec_is_lost_has_no_mark_so_that_the_next_sync_sends_it():
    world, backup = lived([FIRST], [SECOND])
    world.firsts |= {at: len(log) for at, log in world.inputs.items() if at[0] == "requests"}
    recovered, losses = world.recover(backup)
    assert (marks(cell_from(recovered.records)), [*losses[Loss.SPEC]]) == ({}, ["web"])

    world.start(recovered)
    world.send(SECOND | {"id": "again"})
    assert marks(world.cell) == {"workload/web": "2"}
    assert world.cell.state.workloads["web"].spec.movable


def test_what_is_not_in_force_again_keeps_its_earlier_mark():
    world, backup = lived([FIRST, pool("4")], [WAITS, pool("5")])
    recovered, losses = world.recover(backup)
    assert marks(cell_from(recovered.records)) == {"workload/web": "1", "pool/p": "4"}
    assert ([*losses[Loss.WAIT]], [*losses[Loss.COMMAND]]) == (["sync-3"], ["sync-5"])
