"""When a node has been silent too long, and when an offline one counts as lost.

Both are measured on the listening clock of the node's heartbeat partition, which runs only while
the daemon is reading that partition and is up to date. So its own troubles expire nobody.
"""

from copy import copy
from dataclasses import dataclass, field
from itertools import chain

from placerd.core.changes import Changes
from placerd.core.flapping import steady_at_ms
from placerd.core.state import State
from placerd.core.timers import Timers
from placerd.model.policy import Policy
from placerd.model.times import milliseconds
from placerd.state.fleet import Fleet
from placerd.state.nodes import Node

_MASS_OUTAGE_PERCENT = 55
_MASS_OUTAGE_NODES = 3


def outage(fleet: Fleet) -> tuple[int, int]:
    """How many nodes are offline, of how many. A cordoned node that runs nothing is neither."""
    rows = fleet.all
    counts = ~fleet.cordoned[rows]
    for row in (~counts & (fleet.load[rows] > 0)).nonzero()[0].tolist():
        node = fleet.nodes[row]
        is_running = any(not each.status.is_stopped for each in fleet.replicas_on[node])
        counts[row] = is_running or bool(fleet.old_ends_on[node])
    return int((counts & fleet.offline[rows]).sum()), int(counts.sum())


def is_mass_outage(fleet: Fleet) -> bool:
    offline, nodes = outage(fleet)
    return offline >= _MASS_OUTAGE_NODES and offline * 100 > _MASS_OUTAGE_PERCENT * nodes


def may_change_outage(changes: Changes) -> bool:
    bookings = chain(changes.booked, changes.freed, changes.stopped_or_resumed)
    return bool(changes.nodes) or any(replica.node.description.cordoned for replica in bookings)


class Outlook:
    """Which nodes are lost. As it stands, that never changes."""

    def __init__(self, lost: set[Node]) -> None:
        self.lost = lost
        self.lost_or_found: set[Node] = set()  # for the reader to empty

    def notice(self, changes: Changes) -> None:
        pass

    def catch_up(self) -> bool:
        """Whether that may have changed the state."""
        return False

    def fork(self) -> "Outlook":
        """A copy, for a dry run to use up."""
        return Outlook(set(self.lost))


@dataclass(slots=True)
class _Partition:
    clock_ms: int = 0
    timers: Timers = field(default_factory=Timers)
    # Between ticks the clock is behind, so what happens then is dated at the next: never early.
    just_heard: set[Node] = field(default_factory=set)
    just_offline: set[Node] = field(default_factory=set)

    def fork(self) -> "_Partition":
        return _Partition(
            self.clock_ms, self.timers.copy(), {*self.just_heard}, {*self.just_offline}
        )


