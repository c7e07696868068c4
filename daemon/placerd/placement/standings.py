"""Checks 1 to 13 and the last ranks, cached for one size of replica within one scope."""

from collections.abc import Iterator
from functools import reduce
from operator import or_

import numpy as np

from placerd.model.quantities import BASIC, Amounts
from placerd.placement import checks
from placerd.placement.columns import Array, Derived, Mask, Rows
from placerd.placement.domains import Domains
from placerd.placement.fleet import BOUNDLESS, Fleet
from placerd.placement.plugins import Applied
from placerd.placement.room import NO_HEADROOM, headroom
from placerd.placement.scope import Scope

# A node's key packs ranks 8 to 10 into one integer, so that the best node is one argmax.
_FIT_SHIFT, _LOAD_SHIFT = 50, 22
_LOWEST_KEY = (1 << _FIT_SHIFT) - 1
REFUSED = 0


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
        self.checked = dict.fromkeys(BASIC, 0) | dict(needs)  # an overdrawn node takes nothing
        self.needs_disk = self.checked["disk"] > 0
        self._name_order: Array | None = None
        self._viable: dict[str, tuple[int, object, Mask]] = {}

    def refresh(self) -> tuple[Array, ...]:
        if (name_order := self._fleet.name_order()) is not self._name_order:
            self._name_order = name_order
            self.forget()
        return super().refresh()

    def compute(self, rows: Rows) -> tuple[Array, ...]:
        fleet = self._fleet
        reason = self.scope.first_failed[rows].copy()
        for check, fails in self.failures(rows):
            if fails.any():
                np.putmask(reason, fails & (reason == 0), check)
        left = headroom(fleet, self.needs, self.exact, rows)
        fit = np.where(fleet.packs[rows], 1000 - left, left) if fleet.traits().packs else left
        key = (fit + 1) * (left != NO_HEADROOM) << _FIT_SHIFT
        key += _LOWEST_KEY - (fleet.load[rows] << _LOAD_SHIFT) - fleet.name_order()[rows]
        np.putmask(key, reason, REFUSED)
        return reason, key

    def failures(self, rows: Rows) -> Iterator[tuple[int, Mask]]:
        """Each of checks 10 to 13 that can refuse a node, in order, and the rows that it does."""
        fleet, traits = self._fleet, self._fleet.traits()
        for check, applied in enumerate(self.filters, checks.FIRST_FILTER):
            yield check, ~applied.refresh()[0][rows]
        if self.exact:
            yield checks.EXACT, (fleet.load[rows] > 0) | ~self._fits_when_empty(rows)
        elif fleet.exact_replicas:
            yield checks.EXACT, fleet.taken_whole[rows]
        if traits.rejects_unknown:
            yield checks.UNVERIFIED, self.unverified(rows) & fleet.rejects_unknown[rows]
        if not self.exact:
            for check, (name, need) in enumerate(self.checked.items(), checks.FIRST_RESOURCE):
                if name != "disk" or traits.has_disk:
                    yield check, fleet.resource(name).room[rows] < need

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
