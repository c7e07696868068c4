"""One cell under load: its daemon, a fleet that keeps reporting, and ways to send and time."""

import asyncio
import secrets
import tempfile
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count, cycle, islice
from pathlib import Path
from time import perf_counter
from typing import Any, NoReturn, Self

import orjson
from redis.asyncio import Redis

from placerd.bench import shapes
from placerd.bench.audit import Audit, AuditFailed
from placerd.bench.daemon_process import DaemonProcess
from placerd.bench.shapes import Job, Mix
from placerd.client import Client
from placerd.local import KafkaServer, RedisServer, Servers
from placerd.model.values import Json
from placerd_consumers import Connection, Reader, Record, Writer

HEARTBEAT_EVERY_S = 10
_HEARTBEAT_TICK_S = 0.05
_LINGER_S = 0.005  # as Kafka's own producer waits; it counts as latency
_STALL_S = 120
_PAUSE_BETWEEN_PROBES_S = 0.01
_FILLED_AT_ONCE = 25_000


Until = Callable[[], Coroutine[Any, Any, float]]
"""Gives the time at which it ended."""


async def _nothing() -> float:
    return 0


async def _falling_due(per_s: float, tick_s: float = _HEARTBEAT_TICK_S) -> AsyncIterator[range]:
    """At each tick, the numbers of the events that have fallen due at this rate."""
    started, sent = perf_counter(), 0
    while per_s:
        await asyncio.sleep(tick_s - (perf_counter() - started) % tick_s)
        due = int((perf_counter() - started) * per_s) + 1
        yield range(sent, due)
        sent = due


