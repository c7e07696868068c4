"""Simulated agents, which start what they are given and report how that went."""

import asyncio
from collections.abc import Iterable

from placerd.client import Change, Client, Decision, Placement

GOOD, BAD = {"image": "web:1.0"}, {"image": "web:1.1"}
START_S = 0.4


async def run_agents(client: Client) -> None:
    """For every machine of a new cell. Whatever has the BAD data crashes as it starts."""
    placed: dict[str | None, tuple[Placement, ...]] = {}
    async with asyncio.TaskGroup() as starts:
        async for news in client.decisions(after=0, changes=True):
            if news.ok:
                before = placed.get(news.workload, ())
                after = news.applied_to(before) if isinstance(news, Change) else news.placements
                placed[news.workload], running, wanted = after, _runs(before), _runs(after)
                for new in wanted.keys() - running.keys():
                    starts.create_task(_start(client, news, wanted[new]))


def _runs(placements: Iterable[Placement]) -> dict[tuple[int, str, int], Placement]:
    return {(p.replica, p.node, p.revision): p for p in placements if not (p.stopped or p.failed)}


async def _start(client: Client, decision: Decision | Change, placement: Placement) -> None:
    await asyncio.sleep(START_S)
    replica = placement.node, decision.workload or "", placement.replica
    if decision.to_run(placement).data == BAD:
        await client.replica_status(
            *replica, "failed", generation=decision.generation, message="exit status 1"
        )
    else:
        await client.replica_status(*replica, "started", generation=decision.generation)
