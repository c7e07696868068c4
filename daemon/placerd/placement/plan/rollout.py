"""The steps of a rollout: replacing the replicas that are behind, as fast as the budgets allow."""

from collections.abc import Iterator
from contextlib import closing
from heapq import merge
from itertools import chain

from placerd.model.spec import Pace
from placerd.model.words import Cause, RolloutState
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.check import Input, PeerCheck
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.explanation import Explanation
from placerd.placement.plan.breaches import exceeded
from placerd.placement.plan.ceilings import ceilings_of, over_quota
from placerd.placement.plan.disruptions import OverBudget
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.filler import Filler, MakeRoom
from placerd.placement.plan.movability import Warrant, can_move
from placerd.placement.plan.mover import Mover, Wishes
from placerd.placement.plan.preemption import Evictor, Spared, may_evict
from placerd.placement.plan.ties import bundle_of
from placerd.placement.plan.update import checks_against, lacks_only_room
from placerd.state.behind import Behind
from placerd.state.inventory import Inventory
from placerd.state.quotas import usage_of
from placerd.state.workloads import End, Replica, Workload

_MOVE = Warrant(Cause.ROLLOUT, renews=True)
_SURGE = _MOVE._replace(surges=True)
_DEFAULT_PACE = Pace()
_MOST_MISSES = 16  # of searches for another node, in one turn


def pace_of(workload: Workload) -> Pace:
    return workload.spec.rollout or _DEFAULT_PACE


def updated(inventory: Inventory, workload: Workload) -> int:
    behind = inventory.behind.get(workload)
    return len(workload.replicas) - (behind.replicas if behind else 0)


def is_finished(inventory: Inventory, workload: Workload) -> bool:
    """Whether none is behind, and each is available that has an agent to say so."""
    if workload in inventory.behind or (workload.replicas and not workload.available):
        return False
    fleet = inventory.fleet
    closed = inventory.replicas_among(workload, (fleet.offline | fleet.cordoned)[fleet.all])
    deciding = (workload.old_ends.get(replica.number, replica) for replica in closed)
    excused = sum(end.status.is_stopped or not end.node.online for end in deciding)
    return workload.available + excused >= len(workload.replicas)


def _is_of_peers(code: int) -> bool:
    """Room may have come to be held since the finished state was judged."""
    check = checks.BY_CODE[code]
    return isinstance(check, PeerCheck) and Input.QUEUE not in check.reads


