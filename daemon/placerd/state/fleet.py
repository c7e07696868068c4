"""The nodes as rows of NumPy columns."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from placerd.model.quantities import BASIC
from placerd.state.card_columns import CardColumns
from placerd.state.cards import Cards
from placerd.state.columns import Array, ChangeLog, Coded, Mask, PerNode, Recent, Rows
from placerd.state.nodes import MEASURED, Node, Reading
from placerd.state.workloads import End, Replica

BOUNDLESS = np.iinfo(np.int64).max // 1000
"""Stands for an unknown amount: above every limit, and still an int64 when taken as permille."""

TIE_BREAK_BITS = 50
_LOAD_SHIFT = 22  # the bits below it hold the name's place
_BEST_TIE_BREAK = (1 << TIE_BREAK_BITS) - 1
_MOST_RESOURCES = 128
_MOST_VITALS = 2048
_UNWRITTEN_DISK_MS = 300_000  # how long a new replica's disk may be absent from `disk_free`
_OLD = End.OLD  # looking up a member is slow


def _may_be_unwritten(replica: Replica, reading: Reading) -> bool:
    if replica.end is End.NEW:
        return True
    if replica.arrived_ms is not None:
        return reading.disk_free_ms - replica.arrived_ms < _UNWRITTEN_DISK_MS
    return reading.disk_free_ms - replica.since_ms < _UNWRITTEN_DISK_MS and not replica.pinned


class Resource:
    """One resource's columns, laid out so that unknown amounts need no test of their own."""

    __slots__ = (
        "_is_sum",
        "allocatable",
        "capacity",
        "cells",
        "free",
        "largest",
        "name",
        "overdrawn",
        "room",
    )

    def __init__(self, name: str, rows: int) -> None:
        self.name = name
        self._is_sum = name not in MEASURED
        self.overdrawn: set[Node] = set()  # seldom any, and then a need of 0 fits everywhere
        self.capacity = np.zeros(rows, np.int64)  # BOUNDLESS when unknown
        self.largest = np.zeros(rows, np.int64)  # the largest need that would fit if it were empty
        self.allocatable = np.ones(rows, np.int64)  # a divisor: never 0
        self.free = np.zeros(rows, np.int64)  # BOUNDLESS where it has no part in headroom
        self.room = np.zeros(rows, np.int64)  # the largest need that fits; -1 when overdrawn
        # A memoryview reads or writes one row in less than half of NumPy's time.
        self.cells = self.room.data, self.free.data, self.allocatable.data

    def write(self, node: Node) -> None:
        name, row = self.name, node.row
        capacity = largest = node.description.capacity.get(name, BOUNDLESS if name in BASIC else 0)
        if capacity != BOUNDLESS:
            largest = min(capacity, node.policy.allocatable(name, capacity))
        self.capacity[row], self.largest[row] = capacity, largest
        self.allocatable[row] = node.allocatable.get(name) or 1
        self.write_free(node)

    def write_free(self, node: Node) -> None:
        name = self.name
        row = node.row
        rooms, frees, _ = self.cells
        allocatable = node.allocatable.get(name)
        free: int | None
        if allocatable and self._is_sum:
            free = allocatable - node.used.get(name, 0)
        else:
            free = node.free(name)
        if free is not None and free < 0:
            free = -1
            self.overdrawn.add(node)
        elif self.overdrawn:
            self.overdrawn.discard(node)
        if free is None:
            frees[row] = rooms[row] = BOUNDLESS
        else:
            capacity = node.description.capacity.get(name, 0)
            rooms[row] = free if free < capacity else capacity
            frees[row] = free if allocatable else BOUNDLESS


class Traits(NamedTuple):
    """What is true of some node. Most fleets have few of these, and skip the work for the rest."""

    packs: bool
    is_tight: bool
    rejects_unknown: bool
    lacks_cpu_or_memory: bool
    lacks_disk: bool
    is_not_tight: bool

    @property
    def lacks_any(self) -> bool:
        return self.lacks_cpu_or_memory or self.lacks_disk


class _Residents(dict[Node, set[Replica]]):
    def __missing__(self, removed: Node) -> set[Replica]:
        return set()


Vitals = tuple[int, int, int, int, int, int, int, int]
"""One row as a tuple, which unpacks faster than columns are read: for cpu and then memory its room,
a thousand times its free amount and its allocatable one; whether it packs; and its tie-break."""


