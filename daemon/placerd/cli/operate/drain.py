"""`placerd drain`."""

import time
from contextlib import aclosing
from typing import Annotated

import typer

from placerd.cli.operate import flags
from placerd.cli.operate.change import acknowledge, answer_to, require_servers
from placerd.cli.operate.errors import REFUSED, Failure
from placerd.cli.operate.sources import Source
from placerd.cli.operate.views import decisions
from placerd.cli.screen import Json, Screen
from placerd.model.outputs.changes import applied
from placerd.model.wording import counted

_LOOK_EVERY_S = 1


async def drain(
    source: Source,
    screen: Screen,
    node: flags.Node,
    max_moves: Annotated[int, typer.Option(metavar="N", help="The most handovers at once.")] = 2,
    detach: Annotated[bool, typer.Option("--detach", help="Start it, and do not follow.")] = False,
    deadline: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop following after this long.")
    ] = None,
    dry_run: flags.DryRun = False,
) -> int:
    """Empty a node: show the plan, then follow it to the end."""
    require_servers(source, dry_run)
    event = {"type": "node.drain", "node": node, "max_moves": max_moves}
    plan = await answer_to(source, event, dry_run=True)
    if "error" in plan:
        return acknowledge(screen, plan, f"drain {node}")
    staying = await _staying(source, plan, node)
    stuck = [each for each in staying if "unplaced" in each]
    later = max(0, len(staying) - len(stuck) - plan.get("more_moves", 0))
    screen.show(plan | {"node": node, "stuck": stuck, "later": later}, decisions.drain_plan)
    if dry_run:
        return REFUSED if stuck else 0
    listing = await source.ask("query.workloads", node=node)
    screen.say()
    status = acknowledge(screen, await answer_to(source, event, dry_run=False), f"drain {node}")
    if not (status or detach):
        await _Follower(source, screen, node, listing).run(deadline)
        screen.say(f"{node} is empty. It stays cordoned until you uncordon it.")
    return status


async def _staying(source: Source, plan: Json, node: str) -> list[Json]:
    """The plan lists only the moves that start at once; a rehearsed loss tells of the rest."""
    moving = {(move["workload"], move["replica"]) for move in plan["moves"]}
    displaced = (await source.ask("query.fail", nodes=[node]))["placed"]
    return [d for d in displaced if (d["workload"], d["replica"]) not in moving]


class _Follower:
    """Decisions tell what has left. Only the daemon can tell that nothing more will."""

    def __init__(self, source: Source, screen: Screen, node: str, listing: Json) -> None:
        self._source, self._screen, self._node = source, screen, node
        self._after: int = listing["as_of"]
        self._held = self._residents(listing)
        self._has_begun = False

    def _on_node(self, placements: list[Json]) -> list[Json]:
        return [p for p in placements if self._node in (p["node"], p.get("from"))]

    def _residents(self, listing: Json) -> dict[str, list[Json]]:
        return {
            each["workload"]: self._on_node(each["placements"]) for each in listing["workloads"]
        }

    async def run(self, deadline_s: float | None) -> None:
        import asyncio

        started, following = time.monotonic(), asyncio.create_task(self._follow())
        try:
            while not await self._is_empty():
                if deadline_s is not None and time.monotonic() - started > deadline_s:
                    raise Failure(REFUSED, f"{self._node} is not empty yet; the drain goes on")
                done, _ = await asyncio.wait([following], timeout=_LOOK_EVERY_S)
                if done:
                    following.result()
                    following = asyncio.create_task(self._follow())
                    await asyncio.sleep(0.05)
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)

    async def _follow(self) -> None:
        """Until the last replica has left."""
        async with aclosing(self._source.news(self._after)) as news:
            async for output in news:
                if output["type"] != "risk" and self._take(output) and not self._held:
                    return

    def _take(self, decision: Json) -> bool:
        self._after = max(self._after, decision["seq"])
        before = self._held.pop(decision["workload"], [])
        is_change = decision["type"] == "change"
        here = self._on_node(applied(before, decision) if is_change else decision["placements"])
        if here:
            self._held[decision["workload"]] = here
        if concerns_it := before != here if is_change else bool(before or here):
            self._screen.show(decision, decisions.news)
        return concerns_it

    async def _is_empty(self) -> bool:
        source, name = self._source, self._node
        held = [each for placements in self._held.values() for each in placements]
        handovers = sum(each.get("from") == name for each in held)
        waiting = f", {handovers:,} in handover" if handovers else ""
        self._screen.progress(f"draining {name}: {counted(len(held), 'replica')} left{waiting}")
        nodes = (await source.ask("query.nodes", nodes=[name]))["nodes"]
        if not (held or (nodes and nodes[0]["load"])):
            return True
        if nodes and self._has_begun and not nodes[0]["draining"]:
            raise Failure(REFUSED, f"{name} was uncordoned before it was empty")
        self._has_begun |= bool(nodes and nodes[0]["draining"])
        if nodes and not handovers and len(held) == nodes[0]["load"]:
            for risk in (await source.ask("query.risks"))["risks"]:
                if risk["key"] == f"drain_blocked/{name}":
                    raise Failure(REFUSED, risk["message"], "the drain goes on as soon as it can")
        return False
