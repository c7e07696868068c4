"""Requests to place, scale and release workloads."""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Annotated

from pydantic import Field

from placerd.model import limits
from placerd.model.events.base import Request, Sync, within_size
from placerd.model.spec import Spec
from placerd.model.values import (
    Count,
    Flag,
    Generation,
    Labels,
    Name,
    Priority,
    Seconds,
    Stored,
    Whole,
    encoded,
    read_by,
)


@dataclass(slots=True, kw_only=True)
class WorkloadRequest(Request):
    workload: Name
    if_generation: Generation | None = None
    """Reject unless the workload's generation is this. 0 means that it does not exist."""
    owner: Name | None = None
    """Whose workload it is. One with another owner, or none, is rejected."""
    take_over: Flag = False
    """Act whoever owns it, and make it this request's owner's. Only on the control topic."""


def _data(value: object) -> bytes:
    return within_size(encoded(value, sort_keys=True))


Data = Annotated[bytes, *read_by(_data, {}), Stored(lambda value: encoded(value, sort_keys=True))]
GivenSpec = Annotated[Spec, *read_by(lambda spec: spec, {})]
"""On the wire a spec's fields stand beside the event's own; the decoder reads them apart."""


@dataclass
class Definition:
    """The fields of a request that its workload keeps. One that is added here is stored too."""

    __slots__ = ()

    spec: GivenSpec
    labels: Labels = field(default_factory=dict)
    """What affinity, spread and pools match."""
    data: Data | None = None
    """Any JSON, returned in the workload's decisions."""
    priority: Priority = 0
    """Higher ones get room first: while the request waits, and for later moves and growth."""
    changes_only: Flag = False
    """Publish `change` records, and never the whole set. Its agents and senders must know them."""


KEPT_FIELDS = tuple(each.name for each in fields(Definition))
kept_of = attrgetter(*KEPT_FIELDS)


@dataclass(slots=True, kw_only=True)
class Place(Definition, WorkloadRequest):
    """Creates a workload, or replaces the whole of its spec."""

    TYPE = "workload.place"

    wait_s: Seconds = 0
    """How long to keep trying if it cannot be placed now."""
    reserve: Flag = False
    """While it waits, hold room as that comes free."""
    explain: Annotated[Whole, Field(ge=0, le=limits.EXPLAINED_NODES)] = 1
    """How many nodes the answer's `considered` details."""
    if_plan: Name | None = None
    """Reject unless it does what the preview with this `plan` showed."""
    sync: Sync | None = None


@dataclass(slots=True, kw_only=True)
class Scale(WorkloadRequest):
    """Changes a workload's count of replicas, and nothing else."""

    TYPE = "workload.scale"
    replicas: Count
    """A `min_replicas` above it comes down to it."""


@dataclass(slots=True, kw_only=True)
class Release(WorkloadRequest):
    """Removes a workload and frees its room."""

    TYPE = "workload.release"
    sync: Sync | None = None
