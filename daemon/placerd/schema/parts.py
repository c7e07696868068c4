"""The shapes that several outputs and answers share.

The engine builds plain dictionaries, for speed. These models only describe them, and the tests
hold the two together.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from placerd.core.risks.kinds import LEVELS
from placerd.model.policy import Strategy

ABSENT: Any = Field(default_factory=lambda: None)
"""The default of a field that may be left out, which is not the same as being null."""

Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
Tally = Annotated[int, Field(ge=0)]
Amounts = Annotated[dict[str, float], Field(description="In cores, bytes and units.")]
RiskKind = Annotated[str, Field(json_schema_extra={"enum": [*LEVELS]})]


class Shape(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)


class Placement(Shape):
    """Where one replica is."""

    replica: Tally
    node: str
    zone: str | None
    """As `region/zone`."""
    from_: str = Field(default_factory=str, alias="from")
    """During a handover, the node that it is leaving."""
    needs: Amounts = ABSENT
    """What it has booked, if that differs from the workload's needs."""


class Move(Shape):
    """A replica that changed node."""

    replica: Tally
    from_: str = Field(alias="from")
    to: str


class Dimension(Shape):
    """One resource of a node that was considered. Null is unknown."""

    name: str
    allocatable: float | None
    requested: float
    """In use before this replica."""
    need: float
    free: float | None
    shortfall: float


class Considered(Shape):
    """One of the best nodes, or of the nearest misses."""

    node: str
    eligible: bool
    unverified: bool
    headroom_permille: int | None
    load: Tally
    dimensions: list[Dimension]
    reason: str = ABSENT
    """The check that refused it, and why."""


class Hint(Shape):
    """One change that would place a rejected request."""

    change: dict[str, Any]
    """A command without its id or, with the type `workload.place`, fields to lay over the
    request."""
    message: str


class PolicyInForce(Shape):
    """The policy of the chosen node or, if there is none, of the cell."""

    cpu_overcommit_percent: int
    memory_overcommit_percent: int
    min_free_disk_percent: int
    reject_unknown: bool
    strategy: Strategy


class Explanation(Shape):
    why: str
    hints: list[Hint]
    warnings: list[str]
    eligible: Tally = ABSENT
    """How many nodes passed every check."""
    rejected: dict[str, Tally] = ABSENT
    """How many nodes each check refused."""
    capacity_blocked: bool = ABSENT
    """Whether some node was refused for want of room."""
    considered: list[Considered] = ABSENT
    policy: PolicyInForce = ABSENT


class Conflict(Shape):
    """Rules that cannot hold together."""

    code: str
    rules: list[str]
    message: str


class RiskState(Shape):
    """A risk. Which of the optional fields it has depends on its kind."""

    key: str
    """`kind/subject`."""
    state: Literal["firing", "resolved"]
    kind: RiskKind
    level: Literal["info", "warn", "critical"]
    labels: dict[str, str]
    """Those of the workload or node that it is about."""
    since: Time
    message: str
    workload: str = ABSENT
    node: str = ABSENT
    zone: str = ABSENT
    provider: str = ABSENT
    cell: str = ABSENT
    rule: str = ABSENT
    replicas: Tally = ABSENT
    """How many the workload or node holds."""
    alternatives: list[str] = ABSENT
    """Other domains in which the workload is allowed."""
    online: Tally = ABSENT
    """The workload's replicas on online nodes."""
    missing: Tally = ABSENT
    """The workload's replicas that have no node."""
    nodes: Tally | list[str] = ABSENT
    """For `replicas_missing`, its offline nodes; otherwise how many the zone or cell has."""
    offline: Tally = ABSENT
    """How many of the cell's nodes are offline."""
    checks: list[str] = ABSENT
    """The checks that a placement fails."""
    resources: list[str] = ABSENT
    """The resources that are overdrawn."""
    workloads: list[str] = ABSENT
    """The workloads that block the drain."""
    absent: list[str] = ABSENT
    """Replicas that the node should run and does not."""
    extra: list[str] = ABSENT
    """Replicas that the node runs and should not."""
    code: str = ABSENT
    """The kind of conflict."""
    rules: list[str] = ABSENT
    """The rules in the conflict."""
