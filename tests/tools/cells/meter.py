"""What processes and servers have used. It needs Linux."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

from placerd.bench.daemon_process import DaemonProcess
from placerd.local import KafkaServer
from placerd_consumers.topics import STATE_TOPIC
from tests.support.redis_cluster import RedisCluster

Cost = Mapping[str, float]
"""Processor seconds of `leader`, `survey`, `standby`, `kafka` and `redis`, and the bytes written
to the `topics` that are kept and to the `copy`."""


def own_seconds(pid: int) -> float:
    """By the clock that clock_getcpuclockid(3) names, as /proc counts only hundredths."""
    return time.clock_gettime(~pid << 3 | 2)


def forked_seconds(pid: int) -> float:
    """Of its children, whether they have ended or not."""
    process = psutil.Process(pid)

    def of_ended() -> float:
        times = process.cpu_times()
        return times.children_user + times.children_system

    while True:  # until no child has ended between the readings
        with suppress(OSError):
            ended = of_ended()
            running = sum(own_seconds(child.pid) for child in process.children())
            if of_ended() == ended:
                return ended + running


class Turn(NamedTuple):
    seconds: float
    cost: Cost

    def per_second(self) -> Cost:
        return {part: amount / self.seconds for part, amount in self.cost.items()}

    def beyond(self, rest: Cost, events: float) -> Cost:
        """For each event, what was used beyond `rest` a second."""
        return {p: (amount - rest[p] * self.seconds) / events for p, amount in self.cost.items()}


class Meter(NamedTuple):
    kafka: KafkaServer
    cluster: RedisCluster
    leaders: Sequence[DaemonProcess] = ()
    standbys: Sequence[DaemonProcess] = ()

    async def during(self, work: Awaitable[object]) -> Turn:
        started, before, sizes = time.perf_counter(), self._seconds(), self._segments()
        await work
        cost = {part: seconds - before[part] for part, seconds in self._seconds().items()}
        cost |= {"topics": 0, "copy": 0}
        for (partition, name), size in self._segments().items():
            part = "copy" if partition.endswith(f".{STATE_TOPIC}-0") else "topics"
            cost[part] += size - sizes[partition, name]
        return Turn(time.perf_counter() - started, cost)

    def table_bytes(self) -> int:
        """Redis's records, without the journal, whose size follows the load."""
        return sum(
            primary.memory_usage(key, samples=0)
            for primary in self.cluster.admins
            for key in primary.scan_iter("*:table:*")
        )

    def _seconds(self) -> dict[str, float]:
        leaders = [each.child.process.pid for each in self.leaders]
        primaries = [each.pid for each in self.cluster.nodes]
        return {
            "leader": sum(map(own_seconds, leaders)),
            "survey": sum(map(forked_seconds, leaders)),
            "standby": sum(own_seconds(each.child.process.pid) for each in self.standbys),
            "kafka": own_seconds(self.kafka.pid),
            "redis": sum(own_seconds(pid) + forked_seconds(pid) for pid in primaries),
        }

    def _segments(self) -> dict[tuple[str, str], int]:
        """A trimmed segment stays for a minute, under a longer name."""
        sizes: dict[tuple[str, str], int] = defaultdict(int)
        for file in self.kafka.folder.glob("data/placerd.*/*.log*"):
            with suppress(FileNotFoundError):
                sizes[file.parent.name, file.name.partition(".")[0]] = file.stat().st_size
        return sizes
