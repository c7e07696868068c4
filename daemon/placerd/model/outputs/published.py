"""What a cell publishes."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired

import orjson
from pydantic import Field
from typing_extensions import TypedDict

from placerd.model.outputs.parts import (
    Authored,
    Conflict,
    EncodedAmounts,
    Findings,
    Hint,
    Move,
    Placement,
    PublishedCause,
    Revision,
    RevisionContent,
    RiskState,
    RolloutProgress,
    Tally,
    Time,
    Victim,
    described_as,
)
from placerd.model.words import Cause, Outcome

DecisionOutcome = Annotated[
    Outcome, described_as(Literal["placed", "rejected", "waiting", "cancelled", "released"])
]
AckOutcome = Annotated[Outcome, described_as(Literal["applied", "rejected", "invalid"])]


class Stamp(TypedDict):
    seq: Annotated[int, Field(ge=1)]
    """Counts the cell's outputs. Drop one that is not above the last for its key."""
    time: Time


class Ruling(Authored, Findings, Stamp):
    """What decisions and changes share."""

    type: Literal["decision", "change", "preview"]
    request: str | None
    """The id that this answers; null if nobody asked."""
    workload: str
    cause: PublishedCause
    outcome: DecisionOutcome
    generation: Tally
    """The `seq` that last changed the set or the spec; 0 if the workload does not exist."""
    moves: Sequence[Move]
    removed: Sequence[Placement]
    missing: Tally
    """Replicas asked for less those held or completed."""
    why: str
    hints: Sequence[Hint]
    warnings: Sequence[str]
    needs: NotRequired[EncodedAmounts]
    data: NotRequired[Annotated[orjson.Fragment, described_as(Any)]]
    """The JSON that was given with the workload."""
    withheld: NotRequired[list[Literal["data"]]]
    """Over HTTP, present if the caller may not see its `data`, nor that of its `revisions`."""
    revision: NotRequired[Revision]
    """The workload's, to which `data` belongs."""
    revisions: NotRequired[dict[str, RevisionContent]]
    """The other revisions that some replicas still run, by number."""
    rollout: NotRequired[RolloutProgress]
    owner: NotRequired[str]
    run_s: NotRequired[float]
    """Present for a job."""
    victims: NotRequired[list[Victim]]
    """The replicas that were evicted for it, or in a preview would be."""
    more_victims: NotRequired[Tally]
    """How many did not fit in `victims`."""
    quota: NotRequired[str]
    """The quota that refused a replica."""
    reverted: NotRequired[Literal[True]]
    """Present if the workload went back to an earlier spec with it."""
    caused_by: NotRequired[str]
    """If nobody asked for it, the id of the request or command that it follows from."""
    message: NotRequired[str]
    """That of the agent's report that caused it."""
    on_node_loss: NotRequired[Literal["replace"]]
    """Present if an agent that is cut off must stop the workload."""
    until: NotRequired[Time]
    """When a waiting request is given up."""
    plan: NotRequired[str]
    """In a preview that is placed: names what the request would do, for `if_plan`."""
    cancels: NotRequired[str]
    """In a preview that is placed: the id of the waiting request that it would cancel."""
    duplicate: NotRequired[Literal[True]]
    """Present if this id was answered before."""


class Decision(Ruling):
    """Where a workload's replicas now are, and why."""

    type: Literal["decision", "preview"]  # type: ignore[misc]
    placements: list[Placement]
    """The workload's whole set afterwards."""


class Change(Ruling):
    """A decision about a workload with `changes_only`. It says only what is different."""

    type: Literal["change", "preview"]  # type: ignore[misc]
    added: Sequence[Placement]
    changed: Sequence[Placement]
    """As they are now, the replicas that moved, or whose placement is otherwise different."""
    count: Tally
    """How many replicas the workload has afterwards."""
    part: NotRequired[Annotated[int, Field(ge=1)]]
    """Where one record is not enough. The parts share a `generation`, and apply after the last."""
    parts: NotRequired[Annotated[int, Field(ge=2)]]


class InvalidDecision(Authored, Stamp):
    """The answer to a request that cannot be used."""

    type: Literal["decision", "preview"]
    request: str
    workload: str | None
    cause: Literal[Cause.REQUEST]
    outcome: Literal[Outcome.INVALID]
    error: str
    field: str | None
    """The path of the field at fault."""


class WorkloadMove(Move):
    workload: str


class WorkloadPlacement(Placement):
    workload: str


class Ack(Authored, Stamp):
    """The answer to a command."""

    type: Literal["ack"]
    request: str
    outcome: AckOutcome
    error: NotRequired[str]
    field: NotRequired[str | None]
    """The path of the field at fault."""
    conflicts: NotRequired[list[Conflict]]
    dry_run: NotRequired[Literal[True]]
    duplicate: NotRequired[Literal[True]]
    """Present if this id was answered before."""
    moves: NotRequired[list[WorkloadMove]]
    """What a rebalance moved, or a dry run would."""
    removed: NotRequired[list[WorkloadPlacement]]
    stopped: NotRequired[list[WorkloadPlacement]]
    """What a dry run would stop in place."""
    held: NotRequired[str]
    """Present if a budget holds further moves back, and names it. They are made when it allows."""
    warnings: NotRequired[list[str]]
    """Present if lowering a delay cuts short what a silent node's agent was promised, or a
    plan for the fleet does less than was asked."""
    nodes: NotRequired[list[str]]
    """Those that were cordoned, uncordoned or drained."""
    plan: NotRequired[str]
    """Names the moves of a rebalance, for `if_plan`."""
    emptied: NotRequired[list[str]]
    """The nodes that a plan for the fleet leaves with nothing but "all" replicas."""
    more_emptied: NotRequired[Tally]
    """How many did not fit in `emptied`."""
    more_moves: NotRequired[Tally]
    """How many did not fit in `moves`."""
    more_removed: NotRequired[Tally]
    """How many did not fit in `removed`."""
    more_stopped: NotRequired[Tally]
    """How many did not fit in `stopped`."""
    more_nodes: NotRequired[Tally]
    """How many did not fit in `nodes`."""


class RiskOutput(RiskState, Stamp):
    """A risk began, was resolved, or changed its level, labels or zone."""

    type: Literal["risk"]


class RecordSource(TypedDict):
    """A Kafka record."""

    topic: str
    partition: Tally
    offset: Tally


class LineSource(TypedDict):
    """A line of a replay."""

    file: NotRequired[str]
    line: Tally


class DeadLetter(Stamp):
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
