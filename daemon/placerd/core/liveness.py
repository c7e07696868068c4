"""When a node has been silent too long, and when an offline one counts as lost.

Both are measured on the listening clock of the node's heartbeat partition, which runs only while
the daemon is reading that partition and is up to date. So its own troubles expire nobody.
"""

from dataclasses import dataclass, field

from placerd.core.news import News
from placerd.core.state import State
from placerd.core.timers import Timers
from placerd.model.times import milliseconds
from placerd.placement.hosts import Host

_MASS_OUTAGE_PERCENT = 55
_MASS_OUTAGE_NODES = 3


def is_mass_outage(offline: int, nodes: int) -> bool:
    return offline >= _MASS_OUTAGE_NODES and offline * 100 > _MASS_OUTAGE_PERCENT * nodes


@dataclass(slots=True)
class _Partition:
    clock_ms: int = 0
    timers: Timers[str] = field(default_factory=Timers)
    # Between ticks the clock is behind, so what happens then is dated at the next: never early.
    just_heard: set[Host] = field(default_factory=set)
    just_offline: set[Host] = field(default_factory=set)


class Liveness:
    """With `is_replay`, there is one listening clock and it is the cell's own."""

    def __init__(self, state: State, is_replay: bool) -> None:
        self._state = state
        self._is_replay = is_replay
        self._partitions: dict[int, _Partition] = {}
        self._partition_of: dict[Host, _Partition] = {}
        self._heard_ms: dict[Host, int] = {}
        self._offline_ms: dict[Host, int] = {}
        self.offline: set[Host] = {host for host in state.fleet.hosts if not host.online}
        self.is_mass_outage = is_mass_outage(len(self.offline), len(state.fleet))
        self.lost: set[Host] = set()
        self.lost_or_found: set[Host] = set()  # for the reader to empty
        for host in state.fleet.hosts:
            partition = self._partition_of[host] = self._partition(host.reading.partition)
            if not host.node.silent:
                partition.just_heard.add(host)
            if not host.online:
                partition.just_offline.add(host)

    def _partition(self, number: int) -> _Partition:
        return self._partitions.get(number) or self._partitions.setdefault(number, _Partition())

    def hear(self, host: Host) -> None:
        partition, earlier = self._partition(host.reading.partition), self._partition_of.get(host)
        if partition is not earlier:
            self._forget(host)
            self._partition_of[host] = partition
            if not host.online:
                self.offline.add(host)
                self._start_delay(host)
        if self._is_replay:
            self._heard_ms[host] = host.reading.seen_ms
            self._arm(host)
        else:
            self._heard_ms.pop(host, None)
            partition.just_heard.add(host)

    def _forget(self, host: Host) -> None:
        self._end_delay(host)
        self.offline.discard(host)
        self._heard_ms.pop(host, None)
        if partition := self._partition_of.pop(host, None):
            partition.just_heard.discard(host)

    def _end_delay(self, host: Host) -> None:
        self._offline_ms.pop(host, None)
        if partition := self._partition_of.get(host):
            partition.just_offline.discard(host)
        self._set_lost(host, False)

    def _start_delay(self, host: Host) -> None:
        self._end_delay(host)
        if self._is_replay:
            self._offline_ms[host] = self._state.now_ms
            self._arm(host)
        else:
            self._partition_of[host].just_offline.add(host)

    def _set_lost(self, host: Host, is_lost: bool) -> None:
        if is_lost != (host in self.lost):
            self.lost ^= {host}
            self.lost_or_found.add(host)

    def notice(self, news: News) -> None:
        for host in news.hosts:
            if host.row < 0:
                self._forget(host)
            elif host.online:
                self.offline.discard(host)
                self._end_delay(host)
            elif host not in self.offline:
                self.offline.add(host)
                self._start_delay(host)
        if self.is_mass_outage != is_mass_outage(len(self.offline), len(self._state.fleet)):
            self.is_mass_outage = not self.is_mass_outage
            for host in self.offline:
                self._start_delay(host)
        if "policy" in news.settings:
            for host in self._state.fleet.sorted_hosts():
                self._judge(host)

    def listened(self, number: int, elapsed_ms: int) -> None:
        partition = self._partition(number)
        partition.clock_ms += elapsed_ms
        for hosts, dates in (
            (partition.just_heard, self._heard_ms),
            (partition.just_offline, self._offline_ms),
        ):
            for host in hosts:
                dates[host] = partition.clock_ms
                self._arm(host)
            hosts.clear()
        self._expire(partition)

    def follow_replay(self) -> bool:
        """Bring a replay's listening clock up to the cell's. Whether any timer was due."""
        partition = self._partition(0)
        partition.clock_ms = self._state.now_ms
        return self._expire(partition)

    def next_replay_ms(self) -> int | None:
        return self._partition(0).timers.next_ms()

    def _expire(self, partition: _Partition) -> bool:
        due = partition.timers.pop_due(partition.clock_ms)
        for name in due:
            if host := self._state.fleet.by_name.get(name):
                self._judge(host)
        return bool(due)

    def _silent_at_ms(self, host: Host) -> int | None:
        heard_ms, timeout_s = self._heard_ms.get(host), self._state.policy.heartbeat_timeout_s
        return None if heard_ms is None or not timeout_s else heard_ms + milliseconds(timeout_s) + 1

    def _lost_at_ms(self, host: Host) -> int | None:
        offline_ms = self._offline_ms.get(host)
        if offline_ms is None or self.is_mass_outage:
            return None
        return offline_ms + milliseconds(self._state.policy.replace_after_s)

    def _judge(self, host: Host) -> None:
        clock_ms = self._partition_of[host].clock_ms
        silent_at_ms, lost_at_ms = self._silent_at_ms(host), self._lost_at_ms(host)
        if silent_at_ms is not None or not self._state.policy.heartbeat_timeout_s:
            is_silent = silent_at_ms is not None and silent_at_ms <= clock_ms
            if is_silent != host.node.silent:
                self._state.set_node(host, host.node._replace(silent=is_silent))
        self._set_lost(host, lost_at_ms is not None and lost_at_ms <= clock_ms)
        self._arm(host)

    def _arm(self, host: Host) -> None:
        """A timer that fires too early is set again, so a heartbeat need not move it."""
        timers = self._partition_of[host].timers
        if not host.node.silent and (due_ms := self._silent_at_ms(host)) is not None:
            timers.set_by(host.name, due_ms)
        if host not in self.lost and (due_ms := self._lost_at_ms(host)) is not None:
            timers.set_by(host.name, due_ms)
