"""What a cell answers to each question."""

from typing import Any, Literal

from pydantic import Field

from placerd.schema.parts import (
    ABSENT,
    Amounts,
    Conflict,
    Placement,
    RiskState,
    Shape,
    Tally,
    Time,
)


class Answer(Shape):
    type: Literal["answer"]
    request: str | None
    as_of: Tally
    """The last `seq` that it reflects."""


class Refusal(Shape):
    """What was sent is invalid, or cannot be answered now."""

    type: Literal["answer"]
    outcome: str
    """Such as `invalid` or `unavailable`."""
    error: str
    request: str | None = ABSENT
    as_of: Tally = ABSENT
    field: str | None = ABSENT
    """The path of the field at fault."""
    accepted: bool | None = ABSENT
    """For an event that timed out, whether Kafka has it. Null is unknown."""


class Node(Shape):
    node: str
    online: bool
    cordoned: bool
    draining: bool
    unverified: bool
    """Whether its cpu or memory is unknown."""
    zone: str | None
    labels: dict[str, str]
    pools: list[str]
    load: Tally
    """How many replicas it holds."""
    capacity: Amounts
    allocatable: Amounts
    used: Amounts
    disk_free: float | None
    metrics: dict[str, float] = ABSENT
    """Always present, unless the question was `brief`."""
    facts: dict[str, Any] = ABSENT
    """Always present, unless the question was `brief`."""
    last_seen: Time


class _Listing(Answer):
    total: Tally = ABSENT
    """How many were found. Present if the question had a `limit`."""


class NodesAnswer(_Listing):
    """The nodes that were selected, by name."""

    nodes: list[Node]


class Workload(Shape):
    workload: str
    placements: list[Placement]
    missing: Tally
    generation: Tally
    labels: dict[str, str]
    data: Any
    needs: Amounts
    spec: dict[str, Any]
    """The fields of its request that say where it may run, as they were sent."""


class BriefWorkload(Shape):
    workload: str
    replicas: Tally
    missing: Tally
    generation: Tally
    labels: dict[str, str]
    needs: Amounts


class Waiting(Shape):
    workload: str
    request: str
    priority: int
    until: Time
    needs: Amounts


class WorkloadsAnswer(_Listing):
    """The workloads by name, and the waiting requests in the order in which they are tried."""

    workloads: list[Workload | BriefWorkload]
    waiting: list[Waiting]
    total_waiting: Tally = ABSENT
    """How many waiting requests were found. Present if the question had a `limit`."""


class Domain(Shape):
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


class Simulated(Shape):
    """One workload, with either its placements or the reason that it has none."""

    workload: str
    placements: list[Placement] = ABSENT
    unplaced: str = ABSENT


class SimulateAnswer(_Trial):
    """Where each workload would go."""

    placed: list[Simulated]


class Displaced(Shape):
    """One replica, with either its new node or the reason that it has none."""

    workload: str
    replica: Tally
    from_: str = Field(alias="from")
    node: str = ABSENT
    zone: str | None = ABSENT
    unplaced: str = ABSENT


class FailAnswer(_Trial):
    """Where the replicas of the lost nodes would go."""

    placed: list[Displaced]
    lost_nodes: Tally
    mass_outage: bool
    """Whether so many would be offline that nothing is replaced."""


class FailedCheck(Shape):
    check: str
    reason: str


class ExplainAnswer(Answer):
    """How one node stands with one workload now."""

    workload: str
    node: str
    judged: Literal["placed", "waiting", "given"]
    """Whose spec was judged: the workload's, its waiting request's, or that in `place`."""
    replicas: list[Tally]
    """Those that the node holds or, for a request, would take."""
    eligible: bool
    failed: list[FailedCheck]
    """Every check that the node fails."""
    why: str


class RisksAnswer(_Listing):
    """The risks that are firing, by key."""

    risks: list[RiskState]


class ListedRule(Shape):
    name: str
    kind: Literal["node", "together", "apart"]
    workloads: list[str]
    nodes: dict[str, int] = ABSENT
    """For a node rule: priorities by node."""
    strict: bool = ABSENT


class RulesAnswer(Answer):
    """The rules, and those of them that cannot hold."""

    rules: list[ListedRule]
    conflicts: list[Conflict]


ANSWERS: dict[str, type[Shape]] = {
    "query.nodes": NodesAnswer,
    "query.workloads": WorkloadsAnswer,
    "query.domains": DomainsAnswer,
    "query.simulate": SimulateAnswer,
    "query.fail": FailAnswer,
    "query.explain": ExplainAnswer,
    "query.risks": RisksAnswer,
    "query.rules": RulesAnswer,
}
