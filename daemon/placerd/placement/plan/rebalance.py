"""The fewest moves that mend a workload's breaches and risks, or return it to a better node."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from placerd.model.expressions import Spread
from placerd.model.words import Cause
from placerd.placement.checks.peer_view import Peers, rows_of
from placerd.placement.checks.spread import lessened
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.breaches import alternatives, breaches, crowded, exceeded
from placerd.placement.plan.draft import Draft, Plan
from placerd.placement.plan.movability import Warrant, in_drain_order, why_fixed
from placerd.placement.plan.mover import Mover, Wishes
from placerd.placement.plan.removal import in_removal_order
from placerd.placement.plan.ties import Bond
from placerd.state.columns import Array, Mask
from placerd.state.neighbours import group_replicas
from placerd.state.nodes import Node
from placerd.state.workloads import Replica, Workload

_WARRANT = Warrant(Cause.REBALANCE)
_IN_THE_END = _WARRANT._replace(heeds_budgets=False)
_MOST_MOVERS_TRIED = 8
_MOST_NODES_TRIED = 32  # of those whose replicas exceed a spread, in a row without a move
_MOST_ROUNDS = 8

_Among = Callable[[Chooser, Replica], Mask]


def rebalance(
    inventory: CachedInventory, workload: Workload, level: bool, mover: Mover | None = None
) -> tuple[Plan, Mover]:
    """The plan, and the mover that can explain it."""
    rebalancer = _Rebalancer(inventory, workload)
    rebalancer.mover = mover or rebalancer.mover
    with Draft(inventory, Cause.REBALANCE) as draft:
        if group := group_replicas(inventory, workload.name):
            _rebalance_group(rebalancer.mover, group)
        else:
            for _ in range(_MOST_ROUNDS):  # one kind of move may make way for another
                moves = rebalancer.moves
                rebalancer.mend_breaches()
                for _ in islice(rebalancer.lessen_skew(), len(workload.replicas)):
                    pass
                rebalancer.climb()
                rebalancer.mend_crowding()
                if level:
                    rebalancer.level()
                if rebalancer.moves == moves:
                    break
        return draft.commit(), rebalancer.mover


def mendable_skew(inventory: CachedInventory, workload: Workload) -> Spread | None:
    """A spread whose limit is exceeded, if a rebalance would lessen that."""
    if not exceeded(Peers(inventory, workload)) or inventory.rules.ties(workload.name).together:
        return None
    with Draft(inventory, Cause.REBALANCE):
        return next(_Rebalancer(inventory, workload, _IN_THE_END).lessen_skew(), None)


def fullest_zone_once_level(inventory: CachedInventory, workload: Workload) -> int:
    """How many of its replicas one zone would still hold after a rebalance with `level`."""
    with Draft(inventory, Cause.REBALANCE):
        if not inventory.rules.ties(workload.name).together:
            _Rebalancer(inventory, workload, _IN_THE_END).level(["zone"])
        return int(Peers(inventory, workload).counts("zone").by_domain[1:].max(initial=0))


def may_rebalance(replica: Replica) -> bool:
    return why_fixed(replica, _WARRANT) is None


class _Rebalancer:
    def __init__(
        self, inventory: CachedInventory, workload: Workload, warrant: Warrant = _WARRANT
    ) -> None:
        self._inventory = inventory
        self._workload = workload
        self._peers = Peers(inventory, workload)
        self._uncrowded: set[int] = set()
        self.mover = Mover(inventory, warrant)
        self.moves = 0

    def _movable(self) -> list[Replica]:
        return [replica for replica in self._workload.in_order() if may_rebalance(replica)]

    def _move(self, replica: Replica, among: _Among | None = None, warily: bool = False) -> bool:
        """Move one replica to the best other node; if `warily`, only where that starts no risk."""
        risks = self._risks().keys() if warily else None
        wishes = Wishes(among=among, is_met=lambda: risks is None or self._risks().keys() <= risks)
        has_moved = self.mover.move_all([replica], wishes)
        self.moves += has_moved
        return has_moved

    def _move_each(self, replicas: Iterator[Replica], move: Callable[[Replica], bool]) -> None:
        """Where one is stuck, so are the others on its node, unless it has failures of its own."""
        stuck: set[Node] = set()
        for replica in replicas:
            if replica.node not in stuck and not move(replica) and not replica.failed_on:
                stuck.add(replica.node)

    def mend_breaches(self) -> None:
        inventory = self._inventory
        workload = self._workload
        unlabelled = {
            replica.number
            for spread in workload.spec.spread
            for replica in workload.replicas.values()
            if replica.node.domain(spread.topology) is None
        }
        broken = breaches(inventory, workload)
        depends_on_peers = bool(Chooser(inventory, workload).peer_checks())

        def mend(replica: Replica) -> bool:
            nonlocal broken
            if (has_moved := self._move(replica)) and depends_on_peers:  # others may be mended too
                broken = breaches(inventory, workload)
            return has_moved

        movable = reversed(self._movable())
        self._move_each((r for r in movable if r.number in broken or r.number in unlabelled), mend)

    def lessen_skew(self) -> Iterator[Spread]:
        """Make one move at a time that brings a spread nearer to its limits."""
        if not self._workload.spec.spread:
            return
        replicas = self._movable()[::-1]
        rows = rows_of(replicas)
        is_movable = np.ones(len(rows), bool)
        while moved := self._lessen_any(replicas, rows, is_movable):
            spread, place = moved
            replica = replicas[place] = self._workload.replicas[replicas[place].number]
            rows[place] = replica.node.row
            is_movable[place] = may_rebalance(replica)
            yield spread

    def _lessen_any(
        self, replicas: list[Replica], rows: Array, is_movable: Mask
    ) -> tuple[Spread, int] | None:
        """From the fullest domain. The spread, and the place of the replica that moved."""
        for spread, over in exceeded(self._peers):
            fullness = self._peers.domains(spread.topology).to_nodes(over, rows) * is_movable
            for _ in range(_MOST_NODES_TRIED):
                if not fullness.any():
                    break
                replica = replicas[place := int(fullness.argmax())]
                if self._move(replica, partial(_lessening, spread)):
                    return spread, place
                for other in np.flatnonzero(rows == replica.node.row).tolist():
                    fullness[other] *= replicas[other].failed_on != replica.failed_on
        return None

    def climb(self) -> None:
        """Move replicas to nodes of higher priority, short of gathering them all in one domain."""
        scope = self._inventory.scope(self._workload)
        if not scope.has_priority:
            return

        def higher(chooser: Chooser, replica: Replica) -> Mask:
            nodes: Mask = scope.priority > scope.priority[replica.node.row]
            return nodes

        top = scope.priority.max()
        lowest_first = sorted(self._movable(), key=lambda r: scope.priority.item(r.node.row))
        below = (replica for replica in lowest_first if scope.priority[replica.node.row] < top)
        self._move_each(below, lambda replica: self._move(replica, higher, warily=True))

    def _risks(self) -> dict[str, str]:
        found = crowded(self._inventory, self._workload).items()
        return {t: d for t, d in found if alternatives(self._inventory, self._workload, t, d)}

    def mend_crowding(self) -> None:
        while risks := self._risks():
            movable = [r for r in self._movable() if r.number not in self._uncrowded]
            typical = [replica for replica in movable if not replica.failed_on]
            movers = self._one_of_each_domain(typical or movable)
            places = (
                [[*risks], *([topology] for topology in risks)] if len(risks) > 1 else [[*risks]]
            )
            # A move that mends one risk and starts another needs a second, so it comes last.
            tries = [(replica, outside, True) for outside in places for replica in movers]
            tries += [(replica, outside, False) for outside in places for replica in movers[:1]]
            for replica, outside, warily in tries:
                if self._move(replica, partial(_outside, outside), warily):
                    self._uncrowded.add(replica.number)
                    break
            else:
                return

    def _one_of_each_domain(self, replicas: list[Replica]) -> list[Replica]:
        firsts: dict[tuple[str | None, str | None], Replica] = {}
        for replica in in_removal_order(self._workload, replicas):
            firsts.setdefault((replica.node.zone, replica.node.domain("provider")), replica)
        return list(firsts.values())[:_MOST_MOVERS_TRIED]

    def level(self, topologies: Iterable[str] = ("zone", "node")) -> None:
        """Even the replicas over zones, and then over nodes."""
        for topology in topologies:
            moves = -1
            while moves != self.moves:
                moves = self.moves
                self._level(topology)

    def _level(self, topology: str) -> None:
        evener = partial(_evener, topology)
        own_in = self._peers.own_in
        eligible = self._inventory.fit(self._workload)

        def may_go(replica: Replica) -> bool:
            held = own_in(topology, self._inventory.fleet.all)
            is_uneven = (held[eligible.refresh()[0] == 0] < held[replica.node.row] - 1).any()
            return bool(is_uneven) and self._move(replica, evener, warily=True)

        for _ in in_removal_order(self._workload, self._movable(), may_go=may_go):
            pass


def _lessening(spread: Spread, chooser: Chooser, replica: Replica) -> Mask:
    return lessened(chooser.peers, spread, replica)


def _outside(topologies: list[str], chooser: Chooser, replica: Replica) -> Mask:
    """The nodes in other labelled domains."""
    nodes = np.ones(len(chooser.fleet), bool)
    for topology in topologies:
        domains = chooser.inventory.domains(topology)
        is_other = np.ones(domains.count, bool)
        is_other[[0, domains.number(replica.node)]] = False
        nodes &= domains.to_nodes(is_other, chooser.fleet.all)
    return nodes


def _evener(topology: str, chooser: Chooser, replica: Replica) -> Mask:
    """The nodes on which a lifted replica has less company, and loses nothing that it prefers."""
    row = replica.node.row
    rows = np.arange(len(chooser.fleet))
    held = chooser.peers.own_in(topology, rows)
    in_zone = chooser.peers.own_in("zone", rows)
    preferred = chooser.preferred(rows)
    priority = chooser.fit.scope.priority
    is_evener: Mask = (held < held[row]) & (in_zone <= in_zone[row])
    is_evener &= (preferred >= preferred[row]) & (priority >= priority[row])
    return is_evener


def _rebalance_group(mover: Mover, group: list[Replica]) -> None:
    """Move a group to a node of higher priority, or else gather it where most of it is."""
    inventory = mover.inventory
    group.sort(key=in_drain_order)
    members = list(dict.fromkeys(replica.workload for replica in group))
    held = Counter(replica.node for replica in group)
    priority = inventory.scope(members[0]).priority.copy()
    best_held = max(priority.item(node.row) for node in held)
    tries: list[tuple[list[Replica], Mask]] = [(group, priority > best_held)]
    for node in sorted(held, key=lambda node: (-priority.item(node.row), -held[node], node.name)):
        if all(inventory.scope(member).selects(node) for member in members):
            tries.append(([r for r in group if r.node is not node], inventory.fleet.among([node])))
    if any(breaches(inventory, member) for member in members):
        tries.append((group, ~inventory.fleet.among(held)))
    bonds = [Bond("node", frozenset(group))]
    for movers, nodes in tries:
        is_possible = movers and nodes.any() and all(map(may_rebalance, movers))
        if is_possible and mover.move_all(movers, Wishes(bonds, partial(_just, nodes))):
            return


def _just(nodes: Mask, chooser: Chooser, replica: Replica) -> Mask:
    return nodes
