"""Read-only questions about a cell."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from placerd.model import limits
from placerd.model.errors import Invalid
from placerd.model.events.base import Event
from placerd.model.events.commands import GivenSelection, Rule
from placerd.model.events.requests import Definition, Place
from placerd.model.expressions import Affinity, Match, check_size
from placerd.model.values import (
    Count,
    Flag,
    Generation,
    Name,
    ReplicaNumber,
    Seconds,
    Sent,
    Text,
    Whole,
)

_LongName = Annotated[str, Field(min_length=1, max_length=1000)]  # made of several names


@dataclass(slots=True, kw_only=True)
class Question(Event):
    id: Name | None = None


@dataclass(slots=True, kw_only=True)
class Listing(Question):
    limit: Annotated[Whole, Field(ge=0, le=10**9)] | None = None
    """List no more than this many, and give the `total`. 0 only counts."""
    offset: Annotated[Whole, Field(ge=0, le=10**9)] = 0
    """Pass over this many first."""


@dataclass(slots=True, kw_only=True)
class QueryNodes(Listing):
    """Lists the nodes that a selection and required node affinity pick."""

    TYPE = "query.nodes"

    selection: GivenSelection
    affinity: Annotated[tuple[Affinity, ...], Field(max_length=limits.CONSTRAINT_ENTRIES)] = ()
    brief: Flag = False
    """Leave out `metrics` and `facts`."""

    def __post_init__(self) -> None:
        check_size(self.affinity)
        if any(entry.kind != "node" for entry in self.affinity):
            raise Invalid("only node affinity can be asked about here", "affinity")


@dataclass(slots=True, kw_only=True)
class QueryWorkloads(Listing):
    """Lists workloads and waiting requests."""

    TYPE = "query.workloads"

    workload: Name | None = None
    node: Name | None = None
    """Only workloads with a replica on this node."""
    name_contains: Name | None = None
    """Only workloads with this text in their name."""
    match: Match = ()
    """Only workloads for whose labels all these expressions hold."""
    brief: Flag = False
    """Count the `replicas`, and leave out `placements`, `spec` and `data`."""
    from_replica: ReplicaNumber = 0
    """Where the `placements` of a workload with `changes_only` begin: its last `next_replica`."""

    def __post_init__(self) -> None:
        if self.match:
            try:
                check_size((Affinity(kind="workload", match=self.match),))
            except Invalid as error:
                raise Invalid(error.problem, "match") from None


@dataclass(slots=True, kw_only=True)
class QueryConfig(Question):
    """Lists the cell's policy and all that commands have set."""

    TYPE = "query.config"


@dataclass(slots=True, kw_only=True)
class QueryHistory(Question):
    """Lists a workload's last changes, newest first."""

    TYPE = "query.history"
    workload: Name


@dataclass(slots=True, kw_only=True)
class QueryMarks(Question):
    """Lists the objects that were synced from files."""

    TYPE = "query.marks"


@dataclass(slots=True, kw_only=True)
class QueryUsage(Question):
    """Says how much of each quota is used."""

    TYPE = "query.usage"
    by: Name | None = None
    """Also sum the workloads by their value of this label."""


@dataclass(slots=True, kw_only=True)
class QueryPlan(Question):
    """Says how far the latest rebalance of the fleet has got."""

    TYPE = "query.plan"


@dataclass(slots=True, kw_only=True)
class QueryDomains(Question):
    """Sums up the providers, regions and zones."""

    TYPE = "query.domains"


@dataclass(slots=True, kw_only=True)
class QuerySimulate(Definition, Question):
    """Places `count` separate workloads in turn, without keeping them."""

    TYPE = "query.simulate"

    count: Count = 1
    workload: Name = "simulated"
    # Taken so that any request can be pasted in. None of them changes where replicas go.
    wait_s: Seconds = 0
    reserve: Flag = False
    explain: Annotated[Whole, Field(ge=0, le=limits.EXPLAINED_NODES)] = 1
    if_generation: Generation | None = None
    if_plan: Name | None = None
    dry_run: Flag = True
    owner: Name | None = None
    take_over: Flag = False
    actor: Text | None = None
    reason: Text | None = None


@dataclass(slots=True, kw_only=True)
class QueryFail(Question):
    """Rehearses the loss of the selected nodes."""

    TYPE = "query.fail"

    selection: GivenSelection
    zone: _LongName | None = None
    """Only the nodes of this zone, named as in outputs: `region/zone`."""


@dataclass(slots=True, kw_only=True)
class QueryExplain(Question):
    """Says why a workload is, or is not, on one node."""

    TYPE = "query.explain"

    workload: Name
    node: Name
    place: Annotated[dict[str, Any], Sent(Place)] | None = None
    """A `workload.place` request to judge instead of the waiting or placed one."""


@dataclass(slots=True, kw_only=True)
class QueryRisks(Listing):
    """Lists the risks that are firing."""

    TYPE = "query.risks"

    contains: Name | None = None
    """Only risks with each of these words in their key, level or message, in any letter case."""
    folded: Flag = False
    """Order by cell, zone, node and workload, and count an outage's `effects` under it."""
    caused_by: _LongName | None = None
    """List the effects that are folded under the risk with this key."""


@dataclass(slots=True, kw_only=True)
class QueryRules(Question):
    """Lists the rules and their conflicts."""

    TYPE = "query.rules"

    rules: tuple[Rule, ...] | None = None
    """Rules to check instead of the stored ones."""

    def __post_init__(self) -> None:
        if len({rule.name for rule in self.rules or ()}) < len(self.rules or ()):
            raise Invalid("two rules have the same name", "rules")
