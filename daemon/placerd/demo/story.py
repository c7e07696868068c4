"""The demo's scenes. Each sends events and shows what the daemon publishes in return."""

import asyncio
from collections.abc import Callable

from placerd.client import Workload
from placerd.demo.agents import BAD, GOOD, START_S
from placerd.demo.fleet import MACHINES, REGION, Fleet
from placerd.demo.link import Event, Link
from placerd.demo.screen import Screen

_PATIENCE_S = 60
_QUICK = {"heartbeat_timeout_s": 3, "replace_after_s": 1}
_USUAL = {"heartbeat_timeout_s": 30, "replace_after_s": 120}
_WEB: Event = {
    "replicas": 3,
    "needs": {"cpu": 2, "memory": "4Gi"},
    "on_node_loss": "replace",
    "rollout": {"canary": 1},
}


class StoryError(Exception):
    """The cell did not do what the story was about to say that it did."""


class Story:
    def __init__(self, link: Link, fleet: Fleet, screen: Screen, pause_s: float) -> None:
        self._link = link
        self._fleet = fleet
        self._screen = screen
        self._pause_s = pause_s
        self._firing: set[str] = set()
        self._available: list[int] = []
        self._placements: dict[str, list[Event]] = {}

    async def tell(self) -> None:
        scenes = {
            "A fleet reports in": self._fleet_reports,
            "Replicas spread over zones": self._placement,
            "A bad version stops at its canary": self._bad_version,
            "A rejection explains itself": self._rejection,
            "A risk fires, and resolves": self._risk,
            "A zone goes silent": self._zone_fails,
            "The zone comes back": self._zone_recovers,
        }
        for number, (title, scene) in enumerate(scenes.items(), 1):
            self._screen.scene(f"{number}. {title}")
            try:
                async with asyncio.timeout(_PATIENCE_S):
                    await scene()
            except TimeoutError:
                raise StoryError(f'"{title}" did not finish within {_PATIENCE_S} s') from None
            await asyncio.sleep(self._pause_s)

    async def stay(self) -> None:
        """Go on showing whatever the cell publishes."""
        await self._set_policy(_USUAL)
        await self._show_until(lambda: False)

    async def _fleet_reports(self) -> None:
        self._screen.machines(MACHINES)
        # Heartbeats get no answer and their topic is not ordered with the others, so ask.
        census = {"type": "workload.place", "workload": "census", "dry_run": True}
        known = 0
        while known < len(MACHINES):
            await asyncio.sleep(0.05)
            known = (await self._link.ask(census)).get("eligible", 0)

    async def _placement(self) -> None:
        self._screen.line(
            "send", "web: 3 replicas of 2 cpu and 4Gi, replaced if their node is lost"
        )
        await self._place("web", "placed", **_WEB, data=GOOD)
        await self._watch_web(lambda web: web.available == _WEB["replicas"])

    async def _bad_version(self) -> None:
        del self._available[:-1]
        self._screen.line("send", f"web: {BAD['image']} in place of {GOOD['image']}, with 1 canary")
        await self._place("web", "placed", **_WEB, data=BAD)
        watching = asyncio.create_task(self._watch_web(lambda web: not web.rollout))
        try:
            await self._revert_once_halted()
            web = await watching
        finally:
            watching.cancel()
        lowest = f"never fewer than {min(self._available)} of {len(web.placements)} available"
        self._screen.line("reverted", f"web runs {web.data['image']}, with {lowest}")

    async def _revert_once_halted(self) -> None:
        await self._show_until(lambda: "rollout_stalled/web" in self._firing)
        await asyncio.sleep(self._pause_s)
        self._screen.line("send", "web: revert")
        _expect(await self._link.ask({"type": "workload.revert", "workload": "web"}), "applied")
        await self._show_until(lambda: "rollout_stalled/web" not in self._firing)

    async def _watch_web(self, done: Callable[[Workload], bool]) -> Workload:
        """Shows its availability. It looks many times in the time that a start takes."""
        while True:
            [web] = (await self._link.client.workloads(workload="web")).workloads
            if [web.available] != self._available[-1:]:
                self._available.append(web.available)
                self._screen.line("available", f"web: {web.available} of {len(web.placements)}")
            if done(web):
                return web
            await asyncio.sleep(START_S / 20)

    async def _rejection(self) -> None:
        self._screen.line("send", "db: 4 cpu and 96Gi, on a node with disk=ssd")
        needs = {"cpu": 4, "memory": "96Gi"}
        await self._place("db", "rejected", needs=needs, selector={"disk": "ssd"})

    async def _risk(self) -> None:
        risk, cache = "replicas_one_zone/cache", {"replicas": 2, "needs": {"memory": "8Gi"}}
        self._screen.line("send", "cache: adopt the 2 replicas that already run on a-1 and a-2")
        await self._place("cache", "placed", **cache, pin=["a-1", "a-2"])
        await self._show_until(lambda: risk in self._firing)
        await asyncio.sleep(self._pause_s)
        self._screen.line("send", "cache: at most 1 replica in each zone")
        await self._place("cache", "placed", **cache, spread=[{"topology": "zone", "max": 1}])
        await self._show_until(lambda: risk not in self._firing)

    async def _zone_fails(self) -> None:
        await self._set_policy(_QUICK)
        self._screen.line("send", "policy: " + ", ".join(f"{k}={v}" for k, v in _QUICK.items()))
        self._screen.line("fleet", "c-1 and c-2 stop sending heartbeats")
        self._fleet.silent_zones.add("c")
        zone = f"{REGION}/c"
        await self._show_until(
            lambda: (
                f"zone_offline/{zone}" in self._firing
                and all(replica["zone"] != zone for replica in self._placements["web"])
                and "replicas_missing/web" not in self._firing
            )
        )

    async def _zone_recovers(self) -> None:
        self._screen.line("fleet", "c-1 and c-2 report again")
        self._fleet.silent_zones.clear()
        await self._show_until(lambda: not self._firing)

    async def _place(self, workload: str, expected: str, **spec: object) -> None:
        request = {"type": "workload.place", "workload": workload, **spec}
        answer = await self._link.ask(request)
        self._show(answer)
        _expect(answer, expected)

    async def _set_policy(self, policy: Event) -> None:
        _expect(await self._link.ask({"type": "policy.set", "policy": policy}), "applied")

    async def _show_until(self, done: Callable[[], bool]) -> None:
        while not done():
            for output in await self._link.news():
                self._show(output)

    def _show(self, output: Event) -> None:
        self._screen.output(output)
        if output["type"] == "risk" and output["state"] == "firing":
            self._firing.add(output["key"])
        elif output["type"] == "risk":
            self._firing.discard(output["key"])
        elif output["type"] == "decision" and "placements" in output:
            self._placements[output["workload"]] = output["placements"]


def _expect(answer: Event, outcome: str) -> None:
    if answer["outcome"] != outcome:
        raise StoryError(f"expected the outcome {outcome}, but the answer was {answer}")
