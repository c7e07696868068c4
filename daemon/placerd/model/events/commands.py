"""An operator's commands."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from placerd.model import limits
from placerd.model.budgets import MaxUnavailable
from placerd.model.errors import Invalid
from placerd.model.events.base import Request, SmallJson, Sync
from placerd.model.policy import NodePolicy, PolicyChange
from placerd.model.spec import Selection
from placerd.model.values import (
    CLOSED,
    Capacity,
    Flag,
    LabelPairs,
    Labels,
    LabelValue,
    Name,
    Number,
    PositiveCount,
    Priority,
    ReplicaNumber,
    Stored,
    read_by,
)
from placerd.model.words import Goal

DEFAULT_MAX_MOVES = 2


@dataclass(slots=True, kw_only=True)
class Command(Request):
    """An operator's change to the cell, answered by an `ack`."""


@dataclass(slots=True, kw_only=True)
class PolicySet(Command):
    """Changes some keys of the cell's policy."""

    TYPE = "policy.set"

    policy: PolicyChange
    sync: Sync | None = None


GivenSelection = Annotated[Selection, *read_by(lambda selection: selection, {})]
_EVERY_NODE = Selection()


@dataclass(slots=True, kw_only=True)
class NodeCommand(Command):
    node: Name | None = None
    """One node. In its place, a selection takes all its nodes in one step."""
    selection: GivenSelection

    def __post_init__(self) -> None:
        if self.node is None and self.selection == _EVERY_NODE:
            raise Invalid("is required, or a selection that is not empty", "node")
        if self.node is not None and self.selection != _EVERY_NODE:
            raise Invalid("cannot be used with a selection", "node")


@dataclass(slots=True, kw_only=True)
class Cordon(NodeCommand):
    """Keeps new replicas off nodes."""

    TYPE = "node.cordon"


@dataclass(slots=True, kw_only=True)
class Uncordon(NodeCommand):
    """Ends a cordon, a drain or a flapping node's hold, and starts what was stopped in place."""

    TYPE = "node.uncordon"


@dataclass(slots=True, kw_only=True)
class Drain(NodeCommand):
    """Cordons nodes and moves their replicas away."""

    TYPE = "node.drain"
    max_moves: PositiveCount = DEFAULT_MAX_MOVES
    """The most handovers in flight at once, from each node."""
    in_place: Flag = False
    """Stop pinned and unmovable replicas where they are, until the node is uncordoned."""
    force: Flag = False
    """Ignore budgets."""


@dataclass(slots=True, kw_only=True)
class NodeRemove(Command):
    """Forgets an empty node."""

    TYPE = "node.remove"
    node: Name
    retire: Flag = False
    """If it reports again, it comes back cordoned."""


@dataclass(slots=True, kw_only=True)
class WorkloadCommand(Command):
    workload: Name


@dataclass(slots=True, kw_only=True)
class Rebalance(WorkloadCommand):
    """Makes the fewest moves that mend a workload's breaches and risks."""

    TYPE = "workload.rebalance"
    level: Flag = False
    """Also even its replicas over zones, and then over nodes."""
    if_plan: Name | None = None
    """Reject unless it makes the moves that the dry run with this `plan` listed."""


@dataclass(slots=True, kw_only=True)
class FleetRebalance(Command):
    """Plans moves across the fleet, or the selected nodes, and makes them one after another."""

    TYPE = "fleet.rebalance"
    goal: Goal = Goal.MEND
    workload: Name | None = None
    """For `fit`: the one whose request waits."""
    selection: GivenSelection
    max_moves: PositiveCount = 1000
    if_plan: Name | None = None
    """Reject unless it makes the moves that the dry run with this `plan` listed."""

    def __post_init__(self) -> None:
        if self.goal is Goal.FIT and self.workload is None:
            raise Invalid("is required for the goal fit", "workload")
        if self.goal is not Goal.FIT and self.workload is not None:
            raise Invalid("is only for the goal fit", "workload")


@dataclass(slots=True, kw_only=True)
class FleetCancel(Command):
    """Drops the steps that are left of the running plan. Those that were taken stand."""

    TYPE = "fleet.cancel"


@dataclass(slots=True, kw_only=True)
class Move(WorkloadCommand):
    """Moves one replica, if the checks and its budgets allow it now."""

    TYPE = "workload.move"
    replica: ReplicaNumber
    to: Name | None = None
    """By default, the best other node."""


@dataclass(slots=True, kw_only=True)
class Promote(WorkloadCommand):
    """Lets a paused or halted rollout go on."""

    TYPE = "workload.promote"


