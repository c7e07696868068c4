"""For a rejected request, the nodes that only one check keeps out, and the room that they have."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from placerd.model.events.commands import Pool
from placerd.model.quantities import GPU, askable
from placerd.placement.checks import catalogue as checks
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.sizes import slots
from placerd.state.columns import Array, Mask
from placerd.state.fleet import BOUNDLESS
from placerd.state.nodes import Node
from placerd.state.workloads import Workload

_MOST_NODES = 3


class NearMisses:
    """A snapshot of the fleet without the workload.

    What it says would fit is certain when `is_exact`, and otherwise only worth trying.
    """

    def __init__(self, inventory: CachedInventory, ask: Workload) -> None:
        self._fleet, self._needs = inventory.fleet, ask.spec.needs
        old, spec = inventory.workloads.get(ask.name), ask.spec
        # Pinned replicas need no room, nor may those that an update keeps.
        settled = max(sum(map(bool, spec.pinned_nodes)), len(old.replicas) if old else 0)
        self._wanted = max(1, spec.fewest_replicas - settled)
        mark = inventory.log.mark()
        try:
            if old:
                inventory.put_workload(ask.name, None)
            self._survey(Chooser(inventory, replace(ask), spec.target))
        finally:
            inventory.log.undo_to(mark)
        self.is_exact &= not (
            old or spec.pin or spec.exact or spec.target or spec.replicas == "all"
        )
        self.is_exact &= not inventory.quotas.tenant(ask).quota

    def _survey(self, chooser: Chooser) -> None:
        fit, fleet = chooser.fit, self._fleet
        self.is_exact: bool = chooser.is_room_only
        self._checked = list(fit.checked)
        self._scope_bits = fit.scope.failed
        self._fails: dict[int, Mask] = {}
        for check, fails in (*fit.failures(fleet.all), *chooser.refusals(fleet.all)):
            if checks.is_in_scope_tier(check):
                self._scope_bits = self._scope_bits | fails * np.uint16(checks.bit(check))
            elif check != checks.SPREAD or self._wanted == 1:  # a spread relents as others fill
                if not checks.is_resource(check):  # a hint drops all parts of a check at once
                    check = checks.CODES[checks.BY_CODE[check]]
                else:
                    check = self._check_of(self._checked[check - checks.ROOM])
                self._fails[check] = self._fails[check] | fails if check in self._fails else fails
        self._scope_bits = self._scope_bits.copy()
        self._in_scope = self._scope_bits == 0
        self._failures = np.zeros(len(fleet), np.uint8)
        for fails in self._fails.values():
            self._failures += fails
        self._room = {name: fleet.resource(name).room[fleet.all].copy() for name, _ in self._needs}
        if GPU in self._room:
            self._room[GPU] = fleet.cards.most_for_one(self._room[GPU], chooser.workload.spec.gpu)
        if self._wanted > 1:
            self._free = {name: fleet.resource(name).free[fleet.all].copy() for name in self._room}
            self._slots = {
                name: slots(fleet, tuple(n for n in self._needs if n[0] != name), self._wanted)
                for name in (None, *self._room)
            }

    def _open_without(self, check: int) -> Mask:
        """The nodes that would be eligible if it were not for `check`."""
        if checks.is_in_scope_tier(check):
            other_bits = self._scope_bits & ~np.uint16(checks.bit(check))
            nodes: Mask = (other_bits == 0) & (self._failures == 0)
        else:
            nodes = self._in_scope & (self._failures == self._fails.get(check, 0))
        return nodes

    def _slots_on(self, nodes: Mask) -> int:
        return int(self._slots[None][nodes].sum() if self._wanted > 1 else nodes.any())

    def could_mend(self, check: int) -> bool:
        return check == checks.EXACT or self._slots_on(self._open_without(check)) >= self._wanted

    def _check_of(self, name: str) -> int:
        return checks.CARDS if name == GPU else checks.ROOM + self._checked.index(name)

    def _open_but_for(self, name: str) -> Array:
        return self._open_without(self._check_of(name)).nonzero()[0]

    def most_that_fits(self, name: str) -> int | None:
        """The largest need below the present one for which there is room; None if none helps."""
        rows, need = self._open_but_for(name), dict(self._needs)[name]
        if not len(rows):
            return None
        room = self._room[name][rows]
        if self._wanted == 1:
            return askable(name, max(0, min(room.item(room.argmax()), need - 1)))
        top = np.argsort(room)[-self._wanted :]  # no other node could be needed
        room, free, others = room[top], self._free[name][rows[top]], self._slots[name][rows[top]]

        def is_too_much(amount: int) -> bool:
            count = np.where(free == BOUNDLESS, others, np.minimum(free // amount, others))
            return bool(count[room >= amount].sum() < self._wanted)

        return askable(name, bisect_left(range(1, need), True, key=is_too_much))

    def rooms_below(self, name: str, amount: int) -> list[int]:
        """The distinct amounts, in order, at which another node would take another replica."""
        rows = self._open_but_for(name)
        room = self._room[name][rows]
        shares = [room]
        for count in range(2, min(self._wanted, 16) + 1):
            shares.append(np.minimum(room, self._free[name][rows] // count))
        amounts = np.unique(shares)
        below = amounts[(amounts > 0) & (amounts < amount)].tolist()
        return sorted({askable(name, held) for held in below})

    def closest_room(self) -> dict[str, int]:
        """The smaller needs that would fit the node which lacks only room, and least of it."""
        if self._wanted > 1 or len(self._needs) < 2:
            return {}
        failures = self._failures.copy()
        share = np.ones(len(failures))
        for name, need in self._needs:
            failures -= self._fails.get(self._check_of(name), False)
            np.minimum(share, self._room[name] / need, out=share)
        share *= self._in_scope & (failures == 0)
        if not 0 < (best := share.max()) < 1:
            return {}
        rows = np.flatnonzero(share == best)
        row = rows[self._fleet.name_order()[rows].argmin()]
        return {n: room for n, need in self._needs if (room := self._room[n].item(row)) < need}

    def pools_with_room(self) -> list[Pool]:
        """The reserving pools of the first few nodes that only a pool keeps out."""
        only_pool = (self._scope_bits == checks.bit(checks.POOL)) & (self._failures == 0)
        rows = np.flatnonzero(only_pool)
        first = rows[self._fleet.name_order()[rows].argsort()[:_MOST_NODES]].tolist()
        pools = {pool.name: pool for row in first for pool in self._fleet.nodes[row].pools}
        return [pool for pool in pools.values() if pool.only_for]

    def worth_uncordoning(self) -> list[Node]:
        """A few cordoned nodes, best first, any of which may add enough room."""
        if self._in_scope.all():
            return []
        only_cordoned = self._scope_bits == checks.bit(checks.CORDONED)
        rows = np.flatnonzero(only_cordoned & (self._failures == 0))
        gain = self._slots[None][rows] if self._wanted > 1 else np.ones(len(rows), int)
        enough = gain + self._slots_on(self._in_scope & (self._failures == 0)) >= self._wanted
        rows, gain = rows[enough], gain[enough]
        best = rows[np.lexsort((self._fleet.name_order()[rows], -gain))[:_MOST_NODES]]
        return [self._fleet.nodes[row] for row in best.tolist()]
