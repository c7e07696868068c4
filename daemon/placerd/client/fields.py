"""The keyword arguments of the client's calls, for type checkers. docs/events.md explains them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Required, TypedDict

Quantity = str | float
Labels = Mapping[str, str | float | bool]
Objects = Sequence[Mapping[str, Any]]
Names = list[str] | tuple[str, ...]  # not Sequence, which would let a bare string through


class Call(TypedDict, total=False):
    timeout_s: float | None
    traceparent: str | None


class Request(Call, total=False):
    id: str | None
    dry_run: bool
    actor: str | None
    reason: str | None


class Card(TypedDict, total=False):
    name: Required[str]
    model: str
    memory: Quantity
    healthy: bool


class CardAsk(TypedDict, total=False):
    models: Names
    memory: Quantity


class Heartbeat(Call, total=False):
    ready: bool
    labels: Labels
    capacity: Mapping[str, Quantity]
    gpus: Sequence[Card]
    disk_free: Quantity
    metrics: Mapping[str, float]
    facts: Mapping[str, Any]
    running: Names
    as_of: int


class ReplicaStatus(Call, total=False):
    generation: int
    message: str


class Selection(TypedDict, total=False):
    selector: Labels
    pattern: str
    regex: str
    nodes: Names
    exclude: Names


class Synced(Request, total=False):
    sync: Mapping[str, str]


class Guarded(Request, total=False):
    if_generation: int
    owner: str | None
    take_over: bool


class Release(Guarded, Synced, total=False):
    pass


class Scale(Guarded, total=False):
    pass


class Rollout(TypedDict, total=False):
    max_surge: int
    canary: int
    deadline_s: float
    auto_revert: bool


class Role(Selection, total=False):
    name: Required[str]
    replicas: int
    needs: Mapping[str, Quantity]
    gpu: CardAsk
    affinity: Objects


class Place(Release, Selection, total=False):
    replicas: int | Literal["all"]
    per_node: int
    all_pools: bool
    min_replicas: int
    needs: Mapping[str, Quantity]
    gpu: CardAsk
    labels: Labels
    affinity: Objects
    spread: Objects
    exact: bool
    prefer: str
    target: str
    pin: str | Sequence[str | None]
    profile: str
    wait_s: float
    reserve: bool
    priority: int
    preempt: bool
    preemptible: bool
    run_s: float
    roles: Sequence[Role]
    within: str
    gang: bool
    on_node_loss: Literal["keep", "replace"]
    movable: bool
    handover: bool
    handover_timeout_s: float
    max_unavailable: int | str
    rollout: Rollout
    alert: Literal["critical", "warn", "info"]
    fence: bool
    data: Any
    explain: int
    if_plan: str


class Policy(Request, total=False):
    cpu_overcommit_percent: int
    memory_overcommit_percent: int
    min_free_disk_percent: int
    reject_unknown: bool
    strategy: Literal["spread", "tight", "pack"]
    region_spread_weight: int
    provider_spread_weight: int
    heartbeat_timeout_s: float
    replace_after_s: float
    flap_hold_s: float
    pause_moves: bool


class Cordon(Request, Selection, total=False):
    pass


class Drain(Cordon, total=False):
    max_moves: int
    in_place: bool
    force: bool


class Remove(Request, total=False):
    retire: bool


class Move(Request, total=False):
    to: str | None


class Rebalance(Request, total=False):
    level: bool
    if_plan: str


class FleetRebalance(Request, Selection, total=False):
    workload: str
    max_moves: int
    if_plan: str


class Pool(Synced, Selection, total=False):
    labels: Labels
    policy: Mapping[str, Any]
    only_for: Mapping[str, str | Names]
    confine: bool


class Quota(Synced, total=False):
    limit: Mapping[str, Quantity]
    guarantee: Mapping[str, Quantity]
    weight: float
    max_priority: int


class Rule(Synced, total=False):
    nodes: Mapping[str, int] | Names
    strict: bool


class Profile(Synced, total=False):
    filters: Objects
    weighers: Objects
