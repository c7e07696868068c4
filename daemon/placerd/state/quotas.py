"""What each quota's workloads have booked, and where that puts their tenant in the queue."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple
from weakref import WeakValueDictionary

from placerd.model.events.commands import Quota
from placerd.model.expressions import match_of
from placerd.model.quantities import Amounts
from placerd.state.columns import Mask
from placerd.state.fleet import BOUNDLESS, Fleet
from placerd.state.match_index import MatchIndex
from placerd.state.workloads import Workload

REPLICAS = "replicas"
ONE_REPLICA = REPLICAS, 1
Usage = Mapping[str, int]
"""Resources, and the count of replicas as one more."""
NOTHING: Usage = MappingProxyType({})
_MOST_ASKED = 1024


def usage_of(needs: Amounts, count: int = 1) -> dict[str, int]:
    return {name: need * count for name, need in needs} | {REPLICAS: count}


def usage_of_first(workload: Workload, count: int) -> dict[str, int]:
    """Of so many replicas, taken through its roles in order."""
    if not workload.spec.roles:
        return usage_of(workload.spec.needs, count)
    total = Counter[str]()
    for role in workload.spec.roles:
        total.update(usage_of(role.needs, min(count, role.replicas)))
        count -= min(count, role.replicas)
    return total


def held_by(workload: Workload) -> Counter[str]:
    total = Counter[str]()
    for needs, count in Counter(each.booked for each in workload.replicas.values()).items():
        total.update(usage_of(needs, count))
    return total


class Standing(NamedTuple):
    """Within one priority, the lowest gets room first."""

    is_beyond_guarantee: bool = True
    weighted_share: float = 0


NO_STANDING = Standing()


@dataclass(slots=True, weakref_slot=True, eq=False)
class Account:
    """One quota's use or, with none, that of all the work under no quota."""

    quota: Quota | None
    used: dict[str, int] = field(default_factory=dict)
    version: int = 0

    @property
    def name(self) -> str:
        return self.quota.name if self.quota else ""

    @property
    def guarantee(self) -> Usage:
        return self.quota.guarantee if self.quota else {}

    def over_limit(self) -> list[str]:
        limit = self.quota.limit if self.quota else {}
        return [name for name, most in limit.items() if self.used.get(name, 0) > most]

    def over_guarantee(self) -> list[str]:
        return [name for name, most in self.guarantee.items() if self.used.get(name, 0) > most]

    def is_borrowing(self, less: Usage = NOTHING) -> bool:
        used = self.used
        return any(used.get(n, 0) - less.get(n, 0) > most for n, most in self.guarantee.items())

    def is_within(self, more: Usage) -> bool:
        """Whether a request for so much more is within its guarantee."""
        guarantee = self.guarantee
        is_named = any(name in guarantee for name in more)
        return is_named and all(
            self.used.get(name, 0) + more.get(name, 0) <= most for name, most in guarantee.items()
        )

    def add(self, usage: Iterable[tuple[str, int]], sign: int) -> None:
        self.version += 1
        used = self.used
        for name, amount in usage:
            used[name] = used.get(name, 0) + sign * amount


class Quotas:
    """While there is none, nothing is counted."""

    def __init__(self, fleet: Fleet) -> None:
        self.stored: dict[str, Quota] = {}
        self.accounts: dict[str, Account] = {}
        self.guaranteed: set[Account] = set()
        self.version = 0
        self.touched: set[Account] = set()  # for the reader to empty
        self._fleet = fleet
        self._others = Account(None)
        # A change that is undone must give back the account that the queue refers to.
        self._opened = WeakValueDictionary[str, Account]()
        self._by_match: MatchIndex[set[Account]] = MatchIndex()
        self._of: dict[Workload, tuple[Account, ...]] = {}
        # By the id of the labels, which are held so that it cannot be given to others.
        self._asked: dict[int, tuple[object, tuple[Account, ...]]] = {}
        self._totals: dict[str, int] = {}
        self._totals_position = -1

    def put(self, name: str, quota: Quota | None, concerned: Iterable[Workload]) -> None:
        """`concerned` has every workload whose accounts may change."""
        self._asked.clear()
        if old := self.accounts.pop(name, None):
            self._by_match.remove_from(match_of(self.stored.pop(name).selector), old)
            self.guaranteed.discard(old)
        if quota:
            self.stored[name] = quota
            account = self.accounts[name] = self._opened.setdefault(name, Account(quota))
            account.quota = quota
            self._by_match.add_to(match_of(quota.selector), account)
            if quota.guarantee:
                self.guaranteed.add(account)
        for workload in concerned:
            self.strike(workload)
            if self.stored:
                self.enrol(workload)
        if not quota:
            self.touched -= {old}
        self.version += 1

    def covering(self, workload: Workload) -> tuple[Account, ...]:
        """Its tenant first. It may be one that is only asked for."""
        if found := self._of.get(workload):
            return found
        labels = workload.labels
        if (asked := self._asked.get(id(labels))) is None:  # a request asks several times
            if len(self._asked) >= _MOST_ASKED:
                self._asked.clear()
            asked = self._asked[id(labels)] = labels, self._matching(labels)
        return asked[1]

    def _matching(self, labels: Mapping[str, str]) -> tuple[Account, ...]:
        accounts = [each for some in self._by_match.matching(labels) for each in some]
        if len(accounts) > 1:
            accounts.sort(key=lambda each: (-len(self.stored[each.name].selector), each.name))
        return tuple(accounts) or (self._others,)

    def tenant(self, workload: Workload) -> Account:
        return self.covering(workload)[0]

    def enrol(self, workload: Workload) -> None:
        self._of[workload] = self.covering(workload)
        if workload.replicas:
            self.count(workload, held_by(workload).items(), 1)

    def strike(self, workload: Workload) -> None:
        if workload in self._of:
            if workload.replicas:
                self.count(workload, held_by(workload).items(), -1)
            del self._of[workload]

    def count(self, workload: Workload, usage: Iterable[tuple[str, int]], sign: int) -> None:
        self.version += 1
        for account in self._of[workload]:
            account.add(usage, sign)
            self.touched.add(account)

    def borrowers(self, but: Account) -> list[Account]:
        return [each for each in self.guaranteed if each is not but and each.is_borrowing()]

    def share(self, account: Account) -> float:
        """Its largest fraction of any resource of the online fleet."""
        used = ((self._total(name), amount) for name, amount in account.used.items() if amount)
        return max((amount / total for total, amount in used if total), default=0)

    def standing(self, tenant: Account, more: Usage) -> Standing:
        weight = tenant.quota.weight if tenant.quota else 1
        return Standing(not tenant.is_within(more), self.share(tenant) / weight)

    def _total(self, name: str) -> int:
        fleet = self._fleet
        if self._totals_position != fleet.described.position:
            self._totals_position = fleet.described.position
            self._totals = {REPLICAS: 0}
        if name not in self._totals:
            resource = fleet.resource(name)
            capacity = resource.capacity[fleet.all]
            counts: Mask = ~fleet.offline[fleet.all] & (capacity > 0) & (capacity != BOUNDLESS)
            self._totals[name] = int(resource.allocatable[fleet.all][counts].sum(dtype=float))
        return self._totals[name]
