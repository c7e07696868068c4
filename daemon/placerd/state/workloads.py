"""Workloads and their replicas. Only the inventory changes them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from placerd.model.events.base import Author
from placerd.model.events.requests import Definition, Place, kept_of
from placerd.model.quantities import GPU, Amounts
from placerd.model.template import Template
from placerd.model.times import milliseconds
from placerd.model.words import RolloutState
from placerd.state.cards import ANY_CARD, Holding, Want, want_of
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
    is_unhealthy: bool = False  # beside the phase, which still says whether it has ever started
    is_stopped: bool = False  # by a drain, in place
    message: str | None = None
    awaits: tuple[str, ...] = ()  # the nodes that it left, until each confirms that it has stopped

    @property
    def state(self) -> Literal["starting", "started", "unhealthy"]:
        if self.is_unhealthy or self.phase is Phase.FAILED:
            return "unhealthy"
        return "started" if self.phase is Phase.STARTED else "starting"


UNREPORTED = Status()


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


class _Empty(dict[int, Any]):
    """Shared by all that have nothing. Unlike a mapping proxy, it can be a field's default."""

    __slots__ = ()
    __hash__ = object.__hash__  # type: ignore[assignment]
    __setitem__ = None  # type: ignore[assignment]


NO_SETBACKS: Setbacks = _Empty()
NO_OLD_ENDS: Mapping[int, "Replica"] = _Empty()


class Content(NamedTuple):
    """What makes a revision."""

    needs: Amounts
    data: bytes | None
    roles: tuple[tuple[str, int, Amounts], ...] = ()  # each with its first number, and its needs


class Tenure(NamedTuple):
    """What has become of a workload's replicas, beyond those that it holds."""

    placed_ms: int | None = None  # of a job, unless it has yet to be, or lost all to eviction
    completed: Mapping[int, str] = MappingProxyType({})  # each with its node, if of "all"
    was_evicted: bool = False  # since its last request


FRESH = Tenure()


class Rollout(NamedTuple):
    state: RolloutState
    author: Author | None
    generation: int  # a replica that was placed or renewed since this one is the rollout's own
    progress_ms: int  # when it began or resumed, or one of its replicas last started
    is_past_canary: bool = False
    is_revert: bool = False
    why: str | None = None  # it halted


class Fallback(NamedTuple):
    """The last earlier spec that was wholly rolled out."""

    definition: "Workload"
    revision: int


class Reverted(NamedTuple):
    """A rollout that `auto_revert` gave up."""

    revision: int
    why: str  # it halted


class Versions(NamedTuple):
    revision: int = 1
    highest: int = 1  # a revert lowers the revision, and no number is used twice
    older: Mapping[int, Content] = MappingProxyType({})  # at least those that some replica runs
    fallback: Fallback | None = None
    rollout: Rollout | None = None
    reverted: Reverted | None = None  # until a person has acted on the workload


FIRST_VERSION = Versions()


class Rebalancing(NamedTuple):
    """A rebalance that a budget has held back."""

    level: bool
    author: Author


