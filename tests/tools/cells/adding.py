"""One cell and four cells under the same load each, in turns."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from statistics import mean, median
from typing import NamedTuple

from placerd.bench import shapes
from placerd.bench.audit import AuditFailed
from placerd.bench.rig import Rig
from tests.tools.cells.meter import Cost, Meter
from tests.tools.cells.sizes import Size

CELLS = 4
REQUESTS_PER_S = 50
MOST_RATIO = 4.4
MOST_WAIT_S = 0.1  # cells that fell behind would look cheap, as their batches grow


class Sums(NamedTuple):
    """Costs a second."""

    none: Cost
    one: Cost
    four: Cost
    wait_s: float  # for an answer: the median of the slowest cell

    @property
    def costs(self) -> tuple[Cost, Cost, Cost]:
        return self.none, self.one, self.four

    def ratio(self, *parts: str) -> float:
        """Without what the idle servers use, which would flatter it."""
        none, one, four = (sum(cost[part] for part in parts) for cost in self.costs)
        return (four - none) / (one - none)


async def add_up(servers: Meter, size: Size, say: Callable[[str], None]) -> Sums:
    """One cell comes before and after the four, so that a drift in speed cancels out."""
    turns = []
    for cells in (1, CELLS, 1):
        say(f"{cells} cell(s) under a paced load")
        turns.append(await _turn(servers, cells, size))
    (before, four, after), waits = zip(*turns, strict=True)
    none = (await servers.during(asyncio.sleep(size.rest_s))).per_second()
    one = {part: mean([before[part], after[part]]) for part in before}
    return Sums(none, one, four, max(waits))


async def _turn(servers: Meter, cells: int, size: Size) -> tuple[Cost, float]:
    async with AsyncExitStack() as stack:
        rigs = []
        for _ in range(cells):
            opening = Rig.open(servers.kafka, size.nodes_of_each, servers.cluster.nodes[0])
            rigs.append(await stack.enter_async_context(opening))
        await _load(rigs, 2)  # to warm up
        meter = servers._replace(leaders=[rig.daemon for rig in rigs])
        load = asyncio.create_task(_load(rigs, size.paced_s))
        return (await meter.during(load)).per_second(), load.result()


async def _load(rigs: list[Rig], seconds: float) -> float:
    waits = await asyncio.gather(*(paced(rig, REQUESTS_PER_S, seconds) for rig in rigs))
    return max(map(median, waits))


async def paced(rig: Rig, per_s: float, seconds: float) -> list[float]:
    """Plain requests, which must all be placed. Returns how long each waited."""
    jobs = rig.jobs(shapes.plain, round(per_s * seconds))
    before = rig.audit.outcomes["placed"]
    waits = await rig.paced([job.place() for job in jobs], per_s)
    if rig.audit.outcomes["placed"] - before != len(jobs):
        raise AuditFailed(f"not all of {len(jobs):,} paced requests were placed")
    return waits
