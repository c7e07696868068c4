"""Everything that can be sent to a cell: reports, requests and commands."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import orjson
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from placerd.model import limits
from placerd.model.errors import Invalid, shown
from placerd.model.policy import NodePolicy, PolicyChange
from placerd.model.spec import Selection, Spec
from placerd.model.values import (
    CLOSED,
    Capacity,
    Count,
    DiskBytes,
    Flag,
    Generation,
    Json,
    Labels,
    LabelValue,
    Name,
    Number,
    PositiveCount,
    Priority,
    Seconds,
    Whole,
    encoded,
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


def _within_size(text: bytes) -> bytes:
    if len(text) > limits.DATA_BYTES:
        raise Invalid(f"is {len(text):,} bytes, over the limit of 16 KiB")
    return text


def _small(value: Json) -> Json:
    _within_size(orjson.dumps(value))
    return value


_SmallJson = Annotated[Json, AfterValidator(_small)]


@dataclass(slots=True, kw_only=True)
class Event:
    __pydantic_config__ = CLOSED

    body: bytes = field(init=False, default=b"", compare=False, repr=False)


@dataclass(slots=True, kw_only=True)
class Clock(Event):
    """Moves the clock of a replay."""


@dataclass(slots=True, kw_only=True)
class Heartbeat(Event):
    """A node's report of itself. An absent field keeps its value, and an unknown one is ignored."""

    __pydantic_config__ = _OPEN

    node: Name
    ready: Flag = True
    labels: Labels | None = None
    capacity: Capacity | None = None
    disk_free: DiskBytes | None = None
    metrics: _Metrics | None = None
    facts: _SmallJson | None = None
    running: _Running | None = None
    """What runs on the node, each as `workload/replica`."""

    @property
    def describes(self) -> bool:
        """Whether it carries more than a reading."""
        return not (self.labels is None and self.capacity is None and self.facts is None)


@dataclass(slots=True, kw_only=True)
class ReplicaStatus(Event):
    """An agent's report that a replica started or failed to."""

    __pydantic_config__ = _OPEN

    node: Name
    workload: Name
    replica: Count
    state: Literal["started", "failed"]
    generation: Generation | None = None


@dataclass(slots=True, kw_only=True)
class Request(Event):
    """Something that gets exactly one answer."""

    id: Name
    """Chosen by the sender. Sending it again changes nothing."""
    dry_run: Flag = False


@dataclass(slots=True, kw_only=True)
class WorkloadRequest(Request):
    workload: Name
    if_generation: Generation | None = None
    """Reject unless the workload's generation is this. 0 means that it does not exist."""


def _data(value: object) -> bytes:
    return _within_size(encoded(value, sort_keys=True))


Data = Annotated[bytes, *read_by(_data, {})]
GivenSpec = Annotated[Spec, *read_by(lambda spec: spec, {})]
"""On the wire a spec's fields stand beside the event's own; the decoder reads them apart."""


@dataclass(slots=True, kw_only=True)
class Place(WorkloadRequest):
    """Creates a workload, or replaces the whole of its spec."""

    spec: GivenSpec
    labels: Labels = field(default_factory=dict)
    """What affinity, spread and pools match."""
    data: Data | None = None
    """Any JSON, returned in the workload's decisions."""
    wait_s: Seconds = 0
    """How long to keep trying if it cannot be placed now."""
    priority: Priority = 0
    """Among waiting requests, higher ones are tried first."""
    explain: Annotated[Whole, Field(ge=0, le=limits.EXPLAINED_NODES)] = 1
    """How many nodes the answer's `considered` details."""


@dataclass(slots=True, kw_only=True)
class Release(WorkloadRequest):
    """Removes a workload and frees its room."""


@dataclass(slots=True, kw_only=True)
class Command(Request):
    """An operator's change to the cell, answered by an `ack`."""


@dataclass(slots=True, kw_only=True)
class PolicySet(Command):
    """Changes some keys of the cell's policy."""

    policy: PolicyChange


@dataclass(slots=True, kw_only=True)
class NodeCommand(Command):
    node: Name


@dataclass(slots=True, kw_only=True)
class Cordon(NodeCommand):
    """Keeps new replicas off a node."""


@dataclass(slots=True, kw_only=True)
class Uncordon(NodeCommand):
    """Ends a cordon or a drain."""


@dataclass(slots=True, kw_only=True)
class Drain(NodeCommand):
    """Cordons a node and moves its replicas away."""

    max_moves: PositiveCount = 2
    """The most handovers in flight at once."""


