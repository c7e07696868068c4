"""Checks 1 to 13 and the last ranks, cached for one size of replica within one scope."""

from functools import reduce
from operator import or_

import numpy as np

from placerd.model.quantities import BASIC, Amounts
from placerd.placement import checks
from placerd.placement.columns import Array, Derived, Mask, Rows
from placerd.placement.domains import Domains
from placerd.placement.fleet import BOUNDLESS, TIE_BREAK_BITS, Fleet
from placerd.placement.plugins import Applied
from placerd.placement.room import NO_HEADROOM, Size
from placerd.placement.scope import Scope

REFUSED = 0

# A node's key packs ranks 8 to 10 into one integer, so that the best node is one argmax.
# These give its upper part for each headroom, with null last under either strategy.
_SPREAD_KEYS = np.array([*range(1, NO_HEADROOM + 1), 0], np.int64) << TIE_BREAK_BITS
_PACK_KEYS = np.array([*range(NO_HEADROOM, 0, -1), 0], np.int64) << TIE_BREAK_BITS


class Standings(Derived):
    """For each node, the first check that it fails, and its key: REFUSED if it fails any."""

    def __init__(
        self, fleet: Fleet, scope: Scope, needs: Amounts, exact: bool, filters: list[Applied]
    ) -> None:
        super().__init__(fleet.hosts, fleet.changed)
        self._fleet = fleet
        self.scope = scope
        self.needs = needs
        self.exact = exact
        self.filters = filters
        self._size = Size(needs, exact)
        self.checked = {name: need for name, need, _ in self._size.checked}
        self.needs_disk = self.checked["disk"] > 0
        self._tie_breaks: Array | None = None
        self._viable: dict[str, tuple[int, object, Mask]] = {}

    def refresh(self) -> tuple[Array, ...]:
        if (tie_breaks := self._fleet.tie_breaks()) is not self._tie_breaks:
            self._tie_breaks = tie_breaks
            self.forget()
        return Derived.refresh(self)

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