class Fleet:
    """Rows are in no particular order, so nothing that is decided may depend on them."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.by_name: dict[str, Node] = {}
        self.replicas_on = _Residents()
        self.old_ends_on = _Residents()
        self.vitals: list[Vitals | None] = []  # of rows that were read since they last changed
        self._vitals_read: list[int] = []
        self.described = ChangeLog()  # labels, capacity, facts, state or policy changed
        self.changed = ChangeLog()  # that, or bookings or readings
        self.cards = CardColumns(self.nodes, self.changed)
        self.removals = 0  # each one renumbers a row
        self.replicas = 0
        self.exact_replicas = 0
        self._names: list[str] = []  # sorted
        self._name_order: Array | None = None
        self._tie_breaks: Array | None = None
        self._traits: Traits | None = None
        self._coded: Recent[Coded] = Recent(320)
        self._tested: Recent[PerNode] = Recent(128)
        self._allocate(64)

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def all(self) -> slice:
        return slice(0, len(self.nodes))

    def _allocate(self, rows: int) -> None:
        self.load = np.zeros(rows, np.int64)
        self._load_cells = self.load.data
        self.cordoned = np.zeros(rows, bool)
        self.offline = np.zeros(rows, bool)  # or flapping
        self.taken_whole = np.zeros(rows, bool)
        self.packs = np.zeros(rows, bool)
        self._packs_cells = self.packs.view(np.uint8).data  # a bool is slower as an index
        self.is_tight = np.zeros(rows, bool)
        self.rejects_unknown = np.zeros(rows, bool)
        self._resources = {name: Resource(name, rows) for name in BASIC}
        self.cpu, self.memory, self.disk = self._resources.values()
        for node in self.nodes:
            self._write(node)

    def add(self, node: Node) -> None:
        if len(self.nodes) == len(self.load):
            self._allocate(2 * len(self.nodes))
        node.row = len(self.nodes)
        self.nodes.append(node)
        self.vitals.append(None)
        self.by_name[node.name] = node
        self.replicas_on[node] = set()
        self.old_ends_on[node] = set()
        self._names.insert(place := bisect_left(self._names, node.name), node.name)
        if self._name_order is None or self._tie_breaks is None:  # unused since the last came
            self._name_order = None
        else:
            self._name_order = np.append(self._name_order + (self._name_order >= place), place)
        self._tie_breaks = None
        self.redescribe(node)

    def remove(self, node: Node) -> None:
        last = self.nodes.pop()
        if last is not node:
            last.row, self.nodes[node.row] = node.row, last
            self._write(last)
        self._forget_vitals()
        self.vitals.pop()
        for resource in self._resources.values():
            resource.overdrawn.discard(node)
        node.row = -1
        del self.by_name[node.name], self.replicas_on[node], self.old_ends_on[node]
        del self._names[bisect_left(self._names, node.name)]
        self._name_order = self._tie_breaks = self._traits = None
        self.removals += 1
        self.described.add_all()
        self.changed.add_all()

    def redescribe(self, node: Node) -> None:
        self._write(node)
        self._traits = None
        self.described.add(node.row)
        self.changed.add(node.row)

    def _write(self, node: Node) -> None:
        row = node.row
        self.vitals[row] = None
        self.load[row] = node.load
        self.cordoned[row] = node.description.cordoned
        self.offline[row] = not node.steady
        self.taken_whole[row] = node.exact_replicas > 0
        self.packs[row] = node.policy.strategy != "spread"  # `tight` breaks its ties so
        self.is_tight[row] = node.policy.strategy == "tight"
        self.rejects_unknown[row] = node.policy.reject_unknown
        for resource in self._resources.values():
            resource.write(node)

    def count(self, replica: Replica, sign: int) -> None:
        node = replica.node
        row = node.row
        template = replica.template
        self.vitals[row] = None
        residents = self.old_ends_on if replica.end is _OLD else self.replicas_on
        if sign > 0:
            residents[node].add(replica)
        else:
            residents[node].remove(replica)
        needs = template.needs
        if replica.gpus:
            needs = replica.booked
            node.cards = node.cards or Cards()  # the node's own record may be yet to load
            node.cards.count(replica.gpus, sign)
        node.count(needs, template.exact, sign)
        self.replicas += sign
        if self._tie_breaks is not None:
            self._tie_break_cells[row] -= sign << _LOAD_SHIFT
        for name, need in needs:
            if name == "disk" and _may_be_unwritten(replica, node.reading):
                node.unwritten_disk += sign * need
            if resource := self._resources.get(name):
                resource.write_free(node)
        self._load_cells[row] = node.load
        if template.exact:
            self.exact_replicas += sign
            self._write(node)
            if self.exact_replicas == sign:  # the first makes the `exact` check apply to all
                self.described.add(row)
        self.changed.add(row)

    def add_usual(self, replica: Replica) -> None:
        """As `count`, for a new replica that needs only cpu and memory, where they fit."""
        node = replica.node
        row, used = node.row, node.used
        self.vitals[row] = None
        self.replicas_on[node].add(replica)
        self.replicas += 1
        self._load_cells[row] = node.load = node.load + 1
        if self._tie_breaks is not None:
            self._tie_break_cells[row] -= 1 << _LOAD_SHIFT
        for name, need in replica.template.needs:
            used[name] = used.get(name, 0) + need
            rooms, frees, _ = self._resources[name].cells
            frees[row] = free = frees[row] - need
            if free < rooms[row]:
                rooms[row] = free
        self.changed.add(row)

    def keep_vitals(self, row: int) -> Vitals:
        found = self.read_vitals(row)
        if len(self._vitals_read) > _MOST_VITALS:
            self._forget_vitals()
        self._vitals_read.append(row)
        self.vitals[row] = found
        return found

    def read_vitals(self, row: int) -> Vitals:
        if self._tie_breaks is None:
            self.tie_breaks()
        cpu_room, cpu_free, cpus = self.cpu.cells
        room, free, whole = self.memory.cells
        return (
            cpu_room[row],
            cpu_free[row] * 1000,
            cpus[row],
            room[row],
            free[row] * 1000,
            whole[row],
            self._packs_cells[row],
            self._tie_break_cells[row],
        )

    def _forget_vitals(self) -> None:
        for row in self._vitals_read:
            self.vitals[row] = None
        self._vitals_read.clear()

    def bookings_on(self, node: Node) -> tuple[Replica, ...]:
        return *self.replicas_on[node], *self.old_ends_on[node]

    def measure(self, node: Node, reading: Reading) -> None:
        unwritten = self._unwritten_at(node, reading)
        has_changed = unwritten != node.unwritten_disk or reading.differs_from(node.reading)
        node.reading = reading
        node.unwritten_disk = unwritten
        if has_changed:
            self.disk.write_free(node)
            self.changed.add(node.row)

    def disk_in_use_at(self, node: Node, reading: Reading) -> int:
        """What would be in use, with today's replicas, if `reading` were the latest."""
        return node.disk_in_use(reading.disk_free, self._unwritten_at(node, reading))

    def _unwritten_at(self, node: Node, reading: Reading) -> int:
        if "disk" not in node.used:
            return 0
        unwritten = (r for r in self.bookings_on(node) if _may_be_unwritten(r, reading))
        return sum(replica.template.need("disk") for replica in unwritten)

    def resource(self, name: str) -> Resource:
        """Columns for a resource. Beyond the basic three they are made when one is first needed."""
        found = self._resources.get(name)
        if found is None:
            if len(self._resources) > _MOST_RESOURCES:
                del self._resources[list(self._resources)[len(BASIC)]]
                self._tie_breaks = None  # so that all fit let go of its columns
            found = self._resources[name] = Resource(name, len(self.load))
            found.free[:] = BOUNDLESS
            for node in self.nodes:
                if name in node.allocatable or name in node.used:
                    found.write(node)
        return found

    def name_order(self) -> Array:
        """Each row's place among the sorted names. A new array whenever any place has changed."""
        if self._name_order is None:
            rows = np.array([self.by_name[name].row for name in self._names], np.intp)
            self._name_order = np.empty(len(rows), np.int64)
            self._name_order[rows] = np.arange(len(rows))
        return self._name_order

    def sorted_nodes(self) -> list[Node]:
        return [self.by_name[name] for name in self._names]

    def tie_breaks(self) -> Array:
        """Higher for lower load, then for the lower name. When it is a new array, columns moved."""
        if self._tie_breaks is None:
            self._forget_vitals()
            loads = self.load[self.all] << _LOAD_SHIFT
            self._tie_breaks = _BEST_TIE_BREAK - loads - self.name_order()
            self._tie_break_cells = self._tie_breaks.data
        return self._tie_breaks

    def traits(self) -> Traits:
        if self._traits is None:
            rows = self.all
            cpu, memory, disk = (self.resource(r).capacity[rows] == BOUNDLESS for r in BASIC)
            is_tight = self.is_tight[rows]
            masks = self.packs[rows], is_tight, self.rejects_unknown[rows], cpu | memory, disk
            self._traits = Traits(*(bool(mask.any()) for mask in (*masks, ~is_tight)))
        return self._traits

    def named(self, names: Iterable[str]) -> Mask:
        return self.among(filter(None, map(self.by_name.get, names)))

    def among(self, nodes: Iterable[Node]) -> Mask:
        mask = np.zeros(len(self.nodes), bool)
        for node in nodes:
            mask[node.row] = True
        return mask

    def coded(self, key: Hashable, read: Callable[[Node], Any], measured: bool = False) -> Coded:
        """The attribute that `read` gives, cached under `key`."""
        log = self.changed if measured else self.described
        return self._coded.get(key) or self._coded.add(key, Coded(self.nodes, log, read))

    def label(self, key: str) -> Coded:
        return self.coded(("label", key), lambda node: node.labels.get(key))

    def name_passes(self, key: Hashable, test: Callable[[str], object], rows: Rows) -> Mask:
        """Where `test` holds for the node's name, cached under `key`."""
        tested = self._tested.obtain(
            key, lambda: PerNode(self.nodes, self.described, lambda h: bool(test(h.name)), bool)
        )
        return tested.refresh()[0][rows]
