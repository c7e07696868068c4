"""What a cell answers to each question."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from placerd.model.outputs.parts import (
    Amounts,
    Authored,
    Conflict,
    Move,
    Moving,
    Placement,
    PublishedCause,
    Revision,
    RevisionContent,
    RiskState,
    RolloutProgress,
    Tally,
    Time,
)
from placerd.model.words import Goal


class Answer(TypedDict):
    type: Literal["answer"]
    request: str | None
    as_of: Tally
    """The last `seq` that it reflects."""


class Refusal(TypedDict):
    """What was sent is invalid, or cannot be answered now."""

    type: Literal["answer"]
    outcome: str
    """Such as `invalid` or `unavailable`."""
    error: str
    request: NotRequired[str | None]
    as_of: NotRequired[Tally]
    field: NotRequired[str | None]
    """The path of the field at fault."""
    accepted: NotRequired[bool | None]
    """For an event that timed out, whether Kafka has it. Null is unknown."""


class ListedDrain(Authored):
    request: str | None
    """The id of the command, if that is known."""
    max_moves: Tally
    in_place: bool
    force: bool


class Holder(TypedDict):
    workload: str
    replica: Tally
    share: float


class ListedCard(TypedDict):
    name: str
    model: str | None
    memory: Tally | None
    healthy: bool
    """False too for one that is held and no longer listed."""
    used: float
    holders: list[Holder]


class NodeExtras(TypedDict):
    gpus: NotRequired[list[ListedCard]]
    """Present if it has any, unless the question was `brief`."""
    drain: NotRequired[ListedDrain]
    """Present while it is being drained."""
    metrics: NotRequired[dict[str, float]]
    """Always present, unless the question was `brief`."""
    facts: NotRequired[dict[str, Any]]
    """Always present, unless the question was `brief`."""
    ignored_fields: NotRequired[Sequence[str]]
    """The unknown fields of its heartbeats, if there are any."""


class ListedNode(NodeExtras):
    node: str
    online: bool
    cordoned: bool
    draining: bool
    flapping: bool
    """Whether it is held out until it has stayed online for `flap_hold_s`."""
    unverified: bool
    """Whether its cpu or memory is unknown."""
    zone: str | None
    labels: dict[str, str]
    pools: list[str]
    load: Tally
    """How many replicas it holds."""
    stopped: Tally
    """How many of those a drain has stopped in place."""
    capacity: Amounts
    allocatable: Amounts
    used: Amounts
    disk_free: float | None
    last_seen: Time


class ListingAnswer(Answer):
    total: NotRequired[Tally]
    """How many were found. Present if the question had a `limit`."""


class NodesAnswer(ListingAnswer):
    """The nodes that were selected, by name."""

    nodes: list[ListedNode]


class AutoReverted(TypedDict):
    revision: Revision
    why: str
    """What halted it."""


class Health(TypedDict):
    completed: NotRequired[Tally]
    """How many replicas have completed, if any has."""
    expires: NotRequired[Time]
    """When a job's `run_s` is over."""
    owner: NotRequired[str]
    revision: Revision
    available: Tally
    """How many replicas are started on online nodes."""
    rollout: RolloutProgress | None
    auto_reverted: NotRequired[AutoReverted]
    """The last update, if `auto_revert` gave it up and only scaling has been asked for since."""
    offline: NotRequired[Tally]
    """How many replicas are on offline nodes, failed ones aside. Absent if none is."""


class ListedPlacement(Placement):
    state: Literal["starting", "started", "unhealthy"]
    message: NotRequired[str]
    """That of its agent's last report."""


class ListedBudget(TypedDict):
    name: str | None
    """Null for the workload's own."""
    max_unavailable: Tally
    """With a share worked out."""
    unavailable: Tally
    """Of all the replicas that it covers."""


