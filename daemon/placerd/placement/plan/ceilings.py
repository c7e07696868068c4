"""How far quotas let a workload grow."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from placerd.model.events.commands import Quota
from placerd.model.quantities import readable
from placerd.placement.plan.verify import Step
from placerd.state.inventory import Inventory
from placerd.state.quotas import NOTHING, ONE_REPLICA, Account, Usage, usage_of
from placerd.state.workloads import Workload


class Excess(NamedTuple):
    """What a quota would be over by."""

    account: Account
    resource: str
    amount: int
    is_of_guarantee: bool = False

    @property
    def why(self) -> str:
        account, name = self.account, self.resource
        assert account.quota
        if self.is_of_guarantee:
            most = f"guarantee of {readable(name, account.guarantee[name])} {name}"
            return f"it is not preemptible, and would take the quota {account.name} over its {most}"
        most = f"limit of {readable(name, account.quota.limit[name])} {name}"
        return f"it would take the quota {account.name} over its {most}"


class Ceilings:
    """Made before anything changes: a quota that is over its limit may stay so, and not grow."""

    __slots__ = ("_most",)

    def __init__(self, inventory: Inventory, ask: Workload) -> None:
        accounts = inventory.quotas.covering(ask)
        self._most = [
            (account, name, max(most, account.used.get(name, 0)), False)
            for account in accounts
            if account.quota
            for name, most in account.quota.limit.items()
        ]
        if not ask.spec.preemptible:
            tenant = accounts[0]
            was_so = _is_firm_under(inventory, inventory.workloads.get(ask.name), tenant)
            for name, most in tenant.guarantee.items():
                most = max(most, tenant.used.get(name, 0)) if was_so else most
                self._most.append((tenant, name, most, True))

    def excesses(self, more: Usage = NOTHING) -> Iterator[Excess]:
        for account, name, most, is_of_guarantee in self._most:
            if (over := account.used.get(name, 0) + more.get(name, 0) - most) > 0:
                yield Excess(account, name, over, is_of_guarantee)

    def excess(self, more: Usage = NOTHING) -> Excess | None:
        for account, name, most, _ in self._most:  # quicker, where there is none
            if account.used.get(name, 0) + more.get(name, 0) > most:
                return next(self.excesses(more))
        return None

    def allows(self, each: Usage, most: int) -> int:
        """How many more times that, up to `most`."""
        rooms = ((top - a.used.get(name, 0), each.get(name)) for a, name, top, _ in self._most)
        return max(0, min([most, *(room // need for room, need in rooms if need)]))


def surely_allowed(inventory: Inventory, asks: Iterable[Workload]) -> Iterator[Workload]:
    """The first of these new workloads, of one replica each, that the quotas allow together."""
    uses: dict[Account, dict[str, int]] = {}
    for ask in asks:
        for account in inventory.quotas.covering(ask):
            if (quota := account.quota) is None:
                continue
            if (quota.guarantee and not ask.spec.preemptible) or _is_too_urgent(ask, quota):
                return
            if (used := uses.get(account)) is None:
                used = uses[account] = account.used.copy()
            for name, need in (*ask.spec.needs, ONE_REPLICA):
                used[name] = total = used.get(name, 0) + need
                if total > quota.limit.get(name, total):
                    return
        yield ask


def most_used(
    inventory: Inventory, ask: Workload, more: Usage
) -> Iterator[tuple[dict[str, int], str, int]]:
    """Accounts' uses, each with a resource and the most of it beside which `more` is allowed."""
    accounts = inventory.quotas.covering(ask)
    tops = [(account, account.quota.limit) for account in accounts if account.quota]
    for account, top in tops:
        yield from ((account.used, n, most - more[n]) for n, most in top.items() if more.get(n))
    if not ask.spec.preemptible:
        tenant, old = accounts[0], inventory.workloads.get(ask.name)
        for name, most in tenant.guarantee.items():
            if more.get(name) or not _is_firm_under(inventory, old, tenant):
                yield tenant.used, name, most - more.get(name, 0)


def _is_firm_under(inventory: Inventory, workload: Workload | None, tenant: Account) -> bool:
    if workload is None or workload.spec.preemptible:
        return False
    return inventory.quotas.tenant(workload) is tenant


def above_max_priority(inventory: Inventory, ask: Workload) -> Quota | None:
    """The first quota that does not allow its priority."""
    for account in inventory.quotas.covering(ask):
        if account.quota and _is_too_urgent(ask, account.quota):
            return account.quota
    return None


def _is_too_urgent(ask: Workload, quota: Quota) -> bool:
    return quota.max_priority is not None and ask.priority > quota.max_priority


def ceilings_of(inventory: Inventory, ask: Workload) -> Ceilings | None:
    return Ceilings(inventory, ask) if inventory.quotas.stored else None


def refusing(inventory: Inventory, ask: Workload) -> Excess | None:
    """The quota, if any, that has no room for the fewest replicas that a request would do with."""
    ceilings = ceilings_of(inventory, ask)
    return ceilings.excess(inventory.added_by(ask, fewest=True)) if ceilings else None


def over_quota(inventory: Inventory, steps: Iterable[Step]) -> Excess | None:
    """Judged once the steps have been taken. A move changes no use, and so is never refused."""
    grown: dict[Account, Counter[str]] = {}
    may_not_borrow = set()
    for workload, _, former, replica in steps if inventory.quotas.stored else ():
        if not workload.spec.preemptible:
            may_not_borrow.add(inventory.quotas.tenant(workload))
        for account in inventory.quotas.covering(workload):
            change = grown.setdefault(account, Counter())
            change.update(usage_of(replica.booked) if replica else {})
            change.subtract(usage_of(former.booked) if former else {})
    for account, change in grown.items():
        for name in account.over_limit():
            if change[name] > 0:
                return Excess(account, name, change[name])
        for name in account.over_guarantee() if account in may_not_borrow else ():
            if change[name] > 0:
                return Excess(account, name, change[name], is_of_guarantee=True)
    return None
