"""Workloads and their replicas. Only the inventory changes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from types import MappingProxyType
from typing import NamedTuple

from placerd.model.events.requests import Definition, Place, kept_of
from placerd.model.template import Template
from placerd.state.nodes import Node

MOST_FAILURES = 3  # of one replica, so that a bad image cannot tour the fleet


class Phase(StrEnum):
    """What a replica's agent last said of it."""

    STARTING = auto()
    RESTARTING = auto()  # a request changed it, or starts it again, where it was
    STARTED = auto()
    FAILED = auto()  # and kept in its place


class Status(NamedTuple):
    phase: Phase = Phase.STARTING
    since_ms: int = 0
    generation: int = 0  # a report from before this one says nothing of the phase


class End(StrEnum):
    """During a handover a replica is booked twice."""

    ONLY = auto()
    NEW = auto()
    OLD = auto()


class Setback(NamedTuple):
    """What went wrong for one replica, until the workload's next request."""

    failed_on: tuple[str, ...] = ()
    is_given_up: bool = False
    parted_at: str | None = None  # a handover to this node failed, and its tied replicas went on


NO_SETBACK = Setback()
Setbacks = Mapping[int, Setback]
NO_SETBACKS: Setbacks = MappingProxyType({})


@dataclass(slots=True, eq=False, kw_only=True)
class Workload(Definition):
    """One object from its first request to its release. Until it is placed, it is only an ask."""

    name: str
    generation: int = field(init=False, default=0)
    replicas: dict[int, "Replica"] = field(init=False, default_factory=dict)
    old_ends: dict[int, "Replica"] = field(init=False, default_factory=dict)
    setbacks: Setbacks = field(init=False, default_factory=lambda: NO_SETBACKS)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @staticmethod
    def asked_by(request: Place) -> "Workload":
        return Workload(*kept_of(request), name=request.workload)

    def in_order(self) -> list["Replica"]:
        if len(self.replicas) == 1:
            return [*self.replicas.values()]
        return [*map(self.replicas.__getitem__, sorted(self.replicas))]

    def setback(self, number: int) -> Setback:
        return self.setbacks.get(number, NO_SETBACK)

    def given_up(self) -> list[int]:
        return [number for number, setback in self.setbacks.items() if setback.is_given_up]


@dataclass(slots=True, eq=False)
class Replica:
    """One booking. Its template is its workload's, but for the size of one that has not grown."""

    workload: Workload = field(repr=False)
    number: int
    node: Node
    template: Template
    since_ms: int
    pinned: bool = False
    generation: int = 0  # of the decision that put it on this node
    end: End = End.ONLY
    arrived_ms: int | None = None  # when the handover that brought it here ended
    status: Status = Status()  # noqa: RUF009 (it is immutable)

    @property
    def failed_on(self) -> tuple[str, ...]:
        return self.workload.setback(self.number).failed_on
