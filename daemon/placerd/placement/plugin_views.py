"""What a plugin sees of the nodes and the request: only what it said that it reads."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Flag, auto
from types import MappingProxyType
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from placerd.model.quantities import held_per_unit, plain, plain_amounts
from placerd.placement.sizes import NO_HEADROOM, Size
from placerd.state import nodes
from placerd.state.columns import Rows
from placerd.state.fleet import BOUNDLESS, Fleet
from placerd.state.workloads import Workload

Floats = NDArray[np.float64]


class Reads(Flag):
    """What a plugin's result depends on. It is cached until one of those things changes.

    A node's name, labels, capacity and facts, and the profile's `args`, may always be read.
    """

    NOTHING_ELSE = 0
    READINGS = auto()
    """A node's metrics, `disk_free` and `running`."""
    USAGE = auto()
    """A node's load, free room and headroom."""
    NEEDS = auto()
    """The request's needs."""
    LABELS = auto()
    """The request's labels."""
    WORKLOAD = auto()
    """The request's workload name and data. Nothing is then shared between workloads."""


class _View:
    __slots__ = ("_reads",)
    _reads: Reads

    def _require(self, part: Reads) -> None:
        if part not in self._reads:
            raise LookupError(f"it reads something that needs reads=Reads.{part.name}")


class Request(_View):
    """The request that is being placed."""

    __slots__ = ("_data", "_exact", "_labels", "_name", "_needs", "args")

    def __init__(self, workload: Workload, args: Mapping[str, Any], reads: Reads) -> None:
        self._reads = reads
        self._name, self._labels, self._data = workload.name, workload.labels, workload.data
        self._needs, self._exact = workload.spec.needs, workload.spec.exact
        self.args: Mapping[str, Any] = MappingProxyType(args)

    @property
    def needs(self) -> Mapping[str, float]:
        """In cores, bytes and units."""
        self._require(Reads.NEEDS)
        return plain_amounts(self._needs)

    @property
    def labels(self) -> Mapping[str, str]:
        self._require(Reads.LABELS)
        return MappingProxyType(self._labels)

    @property
    def workload(self) -> str:
        self._require(Reads.WORKLOAD)
        return self._name

    @property
    def data(self) -> Any:
        self._require(Reads.WORKLOAD)
        return self._data and orjson.loads(self._data)


class Node(_View):
    """One node."""

    __slots__ = ("_node",)

    def __init__(self, node: nodes.Node, reads: Reads) -> None:
        self._reads = reads
        self._node = node

    @property
    def name(self) -> str:
        return self._node.name

    @property
    def labels(self) -> Mapping[str, str]:
        """With those of its pools."""
        return MappingProxyType(self._node.labels)

    @property
    def capacity(self) -> Mapping[str, float]:
        """What it reported, in cores, bytes and units."""
        return plain_amounts(self._node.description.capacity.items())

    @property
    def facts(self) -> Mapping[str, Any]:
        return MappingProxyType(self._node.description.facts or {})

    @property
    def metrics(self) -> Mapping[str, float]:
        self._require(Reads.READINGS)
        return MappingProxyType(self._node.reading.metrics or {})

    @property
    def disk_free(self) -> int | None:
        self._require(Reads.READINGS)
        return self._node.reading.disk_free

    @property
    def running(self) -> Sequence[str] | None:
        self._require(Reads.READINGS)
        return self._node.reading.running

    @property
    def load(self) -> int:
        """How many replicas it holds."""
        self._require(Reads.USAGE)
        return self._node.load

    def free(self, resource: str) -> float | None:
        """Allocatable less what is in use; None when unknown."""
        self._require(Reads.USAGE)
        free = self._node.free(resource)
        return None if free is None else plain(resource, free)


class Nodes(_View):
    """Some nodes as arrays, all in the same order. NaN stands for an unknown number."""

    __slots__ = ("_fleet", "_members", "_rows")

    def __init__(
        self, fleet: Fleet, members: Sequence[nodes.Node], rows: Rows, reads: Reads
    ) -> None:
        self._reads = reads
        self._fleet, self._members, self._rows = fleet, members, rows

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[Node]:
        return (Node(node, self._reads) for node in self._members)

    def has_label(self, key: str, *values: str) -> NDArray[np.bool_]:
        """Whether each has the label, and if `values` are given, one of those."""
        label = self._fleet.label(key)
        return label.among(values, self._rows) if values else label.codes()[self._rows] != 0

    def capacity(self, resource: str) -> Floats:
        held = self._fleet.resource(resource).capacity[self._rows]
        return np.where(held == BOUNDLESS, np.nan, held / held_per_unit(resource))

    def metric(self, name: str) -> Floats:
        self._require(Reads.READINGS)
        return np.array([(h.reading.metrics or {}).get(name) for h in self._members], np.float64)

    def load(self) -> NDArray[np.int64]:
        self._require(Reads.USAGE)
        return self._fleet.load[self._rows].copy()

    def free(self, resource: str) -> Floats:
        return np.array([node.free(resource) for node in self], np.float64)

    def headroom(self, request: Request) -> Floats:
        """The permille that the request would leave of each node's tightest resource."""
        self._require(Reads.USAGE)
        self._require(Reads.NEEDS)
        left = Size(request._needs, request._exact).headroom(self._fleet, self._rows)
        return np.where(left == NO_HEADROOM, np.nan, left)
