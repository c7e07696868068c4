"""Outputs as typed values. Each keeps its whole JSON object in `raw`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, TypeAdapter

from placerd.model.values import Json

T = TypeVar("T")


@dataclass(frozen=True, slots=True, kw_only=True)
class Placement:
    replica: int
    node: str
    zone: str | None = None
    from_node: Annotated[str | None, Field(validation_alias="from")] = None
    """During a handover, the node that it is leaving."""
    needs: dict[str, int | float] | None = None
    """Set only where they differ from the workload's."""
    failed: bool = False
    """It failed to start, and keeps its place until the workload's next request."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Move:
    replica: int
    from_node: Annotated[str, Field(validation_alias="from")]
    to_node: Annotated[str, Field(validation_alias="to")]
    workload: str | None = None
    """Set in an ack, whose moves may be of several workloads."""


@dataclass(frozen=True, slots=True, kw_only=True)
class _Answer:
    seq: int
    request: str | None
    duplicate: bool = False
    error: str | None = None
    moves: tuple[Move, ...] = ()
    traceparent: str | None = None
    raw: Json = field(repr=False, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class _Ruling(_Answer):
    workload: str | None
    outcome: Literal["placed", "rejected", "waiting", "cancelled", "released", "invalid"]
    cause: str
    generation: int = 0
    removed: tuple[Placement, ...] = ()
    missing: int = 0
    needs: dict[str, int | float] = field(default_factory=dict)
    data: Any = None
    plan: str | None = None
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

    @property
    def ok(self) -> bool:
        return self.outcome == "applied"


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
    raw: Json = field(repr=False, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload:
    workload: str
    generation: int
    placements: tuple[Placement, ...]
    missing: int
    labels: dict[str, str]
    needs: dict[str, int | float]
    spec: Json
    data: Any = None
    priority: int = 0
    changes_only: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Listing:
    """The workloads as they were just after the output numbered `as_of`."""

    as_of: int
    workloads: tuple[Workload, ...]
    waiting: tuple[Json, ...]
    raw: Json = field(repr=False, compare=False)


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
