"""Evicting and booking in one step, and finding the victims other nodes."""

from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from placerd.model.words import Cause
from placerd.placement.checks.peer_view import Move
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.ceilings import Ceilings
from placerd.placement.plan.disruptions import over_budget
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.filler import Filler, MakeRoom
from placerd.placement.plan.gangs import place_afresh
from placerd.placement.plan.movability import Warrant
from placerd.placement.plan.mover import Mover, Wishes
from placerd.placement.plan.prices import price_of
from placerd.placement.plan.rights import Rights, may_preempt, may_reclaim
from placerd.placement.plan.ties import is_stranded
from placerd.placement.plan.victims import Unit, Victims, flat
from placerd.state.columns import Mask
from placerd.state.neighbours import group_replicas
from placerd.state.nodes import Node
from placerd.state.quotas import Usage, usage_of
from placerd.state.undo import Kind
from placerd.state.workloads import Replica, Workload

T = TypeVar("T")
Spared = Collection[tuple[str, int]] | None
Attempt = Callable[[MakeRoom | None], tuple[int, T]]
"""Tries to book, and says how many replicas the workload then holds; -1 if that is of no use."""

_OF_VICTIMS = Warrant(Cause.PREEMPTED, hands_over=False, heeds_budgets=False)
_MOST_RETRIED = 2048  # replicas, over all the tries to spare a victim


def may_evict(inventory: CachedInventory, workload: Workload, adds: Usage) -> bool:
    return may_preempt(inventory, workload) or may_reclaim(inventory, workload, adds)


def _holds_its_own(inventory: CachedInventory, workload: Workload, victims: list[Replica]) -> bool:
    """Whether a replica that the evictor holds already must stay near one of these."""
    if not workload.replicas:
        return False
    if not set(victims).isdisjoint(group_replicas(inventory, workload.name)):
        return True
    if not workload.spec.template.follows:
        return False
    anchored = [each for each in workload.replicas.values() if not is_stranded(inventory, each)]
    with Draft(inventory, Cause.PREEMPTED) as draft:
        for each in victims:
            draft.remove(each)
        return any(is_stranded(inventory, each) for each in anchored)


