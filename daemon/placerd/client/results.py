"""Outputs as typed values. Each keeps its whole JSON object in `raw`."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, TypeAdapter

from placerd.client.errors import Withheld
from placerd.model.values import Json

T = TypeVar("T")


@dataclass(frozen=True, slots=True, kw_only=True)
class HeldCard:
    name: str
    share: float
    """1 is the whole card."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Placement:
    replica: int
    node: str
    zone: str | None = None
    from_node: Annotated[str | None, Field(validation_alias="from")] = None
    """During a handover, the node that it is leaving."""
    role: str | None = None
    needs: dict[str, int | float] | None = None
    """Set only if it has a role, or they differ from the workload's."""
    gpus: tuple[HeldCard, ...] = ()
    failed: bool = False
    """It failed to start, and keeps its place until the workload's next request."""
    revision: int = 1
    stopped: bool = False
    """A drain has stopped it in place, until its node is uncordoned."""
    awaits: tuple[str, ...] = ()
    """Nodes on which this fenced replica may still run. It must not start while there are any."""
    state: Literal["starting", "started", "unhealthy"] | None = field(default=None, compare=False)
    """Only in a listing, as is the `message` of the report that set it. Neither counts for `==`."""
    message: str | None = field(default=None, compare=False)
    workload: str | None = None
    """Set in an ack, whose replicas may be of several workloads."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Revision:
    """What a replica runs with."""

    needs: dict[str, int | float] = field(default_factory=dict)
    data: Any = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Rollout:
    state: Literal["rolling", "paused", "halted"]
    updated: int
    replicas: int
    why: str | None = None
    """What halted it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class AutoReverted:
    revision: int
    why: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Budget:
    """A budget that covers a workload, counted over all that it covers."""

    name: str | None
    """None for the workload's own."""
    max_unavailable: int
    unavailable: int


@dataclass(frozen=True, kw_only=True)  # no slots, which only one base of a class can have
class _Revised:
    needs: dict[str, int | float] = field(default_factory=dict)
    data: Any = None
    revision: int = 1
    revisions: dict[int, Revision] = field(default_factory=dict)
    """The older ones that some replicas still run."""
    rollout: Rollout | None = None
    owner: str | None = None
    withheld: tuple[str, ...] = ()
    """`("data",)` if the token may not see that, which then is None whatever it holds."""

    def to_run(self, placement: Placement) -> Revision:
        """What one of its placements must run with, which in a rollout may not be the newest."""
        if self.withheld:
            raise Withheld("its data was withheld; use a token that may see it")
        is_newest = placement.revision == self.revision
        given = self if is_newest else self.revisions[placement.revision]
        needs = given.needs if placement.needs is None else placement.needs
        return Revision(needs=needs, data=given.data)


