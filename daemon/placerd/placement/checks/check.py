"""What a check is made of. Its tier says how long its answers are kept."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, Generic, NamedTuple, TypeVar

from placerd.model.spec import Spec
from placerd.model.values import Json
from placerd.placement.checks.peer_view import Move, Peers
from placerd.placement.checks.site import Site
from placerd.state.columns import Mask, Rows
from placerd.state.fleet import Fleet
from placerd.state.workloads import Replica, Workload

A = TypeVar("A")


class Input(StrEnum):
    """What a check reads. A shortcut lists those that it is safe for, so a new one disables it."""

    NODE = auto()  # its name, labels, capacity, facts, state and policy
    READINGS = auto()  # a node's metrics, `disk_free` and `running`
    ROOM = auto()  # what is booked on the node
    PEERS = auto()  # where other replicas are
    LABELS = auto()  # the workload's own
    NAME = auto()  # the workload's name or data
    QUEUE = auto()  # waiting requests, the workload's place among them, and the clock


Inputs = frozenset[Input]

STEADY = frozenset({Input.NODE, Input.LABELS, Input.NAME})
"""What no booking and no reading changes."""


class OnUpdate(StrEnum):
    """Whether a replica that an update would keep must pass the check again."""

    JUDGED = auto()
    WAIVED = auto()  # and failing it is no breach
    IF_GROWN = auto()


class Relaxation(NamedTuple):
    """A change to a request that lifts a check, for a hint."""

    change: Json
    what: str
    is_last_resort: bool = False  # offered only if no other of this check's helps


Relax = Callable[[Spec, Json], Iterable[Relaxation]]
"""Takes the spec, and its fields as they were sent."""


def dropping(*fields: str) -> Relax:
    return lambda spec, given: (Relaxation({f: None}, f"`{f}`") for f in fields if f in given)


def without(entries: list[Json], places: Collection[int]) -> list[Json] | None:
    return [entry for place, entry in enumerate(entries) if place not in places] or None


@dataclass(frozen=True, kw_only=True, eq=False)
class Check(Generic[A]):
    name: str
    meaning: str
    """What failing it says of a node."""
    reads: Inputs
    asks: Callable[[Site, Workload], A | None]
    """All that the check needs to know of a workload, or None if it refuses that one no node.

    It keys the caches. Unless the check reads LABELS, NAME or PEERS, it must follow from the
    workload's template: for a scope check from its constraints alone, and as something that JSON
    can hold.
    """
    also_reads: Callable[[A], Inputs] = lambda asked: frozenset()
    on_update: OnUpdate = OnUpdate.JUDGED
    relax: Relax = lambda spec, given: ()
    width: int = 1
    """How many codes it takes: more than one if it has parts with names of their own."""
    parts: Callable[[A], Sequence[str]] = lambda asked: ()

    @property
    def follows_template(self) -> bool:
        return self.reads <= {Input.NODE, Input.READINGS, Input.ROOM}


@dataclass(frozen=True, kw_only=True, eq=False)
class ScopeCheck(Check[A]):
    """Judged again for a node when its description changes, or its readings if it reads those."""

    refuses: Callable[[Fleet, A, Rows], Mask]


@dataclass(frozen=True, kw_only=True, eq=False)
class FitCheck(Check[A]):
    """Judged again for a node when anything about it changes, its bookings included."""

    refuses: Callable[[Fleet, A, Rows], Iterable[Mask | None]]
    """One mask for each part. None refuses no node."""
    applies: Callable[[Fleet, A], bool] = lambda fleet, asked: True
    """False while it can refuse no node. That may end only when one is described anew."""


@dataclass(frozen=True, kw_only=True, eq=False)
class PeerCheck(Check[A]):
    """Judged anew for each replica."""

    refuses: Callable[[Peers, A, Rows], Iterable[Mask]]
    """For a replica that is not booked."""
    breaks: Callable[[Peers, A, Sequence[Replica]], Iterable[Mask]] = lambda *_: ()
    """For replicas that are: those of them that fail it where they are."""
    protects: Callable[[Peers, Move, Rows], Iterable[Mask]] = lambda *_: ()
    """For a replica that moves unasked: the rows that would make others fail it."""


def relax_affinity(kind: str) -> Relax:
    def relax(spec: Spec, given: Any) -> Iterable[Relaxation]:
        for place, entry in enumerate(spec.affinity):
            if entry.required and entry.kind == kind:
                change = {"affinity": without(given["affinity"], [place])}
                yield Relaxation(change, f"the required {kind} affinity (entry {place})")

    return relax