@dataclass(slots=True, kw_only=True)
class NodeRemove(NodeCommand):
    """Forgets an empty node."""


@dataclass(slots=True, kw_only=True)
class Rebalance(Command):
    """Makes the fewest moves that mend a workload's breaches and risks."""

    workload: Name


@dataclass(slots=True, kw_only=True)
class NamedCommand(Command):
    name: Name


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


GivenSelection = Annotated[Selection, *read_by(lambda selection: selection, {})]
_Allowed = Annotated[
    frozenset[LabelValue], Field(min_length=1), BeforeValidator(_as_list, list[LabelValue] | str)
]


@dataclass(slots=True, kw_only=True)
class Pool(NamedCommand):
    """Gives the selected nodes labels and policy, and may set them aside."""

    selection: GivenSelection
    labels: Labels = field(default_factory=dict)
    policy: NodePolicy = field(default_factory=NodePolicy)
    only_for: Annotated[dict[Name, _Allowed], Field(max_length=limits.LABELS)] = field(
        default_factory=dict
    )
    """For each label, the values of which a workload must carry one."""
    confine: Flag = False
    """Workloads that match `only_for` run only in pools that confine them."""

    def __post_init__(self) -> None:
        if self.confine and not self.only_for:
            raise Invalid("needs `only_for`, to say which workloads it confines", "confine")
        if sum(map(len, self.only_for.values())) > limits.MATCHED_VALUES:
            raise Invalid(f"has more than the limit of {limits.MATCHED_VALUES} values", "only_for")

    def admits(self, labels: dict[str, str]) -> bool:
        return all(labels.get(key) in values for key, values in self.only_for.items())


@dataclass(slots=True, kw_only=True)
class PoolDelete(NamedCommand):
    """Removes a pool."""


def _as_priorities(value: object) -> object:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return dict.fromkeys(value, 0)
    return value


_RuleNodes = Annotated[
    dict[Name, Priority],
    Field(max_length=limits.NAMED_NODES),
    BeforeValidator(_as_priorities, dict[str, int] | list[str]),
]


@dataclass(slots=True, kw_only=True)
class Rule:
    """Binds workloads, by name, to nodes or to each other."""

    __pydantic_config__ = CLOSED

    name: Name
    kind: Literal["node", "together", "apart"]
    workloads: Annotated[tuple[Name, ...], Field(max_length=limits.RULE_WORKLOADS)]
    nodes: _RuleNodes = field(default_factory=dict)
    """For a node rule: priorities by node, or a list of nodes of priority 0."""
    strict: Flag = False
    """For a node rule: allow no other node."""

    def __post_init__(self) -> None:
        self.workloads = tuple(dict.fromkeys(self.workloads))
        if self.kind == "node" and not self.nodes:
            raise Invalid("a node rule needs at least one node", "nodes")
        if self.kind != "node" and (self.nodes or self.strict):
            raise Invalid("is only for node rules", "nodes" if self.nodes else "strict")

    def as_json(self) -> Json:
        of_nodes = {"nodes": self.nodes, "strict": self.strict} if self.kind == "node" else {}
        return {"name": self.name, "kind": self.kind, "workloads": self.workloads, **of_nodes}


@dataclass(slots=True, kw_only=True)
class RulePut(Command):
    """Creates or replaces a rule, unless that would add a conflict."""

    rule: Annotated[Rule, *read_by(lambda rule: rule, {})]


@dataclass(slots=True, kw_only=True)
class RuleDelete(NamedCommand):
    """Removes a rule."""


@dataclass(slots=True, kw_only=True)
class FilterUse:
    """A plugin by name, with its arguments."""

    __pydantic_config__ = CLOSED

    name: Name
    args: _SmallJson = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class WeigherUse(FilterUse):
    multiplier: Annotated[Number, Field(ge=-1e9, le=1e9)] = 1


@dataclass(slots=True, kw_only=True)
class Profile(NamedCommand):
    """A named set of filters and weighers that requests can ask for."""

    filters: Annotated[tuple[FilterUse, ...], Field(max_length=limits.PROFILE_ENTRIES)] = ()
    weighers: Annotated[tuple[WeigherUse, ...], Field(max_length=limits.PROFILE_ENTRIES)] = ()


@dataclass(slots=True, kw_only=True)
class ProfileDelete(NamedCommand):
    """Removes a profile. Workloads that used it are moved by the default one."""
