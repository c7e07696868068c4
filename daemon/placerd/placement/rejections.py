"""Rejections that still stand. A full fleet is asked for the same few sizes again and again."""

from collections.abc import Hashable

from placerd.placement.columns import Recent
from placerd.placement.inventory import Inventory
from placerd.placement.plan import Ask, Plan, place
from placerd.placement.rules.book import UNTIED


class Rejections:
    """All are forgotten when any node's description, reading or bookings change."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._plans: Recent[Plan] = Recent(96)
        self._position = -1

    def place(self, ask: Ask, explain: int) -> Plan:
        """As `plan.place`, but a rejection may be the same object as an earlier one."""
        inventory = self._inventory
        if self._position != inventory.fleet.changed.position:
            self._position = inventory.fleet.changed.position
            self._plans.clear()
        key: Hashable = ask.spec.text, explain
        if (known := self._plans.get(key)) and self._rests_on_spec_alone(ask):
            return known
        plan = place(inventory, ask, explain)
        if not plan.placed and self._rests_on_spec_alone(ask):
            self._plans.add(key, plan)
        return plan

    def _rests_on_spec_alone(self, ask: Ask) -> bool:
        """Whether its name and labels, and all but the nodes, have no part in the answer."""
        inventory, spec = self._inventory, ask.spec
        return (
            bool(inventory.fleet.hosts)
            and ask.name not in inventory.workloads
            and inventory.rules.ties(ask.name) is UNTIED
            and spec.profile == "default"
            and "default" not in inventory.profiles
            and not (spec.peer_affinity or spec.spread or inventory.pools.any_reserves)
            and not (inventory.census.required and inventory.census.holders_against(ask.labels))
        )
