"""The shapes that several outputs and answers share."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired

import orjson
from pydantic import Field, GetPydanticSchema, WithJsonSchema
from typing_extensions import TypedDict

from placerd.model.policy import Strategy
from placerd.model.words import PUBLISHED_CAUSES, Cause, Level, RolloutState


def described_as(shape: Any) -> GetPydanticSchema:
    """What the schemas say of a field whose Python type says less, such as encoded JSON."""
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(shape))


Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
Tally = Annotated[int, Field(ge=0)]
Revision = Annotated[int, Field(ge=1)]
PublishedCause = Annotated[
    Cause, WithJsonSchema({"type": "string", "enum": [*map(str, PUBLISHED_CAUSES)]})
]
_UNITS = Field(description="In cores, bytes and units.")
Amounts = Annotated[dict[str, float], _UNITS]
EncodedAmounts = Annotated[orjson.Fragment, described_as(dict[str, float]), _UNITS]

# `from` is no name for an attribute.
_OldEnd = Annotated[str, Field(description="During a handover, the node that it is leaving.")]
_MayBeMoving = TypedDict("_MayBeMoving", {"from": NotRequired[_OldEnd]})
Moving = TypedDict("Moving", {"from": str})


class HeldCard(TypedDict):
    name: str
    share: float
    """1 is the whole card."""


class Placement(_MayBeMoving):
    """Where one replica is."""

    replica: Tally
    node: str
    zone: str | None
    """As `region/zone`."""
    revision: Revision
    """The one that it must run."""
    role: NotRequired[str]
    gpus: NotRequired[list[HeldCard]]
    needs: NotRequired[Amounts]
    """What it has booked, if it has a role or that differs from the workload's needs."""
    failed: NotRequired[Literal[True]]
    """Present if it failed and keeps its place, until the workload's next request starts it."""
    stopped: NotRequired[Literal[True]]
    """Present if a drain has stopped it in place. It must not run until this is gone."""
    awaits: NotRequired[list[str]]
    """Nodes on which this fenced replica may still run. It must not start while there are any."""


class Victim(TypedDict):
    """A replica that was evicted, and where it was."""

    workload: str
    replica: Tally
    node: str


class RevisionContent(TypedDict):
    needs: Amounts
    data: NotRequired[Annotated[orjson.Fragment | Any, described_as(Any)]]


class RolloutProgress(TypedDict):
    state: RolloutState
    updated: Tally
    """How many replicas need no further step."""
    replicas: Tally
    why: NotRequired[str]
    """What halted it."""


class Authored(TypedDict):
    actor: NotRequired[str]
    """Who asked, as the request said."""
    reason: NotRequired[str]
    """Why, as the request said."""


class Move(Moving):
    """A replica that changed node."""

    replica: Tally
    to: str


class Dimension(TypedDict):
    """One resource of a node that was considered. Null is unknown."""

    name: str
    allocatable: float | None
    requested: float
    """In use before this replica."""
    need: float
    free: float | None
    shortfall: float


class Considered(TypedDict):
    """One of the best nodes, or of the nearest misses."""

    node: str
    eligible: bool
    unverified: bool
    headroom_permille: int | None
    load: Tally
    dimensions: list[Dimension]
    reason: NotRequired[str]
    """The check that refused it, and why."""


class Hint(TypedDict):
    """One change that would place a rejected request."""

    change: dict[str, Any]
    """A command without its id or, with the type `workload.place`, fields to lay over the
    request."""
    message: str


class PolicyInForce(TypedDict):
    """The policy of the chosen node or, if there is none, of the cell."""

    cpu_overcommit_percent: int
    memory_overcommit_percent: int
    min_free_disk_percent: int
    reject_unknown: bool
    strategy: Strategy


class Findings(TypedDict):
    """What the checks found for one replica."""

    eligible: NotRequired[Tally]
    """How many nodes passed every check."""
    rejected: NotRequired[dict[str, Tally]]
    """How many nodes each check refused."""
    capacity_blocked: NotRequired[bool]
    """Whether some node was refused for want of room."""
    considered: NotRequired[list[Considered]]
    policy: NotRequired[Annotated[orjson.Fragment, described_as(PolicyInForce)]]


class Conflict(TypedDict):
    """Rules that cannot hold together."""

    code: str
    rules: Sequence[str]
    message: str


class RiskDetails(TypedDict):
    """Which of these a risk has depends on its kind."""

    workload: NotRequired[str]
    node: NotRequired[str]
    zone: NotRequired[str]
    provider: NotRequired[str]
    cell: NotRequired[str]
    rule: NotRequired[str]
    quota: NotRequired[str]
    replicas: NotRequired[Tally]
    """How many the workload or node holds."""
    alternatives: NotRequired[list[str]]
    """Other domains in which the workload is allowed."""
    online: NotRequired[Tally]
    """The workload's replicas on online nodes."""
    missing: NotRequired[Tally]
    """The workload's replicas that have no node."""
    nodes: NotRequired[Tally | list[str]]
    """For a workload, the nodes that the risk is about; otherwise how many there are."""
    offline: NotRequired[Tally]
    """How many of the cell's nodes are offline."""
    revision: NotRequired[Revision]
    """The one that is being rolled out."""
    budget: NotRequired[str]
    """The named budget that holds the drain back."""
    gpus: NotRequired[list[str]]
    """The cards that are unhealthy, or no longer listed."""
    checks: NotRequired[list[str]]
    """The checks that a placement fails."""
    topology: NotRequired[str]
    """That of the spread whose limit is exceeded."""
    resources: NotRequired[list[str]]
    """The resources that are overdrawn, or over a quota's limit."""
    workloads: NotRequired[list[str]]
    """The workloads that block the drain, would be stranded, or are held back."""
    absent: NotRequired[list[str]]
    """Replicas that the node should run and does not."""
    extra: NotRequired[list[str]]
    """Replicas that the node runs and should not."""
    code: NotRequired[str]
    """The kind of conflict."""
    rules: NotRequired[list[str]]
    """The rules in the conflict."""
    topics: NotRequired[list[str]]
    """The Kafka topics that are not set up as they should be."""


class RiskState(RiskDetails):
    """A risk. Which of the optional fields it has depends on its kind."""

    key: str
    """`kind/subject`."""
    state: Literal["firing", "resolved"]
    kind: str
    level: Level
    labels: dict[str, str]
    """Those of the workload or node that it is about."""
    since: Time
    message: str
