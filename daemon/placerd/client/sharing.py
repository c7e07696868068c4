"""Who waits, and who uses what, as typed values."""

from dataclasses import dataclass, field

from placerd.model.values import Json

Amounts = dict[str, int | float]


@dataclass(frozen=True, slots=True, kw_only=True)
class Waiter:
    workload: str
    request: str
    priority: int
    since: str
    until: str
    total: Amounts
    """What all the replicas that it would add need, with their count as `replicas`."""
    tenant: str | None
    within_guarantee: bool
    owner: str | None = None
    quota: str | None = None
    """The one that refuses it now."""
    reserved: tuple[str, ...] | None = None
    """If it has `reserve`, the nodes on which it holds room."""
    starts: str | None = None
    """When the jobs on those will have made room at the latest, if that is known."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Queue:
    """The first waiting requests, in the order in which they are tried."""

    as_of: int
    waiting: tuple[Waiter, ...]
    total_waiting: int


@dataclass(frozen=True, slots=True, kw_only=True)
class QuotaUse:
    name: str
    used: Amounts
    limit: Amounts
    guarantee: Amounts
    weight: float
    share: float
    """Its largest fraction of any resource of the online fleet."""
    borrowing: bool
    waiting: int


@dataclass(frozen=True, slots=True, kw_only=True)
class GroupUse:
    value: str | None
    """None for the workloads without the label."""
    used: Amounts
    replicas: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    as_of: int
    quotas: tuple[QuotaUse, ...]
    groups: tuple[GroupUse, ...] = ()
    raw: Json = field(repr=False, compare=False)
