"""Whom a workload may evict."""

from collections import defaultdict

from tests.support.oracle import quotas
from tests.support.oracle.bookings import find_old_end


class Rights:
    """`reclaims` says that it is within its guarantee."""

    def __init__(self, fleet, layout, spec, reclaims):
        self._fleet = fleet
        self._layout = layout
        self._spec = spec
        self._reclaims = reclaims

    def guarded(self, victim):
        """Its tenant, if that is another one and has a guarantee."""
        tenant = quotas.tenant(self._fleet, victim.spec)
        is_other = tenant is not quotas.tenant(self._fleet, self._spec)
        return tenant if tenant and tenant.guarantee and is_other else None

    def protection(self, victim):
        """Why this replica may not go, whichever others do. None if it may."""
        spec = victim.spec
        if victim.is_pinned or find_old_end(self._layout, victim.replica):
            return "it is pinned or in a handover"
        if spec.is_all or not (spec.movable and spec.is_preemptible):
            return "its spec forbids that"
        outranks = self._spec.preempts and spec.priority < self._spec.priority
        may_go = outranks or (self._reclaims and self.guarded(victim))
        if spec.name == self._spec.name or not may_go:
            return f"{self._spec.name} neither outranks it nor can reclaim from it"
        return None

    def overdrawn(self, units, is_wary=False):
        """The tenants that would not be borrowing when the last of their units went.

        Any unit may be the last, and for one that `is_wary` each must do.
        """
        taken = defaultdict(list)
        for unit in units:
            if tenant := self.guarded(unit[0]):
                taken[tenant.name].append(quotas.usage(unit))
        for name, sizes in taken.items():
            tenant = self._fleet.quotas[name]
            left = quotas.used(self._fleet, self._layout, tenant)
            for size in sizes:
                left -= size
            as_last = (quotas.is_over_guarantee(tenant, left + size) for size in sizes)
            if not (all if is_wary else any)(as_last):
                yield name


def units_of(victims):
    """The replicas of a gang go as one."""
    units = defaultdict(list)
    for each in victims:
        units[each.spec.name if each.spec.is_gang else each.replica].append(each)
    return list(units.values())


def price_of(victims):
    """The lowest is taken: by the highest priority, then the count, then the newest."""
    if not victims:
        return ()
    highest = max(each.spec.priority for each in victims)
    # At one instant, the newest is the last that was told to start.
    return highest, len(victims), min((-each.placed_s, -each.since) for each in victims)