@dataclass(frozen=True, slots=True, kw_only=True)
class Move:
    replica: int
    from_node: Annotated[str, Field(validation_alias="from")]
    to_node: Annotated[str, Field(validation_alias="to")]
    workload: str | None = None
    """Set in an ack, whose moves may be of several workloads."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Victim:
    """A replica that was evicted, and where it was."""

    workload: str
    replica: int
    node: str


@dataclass(frozen=True, slots=True, kw_only=True)
class _Answer:
    seq: int
    request: str | None
    duplicate: bool = False
    error: str | None = None
    moves: tuple[Move, ...] = ()
    actor: str | None = None
    reason: str | None = None
    traceparent: str | None = None
    raw: Json = field(repr=False, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class _Ruling(_Answer, _Revised):
    workload: str | None
    outcome: Literal["placed", "rejected", "waiting", "cancelled", "released", "invalid"]
    cause: str
    generation: int = 0
    removed: tuple[Placement, ...] = ()
    missing: int = 0
    caused_by: str | None = None
    """The id of the request or command that it follows from, if it answers none."""
    message: str | None = None
    """That of the replica's report which caused it."""
    plan: str | None = None
    victims: tuple[Victim, ...] = ()
    more_victims: int = 0
    quota: str | None = None
    """The one that refused a replica."""
    run_s: float | None = None
    why: str = ""
    hints: tuple[Json, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.outcome in ("placed", "released")


@dataclass(frozen=True, slots=True, kw_only=True)
class Change(_Ruling):
    """A decision about a workload with `changes_only`, with all its parts joined."""

    type: Literal["change", "preview"]
    added: tuple[Placement, ...]
    changed: tuple[Placement, ...]
    """As they are now, the replicas that moved or are otherwise different."""
    count: int

    def applied_to(self, placements: Iterable[Placement]) -> tuple[Placement, ...]:
        """The set afterwards. Applying a change that the set already shows does no harm."""
        by_number = {each.replica: each for each in placements}
        for each in self.removed:
            by_number.pop(each.replica, None)
        by_number |= {each.replica: each for each in self.changed + self.added}
        return tuple(by_number[number] for number in sorted(by_number))


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision(_Ruling):
    """What became of a workload or, with the type `preview`, what would."""

    type: Literal["decision", "preview"]
    placements: tuple[Placement, ...] = ()

    @property
    def nodes(self) -> list[str]:
        """The node of each replica, in the replicas' order."""
        return [placement.node for placement in self.placements]


@dataclass(frozen=True, slots=True, kw_only=True)
class Ack(_Answer):
    """The answer to a command."""

    outcome: Literal["applied", "rejected", "invalid"]
    dry_run: bool = False
    plan: str | None = None
    conflicts: tuple[Json, ...] = ()
    nodes: tuple[str, ...] = ()
    """Those that a cordon, uncordon or drain picked, but for `more_nodes` of a very long list."""
    more_nodes: int = 0
    removed: tuple[Placement, ...] = ()
    stopped: tuple[Placement, ...] = ()
    held: str | None = None
    """Which budget holds the rest back."""
    emptied: tuple[str, ...] = ()
    """The nodes that a plan for the fleet empties."""
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.outcome == "applied"


@dataclass(frozen=True, slots=True, kw_only=True)
class PlanProgress:
    """Of a rebalance of the fleet. `moved`, `dropped` and `left` add up to `moves`."""

    plan: str
    request: str
    goal: str
    state: Literal["running", "done", "cancelled"]
    moves: int
    moved: int
    dropped: int
    left: int
    held: str | None = None
    """What the next step waits for."""
    last_dropped: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Risk:
    seq: int
    key: str
    state: Literal["firing", "resolved"]
    kind: str
    level: str
    message: str
    since: str
    labels: dict[str, str]
    workload: str | None = None
    node: str | None = None
    zone: str | None = None
    quota: str | None = None
    raw: Json = field(repr=False, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload(_Revised):
    workload: str
    generation: int
    placements: tuple[Placement, ...]
    missing: int
    labels: dict[str, str]
    spec: Json
    available: int = 0
    budgets: tuple[Budget, ...] = ()
    reverts_to: int | None = None
    """The revision that a revert would go back to."""
    auto_reverted: AutoReverted | None = None
    """The last update, if `auto_revert` gave it up."""
    priority: int = 0
    changes_only: bool = False
    completed: int = 0
    expires: str | None = None
    """When a job's `run_s` is over."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Listing:
    """The workloads as they were just after the output numbered `as_of`."""

    as_of: int
    workloads: tuple[Workload, ...]
    waiting: tuple[Json, ...]
    raw: Json = field(repr=False, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Config:
    """Each is shaped like the command that sets it."""

    as_of: int
    policy: Json
    pools: tuple[Json, ...]
    rules: tuple[Json, ...]
    profiles: tuple[Json, ...]
    budgets: tuple[Json, ...]
    quotas: tuple[Json, ...]
    raw: Json = field(repr=False, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class PastChange:
    """What its decision said."""

    seq: int
    time: str
    cause: str
    why: str
    revision: int
    moves: tuple[Move, ...]
    removed: tuple[Placement, ...]
    more_moves: int = 0
    more_removed: int = 0
    request: str | None = None
    actor: str | None = None
    reason: str | None = None
    caused_by: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class History:
    """A workload's last changes, newest first."""

    as_of: int
    workload: str
    changes: tuple[PastChange, ...]
    exists: bool
    """If not, the cell has kept nothing of it."""
    complete: bool
    """Whether the oldest of them created it."""
    raw: Json = field(repr=False, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Assignment:
    """One replica that a node holds, with the needs and data of its own revision."""

    workload: str
    replica: int
    generation: int
    """What to give in a report on it."""
    revision: int
    state: Literal["starting", "started", "unhealthy"]
    needs: dict[str, int | float]
    data: Any
    fence: bool
    gpus: tuple[HeldCard, ...] = ()
    role: str | None = None
    run_s: float | None = None
    from_node: Annotated[str | None, Field(validation_alias="from")] = None
    """At the new end of a handover, the node that it is leaving."""
    to_node: Annotated[str | None, Field(validation_alias="to")] = None
    """At the old end, the node that it is going to."""
    stopped: bool = False
    failed: bool = False
    awaits: tuple[str, ...] = ()
    raw: Json = field(repr=False, compare=False)

    @staticmethod
    def from_raw(raw: Json) -> "Assignment":
        """The one whose `raw` a runner has stored."""
        return typed(Assignment, raw)


@dataclass(frozen=True, slots=True, kw_only=True)
class Assignments:
    """All that a node must run, as of one output."""

    cell: str
    node: str
    as_of: int
    replace_after_s: float
    safe_for_s: float
    """For this long from when the call began, none of them starts elsewhere for silence."""
    replicas: tuple[Assignment, ...]
    raw: Json = field(repr=False, compare=False)


def typed_assignments(answer: Json) -> Assignments:
    replicas = [each | {"raw": each} for each in answer["replicas"]]
    return replace(typed(Assignments, answer | {"replicas": replicas}), raw=answer)


def typed_answer(output: Json, traceparent: bytes | None) -> Decision | Change | Ack:
    if output["type"] == "ack":
        return typed(Ack, output, traceparent)
    return typed_ruling(output, traceparent)


def typed_ruling(output: Json, traceparent: bytes | None) -> Decision | Change:
    if "added" in output:
        return typed(Change, output, traceparent)
    return typed(Decision, output, traceparent)


def typed(kind: type[T], output: Json, traceparent: bytes | None = None) -> T:
    """Fields that a newer daemon has added are left to `raw`."""
    trace = traceparent.decode(errors="replace") if traceparent else None
    result: T = _adapter(kind).validate_python(output | {"raw": output, "traceparent": trace})  # type: ignore[arg-type]
    return result


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
