"""The values that pass between a cell and whatever runs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from placerd.model.decode import decode, parse
from placerd.model.errors import Invalid
from placerd.model.events.base import Event
from placerd.model.outputs.parts import (
    Move,
    Placement,
)
from placerd.model.outputs.published import LineSource
from placerd.model.words import Level

InputTopic = Literal["heartbeats", "requests", "control"]
OutputTopic = Literal["decisions", "risks", "dead-letters"]

STATE_FORMAT = 3
"""The version of the stored records. Raise it, with a migration, when their meaning changes."""

_READ_AHEAD_BYTES = 4096

OnFailure = Callable[[str, Exception], None]
"""Told of what was being done, and of the exception that nobody expected."""

Records = dict[str, dict[str, bytes | None]]
"""Table, then key, then the whole record. None deletes it."""


class Input(NamedTuple):
    """One Kafka record."""

    value: bytes | None
    topic: InputTopic | None  # None in a replay
    partition: int
    offset: int
    time_ms: int
    key: bytes | None = None
    traceparent: bytes | None = None
    event: Event | Exception | None = None  # what came of `value`, if that was read ahead
    line: LineSource | None = None  # in a replay


def read_ahead(
    value: bytes | str | None,
    topic: InputTopic,
    partition: int,
    offset: int,
    time_ms: int,
    key: bytes | None = None,
    traceparent: bytes | None = None,
) -> Input:
    """An input with its event decoded, unless it is long and must take its turn.

    Decoding many in a row is several times faster than doing so between decisions, each of which
    drives the decoder out of the processor's caches. A `value` that is text says why the
    record was not read.
    """
    event: Event | Exception | None = None
    if isinstance(value, str):
        event, value = Invalid(value), None
    elif value and len(value) <= _READ_AHEAD_BYTES:
        event = event_in(value, topic)
    fields = value, topic, partition, offset, time_ms, key, traceparent, event, None
    return tuple.__new__(Input, fields)  # which enters no Python function


def event_in(value: bytes | None, topic: InputTopic | None) -> Event | Exception:
    try:
        return decode(parse(value), value or b"", topic)
    except Exception as error:
        return error


class Steps(NamedTuple):
    """What a decision took off its node, or stopped there."""

    workload: str
    moves: Sequence[Move]
    removed: Sequence[Placement]
    stopped: Sequence[Placement] = ()


class Output(NamedTuple):
    """One record to publish. The fields after `traceparent` are not stored."""

    topic: OutputTopic
    key: bytes | None
    value: bytes | None  # None is a tombstone, which has no seq of its own
    seq: int
    traceparent: bytes | None = None
    type: str = ""
    outcome: str = ""
    cause: str = ""
    reason: str = ""  # why a decision was a rejection; never text that a sender chose
    asked_ms: int | None = None  # the time of the input that this answers
    steps: Steps | None = None


class TopicFault(NamedTuple):
    """One way in which a Kafka topic falls short. The texts follow its name in a sentence."""

    topic: str
    problem: str
    remedy: str


class Batch(NamedTuple):
    """All that has happened since the last commit."""

    records: Records
    outputs: list[Output]


@dataclass(frozen=True, slots=True)
class Limits:
    """What an operator may size to the machine."""

    remembered_ids: int = 1_000_000
    waiting_requests: int = 10_000
    nodes: int = 200_000
    workloads: int = 2_000_000
    replicas: int = 5_000_000


@dataclass(slots=True)
class ZoneStats:
    """Sums over one zone's nodes, in cores, bytes and units."""

    nodes: int = 0
    online_nodes: int = 0
    replicas: int = 0
    allocatable: dict[str, float] = field(default_factory=dict)
    used: dict[str, float] = field(default_factory=dict)
    free_gpus: float = 0
    stranded_gpus: float = 0
    unhealthy_gpus: int = 0


@dataclass(frozen=True, slots=True)
class ChangeStats:
    """What is being changed, and what holds that back."""

    rollouts: dict[str, int] = field(default_factory=dict)  # by state
    budgets: dict[str, int] = field(default_factory=dict)  # open, spent and exceeded
    unavailable: int = 0  # replicas under a budget
    stopped: int = 0
    flapping: int = 0


@dataclass(frozen=True, slots=True)
class SharingStats:
    """How the fleet is shared, with no team's name."""

    quotas: dict[str, int] = field(default_factory=dict)  # open, at_limit and exceeded
    borrowing: int = 0
    reservations: int = 0
    reserved_nodes: int = 0
    longest_wait_s: float = 0


@dataclass(frozen=True, slots=True)
class Stats:
    """The cell at a glance, for metrics."""

    nodes: dict[str, int]  # by state: online, offline, cordoned, draining
    zones: dict[str | None, ZoneStats]  # resources are cpu, memory, disk and gpu
    risks: dict[tuple[str, Level], int]  # firing, by kind and level, zeros included
    workloads: int
    replicas: int
    waiting: int
    pause_moves: bool = False
    changes: ChangeStats = field(default_factory=ChangeStats)
    sharing: SharingStats = field(default_factory=SharingStats)
    plan_moves_left: int = 0