class Stepper:
    """Takes one turn of a rollout, inside its caller's draft."""

    def __init__(
        self, inventory: CachedInventory, workload: Workload, spared: Spared = None
    ) -> None:
        self._inventory = inventory
        self._spared = spared  # it evicts only in a turn of its own
        self._workload = workload
        self._pace = pace_of(workload)
        self._pins = workload.spec.pinned_nodes
        self._mover = Mover(inventory, _MOVE)
        self._surger = Mover(inventory, _SURGE)
        self._misses = 0
        self.held: OverBudget | None = None
        self.refusal: str | None = None  # why a replica found no node

    @property
    def explanation(self) -> Explanation | None:
        """Of a replica that got another node."""
        return (self._mover.explanations | self._surger.explanations).get(self._workload)

    def advance(self) -> None:
        """Take every step that can be taken now, and pause at the canary."""
        inventory, workload = self._inventory, self._workload
        rollout = workload.versions.rollout
        assert rollout
        if rollout.state is not RolloutState.ROLLING:
            return
        canary = 0 if rollout.is_past_canary else self._pace.canary
        self.step_until(canary - self._renewed_but_due() if canary else len(workload.replicas))
        has_more = updated(inventory, workload) < len(workload.replicas)
        if has_more and 0 < canary <= updated(inventory, workload) + self._renewed_but_due():
            inventory.set_rollout(workload, rollout._replace(state=RolloutState.PAUSED))

    def _renewed_but_due(self) -> int:
        """A canary that a later update wants elsewhere is still a canary."""
        behind = self._inventory.behind.get(self._workload)
        return behind.revisions[self._workload.versions.revision] if behind else 0

    def step_until(self, enough: int) -> None:
        """Until so many are updated."""
        inventory, workload = self._inventory, self._workload
        if not (behind := inventory.behind.get(workload)):
            return
        with (
            closing(behind.idle.ascending()) as idle,
            closing(behind.starting.ascending()) as starting,
            closing(behind.serving.ascending()) as serving,
        ):
            costly = self._while_worth_it(behind, starting), self._while_worth_it(behind, serving)
            for number in chain(merge(idle, costly[0]), costly[1]):
                if updated(inventory, workload) >= enough:
                    return
                if (replica := workload.replicas.get(number)) and replica.is_behind:
                    self._take(replica)

    def _while_worth_it(self, behind: Behind, numbers: Iterator[int]) -> Iterator[int]:
        """Once a budget has refused one, it would refuse the rest, unless they are handed over."""
        for number in numbers:
            may_hand_over = behind.due and self._workload.spec.handover
            if self.held and not (self._may_search and (self._has_surge_left or may_hand_over)):
                return
            yield number

    @property
    def _may_search(self) -> bool:
        return can_move(self._workload) and self._misses < _MOST_MISSES

    @property
    def _has_surge_left(self) -> bool:
        behind = self._inventory.behind.get(self._workload)
        return (behind.old_ends if behind else 0) < self._pace.max_surge

    def _take(self, replica: Replica) -> None:
        workload = self._workload
        if replica.end is End.NEW and workload.old_ends[replica.number].node.online:
            return  # its handover ends first
        pin = self._pins[replica.number] if replica.number < len(self._pins) else None
        if replica.is_due and pin and pin != replica.node.name:
            self._go_to_pin(replica, pin)
            return
        against = self._checks_against(replica)
        stays = not against
        is_restarted = not stays or replica.revision != workload.versions.revision
        may_surge = (
            is_restarted and self._has_surge_left and not (replica.is_idle or replica.pinned)
        )
        if may_surge and self._move(self._surger, replica, stays):
            return
        if stays:
            self._renew(replica)
        elif not (self._move(self._mover, replica, stays) or self._evict_for(replica)):
            self._give_up(replica, against)

    def _checks_against(self, replica: Replica) -> list[int]:
        """What binds it to its peers was judged on the finished state, unless it was found due."""
        inventory, workload = self._inventory, self._workload
        if replica.pinned:
            return []
        chooser = Chooser(inventory, workload).take_place_in_queue()
        if replica.is_due and self._is_in_excess(chooser, replica):
            return [checks.SPREAD]
        with inventory.log.trial():
            inventory.unbook(replica)
            against = checks_against(chooser, replica)
        if not replica.is_due:
            against = [code for code in against if not _is_of_peers(code)]
        if not workload.spec.movable:  # it breaks a rule there with either revision
            against = [code for code in against if not checks.is_in_scope_tier(code)]
        return against

    def _is_in_excess(self, chooser: Chooser, replica: Replica) -> bool:
        peers = chooser.peers
        return any(
            over[peers.domains(spread.topology).number(replica.node)]
            for spread, over in (exceeded(peers) if can_move(self._workload) else ())
        )

    def _renew(self, replica: Replica) -> None:
        workload = self._workload
        with Draft(self._inventory, Cause.ROLLOUT) as draft:
            draft.lift(replica)
            resized = draft.admit(replica)
            if replica.revision != workload.versions.revision:
                draft.restart(resized)
            if not replica.pinned and (excess := over_quota(self._inventory, draft.steps())):
                self.refusal = excess.why
            else:
                self._keep_within_budget(draft)

    def _evict_for(self, replica: Replica) -> bool:
        """Make room for its new size, on its own node or another."""
        inventory, workload = self._inventory, self._workload
        adds = dict.fromkeys(usage_of(workload.spec.of(replica.number).needs), 0)
        if (
            self._spared is None
            or self.held
            or not (self._may_search and may_evict(inventory, workload, adds))
        ):
            return False

        ceilings = ceilings_of(inventory, workload)

        def attempt(make_room: MakeRoom | None) -> tuple[int, bool]:
            with Draft(inventory, Cause.ROLLOUT) as draft:
                chooser = Chooser(inventory, workload).take_place_in_queue()
                draft.lift(replica)
                filler = Filler(draft, chooser, None, ceilings, make_room)
                placed = filler.place(replica.number)
                if placed and placed.node is not replica.node and workload.spec.handover:
                    draft.lift(placed)
                    draft.hand_over(replica)
                    draft.add(workload, replica.number, placed.node)
                elif placed and (placed.node, placed.revision) == (replica.node, replica.revision):
                    draft.run_on(placed, replica)
                if not placed or draft.verify([replica]):
                    return -1, False
                draft.keep()
            return 1, True

        return bool(Evictor(inventory, workload, adds, self._spared).book(attempt, ceilings))

    def _go_to_pin(self, replica: Replica, pin: str) -> None:
        if (node := self._inventory.fleet.by_name.get(pin)) is None:
            self.refusal = f"replica {replica.number} is pinned to {pin}, which is not known"
            return
        with Draft(self._inventory, Cause.ROLLOUT) as draft:
            draft.lift(replica)
            draft.hand_over(replica, self._has_surge_left and not replica.is_idle)
            is_down = not node.online or node.description.flapping
            if is_down and replica.number in self._workload.old_ends:  # it would be sent back
                self.refusal = f"replica {replica.number} is pinned to {pin}, which is offline"
                return
            draft.add(self._workload, replica.number, node, pinned=True)
            self._keep_within_budget(draft)

    def _give_up(self, replica: Replica, against: list[int]) -> None:
        """One for which there is no room goes, if the request does with fewer."""
        workload = self._workload
        spec = workload.spec
        is_ruled_out = spec.replicas == "all" and not lacks_only_room(against)
        is_spare = spec.min_replicas is not None or is_ruled_out
        if self.held is None and is_spare and len(workload.replicas) > workload.fewest:
            with Draft(self._inventory, Cause.ROLLOUT) as draft:
                draft.remove(replica)
                self._keep_within_budget(draft)
        self.refusal = (
            self.refusal or f"replica {replica.number} cannot stay on {replica.node.name}"
        )

    def _keep_within_budget(self, draft: Draft) -> None:
        if held := draft.over_budget():
            self.held = held
        else:
            draft.keep()

    def _move(self, mover: Mover, replica: Replica, could_stay: bool) -> bool:
        """With those of its siblings that are tied to it. As a request, it may strand followers."""
        if not self._may_search:
            return False
        inventory, workload = self._inventory, self._workload

        def is_leaving(other: Replica) -> bool:
            is_due = other.workload is workload and other.is_due and other.end is End.ONLY
            return other is replica or (is_due and not other.pinned)

        movers, bonds = bundle_of(inventory, [replica], is_leaving)
        wishes = Wishes(bonds, may_strand=() if could_stay else movers)
        target = inventory.fleet.by_name.get(workload.spec.target or "")
        if target and not could_stay and not inventory.scope(workload).failed[target.row]:
            wishes = wishes._replace(among=lambda *_: inventory.fleet.among([target]))
        is_too_many = mover is self._surger and len(movers) > self._pace.max_surge
        if not is_too_many and mover.move_all(movers, wishes):
            return True
        self._misses += 1
        if isinstance(mover.refusal, OverBudget):
            self.held = mover.refusal
        elif not is_too_many:
            self.refusal = f"replica {replica.number} found no other node: {mover.refusal}"
        return False
