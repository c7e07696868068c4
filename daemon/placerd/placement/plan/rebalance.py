"""The fewest moves that mend a workload's breaches and risks, or return it to a better node."""

from collections import Counter

import numpy as np

from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.explanation import Explanation
from placerd.placement.plan.breaches import alternatives, breaches, crowded, skewed_replicas
from placerd.placement.plan.counts import in_removal_order
from placerd.placement.plan.filler import Filler
from placerd.placement.plan.handover import drop_idle_ends, hold_old_end
from placerd.placement.plan.mover import Moved, group_of, move_as_one
from placerd.state.columns import Mask
from placerd.state.domains import Domains
from placerd.state.workloads import Replica, Workload

_MOST_MOVERS_TRIED = 8


def rebalance(inventory: CachedInventory, workload: Workload) -> list[Moved]:
    if group := group_of(inventory, workload):
        return _rebalance_group(inventory, group)
    before = dict(workload.replicas)
    rebalancer = _Rebalancer(inventory, workload)
    rebalancer.mend_breaches()
    rebalancer.mend_spread()
    rebalancer.climb()
    rebalancer.mend_crowding()
    return [Moved(workload, before, rebalancer.explanation)] if workload.replicas != before else []


def may_rebalance(replica: Replica) -> bool:
    spec = replica.workload.spec
    is_fixed = replica.pinned or replica.number in replica.workload.old_ends
    return spec.movable and spec.replicas != "all" and not is_fixed


class _Rebalancer:
    def __init__(self, inventory: CachedInventory, workload: Workload) -> None:
        self._inventory, self._workload = inventory, workload
        self._filler = Filler(Chooser(inventory, workload), explain=1)
        self.explanation: Explanation | None = None

    def _movable(self) -> list[Replica]:
        """Each replica moves at most once; one that has moved has no generation yet."""
        return [r for r in self._workload.in_order() if r.generation and may_rebalance(r)]

    def _move(self, replica: Replica, allowed: Mask | None = None, warily: bool = False) -> bool:
        """Move one replica to the best other node; if `warily`, only where that starts no risk."""
        inventory, chooser = self._inventory, self._filler.chooser
        failed_on = replica.failed_on
        mark, elsewhere = (
            inventory.log.mark(),
            ~inventory.fleet.named([replica.node.name, *failed_on]),
        )
        risks = self._risks().keys() if warily else None
        chooser.inventory.unbook(replica)
        hold_old_end(inventory, self._workload, replica)
        placed = self._filler.place(
            replica.number, elsewhere if allowed is None else elsewhere & allowed
        )
        if placed and (risks is None or self._risks().keys() <= risks):
            self.explanation = self.explanation or self._filler.first_placed
            drop_idle_ends(inventory, self._workload)
            return True
        inventory.log.undo_to(mark)
        self._filler.first_placed = None
        return False

    def _is_typical(self, replica: Replica) -> bool:
        """Whether, if it has nowhere to go, neither have the others."""
        return replica.number not in self._workload.setbacks

    def mend_breaches(self) -> None:
        broken = breaches(self._inventory, self._workload)
        for replica in reversed(self._movable()):
            if replica.number in broken:
                if not self._move(replica) and self._is_typical(replica):
                    return
                if self._filler.chooser.depends_on_peers:  # the move may have mended others too
                    broken = breaches(self._inventory, self._workload)

    def mend_spread(self) -> None:
        for replica in skewed_replicas(self._filler.chooser.peers, self._movable()):
            if not self._move(replica):
                return

    def climb(self) -> None:
        """Move replicas to nodes of higher priority, short of gathering them all in one domain."""
        scope = self._inventory.scope(self._workload)
        if not scope.has_priority:
            return
        for replica in sorted(self._movable(), key=lambda r: scope.priority.item(r.node.row)):
            higher = scope.priority > scope.priority[replica.node.row]
            has_moved = higher.any() and self._move(replica, higher, warily=True)
            if not has_moved and self._is_typical(replica):
                return

    def _risks(self) -> dict[str, str]:
        inventory, workload = self._inventory, self._workload
        found = crowded(inventory, workload).items()
        return {t: name for t, name in found if alternatives(inventory, workload, t, name)}

    def mend_crowding(self) -> None:
        while (risks := self._risks()) and (movable := self._movable()):
            typical = [replica for replica in movable if self._is_typical(replica)]
            movers = self._one_of_each_domain(typical or movable)
            outside = [self._outside(movers[0], topology) for topology in risks]
            places = [np.logical_and.reduce(outside), *outside] if len(outside) > 1 else outside
            # A move that mends one risk and starts another needs a second, so it comes last.
            tries = [(replica, allowed, True) for allowed in places for replica in movers]
            tries += [(movers[0], allowed, False) for allowed in places]
            if not any(self._move(*each) for each in tries):
                return

    def _one_of_each_domain(self, replicas: list[Replica]) -> list[Replica]:
        firsts: dict[tuple[str | None, str | None], Replica] = {}
        for replica in in_removal_order(self._workload, replicas):
            firsts.setdefault((replica.node.zone, replica.node.domain("provider")), replica)
        return list(firsts.values())[:_MOST_MOVERS_TRIED]

    def _outside(self, replica: Replica, topology: str) -> Mask:
        """The nodes in other labelled domains."""
        domains = Domains(self._inventory.fleet, topology)
        is_other = np.ones(domains.count, bool)
        is_other[[0, domains.number(replica.node)]] = False
        return domains.to_nodes(is_other, self._inventory.fleet.all)


def _rebalance_group(inventory: CachedInventory, group: list[Workload]) -> list[Moved]:
    """Move a group to a node of higher priority, or else gather it where most of it is."""
    replicas = [replica for member in group for replica in member.in_order()]
    held = Counter(replica.node for replica in replicas)
    is_broken = any(breaches(inventory, member) for member in group)
    if not replicas:
        return []
    priority = inventory.scope(group[0]).priority.copy()
    best_held = max(priority.item(node.row) for node in held)
    tries: list[tuple[list[Replica], Mask | None]] = [(replicas, priority > best_held)]
    for node in sorted(held, key=lambda node: (-priority.item(node.row), -held[node], node.name)):
        if all(inventory.scope(member).selects(node) for member in group):
            tries.append(([r for r in replicas if r.node is not node], None))
    if is_broken:
        tries.append((replicas, ~inventory.fleet.among(held)))
    for movers, allowed in tries:
        can_move = movers and all(map(may_rebalance, movers))
        if can_move and (
            moved := move_as_one(inventory, movers, lambda _: False, 1, allowed).moved
        ):
            return moved
    return []