class Evictor:
    """Evicts for one workload. `adds` is what it asks for, by which its guarantee is judged.

    With None, each replica is judged by itself. `spared` is None only for a request just made,
    which alone may strand a victim's followers.
    """

    def __init__(
        self, inventory: CachedInventory, ask: Workload, adds: Usage | None, spared: Spared
    ) -> None:
        self._inventory = inventory
        self._reclaims = None if adds is None else may_reclaim(inventory, ask, adds)
        self._spared = spared
        self._is_mendable: dict[Workload, bool] = {}
        self._unmended: list[Workload] = []  # gangs that were taken to be mendable, and were not

    def book(self, attempt: Attempt[T], ceilings: Ceilings | None = None) -> T | None:
        """The attempt's result with evictions, of which none is needless. None changes nothing."""
        while True:
            self._unmended.clear()
            if (result := self._book(attempt, ceilings)) is not None:
                return result
            # Whether a gang can replace a replica is known only with the newcomer in place.
            hopeful = [gang for gang, is_mendable in self._is_mendable.items() if is_mendable]
            if not hopeful:
                return None
            wrong = [gang for gang in hopeful if gang in self._unmended]
            self._is_mendable |= dict.fromkeys(wrong or hopeful, False)

    def _book(self, attempt: Attempt[T], ceilings: Ceilings | None) -> T | None:
        inventory = self._inventory
        log = inventory.log
        with Draft(inventory, Cause.PREEMPTED) as draft:
            mark = log.mark()
            held, result = attempt(self.make_room)
            units = self._evicted_since(mark)
            if held < 0:
                return None
            if held > 1 and len(units) > 1:
                log.undo_to(mark)
                needed = self._needed(draft, units, attempt, held)
                if len(needed) < len(units):
                    self._evict(draft, needed)
                    units = needed
                _, result = attempt(None if units is needed else self.make_room)
            if not self._rehouse(draft, units, ceilings):
                return None
            for step in draft.commit().steps:  # their generations are yet to be set
                if step.replica:
                    inventory.fleet.changed.add(step.replica.node.row)
        return result

    def _evicted_since(self, mark: int) -> list[Unit]:
        units: dict[object, list[Replica]] = {}
        for kind, replica, _, _ in self._inventory.log.changes[mark:]:
            if kind is Kind.EVICTION:
                is_whole = self._is_mendable.get(replica.workload) is False
                units.setdefault(replica.workload if is_whole else replica, []).append(replica)
        return [*units.values()]

    def _needed(
        self, draft: Draft, units: list[Unit], attempt: Attempt[T], held: int
    ) -> list[Unit]:
        """A later replica's victims may have left room for an earlier one too."""
        needed = sorted(units, key=price_of, reverse=True)
        for unit in needed[: _MOST_RETRIED // (held + len(units))]:
            others = [each for each in needed if each is not unit]
            with self._inventory.log.trial():
                self._evict(draft, others)
                if attempt(None)[0] >= held:
                    needed = others
        return needed

    def _evict(self, draft: Draft, units: Sequence[Unit]) -> None:
        for replica in flat(units):
            draft.evict(replica)

    def make_room(self, filler: Filler, arriving: Chooser | None, full: Mask | None) -> None:
        chooser = arriving or filler.chooser
        more = usage_of(chooser.fit.needs) if arriving else {}
        inventory, workload = self._inventory, chooser.workload
        reclaims = self._reclaims
        if reclaims is None:
            reclaims = may_reclaim(inventory, workload, more)
        excesses = [*filler.ceilings.excesses(more)] if filler.ceilings else []
        rights = Rights(inventory, workload, reclaims, self._spared)

        def works(node: Node, units: list[Unit]) -> bool:
            if _holds_its_own(inventory, workload, flat(units)):
                return False
            with Draft(inventory, Cause.PREEMPTED) as draft:
                self._evict(draft, units)
                if self._spared is not None and draft.verify(heeds_budgets=False):
                    return False
                chooser.fit.refresh()
                return not chooser.failed_checks(node)

        victims = Victims(chooser, rights, excesses, self._unit_of)
        among = None if full is None else ~full
        units = victims.best(among, works) if arriving else victims.for_quotas()
        self._evict(filler.draft, units or ())

    def _unit_of(self, replica: Replica) -> Unit:
        workload = replica.workload
        if not workload.spec.gang:
            return [replica]
        if workload not in self._is_mendable:
            with self._inventory.log.trial():
                mover = Mover(self._inventory, _OF_VICTIMS)
                self._is_mendable[workload] = mover.move_all([replica])
        return [replica] if self._is_mendable[workload] else workload.in_order()

    def _rehouse(self, draft: Draft, units: list[Unit], ceilings: Ceilings | None) -> bool:
        """Move each victim that another node takes. False if a budget or a gang forbids that."""
        inventory = self._inventory
        victims: dict[Workload, list[Replica]] = {}
        for replica in flat(units):
            victims.setdefault(replica.workload, []).append(replica)
        for workload in sorted(victims, key=lambda each: (-each.priority, each.name)):
            formers = sorted(victims[workload], key=lambda each: each.number)
            if not workload.spec.gang:
                for former in formers:
                    self._move([former], ceilings)
            elif not workload.replicas:
                self._move(formers, ceilings, afresh=True)
            elif not self._move(formers, ceilings):
                self._unmended.append(workload)
                return False
            inventory.set_tenure(workload, workload.tenure._replace(was_evicted=True))
        steps = [step for step in draft.steps() if step.workload in victims]
        return over_budget(inventory, steps, Cause.PREEMPTED) is None

    def _move(
        self, formers: list[Replica], ceilings: Ceilings | None, afresh: bool = False
    ) -> bool:
        """They are booked again for a moment, so that each move is judged as any other is."""
        inventory = self._inventory
        if not (afresh or inventory.fit(formers[0].as_ask()).refresh()[1].any()):
            return False
        with Draft(inventory, Cause.PREEMPTED) as draft:
            before = [*ceilings.excesses()] if ceilings else []
            for former in formers:
                inventory.book(former)
            if ceilings and [*ceilings.excesses()] != before:  # it went to free that quota
                return False
            if afresh:
                has_moved = place_afresh(inventory, formers[0].workload, _OF_VICTIMS) is None
            else:
                has_moved = Mover(inventory, _OF_VICTIMS).move_all(
                    formers, Wishes(may_strand=formers)
                )
            if has_moved:
                draft.keep()
        return has_moved

    def move(self, mover: Mover, replicas: Sequence[Replica]) -> int:
        """Make room for placed replicas in turn, and move them there. How many have moved."""
        explanations = mover.explanations

        def attempt(make_room: MakeRoom | None) -> tuple[int, int]:
            mover.explanations = explanations
            moved = 0
            for replica in replicas:
                if not (
                    mover.move_all([replica]) or (make_room and self._make_way(mover, replica))
                ):
                    break
                moved += 1
            return moved or -1, moved

        return self.book(attempt) or 0

    def _make_way(self, mover: Mover, replica: Replica) -> bool:
        """Evict for one and move it, or do neither."""
        inventory, workload = self._inventory, replica.workload
        with Draft(inventory, mover.warrant.cause) as draft:
            mark = inventory.log.mark()
            chooser = Chooser(inventory, workload, avoid=replica.failed_on, sized=replica.as_ask())
            chooser.take_place_in_queue(mover.warrant.empties_node)
            draft.lift(replica)
            draft.hand_over(replica)
            chooser.judge_move(Move(replica))
            filler = Filler(draft, chooser, None, None)
            self.make_room(filler, chooser, inventory.fleet.among([replica.node]))
            units = self._evicted_since(mark)
            inventory.log.undo_to(mark)
            self._evict(draft, units)
            if has_moved := bool(units) and mover.move_all([replica]):
                draft.keep()
        return has_moved
