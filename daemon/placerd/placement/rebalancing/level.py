"""Lowering the use of the fullest nodes."""

from collections import Counter
from collections.abc import Iterable
from heapq import heapify, heappop, heappush

import numpy as np

from placerd.model.quantities import Amounts
from placerd.placement.plan.ties import Bundle
from placerd.placement.rebalancing.rehearsal import Rehearsal
from placerd.placement.rebalancing.residents import bundles, largest_first, lodgers, rehouse
from placerd.state.columns import Array
from placerd.state.fleet_plan import Hops
from placerd.state.nodes import Node

_LEAST_GAIN = 0.05 - 1e-9  # five points, whatever the rounding


def use_of(node: Node, less: Amounts = ()) -> float:
    """The booked share of its fullest resource."""
    gone, whole = dict(less), node.allocatable
    booked = node.used.items()
    return max(
        ((used - gone.get(name, 0)) / whole[name] for name, used in booked if whole.get(name)),
        default=0,
    )


def fullest(nodes: Iterable[Node]) -> float:
    return max(map(use_of, nodes), default=0)


def ends_of(by_name: dict[str, Node], hops: Hops) -> list[Node]:
    return [by_name[name] for hop in hops for name in hop[2:] if name in by_name]


def repeat(rehearsal: Rehearsal, steps: list[Hops]) -> None:
    for hops in steps:
        ends = ends_of(rehearsal.inventory.fleet.by_name, hops)
        before = fullest(ends)
        with rehearsal.attempt() as draft:
            if rehearsal.repeat(hops) and fullest(ends) <= before:
                draft.keep()


def level(rehearsal: Rehearsal) -> None:
    leveller = _Leveller(rehearsal)
    made = None
    while made != len(rehearsal.made) and not rehearsal.is_over:  # one move makes room for another
        made = len(rehearsal.made)
        leveller.go_round()


class _Leveller:
    def __init__(self, rehearsal: Rehearsal) -> None:
        self._rehearsal = rehearsal
        self._fleet = fleet = rehearsal.inventory.fleet
        self._is_open = rehearsal.selected & ~(fleet.cordoned | fleet.offline)[fleet.all]
        self._use = np.array([*map(use_of, fleet.nodes)], float)
        self._columns: dict[str, tuple[Array, Array]] = {}  # what is booked, and of how much
        self._lowest: dict[Amounts, float] = {}  # that any node would reach, since the last move

    def go_round(self) -> None:
        """The fullest node gives a replica, until none can."""
        rehearsal = self._rehearsal
        heap = [(-self._use.item(node.row), node.name) for node in rehearsal.terms.nodes]
        heapify(heap)
        while heap and not rehearsal.is_over:
            node = self._fleet.by_name[heappop(heap)[1]]
            if self._use[node.row] - self._use.min(where=self._is_open, initial=9) < _LEAST_GAIN:
                continue
            if self._relieve(node):
                for end in ends_of(self._fleet.by_name, rehearsal.made[-1]):
                    self._measure(end)
                heappush(heap, (-self._use.item(node.row), node.name))

    def _measure(self, node: Node) -> None:
        self._lowest.clear()
        self._use[node.row] = use_of(node)
        for name, (used, _) in self._columns.items():
            used[node.row] = node.used.get(name, 0)

    def _with(self, needs: Amounts) -> Array:
        """The use of each node, if it took this too."""
        self._rehearsal.terms.work += 1
        nodes, use = self._fleet.nodes, self._use
        for name, need in needs:
            if name not in self._columns:
                self._columns[name] = (
                    np.array([node.used.get(name, 0) for node in nodes], float),
                    np.array([node.allocatable.get(name) or np.inf for node in nodes]),
                )
            used, whole = self._columns[name]
            use = np.maximum(use, (used + need) / whole)
        return use

    def _relieve(self, node: Node) -> bool:
        """By the move that leaves the fuller of its two nodes the lowest."""
        rehearsal = self._rehearsal
        inventory = rehearsal.inventory
        rehearsal.terms.work += 2
        most = self._use.item(node.row) - _LEAST_GAIN
        options: list[tuple[float, Bundle, Amounts]] = []
        for bundle in bundles(inventory, largest_first(lodgers(inventory, node))):
            needs = _sum_of(bundle)
            if (left := use_of(node, needs)) <= most and rehearsal.may_move(bundle.replicas):
                if needs not in self._lowest:
                    self._lowest[needs] = self._with(needs).min(where=self._is_open, initial=9)
                if self._lowest[needs] <= most:
                    options.append((max(left, self._lowest[needs]), bundle, needs))
        for _, bundle, needs in sorted(options, key=lambda option: option[0]):
            after = self._with(needs)
            targets = self._is_open & (after <= most)
            if len(bundle.replicas) > 1:
                if rehouse(rehearsal, bundle, targets):
                    return True
            elif rehearsal.move_best(bundle.replicas[0], targets, after.take):
                return True
        return False


def _sum_of(bundle: Bundle) -> Amounts:
    if len(bundle.replicas) == 1:
        return bundle.replicas[0].template.needs
    needs = (Counter(dict(replica.template.needs)) for replica in bundle.replicas)
    return tuple(sum(needs, Counter[str]()).items())
