"""The one way to change where replicas are."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, Self

from placerd.model.quantities import GPU
from placerd.model.template import Template
from placerd.model.words import Cause, RolloutState
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.plan.ceilings import ceilings_of, over_quota
from placerd.placement.plan.disruptions import OverBudget, over_budget
from placerd.placement.plan.verify import Step, worsening
from placerd.state.cards import Want, want_of
from placerd.state.neighbours import is_tied
from placerd.state.nodes import Node
from placerd.state.quotas import usage_of
from placerd.state.undo import Kind
from placerd.state.workloads import End, Phase, Replica, Rollout, Status, Workload

_BOOKING = Kind.BOOKING  # looking up a member is slow
_EVICTION = Kind.EVICTION
_OLD = End.OLD


class Plan(NamedTuple):
    cause: Cause
    steps: list[Step]
    evicted: Sequence[Step] = ()  # of the replicas that made way, which are not among `steps`

    def by_workload(self) -> dict[Workload, list[Step]]:
        return by_workload(self.steps)


def by_workload(steps: Iterable[Step]) -> dict[Workload, list[Step]]:
    found: dict[Workload, list[Step]] = {}
    for step in steps:
        found.setdefault(step.workload, []).append(step)
    return found


class Draft:
    """Use it in a `with` block: unless it is committed there, all that happened in it is undone.

    It reads its steps from the undo log, so one draft may be inside another, and a search may undo
    a part of one.
    """

    __slots__ = ("_is_committed", "_mark", "cause", "inventory")

    def __init__(self, inventory: CachedInventory, cause: Cause) -> None:
        self.inventory = inventory
        self.cause = cause
        self._mark = len(inventory.log.changes)
        self._is_committed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_committed:
            self.inventory.log.undo_to(self._mark)

    def add(self, workload: Workload, number: int, node: Node, pinned: bool = False) -> Replica:
        """Book a new replica, or one that was lifted, on the workload's revision."""
        spec = workload.spec
        now_ms, revision = self.inventory.now_ms, workload.versions.revision
        replica = Replica(workload, number, node, spec.template, now_ms, pinned, revision)
        if spec.lineup:
            replica.template, replica.role = spec.of(number).template, spec.of(number).role
        return self._arrive(replica, replica.want if node.cards else None)

    def add_usual(self, workload: Workload, node: Node) -> Replica:
        """As `add`, for a new workload's first replica, of cpu and memory alone, where it fits."""
        replica = Replica(workload, 0, node, workload.spec.template, self.inventory.now_ms)
        self.inventory.book_usual(replica)
        return replica

    def add_newcomers(self, replicas: Iterable[Replica]) -> None:
        """As `add_usual` for many, whose workloads are added with them."""
        self.inventory.add_newcomers(replicas)

    def carry(self, former: Replica, node: Node) -> Replica:
        """Book a lifted replica on another node, with the revision that it had."""
        template = former.as_ask().spec.template
        if template.needs != former.template.needs:
            template = self._within_quotas(former, template)
        replica = Replica(former.workload, former.number, node, template, self.inventory.now_ms)
        replica.revision, replica.role = former.revision, former.role
        return self._arrive(replica, former.want if former.is_behind else replica.want)

    def _within_quotas(self, former: Replica, template: Template) -> Template:
        """One that has yet to grow does so as it moves, but no quota may refuse a move."""
        ceilings = ceilings_of(self.inventory, former.workload)
        if not (ceilings and ceilings.excess(usage_of(template.needs))):
            return template
        held = dict(former.template.needs)
        needs = [(name, min(need, held[name])) for name, need in template.needs if name in held]
        return template.sized(tuple(needs), template.exact)

    def _arrive(self, replica: Replica, want: Want | None) -> Replica:
        if old_end := replica.workload.old_ends.get(replica.number):
            if old_end.node is replica.node:
                self.inventory.unbook(old_end)
                if (
                    old_end.revision == replica.revision
                    and old_end.status.phase is not Phase.FAILED
                ):
                    replica.status = old_end.status  # it has run there all along
            else:
                replica.end = End.NEW
        if want:
            replica.gpus = self.inventory.pick_cards(replica.node, replica.template, want)
        self.inventory.book(replica)
        return replica

    def lift(self, replica: Replica) -> None:
        """Take a replica off its node, so that it is out of the way while others are judged."""
        self.inventory.unbook(replica)

    def put_back(self, former: Replica, **changes: object) -> Replica:
        """Book a lifted replica where it was."""
        replica = replace(former, **changes)  # type: ignore[arg-type]
        self.inventory.book(replica)
        return replica

    def admit(self, former: Replica, **changes: object) -> Replica:
        """Book a lifted replica where it was, in the size that its workload now asks for."""
        spec = former.workload.spec.of(former.number)
        gpus = former.gpus
        if (gpus or spec.gpu or former.node.cards) and not keeps_cards(former):
            want, cards = want_of(spec.needs, spec.gpu), former.node.cards
            gpus = cards.pick(want, gpus.cards if gpus else ()) if want and cards else None
        if gpus != former.gpus:
            changes = {"status": self.restarting(former)} | changes
        return self.put_back(former, template=spec.template, gpus=gpus, is_due=False, **changes)

    def change(self, replica: Replica, **changes: object) -> Replica:
        """Replace a booked replica where it is."""
        self.lift(replica)
        return self.put_back(replica, **changes)

    def run_on(self, replica: Replica, former: Replica) -> None:
        """One that was lifted and then given its own node again has not been placed anew."""
        self.change(
            replica,
            status=former.status,
            revision=former.revision,
            since_ms=former.since_ms,
            generation=former.generation,
        )

    def restart(self, replica: Replica, **changes: object) -> Replica:
        """Have it started again where it is, on its workload's revision."""
        workload = replica.workload
        revision, role = workload.versions.revision, workload.spec.of(replica.number).role
        status = self.restarting(replica)
        return self.change(replica, revision=revision, role=role, status=status, **changes)

    def restarting(self, replica: Replica, is_stopped: bool | None = None) -> Status:
        """The status of one that its agent is to start again, or to stop, where it is."""
        is_stopped = replica.status.is_stopped if is_stopped is None else is_stopped
        generation = replica.workload.generation + 1
        status = Status(Phase.RESTARTING, self.inventory.now_ms, generation)
        return status._replace(is_stopped=is_stopped, awaits=replica.status.awaits)

    def hand_over(self, former: Replica, is_surge: bool = False) -> None:
        """Keep the room of a lifted replica that will move, if it is handed over from there."""
        workload = former.workload
        is_asked = workload.spec.handover or is_surge
        if is_asked and former.node.online and former.number not in workload.old_ends:
            self.inventory.book(as_old_end(former))

    def remove(self, replica: Replica) -> None:
        """Free a replica for good, at both ends if it is moving. It may have been lifted."""
        workload = replica.workload
        for held in (workload.replicas, workload.old_ends):
            if booked := held.get(replica.number):
                self.inventory.unbook(booked)

    def evict(self, replica: Replica) -> None:
        self.inventory.note_eviction(replica)
        self.remove(replica)

    def release(self, workload: Workload) -> None:
        """Free all its replicas, and forget it."""
        self.inventory.put_workload(workload.name, None)

    def finish_handover(self, replica: Replica) -> Replica:
        self.remove(replica)
        return self.put_back(replica, end=End.ONLY, arrived_ms=self.inventory.now_ms)

    def send_back(self, replica: Replica) -> None:
        """Call off a handover. Replicas that it parts from are gathered later."""
        inventory = self.inventory
        workload = replica.workload
        old_end = workload.old_ends[replica.number]
        self.remove(replica)
        status = old_end.status._replace(since_ms=inventory.now_ms)
        returned = self.put_back(old_end, end=End.ONLY, status=status)
        if returned.is_behind and not workload.versions.rollout:  # nothing else would renew it
            self._catch_up(returned)
        if is_tied(inventory, workload):
            setback = workload.setback(replica.number)
            parted_at = setback.parted_at or replica.node.name  # those left there still wait
            inventory.set_setback(workload, replica.number, setback._replace(parted_at=parted_at))

    def _catch_up(self, returned: Replica) -> None:
        inventory, workload = self.inventory, returned.workload
        if returned.revision == workload.versions.revision:
            self.change(returned, is_due=False)
        elif not inventory.budgets.of(workload):
            self.restart(returned, is_due=False)
        else:  # one that was put since the update
            why = f"replica {returned.number} went back from a handover"
            halted = Rollout(RolloutState.HALTED, None, workload.generation + 1, inventory.now_ms)
            inventory.set_rollout(workload, halted._replace(is_past_canary=True, why=why))

    def steps(self) -> list[Step]:
        """One for each replica that is not as it was."""
        formers: dict[tuple[Workload, int], Replica | None] = {}
        for kind, replica, was_booked, _ in self.inventory.log.changes[self._mark :]:
            if kind is _BOOKING and replica.end is not _OLD:
                formers.setdefault(
                    (replica.workload, replica.number), replica if was_booked else None
                )
        return [
            Step(workload, number, former, now)
            for (workload, number), former in formers.items()
            if (now := workload.replicas.get(number)) is not former
        ]

    def verify(
        self, may_strand: Collection[Replica] = (), heeds_budgets: bool = True
    ) -> str | None:
        """Why the result would be worse than before, or pass a quota or a budget, if it would.

        The followers of the replicas that `may_strand` them are left out.
        """
        steps = self.steps()
        if worse := worsening(self.inventory, steps, self._as_before, may_strand):
            return worse
        if excess := over_quota(self.inventory, steps):
            return excess.why
        return over_budget(self.inventory, steps, self.cause) if heeds_budgets else None

    def over_budget(self) -> OverBudget | None:
        """The last line of `verify`, and the only one for what overrides the checks."""
        return over_budget(self.inventory, self.steps(), self.cause)

    def keep(self) -> None:
        """Commit it for a caller that has no use for its steps."""
        self._is_committed = True

    def commit(self) -> Plan:
        self.keep()
        steps = self.steps()
        changes = self.inventory.log.changes[self._mark :]
        if victims := {replica.workload for kind, replica, _, _ in changes if kind is _EVICTION}:
            evicted = [step for step in steps if step.workload in victims]
            return Plan(
                self.cause, [step for step in steps if step.workload not in victims], evicted
            )
        return Plan(self.cause, steps)

    @contextmanager
    def _as_before(self) -> Iterator[None]:
        inventory = self.inventory
        was_booked: dict[Replica, bool] = {}
        for kind, replica, old, _ in inventory.log.changes[self._mark :]:
            if kind is _BOOKING:
                was_booked.setdefault(replica, old)
        with inventory.log.trial():
            for replica, was in was_booked.items():
                if not was and _is_booked(replica):
                    inventory.unbook(replica)
            for replica, was in was_booked.items():
                if was and not _is_booked(replica):
                    inventory.book(replica)
            yield


def keeps_cards(former: Replica) -> bool:
    """Whether those that it holds are what its workload asks for, healthy or not."""
    spec = former.workload.spec.of(former.number)
    want, gpus, cards = want_of(spec.needs, spec.gpu), former.gpus, former.node.cards
    if want is None:
        return gpus is None
    if gpus is None or cards is None:
        is_counted = want.is_plain and not (cards and cards.listed)
        return is_counted and former.template.need(GPU) >= want.thousandths
    listed = filter(None, map(cards.by_name.get, gpus.cards))
    return gpus.is_for(want) and all(map(want.ask.allows, listed))


def in_own_size(replica: Replica) -> Template:
    """It keeps its size, and keeps out what its workload now does."""
    template = replica.workload.spec.of(replica.number).template
    return template.sized(replica.template.needs, replica.template.exact)


def as_old_end(former: Replica) -> Replica:
    return replace(former, template=in_own_size(former), end=End.OLD)


def _is_booked(replica: Replica) -> bool:
    held = replica.workload.old_ends if replica.end is _OLD else replica.workload.replicas
    return held.get(replica.number) is replica