class Rig:
    """While it measures it only counts answers. They are parsed and audited afterwards."""

    def __init__(self, servers: Servers, nodes: int, folder: Path, stack: AsyncExitStack) -> None:
        self.servers, self.nodes = servers, nodes
        self.audit = Audit()
        self.is_silent: Callable[[int], bool] = lambda node: False
        self.is_resting = False  # heartbeats are put off, to leave the machine to another cell
        self._cell, self._folder, self._stack = f"bench-{secrets.token_hex(4)}", folder, stack
        self._numbers, self._beats = count(), count()
        self._values: list[bytes] = []
        self._answered_at: list[float] = []
        self._arrived = asyncio.Event()
        self.daemon = self.start_daemon()

    @classmethod
    @asynccontextmanager
    async def open(
        cls, kafka: KafkaServer, nodes: int, redis: RedisServer | None = None
    ) -> AsyncIterator[Self]:
        """By default with a new Redis, as log rewrites would carry the cells measured before."""
        async with AsyncExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="placerd-")))
            redis = redis or stack.enter_context(RedisServer(folder / "redis"))
            rig = cls(Servers(kafka, redis), nodes, folder, stack)
            await rig._connect()
            yield rig

    @property
    def cell(self) -> str:
        return self._cell

    def start_daemon(self) -> DaemonProcess:
        daemon = DaemonProcess(self.servers, self._cell, self._folder)
        self._stack.callback(daemon.child.kill)
        return daemon

    def client(self) -> Client:
        """For what the audit does not know. Nothing else can be measured afterwards."""
        kafka, http, token = self.servers.kafka, self.daemon.http, self.daemon.token
        return Client(kafka, cell=self._cell, http=http, token=token, timeout_s=_STALL_S)

    async def redis_bytes(self) -> int:
        async with Redis.from_url(self.servers.redis) as redis:
            return int((await redis.info("memory"))["used_memory"])

    async def empty_redis(self) -> None:
        async with Redis.from_url(self.servers.redis) as redis:
            await redis.flushall(asynchronous=True)

    async def _connect(self) -> None:
        await self.daemon.until("leader")
        kafka, enter = Connection(self.servers.kafka, _STALL_S), self._stack.enter_async_context
        self._writer = await enter(Writer.open(kafka, self._cell))
        self._heartbeats = await enter(Writer.open(kafka, self._cell))
        reader = await enter(Reader.open(kafka, self._cell, "decisions"))
        await self._heartbeats.write(map(shapes.registration, range(self.nodes)))
        self._tasks = [asyncio.create_task(job) for job in (self._read(reader), self._beat())]
        for task in self._tasks:
            self._stack.callback(task.cancel)
        last = f"n{self.nodes - 1}"
        for _ in range(10 * _STALL_S):
            if await self.command(type="node.uncordon", node=last) == "applied":
                return
            await asyncio.sleep(0.1)
        raise AuditFailed(f"{last} was not registered in {_STALL_S} s")

    async def _read(self, reader: Reader) -> NoReturn:
        while True:
            values = [record.value for record in await reader.read() if record.value]
            answers = sum([b'"request":null' not in value for value in values])
            self._answered_at += [perf_counter()] * answers
            self._values += values
            self._arrived.set()

    async def _beat(self) -> None:
        bare = [shapes.heartbeat(node) for node in range(self.nodes)]
        turns = cycle(range(self.nodes))
        async for numbers in _falling_due(self.nodes / HEARTBEAT_EVERY_S):
            nodes = islice(turns, 0 if self.is_resting else len(numbers))
            await self._heartbeats.write([bare[node] for node in nodes if not self.is_silent(node)])

    async def _send_readings(self, per_s: float) -> None:
        async for numbers in _falling_due(per_s):
            beats = islice(self._beats, len(numbers))
            await self._heartbeats.write([shapes.reading(n % self.nodes, n) for n in beats])

    async def _until_answered(self, total: int) -> None:
        seen, since = -1, 0.0
        while len(self._answered_at) < total:
            if len(self._answered_at) != seen:
                seen, since = len(self._answered_at), perf_counter()
            elif perf_counter() - since > _STALL_S:
                raise AuditFailed(f"{total - seen:,} answers did not come in {_STALL_S} s")
            self._arrived.clear()
            await self._arrived.wait()
            for task in self._tasks:
                if task.done():
                    task.result()

    def _conclude(self) -> list[float]:
        """Audit what has come, and return when each answer did."""
        values, self._values = self._values, []
        answered_at, self._answered_at = self._answered_at, []
        self.audit.read(values)
        self.audit.require_all_answered()
        return answered_at

    def jobs(self, mix: Mix, how_many: int) -> list[Job]:
        """New jobs, which must then be sent."""
        jobs = [mix(next(self._numbers)) for _ in range(how_many)]
        self.audit.expect(jobs)
        return jobs

    async def send(self, records: Iterable[Record]) -> None:
        await self._writer.write(records)

    async def unaudited(self) -> list[Json]:
        """The next outputs, for workloads that the audit does not know."""
        async with asyncio.timeout(_STALL_S):
            while not self._values:
                self._arrived.clear()
                await self._arrived.wait()
        values, self._values, self._answered_at = self._values, [], []
        return [*map(orjson.loads, values)]

    async def command(self, **event: object) -> str:
        await self._writer.write(
            [Record("control", None, orjson.dumps(event | {"id": secrets.token_hex()}))]
        )
        await self._until_answered(1)
        outcome: str = orjson.loads(self._values[-1])["outcome"]
        self._conclude()
        return outcome

    async def flood(
        self,
        records: Sequence[Record],
        readings_per_s: float = 0,
        besides: Sequence[Record] = (),
        until: Until = _nothing,
    ) -> float:
        """Send all at once. Answers a second, from before the first is sent to the last answer.

        Meanwhile, heartbeats with new measurements are sent beside the bare ones. The time
        runs on `until` what was sent `besides` is known to be done.
        """
        started = perf_counter()
        self._tasks.append(asyncio.create_task(self._send_readings(readings_per_s)))
        try:
            await asyncio.gather(self._writer.write(records), self._heartbeats.write(besides))
            await self._until_answered(len(records))
            ended = await until()
        finally:
            self._tasks.pop().cancel()
        return len(records) / (max(ended, self._conclude()[-1]) - started)

    async def until_next_answer(self) -> None:
        """Send one request, and pass over what a new term publishes again."""
        await self._writer.write([job.place() for job in self.jobs(shapes.plain, 1)])
        while not self.audit.is_complete:
            await self._until_answered(len(self._answered_at) + 1)
            self.audit.read(self._values)
        self._conclude()

    async def fill(self, mix: Mix, how_many: int) -> list[Job]:
        jobs: list[Job] = []
        while len(jobs) < how_many:
            more = self.jobs(mix, min(_FILLED_AT_ONCE, how_many - len(jobs)))
            await self.flood([job.place() for job in more])
            jobs += more
        return jobs

    async def one_at_a_time(self, records: Sequence[Record]) -> list[float]:
        """The seconds from sending each to reading its answer."""
        sent_at = []
        for record in records:
            await asyncio.sleep(_PAUSE_BETWEEN_PROBES_S)
            sent_at.append(perf_counter())
            await self._writer.write([record])
            await self._until_answered(len(sent_at))
        return [end - start for start, end in zip(sent_at, self._conclude(), strict=True)]

    async def paced(self, records: Sequence[Record], per_s: float) -> list[float]:
        """The seconds from when each should have been sent, so that a stall hides nothing."""
        started = perf_counter()
        async for numbers in _falling_due(per_s, _LINGER_S):
            await self._writer.write(records[numbers.start : numbers.stop])
            if numbers.stop >= len(records):
                break
        await self._until_answered(len(records))
        return [end - started - n / per_s for n, end in enumerate(self._conclude())]
