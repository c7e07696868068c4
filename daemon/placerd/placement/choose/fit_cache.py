"""Checks 1 to 13 and the last ranks, cached for one size of replica within one scope."""

from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from placerd.model.quantities import BASIC, Amounts
from placerd.placement.checks import catalogue as checks
from placerd.placement.choose.scope import Scope
from placerd.placement.plugins import Applied
from placerd.placement.room import NO_HEADROOM, Size
from placerd.state.columns import Array, Derived, Mask, Rows
from placerd.state.domains import Domains
from placerd.state.fleet import BOUNDLESS, TIE_BREAK_BITS, Fleet

REFUSED = 0

# A node's key packs ranks 8 to 10 into one integer, so that the best node is one argmax.
# These give its upper part for each headroom, with null last under either strategy.
_SPREAD_KEYS = np.array([*range(1, NO_HEADROOM + 1), 0], np.int64) << TIE_BREAK_BITS
_PACK_KEYS = np.array([*range(NO_HEADROOM, 0, -1), 0], np.int64) << TIE_BREAK_BITS
_KEYS_BY_PACKING = _SPREAD_KEYS.tolist(), _PACK_KEYS.tolist()

_FEW_ROWS = 28  # up to here, a Python loop costs less than the calls into NumPy


class FitCache(Derived):
    """For each node, the first check that it fails, and its key: REFUSED if it fails any."""

    def __init__(
        self, fleet: Fleet, scope: Scope, needs: Amounts, exact: bool, filters: list[Applied]
    ) -> None:
        super().__init__(fleet.nodes, fleet.changed)
        self._fleet = fleet
        self.scope = scope
        self.needs = needs
        self.exact = exact
        self.filters = filters
        self._size = Size(needs, exact)
        self.checked = {name: need for name, need, _ in self._size.checked}
        self.needs_disk = self.checked["disk"] > 0
        self._tie_breaks: Array | None = None
        self._cells: tuple[Any, ...] = ()
        self._described_position = -1
        self._viable: dict[str, tuple[int, object, Mask]] = {}

    def refresh(self) -> tuple[Array, ...]:
        if (tie_breaks := self._fleet.tie_breaks()) is not self._tie_breaks:
            self._tie_breaks = tie_breaks
            self.forget()
        return Derived.refresh(self)

    def catch_up(self, changed: list[int] | None) -> None:
        if changed and len(changed) <= _FEW_ROWS and self._only_room_changed():
            self._judge_rows(changed)
        else:
            self._cells = ()
            Derived.catch_up(self, changed)
            self._described_position = self._fleet.described.position

    def _only_room_changed(self) -> bool:
        """Whether check 13 on the ranked resources is the only one to judge again."""
        fleet = self._fleet
        if self._described_position != fleet.described.position or fleet.exact_replicas:
            return False
        if not self._cells:
            if self.exact or self.filters or self.scope.log is not fleet.described:
                return False
            if fleet.traits().rejects_unknown:
                return False
            self._cells = self._take_cells()
        return self.needs_disk or not fleet.resource("disk").overdrawn

    def _take_cells(self) -> tuple[Any, ...]:
        fleet = self._fleet
        columns = (*self.columns, self.scope.first_failed, fleet.packs, fleet.tie_breaks())
        resources = [
            (check, need, *fleet.resource(name).cells)
            for check, (name, need) in enumerate(self.checked.items(), checks.FIRST_RESOURCE)
            if need or name != "disk"
        ]
        return (*(column.data for column in columns), resources)

    def _judge_rows(self, rows: list[int]) -> None:
        """What `compute` gives, one row at a time."""
        reasons, keys, first_failed, packs, tie_breaks, resources = self._cells
        for row in rows:
            reason, least = first_failed[row], NO_HEADROOM
            for check, need, room, free, allocatable in resources:
                if room[row] < need:
                    reason = reason or check
                    break
                left = (free[row] - need) * 1000 // allocatable[row]
                if left < least:
                    least = left
            reasons[row] = reason
            keys[row] = REFUSED if reason else _KEYS_BY_PACKING[packs[row]][least] + tie_breaks[row]

    def compute(self, rows: Rows) -> tuple[Array, ...]:
        fleet = self._fleet
        reason = self.scope.first_failed[rows].copy()
        for check, fails in self.failures(rows):
            if np.count_nonzero(fails):
                reason = checks.with_failures(reason, check, fails)
        left = self._size.headroom(fleet, rows)
        key = _SPREAD_KEYS.take(left, mode="clip")
        if fleet.traits().packs:
            key = np.where(fleet.packs[rows], _PACK_KEYS.take(left, mode="clip"), key)
        key += fleet.tie_breaks()[rows]
        if np.count_nonzero(reason):
            key *= np.logical_not(reason)
        return reason, key

    def failures(self, rows: Rows) -> list[tuple[int, Mask]]:
        """Each of checks 10 to 13 that can refuse a node, in order, and the rows that it does."""
        fleet, found = self._fleet, []
        for check, applied in enumerate(self.filters, checks.FIRST_FILTER):
            found.append((check, ~applied.refresh()[0][rows]))
        if self.exact:
            found.append((checks.EXACT, (fleet.load[rows] > 0) | ~self._fits_when_empty(rows)))
        elif fleet.exact_replicas:
            found.append((checks.EXACT, fleet.taken_whole[rows]))
        if fleet.traits().rejects_unknown:
            found.append((checks.UNVERIFIED, self.unverified(rows) & fleet.rejects_unknown[rows]))
        if not self.exact:
            for check, (name, need, held) in enumerate(self._size.checked, checks.FIRST_RESOURCE):
                resource = fleet.resource(name)
                if need or resource.overdrawn:
                    found.append((check, resource.room[rows] < held))
        return found

    @property
    def any_unverified(self) -> bool:
        traits = self._fleet.traits()
        return traits.lacks_cpu_or_memory or (self.needs_disk and traits.lacks_disk)

    def unverified(self, rows: Rows) -> Mask:
        names = BASIC if self.needs_disk else BASIC[:2]
        unknown = (self._fleet.resource(name).capacity[rows] == BOUNDLESS for name in names)
        unverified: Mask = reduce(or_, unknown)
        return unverified

    def _fits_when_empty(self, rows: Rows) -> Mask:
        fits = np.ones_like(self._fleet.load[rows], bool)
        for name, need in self.needs:
            resource = self._fleet.resource(name)
            fits &= (
                resource.capacity[rows] == need if self.exact else resource.largest[rows] >= need
            )
        return fits

    def viable(self, topology: str, domains: Domains) -> Mask:
        """The domains with a node that passes checks 1 to 9 and would fit the replica if empty."""
        known = self._viable.get(topology)
        # Domains are numbered anew when their column is made again, and then have new names.
        if known and known[0] == self.scope.log.position and known[1] is domains.names:
            return known[2]
        viable: Mask = (
            domains.sums((self.scope.failed == 0) & self._fits_when_empty(self._fleet.all)) > 0
        )
        viable[0] = False
        self._viable[topology] = self.scope.log.position, domains.names, viable
        return viable

    def check_name(self, check: int) -> str:
        if checks.is_resource(check):
            return list(self.checked)[check - checks.FIRST_RESOURCE]
        return checks.NAMES.get(check) or self.filters[check - checks.FIRST_FILTER].name
