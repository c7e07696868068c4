"""Workloads and their replicas."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING

from placerd.model.quantities import Amounts
from placerd.model.spec import Spec

if TYPE_CHECKING:
    from placerd.state.nodes import Node

Failures = Mapping[int, tuple[str, ...]]
NO_FAILURES: Failures = MappingProxyType({})
MOST_FAILURES = 3  # of one replica, so that a bad image cannot tour the fleet


@dataclass(slots=True, eq=False)
class Workload:
    """One version of a workload. An update makes a new one; only the inventory changes it."""

    name: str
    spec: Spec
    labels: dict[str, str]
    data: bytes | None = None
    generation: int = 0
    replicas: dict[int, Replica] = field(default_factory=dict)
    leaving: dict[int, Replica] = field(default_factory=dict)  # the old ends of handovers
    # The nodes on which each replica failed to start. One listed here but not held was given up.
    failures: Failures = field(default_factory=lambda: NO_FAILURES)

    def new_replica(self, number: int, node: Node, now_ms: int, pinned: bool = False) -> Replica:
        return Replica(self, number, node, self.spec.needs, self.spec.exact, now_ms, pinned)

    def in_order(self) -> list[Replica]:
        return [self.replicas[number] for number in sorted(self.replicas)]

    def given_up(self) -> list[int]:
        return [number for number in self.failures if number not in self.replicas]

    def need(self, resource: str) -> int:
        return dict(self.spec.needs).get(resource, 0)


@dataclass(slots=True, eq=False)
class Replica:
    """One booking. Its needs are the spec's, unless it is or was the old end of a handover."""

    workload: Workload = field(repr=False)
    number: int
    node: Node
    needs: Amounts
    exact: bool
    since_ms: int
    pinned: bool = False
    generation: int = 0  # the decision that put it on this node; 0 until that is published
    is_leaving: bool = False
