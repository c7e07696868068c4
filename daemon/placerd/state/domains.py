"""Counting replicas by topology domain."""

from collections.abc import Sequence

import numpy as np

from placerd.state.columns import Array, Mask, Rows
from placerd.state.fleet import Fleet
from placerd.state.nodes import Node

_FEW_NODES = 64
_FEWEST_KEPT = 8  # nodes, of a tally whose sums are kept
_FEW_DOMAINS = 16
_MOST_TOPOLOGIES = 8
_KEPT_BYTES = 4 << 20


class Domains:
    """One topology's domains, numbered. Number 0 gathers the nodes that are in none."""

    __slots__ = ("_codes", "_log", "_masks", "_position", "count", "names", "topology")

    def __init__(self, fleet: Fleet, topology: str) -> None:
        self.topology = topology
        self._log = fleet.described
        self._position = fleet.described.position
        self._masks: dict[bytes, Mask] = {}
        self._codes: Array | None = None  # for `node`, a domain's number is its row plus one
        self.names: Sequence[str | None] = ()
        self.count = len(fleet) + 1
        if topology != "node":
            coded = fleet.coded(("domain", topology), lambda node: node.domain(topology))
            self._codes = coded.codes()
            self.names = coded.values
            self.count = len(coded.values)

    @property
    def is_per_node(self) -> bool:
        return self._codes is None

    @property
    def is_current(self) -> bool:
        return self._log.position == self._position

    def number(self, node: Node) -> int:
        return node.row + 1 if self._codes is None else self._codes.item(node.row)

    @property
    def numbers(self) -> Sequence[int]:
        """As `number`, by row."""
        return range(1, self.count) if self._codes is None else self._codes.data

    def to_nodes(self, by_domain: Array, rows: Rows) -> Array:
        """Each row's value of something that is known for each domain."""
        return by_domain[1:][rows] if self._codes is None else by_domain.take(self._codes[rows])

    def nodes_in(self, domains: Mask, rows: Rows) -> Mask:
        """As `to_nodes`, but read-only: a few zones are refused in few ways, which are kept."""
        if self._codes is None or self.count > _FEW_DOMAINS:
            return self.to_nodes(domains, rows)
        return self._kept((~domains).tobytes())[rows]

    def nodes_outside(self, domains: bytes) -> Mask:
        """The nodes of all but some domains, which are given as a byte for each. Read-only."""
        if self._codes is None or self.count > _FEW_DOMAINS:
            return self.to_nodes(~np.frombuffer(domains, bool), slice(None))
        return self._kept(domains)

    def _kept(self, others: bytes) -> Mask:
        if (mask := self._masks.get(others)) is None:
            assert self._codes is not None
            if len(self._masks) * len(self._codes) > _KEPT_BYTES:
                self._masks.clear()
            mask = self._masks[others] = (~np.frombuffer(others, bool)).take(self._codes)
            mask.flags.writeable = False
        return mask

    def sums(self, by_node: Array) -> Array:
        """Each domain's total of something that is known for each node."""
        if self._codes is None:
            return np.concatenate(((0,), by_node))
        return np.bincount(self._codes, by_node, self.count).astype(np.int64)


class Tally:
    """How many of some replicas each node holds: a dict, and also a column once that is long."""

    __slots__ = ("_column", "_removals", "_sums", "by_node")

    def __init__(self) -> None:
        self.by_node: dict[Node, int] = {}
        self._column: Array | None = None
        self._removals = 0
        self._sums: dict[str, tuple[Domains, Array]] | None = None  # by topology, once it is long

    def add(self, node: Node, count: int) -> None:
        self.by_node[node] = total = self.by_node.get(node, 0) + count
        if not total:
            del self.by_node[node]
        if self._column is not None:
            if node.row < len(self._column):
                self._column[node.row] = total
            else:
                self._column = None
        if self._sums:
            for domains, sums in self._sums.values():
                if domains.is_current:
                    sums[domains.number(node)] += count

    @property
    def is_short(self) -> bool:
        return len(self.by_node) <= _FEW_NODES

    def in_domains(self, fleet: Fleet, domains: Domains, but: "Tally | None" = None) -> Array:
        """A new array with the count in each domain, less that of `but`."""
        if but is not None:
            return self.in_domains(fleet, domains) - but.in_domains(fleet, domains)
        if domains.is_per_node or len(self.by_node) <= _FEWEST_KEPT:
            return self._sum(fleet, domains)
        if self._sums is None or len(self._sums) > _MOST_TOPOLOGIES:
            self._sums = {}
        known = self._sums.get(domains.topology)
        if known is None or known[0] is not domains:
            known = self._sums[domains.topology] = domains, self._sum(fleet, domains)
        return known[1].copy()

    def _sum(self, fleet: Fleet, domains: Domains) -> Array:
        if not self.is_short:
            return domains.sums(self._as_column(fleet))
        counts = np.zeros(domains.count, np.int32)
        cells = counts.data  # which adds in less than half of NumPy's time
        for node, count in self.by_node.items():
            cells[domains.number(node)] += count
        return counts

    def around(self, fleet: Fleet, domains: Domains, rows: Rows) -> Array:
        """A new array with the count in each row's domain."""
        if domains.is_per_node and len(self.by_node) > _FEWEST_KEPT:
            return self._as_column(fleet)[rows].astype(np.int64)
        return domains.to_nodes(self.in_domains(fleet, domains), rows).astype(np.int64, copy=False)

    def nodes_among(self, fleet: Fleet, nodes: Mask) -> list[Node]:
        """Those of some nodes that hold any."""
        if self.is_short:
            return [node for node in self.by_node if nodes[node.row]]
        rows = np.flatnonzero(nodes & (self._as_column(fleet) != 0))
        return [fleet.nodes[row] for row in rows.tolist()]

    def _as_column(self, fleet: Fleet) -> Array:
        column = self._column
        if column is None or len(column) < len(fleet) or self._removals != fleet.removals:
            column = self._column = np.zeros(len(fleet.load), np.int32)  # with room to grow
            column[[node.row for node in self.by_node]] = list(self.by_node.values())
            self._removals = fleet.removals
        return column[: len(fleet)]
