"""What a cell publishes."""

from typing import Annotated, Any, Literal

from pydantic import Field

from placerd.schema.parts import (
    ABSENT,
    Amounts,
    Conflict,
    Explanation,
    Move,
    Placement,
    RiskState,
    Shape,
    Tally,
    Time,
)

Cause = Literal["request", "wait", "drain", "node_loss", "fleet", "rebalance", "handover", "retry"]


class Output(Shape):
    type: str
    seq: Annotated[int, Field(ge=1)]
    """Counts the cell's outputs. Drop one that is not above the last for its key."""
    time: Time


class _Decided(Explanation, Output):
    request: str | None
    """The id that this answers; null if nobody asked."""
    workload: str
    cause: Cause
    outcome: Literal["placed", "rejected", "waiting", "cancelled", "released"]
    generation: Tally
    """The `seq` that last changed the set or the spec; 0 if the workload does not exist."""
    placements: list[Placement]
    """The workload's whole set afterwards."""
    moves: list[Move]
    removed: list[Placement]
    missing: Tally
    """Replicas asked for less those held."""
    needs: Amounts = ABSENT
    data: Any = ABSENT
    """The JSON that was given with the workload."""
    on_node_loss: Literal["replace"] = ABSENT
    """Present if an agent that is cut off must stop the workload."""
    until: Time = ABSENT
    """When a waiting request is given up."""
    duplicate: Literal[True] = ABSENT
    """Present if this id was answered before."""


class _Refused(Output):
    request: str
    workload: str | None
    cause: Literal["request"]
    outcome: Literal["invalid"]
    error: str
    field: str | None
    """The path of the field at fault."""


class Decision(_Decided):
    """Where a workload's replicas now are, and why."""

    type: Literal["decision"]


class InvalidDecision(_Refused):
    """The answer to a request that cannot be used."""

    type: Literal["decision"]


class Preview(_Decided):
    """What a dry run would have decided. Agents ignore it."""

    type: Literal["preview"]


class InvalidPreview(_Refused):
    """The answer to a dry run that cannot be used."""

    type: Literal["preview"]


class WorkloadMove(Move):
    workload: str


class WorkloadPlacement(Placement):
    workload: str


class Ack(Output):
    """The answer to a command."""

    type: Literal["ack"]
    request: str
    outcome: Literal["applied", "rejected", "invalid"]
    error: str = ABSENT
    field: str | None = ABSENT
    """The path of the field at fault."""
    conflicts: list[Conflict] = ABSENT
    dry_run: Literal[True] = ABSENT
    duplicate: Literal[True] = ABSENT
    """Present if this id was answered before."""
    moves: list[WorkloadMove] = ABSENT
    """What a rebalance moved, or a dry run would."""
    removed: list[WorkloadPlacement] = ABSENT
    more_moves: Tally = ABSENT
    """How many did not fit in `moves`."""
    more_removed: Tally = ABSENT
    """How many did not fit in `removed`."""


class Risk(RiskState, Output):
    """A risk began, was resolved, or changed its level, labels or zone."""

    type: Literal["risk"]


class RecordSource(Shape):
    """A Kafka record."""

    topic: str
    partition: Tally
    offset: Tally


class LineSource(Shape):
    """A line of a replay."""

    file: str = ABSENT
    line: Tally


class DeadLetter(Output):
    """An event that could not be used."""

    type: Literal["dead_letter"]
    error: str
    field: str | None
    """The path of the field at fault."""
    request: str | None
    source: RecordSource | LineSource
    size: Tally
    """The record's whole length in bytes."""
    excerpt: str
    original_base64: str
    """The first 64 KiB of the record."""


OUTPUTS: dict[str, tuple[type[Shape], ...]] = {
    "decision": (Decision, InvalidDecision),
    "preview": (Preview, InvalidPreview),
    "ack": (Ack,),
    "risk": (Risk,),
    "dead_letter": (DeadLetter,),
}
"""Each type's shapes, the usual one first."""
