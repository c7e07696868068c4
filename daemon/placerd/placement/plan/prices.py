"""For every node, a bound on what evicting enough room there would cost.

A price is the victims' highest priority, and a key that orders their number and then how recently
the newest was placed. A node's bound needs only sums over its replicas. When the node comes up, it
is tightened to the true price, as far as room decides that. Both hold until the node changes.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

import numpy as np

from placerd.model.expressions import match_of
from placerd.model.quantities import Amounts
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.plan.cover import Item, cheapest
from placerd.placement.plan.movability import can_move
from placerd.placement.sizes import checked_needs
from placerd.state.columns import Array, Derived, Mask, Rows
from placerd.state.fleet import BOUNDLESS
from placerd.state.inventory import Inventory
from placerd.state.nodes import Node
from placerd.state.quotas import Account
from placerd.state.workloads import End, Replica

Price = tuple[int, int]
NEVER = 1 << 62  # as a priority
FREE: Price = -NEVER, 0
_MOST_COUNTED = 1023
_RECENCY_BITS = 53
_SEQ_BITS = 11  # tell apart most of what was placed in one millisecond
_NEWEST = (1 << _RECENCY_BITS) - 1


def is_evictable(replica: Replica) -> bool:
    workload = replica.workload
    is_settled = replica.end is End.ONLY and not replica.pinned
    return is_settled and workload.spec.preemptible and can_move(workload)


def recency(replica: Replica) -> int:
    return min(replica.since_ms << _SEQ_BITS | replica.generation % (1 << _SEQ_BITS), _NEWEST)


def newest_first(replicas: Iterable[Replica]) -> list[Replica]:
    return sorted(replicas, key=lambda each: (-recency(each), each.workload.name, -each.number))


def price_of(victims: Sequence[Replica]) -> Price:
    if not victims:
        return FREE
    count = min(len(victims), _MOST_COUNTED)
    highest = max(each.workload.priority for each in victims)
    return highest, count << _RECENCY_BITS | _NEWEST - max(map(recency, victims))


def lacking_on(node: Node, needs: Amounts) -> list[int]:
    return [0 if (free := node.free(name)) is None else need - free for name, need in needs]


class Reach(NamedTuple):
    """All that some requests could evict: what is below a priority and, if so, what is borrowed."""

    below: int
    reclaims: bool

    def on(self, inventory: Inventory, node: Node) -> list[Replica]:
        below, reclaims, tenant_of = *self, inventory.quotas.tenant
        return [
            each
            for each in inventory.fleet.replicas_on[node]
            if each.workload.priority < below
            or (reclaims and tenant_of(each.workload).is_borrowing())
            if is_evictable(each)
        ]


def _holding(inventory: Inventory, accounts: Iterable[Account]) -> Mask:
    """The nodes with a replica under one of these."""
    fleet = inventory.fleet
    found = np.zeros(len(fleet), bool)
    for quota in filter(None, (account.quota for account in accounts)):
        tally, _ = inventory.index.tallies(match_of(quota.selector))
        found |= tally.around(fleet, inventory.domains("node"), fleet.all) > 0
    return found


def _follow_borrowers(inventory: CachedInventory) -> None:
    """A node's price changes when a tenant on it starts or stops borrowing."""
    borrowers = {each for each in inventory.quotas.guaranteed if each.is_borrowing()}
    if flipped := borrowers ^ inventory.priced_borrowers:
        inventory.priced_borrowers = borrowers
        for row in np.flatnonzero(_holding(inventory, flipped)).tolist():
            inventory.fleet.changed.add(row)


