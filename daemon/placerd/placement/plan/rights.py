"""Whom a workload may evict."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence

from placerd.placement.plan.prices import NEVER, Reach, is_evictable
from placerd.state.inventory import Inventory
from placerd.state.quotas import Account, Usage, usage_of
from placerd.state.workloads import Replica, Workload


def may_reclaim(inventory: Inventory, workload: Workload, adds: Usage) -> bool:
    quotas = inventory.quotas
    if not quotas.guaranteed:
        return False
    tenant = quotas.tenant(workload)
    return tenant.is_within(adds) and bool(quotas.borrowers(tenant))


def may_preempt(inventory: Inventory, workload: Workload) -> bool:
    return workload.spec.preempt and inventory.has_priority_below(workload.priority)


class Rights:
    """`spared` has the replicas that were evicted since the last input."""

    def __init__(
        self,
        inventory: Inventory,
        workload: Workload,
        reclaims: bool,
        spared: Collection[tuple[str, int]] | None,
    ) -> None:
        self._inventory = inventory
        self._workload = workload
        self._tenant = inventory.quotas.tenant(workload)
        self._spared = spared or ()
        # One that was evicted itself takes only what its victim could not take straight back.
        self._is_wary = spared is not None and workload.tenure.was_evicted
        self.reclaims = reclaims
        self.top = NEVER if reclaims else workload.priority
        self.widest = Reach(workload.priority if workload.spec.preempt else -NEVER, reclaims)

    def _guarded(self, victim: Workload) -> Account | None:
        """Its tenant, if that is another one and has a guarantee."""
        quotas = self._inventory.quotas
        tenant = quotas.tenant(victim) if quotas.guaranteed else self._tenant
        return tenant if tenant is not self._tenant and tenant.guarantee else None

    def reach(self, replica: Replica) -> bool:
        own, victim = self._workload, replica.workload
        if (
            victim is own
            or not is_evictable(replica)
            or (victim.name, replica.number) in self._spared
        ):
            return False
        outranks = own.spec.preempt and victim.priority < own.priority
        if tenant := self._guarded(victim):
            return (outranks or self.reclaims) and tenant.is_borrowing()
        return outranks

    def group(self, replica: Replica) -> Hashable:
        """Equal for replicas that `allow` cannot tell apart, if they are of one size."""
        workload = replica.workload
        if self._inventory.budgets.of(workload):
            return workload, replica.is_idle, replica.serves
        tenant = self._guarded(workload)
        return tenant and (tenant, replica.template.needs)

    def allow(self, units: Sequence[Sequence[Replica]]) -> bool:
        """Whether all these may go. The replicas of one unit go together."""
        return self._budgets_allow(units) and self._guarantees_allow(units)

    def _budgets_allow(self, units: Sequence[Sequence[Replica]]) -> bool:
        lost = Counter[object]()
        disrupted = {}
        for replica in (each for unit in units for each in unit if not each.is_idle):
            for allowance in self._inventory.budgets.of(replica.workload):
                key = allowance.name or replica.workload
                lost[key] += replica.serves
                disrupted[key] = allowance
        return all(a.most and a.unavailable + lost[key] <= a.most for key, a in disrupted.items())

    def _guarantees_allow(self, units: Sequence[Sequence[Replica]]) -> bool:
        """A tenant must still be borrowing when the last of its units goes."""
        taken: dict[Account, list[Counter[str]]] = {}
        for unit in units:
            if tenant := self._guarded(unit[0].workload):
                sizes = (Counter(usage_of(each.booked)) for each in unit)
                taken.setdefault(tenant, []).append(sum(sizes, Counter()))
        for tenant, sizes_taken in taken.items():
            total = sum(sizes_taken, Counter[str]())
            as_last = [tenant.is_borrowing(total - size) for size in sizes_taken]
            if not (all(as_last) if self._is_wary else any(as_last)):
                return False
        return True
