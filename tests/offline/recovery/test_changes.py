"""Recovering a workload whose decisions never state its whole set."""

import pytest

from placerd.core.decisions import placements
from placerd.recovery.losses import Loss
from tests.offline.recovery.world import EMPTY, World
from tests.properties.lifecycle.ledger import cell_from
from tests.support import heartbeat, place


@pytest.mark.parametrize(("per_node", "is_request_gone"), [(20, False), (20, True), (5100, True)])
def test_changes_in_parts_add_up_to_the_set(per_node, is_request_gone, monkeypatch):
    monkeypatch.setattr("placerd.model.outputs.changes._PART_BYTES", 30 * per_node)
    truth = World()
    truth.send(heartbeat("a"), heartbeat("b"))
    truth.send(place("agent", cpu=0, replicas="all", per_node=per_node, changes_only=True))
    truth.send(heartbeat("c"))
    truth.send({"type": "node.drain", "id": "drain", "node": "a"})
    assert any("parts" in each for each in truth.said())

    world = truth.copy_of_topics()
    if is_request_gone:
        world.firsts |= {at: len(log) for at, log in world.inputs.items() if at[0] == "requests"}
    recovered, losses = world.recover(EMPTY)
    cells = truth.cell, cell_from(recovered.records)
    expected, found = (each.state.workloads["agent"] for each in cells)
    assert {each["node"] for each in placements(found)} == {"b", "c"}
    assert (placements(found), found.changes_only) == (placements(expected), True)
    assert (Loss.SPEC in losses) == is_request_gone
