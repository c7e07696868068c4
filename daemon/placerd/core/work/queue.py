"""Work that could not be done yet. It sleeps until something changes that could help."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Collection, Hashable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from enum import IntEnum
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from placerd.core.changes import Changes
from placerd.model.expressions import Match, matches
from placerd.model.quantities import BASIC
from placerd.placement.applied import PluginError
from placerd.placement.choose.caches import CachedInventory
from placerd.state.match_index import MatchIndex
from placerd.state.nodes import Node
from placerd.state.rules.book import UNTIED
from placerd.state.workloads import Workload


class Phase(IntEnum):
    DRAIN = 0
    NODE_LOSS = 1
    EVERY_NODE = 2
    WAIT = 3
    SHORT = 4


class Task(NamedTuple):
    """Tasks sort in the order in which they are done."""

    phase: Phase
    node: str
    rank: tuple[int, ...]
    workload: str


@dataclass(slots=True, eq=False)
class _Line:
    """Tasks that need the same room on the same nodes, so that one test speaks for them all."""

    key: Hashable
    like: Workload
    tasks: list[Task] = field(default_factory=list)  # sorted
    hopeful: set[Node] = field(default_factory=set)  # changed nodes that may have room
    turn: int = -1  # tells its current entry in the heap from earlier ones


class Queue:
    def __init__(self, inventory: CachedInventory) -> None:
        self._inventory = inventory
        self.tasks: dict[str, dict[Task, Workload]] = {}  # by workload; each with what it wants
        self._queue_of: dict[Task, _Line] = {}
        self._queues: dict[Hashable, _Line] = {}
        self._volatile: set[_Line] = set()  # a check of theirs reads measurements or bookings
        self._needing_disk: set[_Line] = set()
        self._by_match: MatchIndex[set[Task]] = MatchIndex()
        self._by_node: dict[str, set[Task]] = {}
        self._tied: set[Task] = set()
        self._fleet_wide: set[Task] = set()  # even a node that closes can help these
        self._awake: set[Task] = set()
        self._heap: list[tuple[Task, int, _Line | None]] = []
        self._turns = count()

    @property
    def is_awake(self) -> bool:
        return bool(self._heap)

    def replace(self, workload: str, tasks: dict[Task, Workload], wake: bool = True) -> None:
        """Make these the workload's tasks."""
        for task, wanted in self.tasks.pop(workload, {}).items():
            self._unfile(task, wanted)
        if tasks:
            # Copies, as an update changes a workload before it is filed again.
            tasks = self.tasks[workload] = {task: copy(wanted) for task, wanted in tasks.items()}
            for task, wanted in tasks.items():
                self._file(task, wanted)
            self.wake(tasks if wake else ())

    def _file(self, task: Task, wanted: Workload) -> None:
        spec, inventory = wanted.spec, self._inventory
        key = inventory.scope_key(wanted), spec.needs, spec.exact, spec.profile
        if key not in self._queues:
            like = Workload(spec, wanted.labels, name=wanted.name)
            self._queues[key] = _Line(key, like)
            if _is_volatile(inventory, like):
                self._volatile.add(self._queues[key])
            if spec.template.need("disk"):
                self._needing_disk.add(self._queues[key])
        queue = self._queue_of[task] = self._queues[key]
        insort(queue.tasks, task)
        for match in _matches_of(wanted):
            (self._by_match.get(match) or self._by_match.add(match, set())).add(task)
        if task.node:
            self._by_node.setdefault(task.node, set()).add(task)
        is_tied = inventory.rules.ties(wanted.name) is not UNTIED
        if is_tied:
            self._tied.add(task)
        if is_tied or spec.spread or spec.template.peer_affinity or spec.replicas == "all":
            self._fleet_wide.add(task)

    def _unfile(self, task: Task, wanted: Workload) -> None:
        queue = self._queue_of.pop(task)
        del queue.tasks[bisect_left(queue.tasks, task)]
        if not queue.tasks:
            del self._queues[queue.key]
            self._volatile.discard(queue)
            self._needing_disk.discard(queue)
        for match in _matches_of(wanted):
            watching = self._by_match.get(match) or set()
            watching.remove(task)
            if not watching:
                self._by_match.remove(match)
        if task.node:
            self._by_node[task.node].remove(task)
            if not self._by_node[task.node]:
                del self._by_node[task.node]
        self._tied.discard(task)
        self._fleet_wide.discard(task)

    def wake(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            if task not in self._awake:
                self._awake.add(task)
                heappush(self._heap, (task, next(self._turns), None))

    def pop(self) -> Task | None:
        """The first task that is worth trying."""
        while self._heap:
            task, turn, queue = heappop(self._heap)
            if queue is None:
                self._awake.remove(task)
            elif turn == queue.turn and self._still_has_room(queue):
                self._queue_up(queue, bisect_right(queue.tasks, task))
            else:
                continue
            if task in self._queue_of:
                return task
        return None

    def _queue_up(self, queue: _Line, place: int) -> None:
        if place < len(queue.tasks):
            queue.turn = next(self._turns)
            heappush(self._heap, (queue.tasks[place], queue.turn, queue))
        else:
            queue.hopeful.clear()

    def _still_has_room(self, queue: _Line) -> bool:
        failed = self._inventory.scope(queue.like).failed
        while queue.hopeful:
            node = next(iter(queue.hopeful))
            if node.row >= 0 and not failed[node.row] and _has_room(node, queue.like):
                return True
            queue.hopeful.remove(node)
        return False

    def depends_on_arrival(self, workload: Workload) -> bool:
        """Whether booking a new workload could wake anything."""
        return bool(self.tasks) and bool(
            self._volatile
            or (self._by_match and self._by_match.matching(workload.labels))
            or (self._tied and self._inventory.rules.ties(workload.name) is not UNTIED)
        )

    def depends_on_reading(self, node: Node) -> bool:
        """Whether the node's next reading could wake anything."""
        return bool(self.tasks) and bool(
            self._volatile
            or self._needing_disk
            or node.name in self._by_node
            or node in self._inventory.fleet.resource("disk").overdrawn
            or any(self._updates_on(node))
        )

    def notice(self, changes: Changes) -> None:
        """Wake what the changes could help."""
        if not self.tasks:
            return
        freed = {replica.node for replica in changes.freed}
        remeasured = {h for h, old in changes.readings.items() if h.reading.differs_from(old)}
        opened = freed.union(changes.nodes)
        self._offer(opened, self._queues.values())
        self._offer(remeasured.union(r.node for r in changes.booked), self._volatile)
        roomier_disks = self._roomier_disks(changes)
        for node, was_overdrawn in roomier_disks.items():
            self._offer({node}, self._queues.values() if was_overdrawn else self._needing_disk)
        if changes.nodes:
            self.wake(self._fleet_wide)
        elif remeasured:
            self.wake(self._fleet_wide.intersection(c for q in self._volatile for c in q.tasks))
        for node in opened.union(roomier_disks):
            self._wake_residents(node)
        for node in remeasured if self._volatile else ():
            self.wake(c for c in self._updates_on(node) if self._queue_of[c] in self._volatile)
        self._wake_peers(changes)

    def _roomier_disks(self, changes: Changes) -> dict[Node, bool]:
        """The nodes whose reading freed some disk, and whether they had been overdrawn."""
        found = {}
        for node, old in changes.readings.items():
            if old.disk_free is not None:
                used = self._inventory.fleet.disk_in_use_at(node, old)
                if used > node.in_use("disk"):
                    found[node] = used > node.allocatable.get("disk", used)
        return found

    def _offer(self, changed: set[Node], queues: Collection[_Line]) -> None:
        nodes = [h for h in changed if h.row >= 0 and h.online and not h.description.cordoned]
        for queue in queues if nodes else ():
            if hopeful := [node for node in nodes if _has_room(node, queue.like)]:
                queue.hopeful.update(hopeful)
                self._queue_up(queue, 0)

    def _wake_residents(self, node: Node) -> None:
        """A drain may wait for another replica to leave, and an update for room to grow in."""
        self.wake(self._by_node.get(node.name, ()))
        self.wake(self._updates_on(node))

    def _updates_on(self, node: Node) -> Iterator[Task]:
        """The waits of workloads that are on the node, and so need no more room to stay."""
        for replica in self._inventory.fleet.replicas_on[node]:
            if tasks := self.tasks.get(replica.workload.name):
                yield from (task for task in tasks if task.phase == Phase.WAIT)

    def _wake_peers(self, changes: Changes) -> None:
        for workload in {replica.workload for replica in (*changes.booked, *changes.freed)}:
            for labels in changes.labels_of(workload):
                for watching in self._by_match.matching(labels):
                    self.wake(watching)
            if self._tied and self._inventory.rules.ties(workload.name) is not UNTIED:
                self.wake(self._tied)
        gone = [
            *changes.freed,
            *(
                replica
                for node in changes.nodes
                for replica in self._inventory.fleet.replicas_on[node]
            ),
        ]
        specs = {r.template.key: r.template for r in gone}.values()
        entries = (entry for spec in specs for entry in spec.peer_affinity)
        for match in {e.match for e in entries if e.required and e.kind == "workload-anti"}:
            for tasks in self.tasks.values():
                self.wake(c for c, wanted in tasks.items() if matches(match, wanted.labels))


def _matches_of(workload: Workload) -> set[Match]:
    spec = workload.spec
    of_spread = (match for spread in spec.spread if (match := spread.match) is not None)
    return {*of_spread, *(entry.match for entry in spec.template.peer_affinity if entry.required)}


def _is_volatile(inventory: CachedInventory, workload: Workload) -> bool:
    """Whether more than a node's description and room can make it eligible."""
    try:
        return inventory.fit(workload).is_volatile
    except PluginError:  # the task meets it again, and reports it
        return False


def _has_room(node: Node, like: Workload) -> bool:
    if like.spec.exact:
        return not node.load
    for resource, need in like.spec.needs:
        if (free := node.free(resource)) is not None and free < need:
            return False
    return all((node.free(resource) or 0) >= 0 for resource in BASIC)