class ListedWorkload(Health):
    workload: str
    placements: list[ListedPlacement]
    budgets: list[ListedBudget]
    revisions: NotRequired[dict[str, RevisionContent]]
    """The other revisions that some replicas still run, by number."""
    reverts_to: NotRequired[Revision]
    """The revision that `workload.revert` would go back to, if there is an earlier spec."""
    missing: Tally
    generation: Tally
    labels: dict[str, str]
    data: NotRequired[Any]
    withheld: NotRequired[list[Literal["data"]]]
    """Over HTTP, present if the caller may not see its `data`, nor that of its `revisions`."""
    priority: int
    needs: Amounts
    spec: dict[str, Any]
    """The fields of its request that say where it may run, as they were sent."""
    changes_only: NotRequired[Literal[True]]
    """If present, `placements` is one page, and only of the `node` if one was asked about."""
    count: NotRequired[Tally]
    """With `changes_only`, how many replicas it has."""
    next_replica: NotRequired[Tally]
    """The `from_replica` of the next page, if there is one."""


class BriefWorkload(Health):
    workload: str
    replicas: Tally
    on_node: NotRequired[list[Tally]]
    """If the question named a node, the replicas that take room on it."""
    missing: Tally
    generation: Tally
    labels: dict[str, str]
    needs: Amounts


class Waiting(TypedDict):
    owner: NotRequired[str]
    workload: str
    request: str
    priority: int
    since: Time
    until: Time
    needs: Amounts
    total: Amounts
    """What all the replicas that it would add need, with their count as `replicas`."""
    tenant: str | None
    within_guarantee: bool
    quota: NotRequired[str]
    """The quota that refuses it now, if one does."""
    reserved: NotRequired[list[str]]
    """If it has `reserve`, the nodes on which it holds room."""
    starts: NotRequired[Time]
    """When the jobs on those nodes will have made room at the latest, if that is known."""


class WorkloadsAnswer(ListingAnswer):
    """The workloads by name, and the waiting requests in the order in which they are tried."""

    workloads: list[ListedWorkload | BriefWorkload]
    waiting: list[Waiting]
    total_waiting: NotRequired[Tally]
    """How many waiting requests were found. Present if the question had a `limit`."""


class ConfigAnswer(Answer):
    """Each entry has the fields of the command that set it, without its type, id and author."""

    policy: dict[str, Any]
    pools: list[dict[str, Any]]
    rules: list[dict[str, Any]]
    profiles: list[dict[str, Any]]
    budgets: list[dict[str, Any]]
    quotas: list[dict[str, Any]]


class QuotaUse(TypedDict):
    name: str
    used: Amounts
    """With the count of replicas as `replicas`."""
    limit: Amounts
    guarantee: Amounts
    weight: float
    share: float
    """Its largest fraction of any resource of the online fleet."""
    borrowing: bool
    waiting: Tally
    """How many requests that it covers are waiting."""


class Group(TypedDict):
    value: str | None
    """Null for the workloads without the label."""
    used: Amounts
    replicas: Tally


class UsageAnswer(Answer):
    """The use of each quota, by name."""

    quotas: list[QuotaUse]
    groups: NotRequired[list[Group]]
    """Present if the question had `by`."""


class PlanProgress(Authored):
    """`moved`, `dropped` and `left` add up to `moves`."""

    plan: str
    request: str
    goal: Goal
    state: Literal["running", "done", "cancelled"]
    moves: Tally
    moved: Tally
    dropped: Tally
    """Those that no longer held in their turn, or were cancelled."""
    left: Tally
    held: NotRequired[str]
    """What the next step waits for."""
    last_dropped: NotRequired[str]
    """The last move that no longer held, and why."""


class PlanAnswer(Answer):
    """How far the latest rebalance of the fleet has got."""

    rebalance: PlanProgress | None


class PastChange(Authored):
    """What its decision said."""

    seq: Tally
    time: Time
    cause: PublishedCause
    why: str
    moves: list[Move]
    removed: list[Placement]
    revision: Revision
    request: NotRequired[str]
    caused_by: NotRequired[str]
    more_moves: NotRequired[Tally]
    """How many did not fit in `moves`."""
    more_removed: NotRequired[Tally]
    """How many did not fit in `removed`."""


class HistoryAnswer(Answer):
    """A workload's last changes, newest first."""

    workload: str
    changes: list[PastChange]
    exists: bool
    """If not, the cell has kept nothing of it."""
    complete: bool
    """Whether the oldest of them created it."""


