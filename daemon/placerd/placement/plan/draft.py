"""The one way to change where replicas are."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, Self

from placerd.model.words import Cause
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.plan.verify import Step, worsening
from placerd.state.neighbours import is_tied
from placerd.state.nodes import Node
from placerd.state.undo import Kind
from placerd.state.workloads import End, Replica, Workload

_BOOKING = Kind.BOOKING  # looking up a member is slow
_OLD = End.OLD


class Plan(NamedTuple):
    cause: Cause
    steps: list[Step]

    def by_workload(self) -> dict[Workload, list[Step]]:
        found: dict[Workload, list[Step]] = {}
        for step in self.steps:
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
        """Book a new replica, or one that was lifted."""
        inventory = self.inventory
        replica = Replica(workload, number, node, workload.spec.template, inventory.now_ms, pinned)
        if old_end := workload.old_ends.get(number):
            if old_end.node is node:
                inventory.unbook(old_end)
            else:
                replica.end = End.NEW
        inventory.book(replica)
        return replica

    def lift(self, replica: Replica) -> None:
        """Take a replica off its node, so that it is out of the way while others are judged."""
        self.inventory.unbook(replica)

    def put_back(self, former: Replica, **changes: object) -> Replica:
        """Book a lifted replica where it was."""
        replica = replace(former, **changes)  # type: ignore[arg-type]
        self.inventory.book(replica)
        return replica

    def hand_over(self, former: Replica) -> None:
        """Keep the room of a lifted replica that will move, if it is handed over from there."""
        workload = former.workload
        if workload.spec.handover and former.node.online and former.number not in workload.old_ends:
            self.inventory.book(as_old_end(former))

    def remove(self, replica: Replica) -> None:
        """Free a replica for good, at both ends if it is moving. It may have been lifted."""
        workload = replica.workload
        for held in (workload.replicas, workload.old_ends):
            if booked := held.get(replica.number):
                self.inventory.unbook(booked)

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
        self.put_back(old_end, end=End.ONLY, status=status)
        if is_tied(inventory, workload):
            setback = workload.setback(replica.number)._replace(parted_at=replica.node.name)
            inventory.set_setback(workload, replica.number, setback)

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

    def verify(self, may_strand: Collection[Replica] = ()) -> str | None:
        """Why the result would be worse than before, if it would.

        The followers of the replicas that `may_strand` them are left out.
        """
        return worsening(self.inventory, self.steps(), self._as_before, may_strand)

    def keep(self) -> None:
        """Commit it for a caller that has no use for its steps."""
        self._is_committed = True

    def commit(self) -> Plan:
        self.keep()
        return Plan(self.cause, self.steps())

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


def as_old_end(former: Replica) -> Replica:
    """It keeps its size, and keeps out what its workload now does."""
    template = former.workload.spec.template.sized(former.template.needs, former.template.exact)
    return replace(former, template=template, end=End.OLD)


def _is_booked(replica: Replica) -> bool:
    held = replica.workload.old_ends if replica.end is _OLD else replica.workload.replicas
    return held.get(replica.number) is replica
