"""Work that could not be done yet. It sleeps until something changes that could help."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from placerd.core.news import News
from placerd.model.expressions import Match, matches
from placerd.model.quantities import BASIC
from placerd.placement.hosts import Host
from placerd.placement.inventory import Inventory
from placerd.placement.match_index import MatchIndex
from placerd.placement.plugin_views import Reads
from placerd.placement.rules.book import UNTIED
from placerd.placement.workloads import Workload


class Phase(IntEnum):
    DRAIN = 0
    NODE_LOSS = 1
    EVERY_NODE = 2
    WAIT = 3
    SHORT = 4


class Chore(NamedTuple):
    """Chores sort in the order in which they are done."""

    phase: Phase
    node: str
    rank: tuple[int, ...]
    workload: str


@dataclass(slots=True, eq=False)
class _Queue:
    """Chores that need the same room on the same nodes, so that one test speaks for them all."""

    key: Hashable
    like: Workload
    chores: list[Chore] = field(default_factory=list)  # sorted
    hopeful: set[Host] = field(default_factory=set)  # changed nodes that may have room
    turn: int = -1  # tells its current entry in the heap from earlier ones


class Backlog:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self.chores: dict[str, dict[Chore, Workload]] = {}  # by workload; each with what it wants
        self._queue_of: dict[Chore, _Queue] = {}
        self._queues: dict[Hashable, _Queue] = {}
        self._volatile: set[_Queue] = set()  # a check of theirs reads measurements or bookings
        self._needing_disk: set[_Queue] = set()
        self._by_match: MatchIndex[set[Chore]] = MatchIndex()
        self._by_node: dict[str, set[Chore]] = {}
        self._tied: set[Chore] = set()
        self._fleet_wide: set[Chore] = set()  # even a node that closes can help these
        self._awake: set[Chore] = set()
        self._heap: list[tuple[Chore, int, _Queue | None]] = []
        self._turns = count()

    @property
    def is_awake(self) -> bool:
        return bool(self._heap)

    def replace(self, workload: str, chores: dict[Chore, Workload], wake: bool = True) -> None:
        """Make these the workload's chores."""
        for chore, wanted in self.chores.pop(workload, {}).items():
            self._unfile(chore, wanted)
        if chores:
            self.chores[workload] = chores
            for chore, wanted in chores.items():
                self._file(chore, wanted)
            self.wake(chores if wake else ())

    def _file(self, chore: Chore, wanted: Workload) -> None:
        spec, inventory = wanted.spec, self._inventory
        key = inventory.scope_key(wanted), spec.needs, spec.exact, spec.profile
        if key not in self._queues:
            like = Workload(wanted.name, spec, wanted.labels)
            self._queues[key] = _Queue(key, like)
            if _is_volatile(inventory, like):
                self._volatile.add(self._queues[key])
            if like.need("disk"):
                self._needing_disk.add(self._queues[key])
        queue = self._queue_of[chore] = self._queues[key]
        insort(queue.chores, chore)
        for match in _matches_of(wanted):
            (self._by_match.get(match) or self._by_match.add(match, set())).add(chore)
        if chore.node:
            self._by_node.setdefault(chore.node, set()).add(chore)
        is_tied = inventory.rules.ties(wanted.name) is not UNTIED
        if is_tied:
            self._tied.add(chore)
        if is_tied or spec.spread or spec.peer_affinity or spec.replicas == "all":
            self._fleet_wide.add(chore)

    def _unfile(self, chore: Chore, wanted: Workload) -> None:
        queue = self._queue_of.pop(chore)
        del queue.chores[bisect_left(queue.chores, chore)]
        if not queue.chores:
            del self._queues[queue.key]
            self._volatile.discard(queue)
            self._needing_disk.discard(queue)
        for match in _matches_of(wanted):
            watching = self._by_match.get(match) or set()
            watching.remove(chore)
            if not watching:
                self._by_match.remove(match)
        if chore.node:
            self._by_node[chore.node].remove(chore)
            if not self._by_node[chore.node]:
                del self._by_node[chore.node]
        self._tied.discard(chore)
        self._fleet_wide.discard(chore)

    def wake(self, chores: Iterable[Chore]) -> None:
        for chore in chores:
            if chore not in self._awake:
                self._awake.add(chore)
                heappush(self._heap, (chore, next(self._turns), None))

    def pop(self) -> Chore | None:
        """The first chore that is worth trying."""
        while self._heap:
            chore, turn, queue = heappop(self._heap)
            if queue is None:
                self._awake.remove(chore)
            elif turn == queue.turn and self._still_has_room(queue):
                self._queue_up(queue, bisect_right(queue.chores, chore))
            else:
                continue
            if chore in self._queue_of:
                return chore
        return None

    def _queue_up(self, queue: _Queue, place: int) -> None:
        if place < len(queue.chores):
            queue.turn = next(self._turns)
            heappush(self._heap, (queue.chores[place], queue.turn, queue))
        else:
            queue.hopeful.clear()

    def _still_has_room(self, queue: _Queue) -> bool:
        failed = self._inventory.scope(queue.like).failed
        while queue.hopeful:
            host = next(iter(queue.hopeful))
            if host.row >= 0 and not failed[host.row] and _has_room(host, queue.like):
                return True
            queue.hopeful.remove(host)
        return False

    def minds_arrival(self, workload: Workload) -> bool:
        """Whether booking a new workload could wake anything."""
        return bool(self.chores) and bool(
            self._volatile
            or (self._by_match and self._by_match.matching(workload.labels))
            or (self._tied and self._inventory.rules.ties(workload.name) is not UNTIED)
        )

    def minds_reading(self, host: Host) -> bool:
        """Whether the node's next reading could wake anything."""
        return bool(self.chores) and bool(
            self._volatile
            or self._needing_disk
            or host.name in self._by_node
            or host in self._inventory.fleet.resource("disk").overdrawn
            or any(self._updates_on(host))
        )

    def notice(self, news: News) -> None:
        """Wake what the news could help."""
        if not self.chores:
            return
        freed = {replica.host for replica in news.freed}
        remeasured = {h for h, old in news.readings.items() if h.reading.differs_from(old)}
        opened = freed.union(news.hosts)
        self._offer(opened, self._queues.values())
        self._offer(remeasured.union(r.host for r in news.booked), self._volatile)
        for host, was_overdrawn in news.roomier_disks.items():
            self._offer({host}, self._queues.values() if was_overdrawn else self._needing_disk)
        if news.hosts:
            self.wake(self._fleet_wide)
        elif remeasured:
            self.wake(self._fleet_wide.intersection(c for q in self._volatile for c in q.chores))
        for host in opened.union(news.roomier_disks):
            self._wake_residents(host)
        for host in remeasured if self._volatile else ():
            self.wake(c for c in self._updates_on(host) if self._queue_of[c] in self._volatile)
        self._wake_peers(news)

    def _offer(self, changed: set[Host], queues: Collection[_Queue]) -> None:
        hosts = [h for h in changed if h.row >= 0 and h.online and not h.node.cordoned]
        for queue in queues if hosts else ():
            if hopeful := [host for host in hosts if _has_room(host, queue.like)]:
                queue.hopeful.update(hopeful)
                self._queue_up(queue, 0)

    def _wake_residents(self, host: Host) -> None:
        """A drain may wait for another replica to leave, and an update for room to grow in."""
        self.wake(self._by_node.get(host.name, ()))
        self.wake(self._updates_on(host))

    def _updates_on(self, host: Host) -> Iterator[Chore]:
        """The waits of workloads that are on the node, and so need no more room to stay."""
        for replica in host.replicas:
            if chores := self.chores.get(replica.workload.name):
                yield from (chore for chore in chores if chore.phase == Phase.WAIT)

    def _wake_peers(self, news: News) -> None:
        for workload in {replica.workload for replica in (*news.booked, *news.freed)}:
            for watching in self._by_match.matching(workload.labels) if self._by_match else ():
                self.wake(watching)
            if self._tied and self._inventory.rules.ties(workload.name) is not UNTIED:
                self.wake(self._tied)
        gone = [*news.freed, *(replica for host in news.hosts for replica in host.replicas)]
        specs = {id(r.workload.spec): r.workload.spec for r in gone}.values()
        entries = (entry for spec in specs for entry in spec.peer_affinity)
        for match in {e.match for e in entries if e.required and e.kind == "workload-anti"}:
            for chores in self.chores.values():
                self.wake(c for c, wanted in chores.items() if matches(match, wanted.labels))


def _matches_of(workload: Workload) -> set[Match]:
    spec = workload.spec
    of_spread = (match for spread in spec.spread if (match := spread.match) is not None)
    return {*of_spread, *(entry.match for entry in spec.peer_affinity if entry.required)}


def _is_volatile(inventory: Inventory, workload: Workload) -> bool:
    reads = inventory.filters_read(workload.spec.profile)
    return workload.spec.is_measured or bool(reads & (Reads.READINGS | Reads.USAGE))


def _has_room(host: Host, like: Workload) -> bool:
    if like.spec.exact:
        return not host.load
    for resource, need in like.spec.needs:
        if (free := host.free(resource)) is not None and free < need:
            return False
    return all((host.free(resource) or 0) >= 0 for resource in BASIC)
