"""What nodes say about themselves and their replicas."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from placerd.model import limits
from placerd.model.cards import Card
from placerd.model.errors import Invalid, shown
from placerd.model.events.base import Event, SmallJson
from placerd.model.quantities import GPU, WHOLE
from placerd.model.values import (
    Capacity,
    DiskBytes,
    Flag,
    Generation,
    Name,
    NodeLabels,
    ReplicaNumber,
    Text,
    read_by,
)

_OPEN = ConfigDict(extra="ignore", use_attribute_docstrings=True)


def _metric(value: object) -> object:
    if type(value) not in (int, float):
        raise Invalid(f"must be a number, not {shown(value)}")
    return value


_Metric = Annotated[float, *read_by(_metric, {"type": "number"})]
_MetricName = Annotated[str, Field(max_length=limits.NAME_CHARACTERS)]
_Metrics = Annotated[dict[_MetricName, _Metric], Field(max_length=limits.METRICS)]
_RunningName = Annotated[str, Field(max_length=limits.RUNNING_CHARACTERS)]
_Running = Annotated[tuple[_RunningName, ...], Field(max_length=limits.RUNNING)]


@dataclass(slots=True, kw_only=True)
class Heartbeat(Event):
    """A node's report of itself. An absent field keeps its value, and an unknown one is ignored.

    In a node's first report, though, a misspelling of an absent field makes it invalid.
    """

    TYPE = "node.heartbeat"

    __pydantic_config__ = _OPEN

    node: Name
    ready: Flag = True
    labels: NodeLabels | None = None
    capacity: Capacity | None = None
    gpus: Annotated[tuple[Card, ...], Field(max_length=limits.CARDS)] | None = None
    """Its cards. The list decides its `gpu` capacity."""
    disk_free: DiskBytes | None = None
    metrics: _Metrics | None = None
    facts: SmallJson | None = None
    running: _Running | None = None
    """What runs on the node, each as `workload/replica`."""
    as_of: Generation | None = None
    """That of the assignments that `running` reflects. With it, the agent confirms each stop."""

    unknown: tuple[str, ...] = field(init=False, default=())
    slip: tuple[str, str] | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        if self.capacity and self.capacity.get(GPU, 0) % WHOLE:
            raise Invalid("must be a whole number", f"capacity.{GPU}")
        if self.gpus and len({card.name for card in self.gpus}) < len(self.gpus):
            raise Invalid("two have the same name", "gpus")

    @property
    def describes(self) -> bool:
        """Whether it carries more than a reading."""
        is_bare = self.labels is None and self.capacity is None and self.facts is None
        return not (is_bare and self.gpus is None)


@dataclass(slots=True, kw_only=True)
class ReplicaStatus(Event):
    """An agent's report that a replica serves, does not, failed to start, or is done."""

    TYPE = "replica.status"

    __pydantic_config__ = _OPEN

    node: Name
    workload: Name
    replica: ReplicaNumber
    state: Literal["started", "unhealthy", "failed", "completed"]
    generation: Generation | None = None
    message: Text | None = None
    """Such as an exit status. It is listed with the state."""
