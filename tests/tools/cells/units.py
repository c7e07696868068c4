"""What a heartbeat, a decision, a node and a replica cost, as differences within one cell."""

import asyncio
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from placerd.bench import shapes
from placerd.bench.audit import AuditFailed
from placerd.bench.rig import Rig
from placerd.service.settings import Settings
from tests.tools.cells import heartbeats
from tests.tools.cells.adding import paced
from tests.tools.cells.meter import Cost, Meter, Turn
from tests.tools.cells.sizes import Size

PACED_PER_S = 100
_CHECKPOINT_S = Settings.model_fields["checkpoint_s"].default
_AT_ONCE = 10_000


class Memory(NamedTuple):
    """Bytes."""

    leader: float
    standby: float
    redis: float

    def beyond(self, other: "Memory", how_many: int = 1) -> "Memory":
        return Memory(*((a - b) / how_many for a, b in zip(self, other, strict=True)))


class Units(NamedTuple):
    rest: Cost  # a second of a cell with no input, beyond the idle servers
    bare_gathered: Cost
    readings_gathered: Cost
    bare: Cost
    readings: Cost
    paced: Cost
    backlog: Cost
    survey_cores: float
    snapshot_share: float  # of the leader's memory
    empty: Memory
    node: Memory
    request_id: Memory
    replica: Memory


async def measure(servers: Meter, size: Size, say: Callable[[str], None]) -> Units:
    redis = servers.cluster.nodes[0]
    async with Rig.open(servers.kafka, 1, redis) as rig:
        empty = (await _Cell.of(rig, servers, size)).memory()
    say(f"registering {size.nodes:,} nodes")
    async with Rig.open(servers.kafka, size.nodes, redis) as rig:
        cell = await _Cell.of(rig, servers, size)
        say("four rounds of heartbeats")
        await cell.heartbeats(size.nodes // 5, has_readings=False, singly=True)  # to warm up
        rounds = [
            await cell.heartbeats(size.nodes, has_readings, singly)
            for singly in (False, True)
            for has_readings in (False, True)
        ]
        await cell.measure_rest()
        beats = [turn.beyond(cell.rest, size.nodes) for turn in rounds]
        node = cell.memory().beyond(empty, size.nodes)
        say(f"{size.replicas:,} request ids, and as many replicas")
        request_id = await cell.request_id()
        before = cell.memory()
        backlog = await cell.backlog()
        replica = cell.memory().beyond(before, size.replicas).beyond(request_id)
        say("paced requests")
        decision = await cell.paced()
    idle = await servers.during(asyncio.sleep(size.rest_s))
    rest = {part: cell.rest[part] - amount for part, amount in idle.per_second().items()}
    each, survey_cores, snapshot_share = decision
    memory = empty, node, request_id, replica
    return Units(rest, *beats, each, backlog, survey_cores, snapshot_share, *memory)


class _Cell:
    """A leader and a standby that get no input but what is being costed."""

    rest: Cost

    def __init__(self, rig: Rig, meter: Meter, size: Size) -> None:
        self._rig, self._meter, self._size = rig, meter, size
        self._beats, self._late_nodes = count(), count(rig.nodes)

    @classmethod
    async def of(cls, rig: Rig, servers: Meter, size: Size) -> "_Cell":
        await rig.command(type="policy.set", policy={"heartbeat_timeout_s": 3600})
        rig.is_resting = True
        standby = rig.start_daemon()
        await standby.until("standby")
        return cls(rig, servers._replace(leaders=[rig.daemon], standbys=[standby]), size)

    def memory(self) -> Memory:
        [leader], [standby] = self._meter.leaders, self._meter.standbys
        return Memory(leader.resident_bytes(), standby.resident_bytes(), self._meter.table_bytes())

    async def measure_rest(self) -> None:
        self.rest = (await self._meter.during(asyncio.sleep(self._size.rest_s))).per_second()

    async def heartbeats(self, nodes: int, has_readings: bool, singly: bool) -> Turn:
        rig, per_s = self._rig, self._size.nodes / self._size.heartbeats_s
        records = [
            shapes.reading(node, next(self._beats)) if has_readings else shapes.heartbeat(node)
            for node in range(nodes)
        ]

        async def work() -> None:
            kafka = rig.servers.kafka
            await asyncio.to_thread(heartbeats.send, kafka, rig.cell, records, per_s, singly)
            await self._until_heartbeats_are_saved()

        return await self._meter.during(work())

    async def _until_heartbeats_are_saved(self) -> None:
        """They are in one partition, so all were handled once a node that came last is known."""
        node = next(self._late_nodes)
        await self._rig.send([shapes.registration(node)])
        async with asyncio.timeout(120):
            while True:
                if await self._rig.command(type="node.uncordon", node=f"n{node}") == "applied":
                    break
                await asyncio.sleep(0.1)
        await asyncio.sleep(_CHECKPOINT_S + 0.5)

    async def request_id(self) -> Memory:
        """Releasing what does not exist leaves only the id. The first ones grow the buffers."""
        await self._release_unknown(min(_AT_ONCE, self._size.replicas))
        before = self.memory()
        await self._release_unknown(self._size.replicas)
        return self.memory().beyond(before, self._size.replicas)

    async def _release_unknown(self, how_many: int) -> None:
        for done in range(0, how_many, _AT_ONCE):
            first = -1 - self._rig.audit.outcomes.total()
            numbers = range(first, first - min(_AT_ONCE, how_many - done), -1)
            jobs = [*map(shapes.plain, numbers)]
            self._rig.audit.expect(jobs, "end")
            await self._rig.flood([job.release() for job in jobs])
        await asyncio.sleep(1)  # for the standby

    async def backlog(self) -> Cost:
        async def work() -> None:
            await self._rig.fill(shapes.plain, self._size.replicas)
            await asyncio.sleep(1)

        turn = await self._meter.during(work())
        if self._rig.audit.outcomes["placed"] != self._size.replicas:
            raise AuditFailed(f"not all of {self._size.replicas:,} requests were placed")
        return turn.beyond(self.rest, self._size.replicas)

    async def paced(self) -> tuple[Cost, float, float]:
        """A decision's cost, the survey's cores, and the survey's share of memory."""
        leader, seconds, peak = self._rig.daemon, self._size.paced_s, 0
        turn = asyncio.create_task(self._meter.during(paced(self._rig, PACED_PER_S, seconds)))
        while not turn.done():
            peak = max(peak, await asyncio.to_thread(leader.snapshot_bytes))
            await asyncio.sleep(0.1)
        each = turn.result().beyond(self.rest, PACED_PER_S * seconds)
        return each, turn.result().per_second()["survey"], peak / leader.resident_bytes()