class Liveness(Outlook):
    """With `is_replay`, there is one listening clock and it is the cell's own."""

    def __init__(self, state: State, is_replay: bool) -> None:
        super().__init__(set())
        state.lost = self.lost
        self._state = state
        self._is_fork = False
        self._is_replay = is_replay
        self._partitions: dict[int, _Partition] = {}
        self._partition_of: dict[Node, int] = {}
        self._heard_ms: dict[Node, int] = {}
        self._offline_ms: dict[Node, int] = {}
        self.offline: set[Node] = {node for node in state.fleet.nodes if not node.online}
        self.is_mass_outage = is_mass_outage(state.fleet)
        self._flapping: set[Node] = set()
        self._holds = Timers()  # on the cell's clock
        for node in state.fleet.nodes:
            if node.description.flapping:
                self._hold(node)
            self._partition_of[node] = node.reading.partition
            partition = self._partition(node.reading.partition)
            if not node.description.silent:
                partition.just_heard.add(node)
            if not node.online:
                partition.just_offline.add(node)

    def _partition(self, number: int) -> _Partition:
        return self._partitions.get(number) or self._partitions.setdefault(number, _Partition())

    def hear(self, node: Node) -> None:
        number = node.reading.partition
        partition = self._partition(number)
        if number != self._partition_of.get(node):
            self._forget(node)
            self._partition_of[node] = number
            if not node.online:
                self.offline.add(node)
                self._start_delay(node)
        if self._is_replay:
            self._heard_ms[node] = node.reading.seen_ms
            self._arm(node)
        else:
            self._heard_ms.pop(node, None)
            partition.just_heard.add(node)

    def _hold(self, node: Node) -> None:
        """A flapping node counts as lost while it is up, as its agent can then stop what leaves."""
        is_flapping = node.description.flapping and node.row >= 0
        (self._flapping.add if is_flapping else self._flapping.discard)(node)
        self._holds.set(node.name, steady_at_ms(node, self._state.policy) if is_flapping else None)
        if node.online:
            self._set_lost(node, self._is_fled(node))

    def _is_fled(self, node: Node) -> bool:
        return node in self._flapping and node.online and not self.is_mass_outage

    def _end_holds(self) -> bool:
        state = self._state
        due = self._holds.pop_due(state.now_ms)
        for node in filter(None, map(state.fleet.by_name.get, due)):
            if (due_ms := steady_at_ms(node, state.policy)) is not None and due_ms <= state.now_ms:
                state.describe_node(node, node.description._replace(flapping=False))
        return bool(due)

    def _forget(self, node: Node) -> None:
        self._end_delay(node)
        self.offline.discard(node)
        self._heard_ms.pop(node, None)
        if (number := self._partition_of.pop(node, None)) is not None:
            self._partitions[number].just_heard.discard(node)

    def _end_delay(self, node: Node) -> None:
        self._offline_ms.pop(node, None)
        if (number := self._partition_of.get(node)) is not None:
            self._partitions[number].just_offline.discard(node)
        self._set_lost(node, node.row >= 0 and self._is_fled(node))

    def _start_delay(self, node: Node) -> None:
        self._end_delay(node)
        if self._is_replay:
            self._offline_ms[node] = self._state.now_ms
            self._arm(node)
        else:
            self._partitions[self._partition_of[node]].just_offline.add(node)

    def _set_lost(self, node: Node, is_lost: bool) -> None:
        if is_lost != (node in self.lost):
            self.lost ^= {node}
            self.lost_or_found.add(node)

    def notice(self, changes: Changes) -> None:
        for node in changes.nodes:
            if node.description.flapping or node in self._flapping:
                self._hold(node)
            if node.row < 0:
                self._forget(node)
            elif node.online:
                self.offline.discard(node)
                self._end_delay(node)
            elif node not in self.offline:
                self.offline.add(node)
                self._start_delay(node)
        unsteady = len(self.offline) + len(self._flapping)
        may_change = self.is_mass_outage or unsteady >= _MASS_OUTAGE_NODES
        may_change = may_change and may_change_outage(changes)
        if may_change and self.is_mass_outage != is_mass_outage(self._state.fleet):
            self.is_mass_outage = not self.is_mass_outage
            for node in self.offline:
                self._start_delay(node)
            for node in [*self._flapping]:
                self._hold(node)
        if Policy in changes.settings:
            for node in [*self._flapping]:
                self._hold(node)
            for node in self._state.fleet.sorted_nodes():
                self._judge(node)

    def listened(self, number: int, elapsed_ms: int, behind_ms: int = 0) -> bool:
        """Whether any timer was due. Agents rely on a delay counting no time before its start."""
        partition = self._partition(number)
        partition.clock_ms += elapsed_ms
        self._date_heard(partition)
        for node in partition.just_offline:
            self._offline_ms[node] = partition.clock_ms + behind_ms
            self._arm(node)
        partition.just_offline.clear()
        return self._expire(partition)

    def _date_heard(self, partition: _Partition) -> None:
        """Near timers are put off. After a takeover, all would otherwise fall due in one step."""
        timers, now_ms = partition.timers, partition.clock_ms
        timeout_ms = milliseconds(self._state.policy.heartbeat_timeout_s)
        soon_ms, latest_ms = now_ms + timeout_ms // 2, now_ms + timeout_ms + 1
        for node in partition.just_heard:
            self._heard_ms[node] = now_ms
            if (due_ms := timers.due_ms.get(node.name)) is not None and node.online:
                if due_ms < soon_ms:
                    timers.set(node.name, None)
                elif due_ms <= latest_ms:
                    continue  # it is armed, and will be judged in time
            self._arm(node)
        partition.just_heard.clear()

    def catch_up(self) -> bool:
        """Bring a replay's listening clock up to the cell's, or date what a fork heard at once."""
        if self._flapping and self._end_holds():
            return True
        if self._is_replay:
            partition = self._partition(0)
            partition.clock_ms = self._state.now_ms
            return self._expire(partition)
        return self._is_fork and any(self.listened(n, 0) for n in sorted(self._partitions))

    def fork(self) -> "Liveness":
        other = copy(self)
        for name, value in vars(self).items():
            if isinstance(value, dict | set):
                setattr(other, name, value.copy())
        other._partitions = {number: each.fork() for number, each in self._partitions.items()}
        other._holds = self._holds.copy()
        other._is_fork = True
        return other

    def next_replay_ms(self) -> int | None:
        dues = self._partition(0).timers.next_ms(), self._holds.next_ms()
        return min((due_ms for due_ms in dues if due_ms is not None), default=None)

    def _expire(self, partition: _Partition) -> bool:
        due = partition.timers.pop_due(partition.clock_ms)
        for name in due:
            if node := self._state.fleet.by_name.get(name):
                self._judge(node)
        return bool(due)

    def _silent_at_ms(self, node: Node) -> int | None:
        heard_ms, timeout_s = self._heard_ms.get(node), self._state.policy.heartbeat_timeout_s
        return None if heard_ms is None or not timeout_s else heard_ms + milliseconds(timeout_s) + 1

    def _lost_at_ms(self, node: Node) -> int | None:
        offline_ms = self._offline_ms.get(node)
        if offline_ms is None or self.is_mass_outage:
            return None
        return offline_ms + milliseconds(self._state.policy.replace_after_s)

    def _judge(self, node: Node) -> None:
        clock_ms = self._partitions[self._partition_of[node]].clock_ms
        silent_at_ms, lost_at_ms = self._silent_at_ms(node), self._lost_at_ms(node)
        if silent_at_ms is not None or not self._state.policy.heartbeat_timeout_s:
            is_silent = silent_at_ms is not None and silent_at_ms <= clock_ms
            if is_silent != node.description.silent:
                self._state.describe_node(node, node.description._replace(silent=is_silent))
                if node.online:
                    self._state.give_another_try(node)
        is_overdue = lost_at_ms is not None and lost_at_ms <= clock_ms
        self._set_lost(node, is_overdue or self._is_fled(node))
        self._arm(node)

    def _arm(self, node: Node) -> None:
        """A timer that fires too early is set again, so a heartbeat need not move it."""
        timers = self._partitions[self._partition_of[node]].timers
        if not node.description.silent and (due_ms := self._silent_at_ms(node)) is not None:
            timers.set_by(node.name, due_ms)
        if node not in self.lost and (due_ms := self._lost_at_ms(node)) is not None:
            timers.set_by(node.name, due_ms)
