"""Trying moves under an undo, and keeping the list of those that were made."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from placerd.model.words import Cause
from placerd.placement.checks.catalogue import asked
from placerd.placement.checks.peers import PEER_CHECKS
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.disruptions import is_free
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.movability import Warrant, why_fixed
from placerd.placement.plan.mover import NO_WISHES, Mover, Wishes
from placerd.placement.rebalancing import losses
from placerd.placement.rebalancing.stepping import Guard, movers_of, take
from placerd.state.columns import Array, Mask
from placerd.state.fleet_plan import Footing, Hop, Hops
from placerd.state.neighbours import is_depended_on
from placerd.state.nodes import Node
from placerd.state.workloads import Replica, Workload

# A plan is of the state once every budget has allowed its step, and every handover has ended.
_IN_THE_END = Warrant(Cause.REBALANCE, hands_over=False, heeds_budgets=False)

# Work is counted in passes over the fleet's columns. The bound keeps other answers from waiting.
_MOST_WORK = 20_000
_PLAIN_MOVE = 5
_CHECKED_MOVE = 16
_MOST_TARGETS_TRIED = 4

Score = Callable[[Array], Array]
"""Of some rows. The lowest is the best."""


@dataclass(slots=True)
class Terms:
    """What all the rehearsals for one plan share."""

    inventory: CachedInventory
    nodes: list[Node]  # those that replicas may leave and go to, by name
    max_moves: int
    is_mending: bool = False  # which may cost anything but a zone or preferred affinity
    floors: dict[str, Footing] = field(default_factory=dict)
    work: int = 0

    @property
    def is_spent(self) -> bool:
        return self.work >= _MOST_WORK


class Rehearsal(Mover):
    """A mover that keeps to a plan's terms. Use it inside a trial.

    A replica may move again in here, which only changes where its one step takes it.
    """

    def __init__(self, terms: Terms) -> None:
        super().__init__(terms.inventory, _IN_THE_END)
        self.terms = terms
        self.selected = terms.inventory.fleet.among(terms.nodes)
        self.made: list[Hops] = []
        self._moved: dict[tuple[str, int], None] = {}

    @property
    def moves(self) -> int:
        return len(self._moved)

    @property
    def is_over(self) -> bool:
        return self.moves >= self.terms.max_moves or self.terms.is_spent

    def has_moves_for(self, movers: Collection[Replica]) -> bool:
        new = sum((each.workload.name, each.number) not in self._moved for each in movers)
        return self.moves + new <= self.terms.max_moves

    def steps(self) -> list[Hops]:
        """With each replica's moves made into one."""
        ends = {hop[:2]: hop.target for hops in self.made for hop in hops}
        steps = (
            [hop._replace(target=ends.pop(hop[:2])) for hop in hops if hop[:2] in ends]
            for hops in self.made
        )
        kept = (tuple(hop for hop in hops if hop.source != hop.target) for hops in steps)
        return [hops for hops in kept if hops]

    @contextmanager
    def attempt(self) -> Iterator[Draft]:
        """Unless the draft is kept, its moves are undone and struck from the list."""
        made, moved = len(self.made), self.moves
        mark = self.inventory.log.mark()
        with Draft(self.inventory, Cause.REBALANCE) as draft:
            yield draft
        if self.inventory.log.mark() == mark:
            del self.made[made:]
            while self.moves > moved:
                self._moved.popitem()

    def may_move(self, movers: Sequence[Replica]) -> bool:
        """Not if they would wait for ever for a budget that is too small."""
        stopped: dict[object, int] = {}
        for replica in movers:
            workload = replica.workload
            if why_fixed(replica, self.warrant) or not self.selected[replica.node.row]:
                return False
            if not (workload.spec.handover or is_free(replica, Cause.REBALANCE)):
                for name, most, _ in self.inventory.budgets.of(workload):
                    stopped[name or workload] = count = stopped.get(name or workload, 0) + 1
                    if count > most:
                        return False
        return True

    def floor(self, workload: Workload) -> Footing:
        floors = self.terms.floors
        if workload.name not in floors:
            found = losses.footing(self.inventory, workload)
            floors[workload.name] = Footing(found.zones) if self.terms.is_mending else found
        return floors[workload.name]

    def open_to(self, replica: Replica, is_alone: bool = True) -> Mask:
        """The nodes that the plan's terms allow it, whatever the checks say."""
        inventory, floor = self.inventory, self.floor(replica.workload)
        nodes = losses.no_less_preferred(inventory, replica, not self.terms.is_mending)
        nodes &= self.selected
        if is_alone:
            nodes &= losses.keeping(inventory, replica, floor)
        nodes[replica.node.row] = False
        return nodes

    def move_all(self, movers: Sequence[Replica], wishes: Wishes = NO_WISHES) -> bool:
        if self.terms.is_spent or not (self.may_move(movers) and self.has_moves_for(movers)):
            return False
        allowed = {replica: self.open_to(replica, len(movers) == 1) for replica in movers}
        guard = Guard(self.inventory, movers, self.terms.floors)

        def among(chooser: Chooser, replica: Replica) -> Mask:
            self.terms.work += _CHECKED_MOVE + 2 * len(guard.company)
            nodes = allowed[replica]
            return nodes & wishes.among(chooser, replica) if wishes.among else nodes

        narrowed = wishes._replace(among=among, is_met=lambda: wishes.is_met() and guard.is_met())
        if has_moved := super().move_all(movers, narrowed):
            self._note(movers)
        return has_moved

    def move_best(self, replica: Replica, targets: Mask, score: Score) -> bool:
        """Move one that `may_move` to the best of `targets` that takes it."""
        inventory = self.inventory
        self.terms.work += 1
        targets = targets & (inventory.fit(replica.as_ask()).refresh()[0] == 0)
        if not (targets.any() and self.has_moves_for([replica])):
            return False
        self.terms.work += _PLAIN_MOVE
        targets &= self.open_to(replica)
        if not self._is_plain(replica):
            return self._move_checked(replica, targets, score)
        if not targets.any():
            return False
        self._carry(replica, inventory.fleet.nodes[self._best(targets, score)])
        return True

    def _move_checked(self, replica: Replica, targets: Mask, score: Score) -> bool:
        tried: list[Node] = []

        def next_best(chooser: Chooser, _: Replica) -> Mask:
            fleet = chooser.fleet
            nodes = targets & ~fleet.among(tried)
            for _code, fails in chooser.refusals(fleet.all):
                nodes &= ~fails
            if len(tried) == _MOST_TARGETS_TRIED or not nodes.any():
                return fleet.among([])
            if replica.template.constraints.wishes:
                preferred = chooser.preferred(np.arange(len(fleet)))
                nodes &= preferred >= min(preferred[replica.node.row], preferred[nodes].max())
            tried.append(fleet.nodes[self._best(nodes, score)])
            return fleet.among(tried[-1:])

        return bool(targets.any()) and self.move_all([replica], Wishes(among=next_best))

    def _best(self, nodes: Mask, score: Score) -> int:
        rows = np.flatnonzero(nodes)
        scores = score(rows)
        rows = rows[scores == scores.min()]
        return int(rows[self.inventory.fleet.name_order()[rows].argmin()])

    def _is_plain(self, replica: Replica) -> bool:
        """Whether its fit says all that a mover would find, which takes three times as long."""
        inventory, workload = self.inventory, replica.workload
        return not (
            replica.failed_on
            or asked(PEER_CHECKS, inventory, workload)
            or is_depended_on(inventory, workload)
            or losses.minding(inventory, [workload])
        )

    def _carry(self, replica: Replica, node: Node) -> None:
        draft = Draft(self.inventory, Cause.REBALANCE)
        draft.lift(replica)
        draft.carry(replica, node)
        self._note([replica])

    def repeat(self, hops: Hops) -> bool:
        """Take a step of another rehearsal, if it holds here."""
        movers = movers_of(self.inventory, hops)
        if len(movers) == len(hops) == 1 and self._is_plain(movers[0]):
            return self.move_best(movers[0], self.inventory.fleet.named([hops[0].target]), abs)
        self.terms.work += _CHECKED_MOVE * len(hops)
        if take(Mover(self.inventory, self.warrant), hops, self.terms.floors):
            return False
        self._note(movers)
        return True

    def _note(self, formers: Sequence[Replica]) -> None:
        hops = tuple(
            Hop(r.workload.name, r.number, r.node.name, r.workload.replicas[r.number].node.name)
            for r in formers
        )
        self.made.append(hops)
        self._moved.update(dict.fromkeys(hop[:2] for hop in hops))