@dataclass(slots=True, eq=False, kw_only=True)
class Workload(Definition):
    """One object from its first request to its release. Until it is placed, it is only an ask."""

    name: str
    generation: int = field(init=False, default=0)
    replicas: dict[int, "Replica"] = field(init=False, default_factory=dict)
    old_ends: Mapping[int, "Replica"] = field(init=False, default=NO_OLD_ENDS)
    setbacks: Setbacks = field(init=False, default=NO_SETBACKS)
    versions: Versions = field(init=False, default=FIRST_VERSION)
    rebalancing: Rebalancing | None = field(init=False, default=None)
    tenure: Tenure = field(init=False, default=FRESH)
    owner: str | None = field(init=False, default=None)
    origin: bytes | None = field(init=False, default=None)  # the change that made it, as JSON
    available: int = field(init=False, default=0)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @staticmethod
    def asked_by(request: Place) -> "Workload":
        return Workload(*kept_of(request), name=request.workload)

    def as_ask(self) -> "Workload":
        """Its definition alone."""
        return Workload(*kept_of(self), name=self.name)

    @property
    def content(self) -> Content:
        spec = self.spec
        firsts = [0, *spec.lineup.ends] if spec.lineup else []
        roles = [
            (role.name, first, role.needs) for role, first in zip(spec.roles, firsts, strict=False)
        ]
        return Content(spec.needs, self.data, tuple(roles))

    def ask_for(self, number: int) -> "Workload":
        """What one replica asks of a node."""
        return replace(self, spec=self.spec.of(number)) if self.spec.lineup else self

    @property
    def fewest(self) -> int:
        """How many replicas it must hold for a request to count as placed."""
        return self.spec.fewest_replicas - len(self.tenure.completed)

    def ends_ms(self, now_ms: int) -> int | None:
        """When a job's time is over, taking one that is not placed yet to start now."""
        if self.spec.run_s is None:
            return None
        placed_ms = self.tenure.placed_ms
        return (now_ms if placed_ms is None else placed_ms) + milliseconds(self.spec.run_s)

    @property
    def asked(self) -> int:
        """The replicas that it should hold. Of "all", only those that it does are counted."""
        if self.spec.replicas == "all":
            return len(self.replicas)
        return self.spec.replicas - len(self.tenure.completed)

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
    """One booking. Its template is its workload's, but for the size of one that is behind."""

    workload: Workload = field(repr=False)
    number: int
    node: Node
    template: Template
    since_ms: int
    pinned: bool = False
    revision: int = 1
    generation: int = 0  # of the decision that put it on this node, or on this revision
    end: End = End.ONLY
    arrived_ms: int | None = None  # when the handover that brought it here ended
    status: Status = UNREPORTED
    role: str | None = None
    gpus: Holding | None = None
    is_due: bool = False  # a rollout is to move or resize it, whatever its revision

    @property
    def name(self) -> str:
        """As a heartbeat's `running` has it."""
        return f"{self.workload.name}/{self.number}"

    @property
    def is_behind(self) -> bool:
        return self.is_due or self.revision != self.workload.versions.revision

    @property
    def booked(self) -> Amounts:
        """Its needs, with the share of a card that it asked for by memory."""
        if self.gpus and self.gpus.memory:
            return *self.template.needs, (GPU, self.gpus.share)
        return self.template.needs

    @property
    def want(self) -> Want | None:
        """Of the cards, in the size that it has."""
        ask = self.workload.spec.of(self.number).gpu
        if self.gpus and self.gpus.memory:
            ask = replace(ask or ANY_CARD, memory=self.gpus.memory)
        return want_of(self.template.needs, ask)

    @property
    def bad_cards(self) -> list[str]:
        cards = self.node.cards
        return (
            [name for name in self.gpus.cards if not cards or cards.is_bad(name)]
            if self.gpus
            else []
        )

    @property
    def state(self) -> Literal["starting", "started", "unhealthy"]:
        return "unhealthy" if self.gpus and self.bad_cards else self.status.state

    @property
    def serves(self) -> bool:
        return self.state == "started" and self.node.online

    @property
    def is_idle(self) -> bool:
        """Whether it is known not to serve, so that stopping it costs nothing."""
        return self.status.is_stopped or self.state == "unhealthy" or not self.node.online

    def as_ask(self) -> Workload:
        """What it asks of another node, to which it would take its revision."""
        workload = self.workload
        ask = workload.ask_for(self.number)
        if self.revision == workload.versions.revision:
            return ask
        spec = ask.spec.with_needs(self.template.needs, ask.spec.text)
        return replace(ask, spec=spec, data=workload.versions.older[self.revision].data)

    @property
    def kind(self) -> Hashable:
        """Equal for replicas of which `as_ask` gives the same."""
        return self.workload, self.revision, self.role, self.template.needs

    @property
    def failed_on(self) -> tuple[str, ...]:
        return self.workload.setback(self.number).failed_on
