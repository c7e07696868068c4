"""Follows a drain to its end, and says what holds it up."""

import time
from contextlib import aclosing

from placerd.cli.operate import holdups
from placerd.cli.operate.errors import REFUSED, Failure
from placerd.cli.operate.residents import residents
from placerd.cli.operate.sources import Source
from placerd.cli.operate.views import decisions, words
from placerd.cli.screen import Json, Screen
from placerd.model.outputs.changes import applied
from placerd.model.outputs.withheld import without_data
from placerd.model.wording import counted

_LOOK_EVERY_S = 1


class Drained:
    """The nodes of one drain."""

    def __init__(
        self, source: Source, names: list[str], typed: str, in_place: bool, force: bool
    ) -> None:
        self.source, self.names, self.typed = source, names, typed
        self.in_place, self._force = in_place, force
        self._known = frozenset(names)

    async def listing(self) -> Json:
        if len(self.names) == 1:
            return await residents(self.source, self.names[0])
        return await self.source.ask("query.workloads")

    def running(self, placements: list[Json]) -> list[Json]:
        """Those that the drain has yet to move or stop."""
        here = (p for p in placements if p["node"] in self._known or p.get("from") in self._known)
        return [p for p in here if not (self.in_place and p.get("stopped"))]

    async def spent_budgets(self, listing: Json) -> list[str]:
        workloads = [each for each in listing["workloads"] if self._is_charged(each)]
        return await holdups.spent_budgets(self.source, workloads)

    def _is_charged(self, workload: Json) -> bool:
        spec = workload["spec"]
        is_free = spec.get("handover") or spec.get("replicas") == "all"
        waiting = (each for each in self.running(workload["placements"]) if "from" not in each)
        return not self._force and any(not is_free or self.stops(spec, p) for p in waiting)

    def stops(self, spec: Json, placement: Json) -> bool:
        """Whether the drain stops this replica where it is, and does not move it."""
        pin = spec.get("pin") or []
        pins = [pin] if isinstance(pin, str) else pin[placement["replica"] :][:1]
        return self.in_place and (spec.get("movable") is False or placement["node"] in pins)


class Follower:
    """Decisions tell what has left. Only the daemon can tell that nothing more will."""

    def __init__(self, drained: Drained, screen: Screen, listing: Json) -> None:
        self._drained, self._source, self._screen = drained, drained.source, screen
        self._after: int = listing["as_of"]
        found = {w["workload"]: drained.running(w["placements"]) for w in listing["workloads"]}
        self._held = {name: here for name, here in found.items() if here}
        self._begun: set[str] = set()
        self._lull = holdups.Lull(screen)
        self._stopped = 0

    async def run(self, deadline_s: float | None) -> None:
        import asyncio

        started, following = time.monotonic(), asyncio.create_task(self._follow())
        try:
            while not await self._is_done():
                if deadline_s is not None and time.monotonic() - started > deadline_s:
                    late = f"{self._subject()} not empty yet"
                    raise Failure(REFUSED, late, *await self._holdups())
                done, _ = await asyncio.wait([following], timeout=_LOOK_EVERY_S)
                if done:
                    following.result()
                    following = asyncio.create_task(self._follow())
                    await asyncio.sleep(0.05)
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)
        kept = f" but for {counted(self._stopped, 'replica')} stopped in place" * (
            self._stopped > 0
        )
        self._screen.say(f"{self._subject()} empty{kept}, and cordoned until: {self._uncordon()}")

    def _subject(self) -> str:
        names = self._drained.names
        return f"{words.some(names)} {'is' if len(names) == 1 else 'are'}"

    def _uncordon(self) -> str:
        return f"placerd uncordon {self._drained.typed}"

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
        after = applied(before, decision) if is_change else decision["placements"]
        if here := self._drained.running(after):
            self._held[decision["workload"]] = here
        if concerns_it := before != here if is_change else bool(before or here):
            self._screen.show(without_data(decision), decisions.news)
        return concerns_it

    async def _is_done(self) -> bool:
        drained = self._drained
        held = [each for placements in self._held.values() for each in placements]
        handovers = sum(each.get("from") in drained.names for each in held)
        waiting = f", {handovers:,} in handover" if handovers else ""
        left = f"{counted(len(held), 'replica')} left{waiting}"
        self._screen.progress(f"draining {words.some(drained.names)}: {left}")
        nodes = (await self._source.ask("query.nodes", nodes=drained.names, brief=True))["nodes"]
        loads = {each["node"]: each["load"] - each["stopped"] * drained.in_place for each in nodes}
        self._stopped = sum(each["stopped"] for each in nodes)
        if not (held or any(loads.values())):
            return True
        for node in nodes:
            if node["draining"]:
                self._begun.add(node["node"])
            elif node["node"] in self._begun:
                raise Failure(REFUSED, f"{node['node']} was uncordoned before the drain was done")
        if not handovers and len(held) == sum(loads.values()):
            blocked = await self._blocked()
            if all(name in blocked for name, load in loads.items() if load):
                raise Failure(REFUSED, *await self._holdups())
        if self._lull.is_due(len(held)):
            self._lull.tell(["The drain waits:", *await self._holdups()])
        return False

    async def _blocked(self) -> dict[str, str]:
        """The message of each node's `drain_blocked`."""
        risks = (await self._source.ask("query.risks", contains="drain_blocked/"))["risks"]
        messages = {risk["key"].removeprefix("drain_blocked/"): risk["message"] for risk in risks}
        return {name: messages[name] for name in self._drained.names if name in messages}

    async def _holdups(self) -> list[str]:
        """What it waits for, and the ways out."""
        listing = await self._drained.listing()
        handovers = [
            f"{workload['workload']}/{each['replica']} on {each['node']} {holdups.fault_of(each)}"
            for workload in listing["workloads"]
            for each in self._drained.running(workload["placements"])
            if "from" in each
        ]
        budgets = await self._drained.spent_budgets(listing)
        return [
            *holdups.first([*(await self._blocked()).values(), *handovers]),
            *budgets,
            f"It goes on by itself as soon as it can. To call it off: {self._uncordon()}",
            *["To ignore budgets, drain again with --force."] * bool(budgets),
        ]
