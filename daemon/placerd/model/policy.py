"""How a cell books and ranks its nodes, and how a pool overrides that."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, get_args

import orjson
from pydantic import Field

from placerd.model.values import CLOSED, Flag, Json, Seconds, Whole, encoded

Strategy = Literal["spread", "tight", "pack"]  # among pools, the first wins
_Overcommit = Annotated[Whole, Field(ge=1, le=1000)]
_SpreadWeight = Annotated[Whole, Field(ge=0, le=10**6)]


@dataclass(frozen=True)
class Policy:
    cpu_overcommit_percent: int = 100
    memory_overcommit_percent: int = 100
    min_free_disk_percent: int = 10
    reject_unknown: bool = False
    strategy: Strategy = "spread"
    region_spread_weight: int = 1
    provider_spread_weight: int = 1
    heartbeat_timeout_s: float = 30
    replace_after_s: float = 120
    pause_moves: bool = False
    flap_hold_s: float = 300

    @cached_property
    def node_keys(self) -> orjson.Fragment:
        """The part that can differ from node to node, encoded for decisions."""
        keys = {key: value for key, value in asdict(self).items() if key in _MOST_CAUTIOUS}
        return orjson.Fragment(encoded(keys))

    def allocatable(self, resource: str, capacity: int) -> int:
        if resource == "cpu":
            return capacity * self.cpu_overcommit_percent // 100
        if resource == "memory":
            return capacity * self.memory_overcommit_percent // 100
        if resource == "disk":
            return capacity * (100 - self.min_free_disk_percent) // 100
        return capacity


@dataclass(frozen=True, slots=True, kw_only=True)
class NodePolicy:
    """The keys of the policy that a pool may override."""

    __pydantic_config__ = CLOSED

    cpu_overcommit_percent: _Overcommit | None = None
    memory_overcommit_percent: _Overcommit | None = None
    min_free_disk_percent: Annotated[Whole, Field(ge=0, le=90)] | None = None
    reject_unknown: Flag | None = None
    """Refuse nodes whose capacity cannot be checked."""
    strategy: Strategy | None = None

    def given(self) -> Json:
        values = {key.name: getattr(self, key.name) for key in fields(self)}
        return {key: value for key, value in values.items() if value is not None}


@dataclass(frozen=True, slots=True, kw_only=True)
class PolicyChange(NodePolicy):
    """The keys to change. The others keep their values."""

    region_spread_weight: _SpreadWeight | None = None
    provider_spread_weight: _SpreadWeight | None = None
    heartbeat_timeout_s: Seconds | None = None
    """How long a node may be silent before it is offline. 0 is for ever."""
    replace_after_s: Seconds | None = None
    pause_moves: Flag | None = None
    """Halt drains and replacement."""
    flap_hold_s: Seconds | None = None
    """How long a flapping node must stay online before it takes replicas. 0 holds none."""


_MOST_CAUTIOUS: dict[str, Callable[[list[Any]], Any]] = {
    "cpu_overcommit_percent": min,
    "memory_overcommit_percent": min,
    "min_free_disk_percent": max,
    "reject_unknown": any,
    "strategy": lambda values: min(values, key=get_args(Strategy).index),
}


def overridden(policy: Policy, overrides: Iterable[NodePolicy]) -> Policy:
    """`policy` with, for each key that some override sets, the most cautious of their values."""
    return _overridden(policy, frozenset(overrides))


@lru_cache(maxsize=256)
def _overridden(policy: Policy, overrides: frozenset[NodePolicy]) -> Policy:
    changes = {}
    for key, most_cautious in _MOST_CAUTIOUS.items():
        if values := [v for override in overrides if (v := getattr(override, key)) is not None]:
            changes[key] = most_cautious(values)
    return replace(policy, **changes)