@dataclass(slots=True, kw_only=True)
class Revert(WorkloadCommand):
    """Rolls back to the last earlier spec that was wholly rolled out."""

    TYPE = "workload.revert"


@dataclass(slots=True, kw_only=True)
class Restart(WorkloadCommand):
    """Makes a new revision with the same content."""

    TYPE = "workload.restart"


@dataclass(slots=True, kw_only=True)
class NamedCommand(Command):
    name: Name
    sync: Sync | None = None


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


_Allowed = Annotated[
    frozenset[LabelValue],
    Field(min_length=1),
    BeforeValidator(_as_list, list[LabelValue] | str),
    Stored(_as_list, is_first_step=True),
]


@dataclass(slots=True, kw_only=True)
class Pool(NamedCommand):
    """Gives the selected nodes labels and policy, and may set them aside."""

    TYPE = "pool.put"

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

    TYPE = "pool.delete"


@dataclass(slots=True, kw_only=True)
class Budget(NamedCommand):
    """Limits the unavailable replicas of all the workloads with some labels, taken together."""

    TYPE = "budget.put"
    selector: LabelPairs
    """Labels that a workload must have. An empty one covers every workload."""
    max_unavailable: MaxUnavailable


@dataclass(slots=True, kw_only=True)
class BudgetDelete(NamedCommand):
    """Removes a budget."""

    TYPE = "budget.delete"


@dataclass(slots=True, kw_only=True)
class Quota(NamedCommand):
    """Limits what the workloads with some labels may book, and may guarantee them a part."""

    TYPE = "quota.put"
    selector: LabelPairs
    """Labels that a workload must have. An empty one covers every workload."""
    limit: Capacity = field(default_factory=dict)
    """The most of each resource, and of `replicas`."""
    guarantee: Capacity = field(default_factory=dict)
    """What its tenant may take back from others that are over theirs."""
    weight: Annotated[Number, Field(gt=0, le=10**6)] = 1
    """Its tenant's share of the fleet is divided by this, to order the queue."""
    max_priority: Priority | None = None


@dataclass(slots=True, kw_only=True)
class QuotaDelete(NamedCommand):
    """Removes a quota."""

    TYPE = "quota.delete"


def _as_priorities(value: object) -> object:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return dict.fromkeys(value, 0)
    return value


_RuleNodes = Annotated[
    dict[Name, Priority],
    Field(max_length=limits.NAMED_NODES),
    BeforeValidator(_as_priorities, dict[str, int] | list[str]),
    Stored(_as_priorities),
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
        self.derive()
        if self.kind == "node" and not self.nodes:
            raise Invalid("a node rule needs at least one node", "nodes")
        if self.kind != "node" and (self.nodes or self.strict):
            raise Invalid("is only for node rules", "nodes" if self.nodes else "strict")

    def derive(self) -> None:
        self.workloads = tuple(dict.fromkeys(self.workloads))


@dataclass(slots=True, kw_only=True)
class RulePut(Command):
    """Creates or replaces a rule, unless that would add a conflict."""

    TYPE = "rule.put"

    rule: Annotated[Rule, *read_by(lambda rule: rule, {})]
    sync: Sync | None = None


@dataclass(slots=True, kw_only=True)
class RuleDelete(NamedCommand):
    """Removes a rule."""

    TYPE = "rule.delete"


@dataclass(slots=True, kw_only=True)
class FilterUse:
    """A plugin by name, with its arguments."""

    __pydantic_config__ = CLOSED

    name: Name
    args: SmallJson = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class WeigherUse(FilterUse):
    multiplier: Annotated[Number, Field(ge=-1e9, le=1e9)] = 1


@dataclass(slots=True, kw_only=True)
class Profile(NamedCommand):
    """A named set of filters and weighers that requests can ask for."""

    TYPE = "profile.put"

    filters: Annotated[tuple[FilterUse, ...], Field(max_length=limits.PROFILE_ENTRIES)] = ()
    weighers: Annotated[tuple[WeigherUse, ...], Field(max_length=limits.PROFILE_ENTRIES)] = ()


@dataclass(slots=True, kw_only=True)
class ProfileDelete(NamedCommand):
    """Removes a profile. Workloads that used it are moved by the default one."""

    TYPE = "profile.delete"


@dataclass(slots=True, kw_only=True)
class Unmark(Command):
    """Takes an object out of its set of files, and leaves it as it is."""

    TYPE = "sync.unmark"
    object: Annotated[str, Field(min_length=1, max_length=2 * limits.NAME_CHARACTERS)]
    """As `query.marks` names it, such as `workload/web`."""
    set: Name
    """The set that it must be of."""
