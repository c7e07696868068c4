"""Work that could not be done yet. It sleeps until something changes that could help."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from heapq import heapify, heappop, heappush
from itertools import count
from operator import itemgetter
from typing import NamedTuple

from placerd.core.changes import Changes
from placerd.core.entanglements import Entanglements
from placerd.core.work.claims import Claim, Claims, Shift
from placerd.core.work.lines import (
    Gate,
    Line,
    Place,
    Turn,
    has_room,
    has_room_beside,
    is_volatile,
    place_of,
    turn_of,
)
from placerd.core.work.preemptors import Preemptors
from placerd.core.work.reconciler import Need, Task, Until
from placerd.model.expressions import matches
from placerd.model.words import Cause
from placerd.placement.checks.catalogue import asked
from placerd.placement.checks.check import Input
from placerd.placement.checks.peers import PEER_CHECKS
from placerd.placement.checks.reserved import barring
from placerd.placement.choose.caches import CachedInventory
from placerd.state.match_index import MatchIndex
from placerd.state.neighbours import own_matches
from placerd.state.nodes import Node
from placerd.state.rules.book import UNTIED
from placerd.state.workloads import Workload

_OF_PEERS = [check for check in PEER_CHECKS if Input.PEERS in check.reads]


class _Filed(NamedTuple):
    turn: Turn
    line: Line
    wanted: Workload  # a copy, as an update changes a workload before it is filed again
    claim: Claim


class Queue:
    def __init__(self, inventory: CachedInventory) -> None:
        self._inventory = inventory
        self.tasks: dict[str, list[Task]] = {}  # by workload
        self.counts = Counter[Cause]()
        self._filed: dict[Task, _Filed] = {}  # all but those behind one like them
        self._alike: dict[Hashable, list[tuple[Turn, Need]]] = {}  # sorted; the first is filed
        self._likeness: dict[Task, tuple[Turn, Hashable]] = {}
        self._sated: set[Task] = set()  # room is of no use to these
        self._lines: dict[Hashable, Line] = {}
        self._volatile: set[Line] = set()  # a check of theirs reads measurements or bookings
        self._needing_disk: set[Line] = set()
        self._by_match: MatchIndex[set[Task]] = MatchIndex()
        self._by_node: dict[str, set[Task]] = {}
        self._tied: set[Task] = set()
        self._fleet_wide: set[Task] = set()  # even a node that closes can help these
        self.until: dict[Task, Until] = {}  # for those that wait on more than room
        self._entangled = Entanglements(inventory)
        self._entangled_as: dict[Task, Workload] = {}
        self._claims = Claims(inventory)
        self._lines_of: dict[Claim, set[Line]] = {}
        self._preempting = Preemptors(inventory)
        self.has_spared = False  # a replica that was just evicted, and may be again after an input
        self._gates: dict[str, Gate] = {}
        self.held: dict[Task, str] = {}  # each with the name of its gate
        self._awake: set[Task] = set()
        self._heap: list[tuple[Place, int, Line | Gate | None]] = []
        self._tickets = count()

    @property
    def is_awake(self) -> bool:
        return bool(self._heap)

    def replace(self, workload: str, needs: dict[Task, Need], wake: bool = True) -> None:
        """Make these the workload's tasks."""
        for task in self.tasks.pop(workload, ()):
            self.counts[task.cause] -= 1
            self._leave(task)
        if needs:
            self.tasks[workload] = list(needs)
            for task, need in needs.items():
                self.counts[task.cause] += 1
                self._join(task, need)
            if wake:
                self.wake(task for task in needs if task in self._filed)

    def _join(self, task: Task, need: Need) -> None:
        if need.like is not None:
            turn = turn_of(task, need)
            self._likeness[task] = turn, need.like
            alike = self._alike.setdefault(need.like, [])
            insort(alike, (turn, need), key=itemgetter(0))
            if alike[0][0] is not turn:
                return
            if len(alike) > 1:
                self._unfile(alike[1][0].task)
        self._file(task, need)

    def _leave(self, task: Task) -> None:
        """The next one like it is tried in its place."""
        if was_filed := task in self._filed:
            self._unfile(task)
        if task in self._likeness:
            turn, like = self._likeness.pop(task)
            alike = self._alike[like]
            del alike[bisect_left(alike, turn, key=itemgetter(0))]
            if not alike:
                del self._alike[like]
            elif was_filed:
                self._file(alike[0][0].task, alike[0][1])
                self.wake([alike[0][0].task])

    def _line_of(self, wanted: Workload, least: int) -> Line:
        spec = wanted.spec
        key = (
            self._inventory.scope_key(wanted),
            spec.needs,
            spec.gpu,
            spec.exact,
            spec.profile,
            least,
        )
        if key not in self._lines:
            line = self._lines[key] = Line(key, wanted, least)
            if is_volatile(self._inventory, wanted):
                self._volatile.add(line)
            if spec.template.need("disk"):
                self._needing_disk.add(line)
        return self._lines[key]

    def _file(self, task: Task, need: Need) -> None:
        inventory = self._inventory
        wanted = replace(need.wanted)
        spec = wanted.spec
        line = self._line_of(wanted, need.least)
        claim = self._claims.join(task, wanted, need)
        filed = self._filed[task] = _Filed(turn_of(task, need), line, wanted, claim)
        line.add(filed.turn, claim)
        self._lines_of.setdefault(claim, set()).add(line)
        if spec.preempt:
            self._preempting.add(task, wanted, line)
        for match in own_matches(spec.affinity, spec.spread):
            self._by_match.add_to(match, task)
        if task.node:
            self._by_node.setdefault(task.node, set()).add(task)
        is_tied = inventory.rules.ties(wanted.name) is not UNTIED
        if is_tied:
            self._tied.add(task)
        if is_tied or spec.replicas == "all" or asked(_OF_PEERS, inventory, wanted):
            self._fleet_wide.add(task)

    def _unfile(self, task: Task) -> None:
        turn, line, wanted, claim = self._filed.pop(task)
        line.remove(turn, claim)
        self._claims.leave(task, claim)
        if not claim.tasks:
            del self._lines_of[claim]
        elif claim not in line.turns:
            self._lines_of[claim].remove(line)
        self._preempting.discard(task)
        if not line.turns:
            del self._lines[line.key]
            self._volatile.discard(line)
            self._needing_disk.discard(line)
        for match in own_matches(wanted.spec.affinity, wanted.spec.spread):
            self._by_match.remove_from(match, task)
        if task.node:
            self._by_node[task.node].remove(task)
            if not self._by_node[task.node]:
                del self._by_node[task.node]
        self._tied.discard(task)
        self._fleet_wide.discard(task)
        self._awake.discard(task)
        self._sated.discard(task)
        self.hold(task, None, turn)
        if self.until.pop(task, None):
            self._entangled.discard(self._entangled_as.pop(task))

    def sleep(self, task: Task, until: Until) -> None:
        """Say what a task that was just tried now waits for."""
        if until is Until.ROOM or task not in self._filed:
            return
        if until is Until.NODES_CHANGE:
            self._sated.add(task)
        else:
            self.until[task] = until
            self._entangled_as[task] = workload = self._inventory.workloads[task.workload]
            self._entangled.add(workload)

    def hold(self, task: Task, budget: str | None, turn: Turn | None = None) -> None:
        """Say which named budget, if any, held back a task that was just tried."""
        if budget == self.held.get(task) or (turn is None and task not in self._filed):
            return
        turn = turn or self._filed[task].turn
        if (name := self.held.pop(task, None)) is not None:
            turns = self._gates[name].turns
            del turns[bisect_left(turns, turn)]
            if not turns:
                del self._gates[name]
        if budget is not None:
            self.held[task] = budget
            insort(self._gates.setdefault(budget, Gate(budget)).turns, turn)

    def wake(self, tasks: Iterable[Task]) -> None:
        for task in tasks - self._awake if isinstance(tasks, set) else tasks:
            if task not in self._awake:
                self._awake.add(task)
                heappush(self._heap, (self._place_of(task), next(self._tickets), None))

    def _place_of(self, task: Task) -> Place:
        filed = self._filed[task]
        return place_of(filed.turn, filed.claim)

    def pop(self) -> Task | None:
        """The first task that is worth trying."""
        while self._heap:
            place, ticket, source = heappop(self._heap)
            if source is None:
                task = self._from_awake(place)
            elif ticket != source.ticket:
                continue
            elif isinstance(source, Gate):
                task = self._from_gate(source, place[-1])
            else:
                task = self._from_line(source, place)
            if task:
                self._awake.discard(task)
                self._sated.discard(task)
                if self._preempting and not self._preempting.is_worth_trying(task):
                    continue
                if self._has_room_for_all(self._filed[task].line) or self._may_evict(task):
                    return task
        return None

    def _is_current(self, turn: Turn) -> bool:
        return turn.task in self._filed and self._filed[turn.task].turn == turn

    def _from_awake(self, place: Place) -> Task | None:
        task = place[-1].task
        if not (self._is_current(place[-1]) and task in self._awake):
            return None
        if (now := self._place_of(task)) > place:
            heappush(self._heap, (now, next(self._tickets), None))
            return None
        return task

    def _from_gate(self, gate: Gate, turn: Turn) -> Task | None:
        if not self._is_open(gate):
            return None
        self._queue_gate(gate, bisect_right(gate.turns, turn))
        return turn.task if self._is_current(turn) else None

    def _from_line(self, line: Line, place: Place) -> Task | None:
        if (now := line.next_place()) and not self._still_has_room(line):
            return None
        if now is None or now > place:
            self._queue_line(line, now)
            return None
        turn, _, wanted, claim = self._filed[now[-1].task]
        is_barred = are_all_barred = self._is_barred(line, turn.task, wanted)
        if is_barred and claim.jobs:  # those behind it are barred too, unless they may end sooner
            soonest = replace(wanted, spec=claim.shortest_job())
            are_all_barred = self._is_barred(line, turn.task, soonest)
        line.passed[claim] = None if are_all_barred else turn
        self._queue_line(line, line.next_place())
        return None if is_barred or turn.task in self._sated else turn.task

    def _is_barred(self, line: Line, task: Task, wanted: Workload) -> bool:
        """Whether all the room that has come is held against a waiting request."""
        inventory = self._inventory
        is_new = task.cause is Cause.WAIT and task.workload not in inventory.workloads
        is_plain = is_new and wanted.spec.replicas != "all" and wanted.spec.pin is None
        if not (inventory.reservations and is_plain) or line.is_hopeful_anywhere:
            return False
        ahead = barring(inventory, wanted)
        return not any(has_room_beside(node, line.like, ahead) for node in line.hopeful)

    def _may_evict(self, task: Task) -> bool:
        _, _, wanted, claim = self._filed[task]
        return wanted.spec.preempt or not claim.standing.is_beyond_guarantee

    def _queue_line(self, line: Line, place: Place | None) -> None:
        if place:
            line.ticket = next(self._tickets)
            heappush(self._heap, (place, line.ticket, line))
        else:
            line.end_round()

    def _begin_round(self, line: Line) -> None:
        line.passed.clear()
        self._queue_line(line, line.next_place())

    def _queue_gate(self, gate: Gate, index: int) -> None:
        if index < len(gate.turns):
            gate.ticket = next(self._tickets)
            heappush(self._heap, (self._place_of(gate.turns[index].task), gate.ticket, gate))

    def _follow_quotas(self, shift: Shift) -> None:
        for claim in shift.changed:
            for line in self._lines_of[claim]:
                line.follow(claim)
        if shift.has_risen:
            self._heap = [(self._risen(*entry), *entry[1:]) for entry in self._heap]
            heapify(self._heap)
        for claim in shift.eased:
            self.wake(claim.tasks)
        for line in {line for claim in shift.unblocked for line in self._lines_of[claim]}:
            line.is_hopeful_anywhere = True
            self._begin_round(line)
        for claim in shift.unblocked:  # what these wait for may have come while they were blocked
            self.wake(claim.tasks & self._fleet_wide)
        if shift.has_moved and len(self._claims) > 1:  # some may now be ahead of a reservation
            names = {name for each in self._inventory.reservations.values() for name in each.holds}
            self._offer(self._named(names), self._lines.values())

    def _risen(self, place: Place, ticket: int, source: Line | Gate | None) -> Place:
        if isinstance(source, Line):
            return (ticket == source.ticket and source.next_place()) or place
        return self._place_of(place[-1].task) if self._is_current(place[-1]) else place

    def _named(self, names: Iterable[str]) -> set[Node]:
        return set(filter(None, map(self._inventory.fleet.by_name.get, names)))

    def _wake_evictors(self, changes: Changes) -> None:
        """Room that is too little by itself may now be enough with a victim's."""
        inventory = self._inventory
        is_budgeted = any(map(inventory.budgets.of, changes.reported))
        is_updated = not changes.created.union(changes.waits).issuperset(changes.workloads)
        is_eased = changes.freed or changes.nodes or changes.unreserved or is_budgeted or is_updated
        if self.has_spared and changes.workloads:
            self.has_spared, is_eased = False, True
        if is_eased:
            for tasks in self._preempting.hopeful():
                self.wake(tasks)
        if is_eased or changes.booked:
            for claim in self._claims.reclaiming():
                self.wake(claim.tasks)

    def _is_open(self, gate: Gate) -> bool:
        _, most, unavailable = self._inventory.budgets.named(gate.budget)
        return unavailable < most

    def _open_gates(self, changes: Changes) -> None:
        inventory = self._inventory
        residents = (
            r.workload for node in changes.flipped for r in inventory.fleet.bookings_on(node)
        )
        names = set(self._gates) if changes.relabelled else set()
        for workload in {*changes.reported, *residents, *(r.workload for r in changes.freed)}:
            names.update(inventory.budgets.names_over(workload))
        for name in changes.workloads:
            changed = inventory.workloads.get(name)
            names.update(inventory.budgets.names_over(changed) if changed else self._gates)
        for name in names & self._gates.keys():
            self._queue_gate(self._gates[name], 0)
            _, most, unavailable = inventory.budgets.named(name)
            if unavailable == most:  # one that is starting can go, as it is unavailable already
                short = (each.name for each in inventory.budgets.short_in(name))
                tasks = (task for each in short for task in self.tasks.get(each, ()))
                self.wake(task for task in tasks if task in self.held)

    def _has_room_for_all(self, line: Line) -> bool:
        return line.least < 2 or self._inventory.fit(line.like).slots() >= line.least

    def _still_has_room(self, line: Line) -> bool:
        if line.is_hopeful_anywhere and self._inventory.fit(line.like).slots() >= line.least:
            return True
        if line.is_hopeful_anywhere or not self._has_room_for_all(line):
            line.end_round()
        failed = self._inventory.scope(line.like).failed
        while line.hopeful:
            node = next(iter(line.hopeful))
            if node.row >= 0 and not failed[node.row] and has_room(node, line.like):
                return True
            line.hopeful.remove(node)
        return False

    def depends_on_arrival(self, workload: Workload) -> bool:
        """Whether booking a new workload could wake anything."""
        if not self.tasks:
            return False
        concerned = self._entangled.concerned(
            workload.name, workload.labels, workload.spec.template
        )
        return bool(
            self._volatile
            or (self.has_spared and self._preempting)
            or self._inventory.quotas.stored
            or (self._gates and self._inventory.budgets.names_over(workload))
            or self._by_match.matching(workload.labels)
            or (self._tied and self._inventory.rules.ties(workload.name) is not UNTIED)
            or (self.until and any(concerned))
        )

    def depends_on_reading(self, node: Node) -> bool:
        """Whether the node's next reading could wake anything."""
        return bool(self.tasks) and bool(
            self._volatile
            or self._needing_disk
            or Until.ANYTHING_IS_FREED in self.until.values()
            or node.name in self._by_node
            or node in self._inventory.fleet.disk.overdrawn
            or any(self._updates_on(node))
        )

    def notice(self, changes: Changes) -> None:
        """Wake what the changes could help."""
        if not self.tasks:
            return
        if shift := self._claims.follow():
            self._follow_quotas(shift)
        if self._preempting or self._inventory.quotas.guaranteed:
            self._wake_evictors(changes)
        if changes.unreserved:
            self.wake(self._sated)
        opened = {replica.node for replica in changes.freed}.union(
            changes.nodes, self._named(changes.unreserved)
        )
        remeasured = {n for n, old in changes.readings.items() if n.reading.differs_from(old)}
        roomier_disks = self._roomier_disks(changes)
        self._offer(opened, self._lines.values())
        self._offer(remeasured.union(r.node for r in changes.booked), self._volatile)
        for node, was_overdrawn in roomier_disks.items():
            self._offer({node}, self._lines.values() if was_overdrawn else self._needing_disk)
        if changes.nodes:
            self.wake(self._fleet_wide)
            self.wake(self.until)
            self.wake(self._sated)
        elif remeasured:
            lists = (turns for line in self._volatile for turns in line.turns.values())
            volatile = (turn.task for turns in lists for turn in turns)
            self.wake(self._fleet_wide.intersection(volatile))
        for node in opened.union(roomier_disks):
            self._wake_residents(node)
        if self._volatile:
            updates = (task for node in remeasured for task in self._updates_on(node))
            self.wake(task for task in updates if self._filed[task].line in self._volatile)
        self._wake_peers(changes)
        if self._gates:
            self._open_gates(changes)
        if self.until:
            is_any_freed = bool(changes.freed or changes.unreserved or roomier_disks)
            self._wake_entangled(changes, is_any_freed)

    def _wake_entangled(self, changes: Changes, is_any_freed: bool) -> None:
        for workload in self._entangled.concerned_by(changes):
            self.wake(task for task in self.tasks.get(workload.name, ()) if task in self.until)
        if is_any_freed:
            self.wake(t for t, until in self.until.items() if until is Until.ANYTHING_IS_FREED)

    def _roomier_disks(self, changes: Changes) -> dict[Node, bool]:
        """The nodes whose reading freed some disk, and whether they had been overdrawn."""
        found = {}
        for node, old in changes.readings.items():
            if old.disk_free is not None:
                used = self._inventory.fleet.disk_in_use_at(node, old)
                if used > node.in_use("disk"):
                    found[node] = used > node.allocatable.get("disk", used)
        return found

    def _offer(self, changed: set[Node], lines: Collection[Line]) -> None:
        nodes = [n for n in changed if n.row >= 0 and n.online and not n.description.cordoned]
        if not nodes:
            return
        for line in lines:
            if hopeful := [node for node in nodes if has_room(node, line.like)]:
                line.hopeful.update(hopeful)
                self._begin_round(line)

    def _wake_residents(self, node: Node) -> None:
        """A drain may wait for another replica to leave, and an update for room to grow in."""
        self.wake(self._by_node.get(node.name, ()))
        self.wake(self._updates_on(node))

    def _updates_on(self, node: Node) -> Iterator[Task]:
        """The waits of workloads that are on the node, and so need no more room to stay."""
        for replica in self._inventory.fleet.replicas_on[node] if self.counts[Cause.WAIT] else ():
            if tasks := self.tasks.get(replica.workload.name):
                yield from (t for t in tasks if t.cause is Cause.WAIT and t in self._filed)

    def _wake_peers(self, changes: Changes) -> None:
        inventory = self._inventory
        redescribed = [r for node in changes.nodes for r in inventory.fleet.bookings_on(node)]
        for workload in {replica.workload for replica in (*changes.booked, *changes.freed)}:
            for labels in changes.labels_of(workload):
                for watching in self._by_match.matching(labels):
                    self.wake(watching)
            if self._tied and inventory.rules.ties(workload.name) is not UNTIED:
                self.wake(self._tied)
        gone = {r.template.key: r.template for r in (*changes.freed, *redescribed)}.values()
        for match in {entry.match for template in gone for entry in template.avoids}:
            self.wake(t for t, filed in self._filed.items() if matches(match, filed.wanted.labels))
