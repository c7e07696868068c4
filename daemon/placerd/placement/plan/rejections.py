"""Rejections that still stand. A full fleet is asked for the same few sizes again and again."""

from collections.abc import Hashable

from placerd.placement.checks.check import Input
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.plan.request import place
from placerd.placement.plan.revisions import PLAIN, Intent
from placerd.placement.plan.verdict import Verdict
from placerd.state.columns import Recent
from placerd.state.workloads import Workload

_OF_NODES = {Input.NODE, Input.READINGS, Input.ROOM}


class Rejections:
    """All are forgotten when any node's description, reading or bookings change."""

    def __init__(self, inventory: CachedInventory) -> None:
        self._inventory = inventory
        self._verdicts: Recent[Verdict] = Recent(96)
        self._position = -1

    def place(self, ask: Workload, explain: int, intent: Intent = PLAIN) -> Verdict:
        """As `request.place`, but a rejection may be the same object as an earlier one."""
        inventory = self._inventory
        position = inventory.fleet.changed.position
        key: Hashable = ask.spec.text, ask.changes_only, explain
        known = self._verdicts.get(key) if self._position == position else None
        if known and self._rests_on_spec_alone(ask):
            return known
        verdict = place(inventory, ask, explain, intent)
        if not verdict.placed and self._rests_on_spec_alone(ask):
            if self._position != position:
                self._position = position
                self._verdicts.clear()
            self._verdicts.add(key, verdict)
        return verdict

    def _rests_on_spec_alone(self, ask: Workload) -> bool:
        """Whether its name and labels, and all but the nodes, have no part in the answer."""
        inventory = self._inventory
        return (
            bool(inventory.fleet.nodes)
            and ask.name not in inventory.workloads
            and not (inventory.quotas.stored or inventory.has_priority_below(ask.priority))
            and ask.spec.profile == "default"
            and "default" not in inventory.profiles
            and inventory.inputs(ask) <= _OF_NODES
        )
