"""Which replicas a workload gives up when it is scaled down."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from heapq import heapify, heappop, heappush
from itertools import combinations, islice

import numpy as np

from placerd.model.expressions import Spread
from placerd.placement.checks.peer_view import Peers
from placerd.state.columns import Array
from placerd.state.nodes import Node
from placerd.state.workloads import Replica, Workload

_MOST_SETS_TRIED = 2000


def _usefulness(node: Node) -> int:
    if not node.online:
        return 0
    return 1 if node.description.drain else 2 if node.description.cordoned else 3


def in_removal_order(
    workload: Workload,
    removable: Iterable[Replica],
    first: Collection[Replica] = (),
    may_go: Callable[[Replica], bool] = lambda replica: True,
) -> Iterator[Replica]:
    """Those to go `first`; then from offline, drained and cordoned nodes; then from the fullest
    zone and the fullest node; then the highest number. Once one may not go, none on its node does.
    """
    in_zone = Counter(replica.node.zone for replica in workload.replicas.values())
    on_node = Counter(replica.node for replica in workload.replicas.values())
    held: dict[Node, list[Replica]] = {}
    for replica in sorted(removable, key=lambda replica: (replica in first, replica.number)):
        held.setdefault(replica.node, []).append(replica)

    def of_node(node: Node) -> tuple[int, int, int, Node]:
        last = held[node][-1]
        return _usefulness(node) + 4 * (last not in first), -on_node[node], -last.number, node

    def of_zone(zone: str | None) -> tuple[int, int, int, int, str | None]:
        usefulness, fullness, number, _ = nodes[zone][0]
        return usefulness, -in_zone[zone], fullness, number, zone

    # A removal changes only its own node's and zone's place, so heaps keep this n log n.
    nodes: dict[str | None, list[tuple[int, int, int, Node]]] = {}
    for node in held:
        heappush(nodes.setdefault(node.zone, []), of_node(node))
    zones = [of_zone(zone) for zone in nodes]
    heapify(zones)
    while zones:
        zone = heappop(zones)[-1]
        node = heappop(nodes[zone])[-1]
        if may_go(replica := held[node].pop()):
            yield replica
            in_zone[zone] -= 1
            on_node[node] -= 1
            if held[node]:
                heappush(nodes[zone], of_node(node))
        if nodes[zone]:
            heappush(zones, of_zone(zone))


class _Goal:
    """One spread's limits or, where no removals reach them, as near as it is now."""

    def __init__(self, peers: Peers, spread: Spread, removable: list[Replica], count: int) -> None:
        self.domains, by_domain, _ = peers.counts(spread.topology, spread.match)
        self.held = by_domain.astype(np.int64)
        self._fixed = self.after(removable)
        self._total = int(self.held.sum()) - count
        self._viable = peers.viable(spread.topology)
        self._skew = spread.max_skew or self._total
        self._max = spread.max or self._total
        self.is_at_limits = self.is_in_reach(self.held)
        if not self.is_at_limits:
            self.settle_for_no_worse()

    def settle_for_no_worse(self) -> None:
        fullest = int(self.held[1:].max(initial=0))
        self._skew = max(self._skew, fullest - int(self.held[self._viable].min(initial=fullest)))
        self._max = max(self._max, fullest)

    def after(self, removed: Iterable[Replica]) -> Array:
        numbers = np.array([self.domains.number(replica.node) for replica in removed], np.intp)
        left: Array = self.held - np.bincount(numbers, minlength=self.domains.count)
        return left

    def is_in_reach(self, held: Array) -> bool:
        """Whether more removals, down to the total, can bring these counts within the goal."""
        fixed = self._fixed
        viable = self._viable
        floor = self._total
        if viable.any():
            floor = bisect_right(
                range(1, int(held[viable].min()) + 1),
                self._total,
                key=lambda least: int(np.maximum(fixed, least * viable).sum()),
            )
        most = min(self._max, floor + self._skew)
        can_keep = int(held[0] + np.minimum(held[1:], most).sum())
        return bool(fixed[1:].max(initial=0) <= most) and can_keep >= self._total


def to_remove(
    peers: Peers, removable: list[Replica], count: int, first: Collection[Replica], will_mend: bool
) -> list[Replica]:
    """The first `count` in removal order, as far as that keeps the workload's spreads.

    If the caller `will_mend` a skew that is left, those that it would have to move go first.
    """
    workload = peers.workload
    goals = []
    for spread in workload.spec.spread:
        domains, by_domain, counts_own = peers.counts(spread.topology, spread.match)
        if counts_own:
            goals.append(_Goal(peers, spread, removable, count))
        if not counts_own or (will_mend and not goals[-1].is_at_limits):
            is_over = by_domain > peers.most(spread, by_domain)
            first = {*first, *(r for r in removable if is_over[domains.number(r.node)])}
    order = list(in_removal_order(workload, removable, first))
    if found := _keeping(goals, workload, order, count, first):
        return found
    for goal in goals:
        goal.settle_for_no_worse()
    return _keeping(goals, workload, order, count, first) or order[:count]


def _keeping(
    goals: list[_Goal],
    workload: Workload,
    order: list[Replica],
    count: int,
    first: Collection[Replica],
) -> list[Replica] | None:
    def keeps(removed: Iterable[Replica]) -> bool:
        return all(goal.is_in_reach(goal.after(removed)) for goal in goals)

    if keeps(order[:count]):
        return order[:count]
    held = [goal.held for goal in goals]

    def may_go(replica: Replica) -> bool:
        then = [h - g.held + g.after([replica]) for g, h in zip(goals, held, strict=True)]
        if is_in_reach := all(map(_Goal.is_in_reach, goals, then)):
            held[:] = then
        return is_in_reach

    chosen = list(islice(in_removal_order(workload, order, first, may_go), count))
    if len(chosen) == count:
        return chosen
    if len(goals) < 2:  # for one, taking each that leaves it in reach cannot go wrong
        return None
    sets = islice(combinations(order, count), max(1, _MOST_SETS_TRIED * 8 // max(count, 8)))
    return next(map(list, filter(keeps, sets)), None)