class _Sums(Derived):
    """Of what each node holds within reach: how many, and the sums of two groups of them.

    The groups are those of the lowest priority there, and all. Each has the least that its highest
    priority could be, its newest, and the total and the largest of each resource.
    """

    full_pass_share = 1.0

    def __init__(self, inventory: Inventory, reach: Reach, names: tuple[str, ...]) -> None:
        super().__init__(inventory.fleet.nodes, inventory.fleet.changed)
        self._inventory = inventory
        self._reach = reach
        self._names = names

    def _of_group(self, level: int, replicas: list[Replica]) -> list[int]:
        row = [level, max(map(recency, replicas), default=0)]
        for name in self._names:
            amounts = [dict(each.booked).get(name, 0) for each in replicas]
            row += min(sum(amounts), BOUNDLESS), max([1, *amounts])
        return row

    def _of(self, node: Node) -> list[int]:
        replicas = self._reach.on(self._inventory, node)
        lowest, second, *_ = *sorted({each.workload.priority for each in replicas}), NEVER, NEVER
        first = [each for each in replicas if each.workload.priority == lowest]
        return [len(replicas), *self._of_group(lowest, first), *self._of_group(second, replicas)]

    def compute(self, rows: Rows) -> tuple[Array, ...]:
        table = np.array([*map(self._of, self.nodes(rows))], np.int64)
        return (table.reshape(-1, 5 + 4 * len(self._names)),)


class Prices(Derived):
    """For one size of replica: each node's priority and key, and whether they are tightened."""

    full_pass_share = 1.0

    def __init__(
        self, inventory: CachedInventory, reach: Reach, needs: Amounts, exact: bool
    ) -> None:
        self._fleet = fleet = inventory.fleet
        super().__init__(fleet.nodes, fleet.changed)
        self._inventory = inventory
        self._reach = reach
        self._exact = exact
        self._needs = checked_needs(needs)
        names = tuple([name for name, _ in self._needs])
        self._sums = inventory.of_victims.obtain(
            (reach, names), lambda: _Sums(inventory, reach, names)
        )

    def compute(self, rows: Rows) -> tuple[Array, ...]:
        fleet = self._fleet
        sums = self._sums.refresh()[0][rows]
        width = 2 + 2 * len(self._needs)
        held, first, everything = sums[:, 0], sums[:, 1:-width], sums[:, -width:]
        rooms = [need - fleet.resource(name).room[rows] for name, need in self._needs]
        lacking = np.array(rooms).T
        goes_whole = fleet.taken_whole[rows] | self._exact
        is_first_enough = (lacking <= first[:, 2::2]).all(1) & ~goes_whole
        group = np.where(is_first_enough[:, None], first, everything)
        count = (-(-lacking // group[:, 3::2])).max(1, initial=0)
        count = np.where(goes_whole, fleet.load[rows], count)
        is_possible = np.where(goes_whole, held == count, (lacking <= group[:, 2::2]).all(1))
        level = np.where(goes_whole, first[:, 0], group[:, 0])
        level = np.where(is_possible, np.where(count > 0, level, -NEVER), NEVER)
        key = np.minimum(count, _MOST_COUNTED) << _RECENCY_BITS | _NEWEST - group[:, 1]
        return level, key * (count > 0), goes_whole | (count == 0)

    def tighten(self, node: Node) -> Price:
        lacking = tuple(lacking_on(node, self._needs))
        replicas = newest_first(self._reach.on(self._inventory, node))
        price = NEVER, 0
        for level in sorted({each.workload.priority for each in replicas}):
            below = (each for each in replicas if each.workload.priority <= level)
            items = [Item(gives_of([each], self._needs), [each]) for each in below]
            if (found := cheapest(lacking, items)) is not None:
                price = price_of([item.replicas[0] for item in found])
                break
        levels, keys, is_tight = self.columns
        levels[node.row], keys[node.row], is_tight[node.row] = *price, True
        return price


def gives_of(replicas: Sequence[Replica], needs: Amounts) -> tuple[int, ...]:
    return tuple([sum([dict(each.booked).get(name, 0) for each in replicas]) for name, _ in needs])


def prices(inventory: CachedInventory, reach: Reach, needs: Amounts, exact: bool) -> Prices:
    if reach.reclaims:
        _follow_borrowers(inventory)
    found = inventory.of_victims.obtain(
        (reach, needs, exact), lambda: Prices(inventory, reach, needs, exact)
    )
    return cast(Prices, found)