class ListedMark(TypedDict):
    object: str
    """Its kind and name, such as `pool/gpu`; or `policy`."""
    set: str
    digest: NotRequired[str]
    """Of its last accepted sync."""
    covers_data: NotRequired[Literal[True]]
    """Present if that had `data`, so that a weak secret could be guessed from the digest."""
    owner: NotRequired[str]
    """The workload's, at that sync."""
    waiting: NotRequired[Literal[True]]
    """Present if that sync still waits for room."""


class MarksAnswer(Answer):
    """The objects that were synced from files."""

    marks: list[ListedMark]


class Domain(TypedDict):
    """Sums over a provider's, region's or zone's nodes."""

    name: str
    node_ids: list[str]
    nodes: Tally
    online_nodes: Tally
    schedulable_nodes: Tally
    """Those that are not cordoned."""
    unverified_nodes: Tally
    replicas: Tally
    cpu: float
    memory: float
    disk_free: float
    gpu: float
    gpu_free: float
    """On healthy cards of nodes that take replicas."""
    gpu_stranded: float
    """The part of `gpu_free` that one more replica, typical of the cell's, could not use."""


class DomainsAnswer(Answer):
    """The cell's failure domains."""

    providers: list[Domain]
    regions: list[Domain]
    zones: list[Domain]
    unlabeled_nodes: Tally
    total_nodes: Tally


class _Trial(Answer):
    unplaced: Tally
    zones: dict[str, Tally]
    """How many replicas each zone would gain."""


class Simulated(TypedDict):
    """One workload, with either its placements or the reason that it has none."""

    workload: str
    placements: NotRequired[list[Placement]]
    unplaced: NotRequired[str]
    missing: NotRequired[Tally]
    """Present if it has fewer replicas than it asks for."""
    unverified: NotRequired[Literal[True]]
    """Present if it uses a node whose room cannot be checked."""


class SimulateAnswer(_Trial):
    """Where each workload would go."""

    placed: list[Simulated]


class Displaced(Moving):
    """One replica, with either its new node or the reason that it has none."""

    workload: str
    replica: Tally
    node: NotRequired[str]
    zone: NotRequired[str | None]
    unplaced: NotRequired[str]
    unverified: NotRequired[Literal[True]]
    """Present if its new node's room cannot be checked."""
    needs_drain: NotRequired[Literal[True]]
    """Present if its `on_node_loss` is `keep`, so that only a drain would make this move."""


class FailAnswer(_Trial):
    """Where the replicas of the lost nodes would go."""

    placed: list[Displaced]
    lost_with_nodes: dict[str, Tally]
    """For each `"all"` workload, how many replicas the lost nodes hold. They never move."""
    lost_nodes: Tally
    mass_outage: bool
    """Whether so many would be offline that nothing is replaced."""


class FailedCheck(TypedDict):
    check: str
    reason: str


class Standing(TypedDict):
    replicas: list[Tally]
    """Those that the node holds or, for a request, would take."""
    eligible: bool
    failed: list[FailedCheck]
    """Every check that the node fails."""
    why: str


class ExplainAnswer(Standing, Answer):
    """How one node stands with one workload now."""

    workload: str
    node: str
    judged: Literal["placed", "waiting", "given"]
    """Whose spec was judged: the workload's, its waiting request's, or that in `place`."""


class FoldedRisk(RiskState):
    effects: dict[str, Tally]
    """How many risks of each level are folded under it."""


class RisksAnswer(ListingAnswer):
    """The risks that are firing, by key unless the question was `folded`."""

    risks: list[FoldedRisk | RiskState]


class ListedRule(TypedDict):
    name: str
    kind: Literal["node", "together", "apart"]
    workloads: Sequence[str]
    nodes: NotRequired[dict[str, int]]
    """For a node rule: priorities by node."""
    strict: NotRequired[bool]


class RulesAnswer(Answer):
    """The rules, and those of them that cannot hold."""

    rules: list[ListedRule]
    conflicts: list[Conflict]
