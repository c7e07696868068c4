"""The agent of one node."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NoReturn

from placerd.client.agent.heartbeats import Heartbeats
from placerd.client.agent.lease import Lease, now
from placerd.client.agent.outages import Outage, log
from placerd.client.agent.record import Report
from placerd.client.agent.runner import Runner
from placerd.client.agent.slot import Site, Slot, name_of
from placerd.client.client import Client
from placerd.client.errors import QueryFailed, Timeout
from placerd.client.results import Assignments

_LONGEST_WAIT_S = 20
_LEAST_PAUSE_S = 0.05


class Agent:
    """Runs a node's replicas through a `Runner`, reports on them, and fences them.

    `describe` gives the other fields of each heartbeat, such as `labels` and `capacity`.
    """

    def __init__(
        self,
        client: Client,
        node: str,
        runner: Runner,
        describe: Callable[[], Mapping[str, Any]],
        *,
        interval_s: float = 5,
        check_s: float = 1,
        stop_timeout_s: float = 10,
    ) -> None:
        self._client, self._node, self._describe = client, node, describe
        self._interval_s = interval_s
        self._lease = Lease(stop_timeout_s)
        self._news = asyncio.Event()
        self._site = Site(runner, self._lease, stop_timeout_s, check_s, self._news.set)
        self._heartbeats = Heartbeats(client, node, interval_s)
        self._unanswered = Outage("read the assignments")
        self._slots: dict[str, Slot] = {}
        self._keepers: dict[str, asyncio.Task[None]] = {}
        self._sent: dict[str, tuple[Report, float]] = {}
        self._as_of = 0

    async def run(self) -> None:
        """Until it is cancelled. Replicas then go on, but for fenced ones with no watchdog."""
        runner = self._site.runner
        found = list(await runner.find())
        # No daemon that knows less than the last agent did may answer.
        self._as_of = max((each.generation for each in found), default=0)
        if deadline := await runner.find_deadline():
            self._lease.resume(deadline)
        for each in found:
            slot = Slot(self._site, each, is_found=True, is_guarded=deadline is not None)
            self._slots[slot.name] = slot
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._keep_reporting())
                if found and not deadline:  # so that a restart alone fences nothing
                    await self._ask()
                await self._follow(tasks)
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        finally:
            await asyncio.gather(*(slot.stop_if_unguarded() for slot in self._slots.values()))

    async def _follow(self, tasks: asyncio.TaskGroup) -> NoReturn:
        while True:
            for name, slot in list(self._slots.items()):
                if name in self._keepers and not self._keepers[name].done():
                    continue
                if slot.is_idle:
                    del self._slots[name]
                    self._keepers.pop(name, None)
                else:
                    self._keepers[name] = tasks.create_task(slot.keep())
            await asyncio.sleep(_LEAST_PAUSE_S)
            await self._ask()

    async def _ask(self) -> None:
        asked_at, wait_s = now(), self._wait_s()
        try:
            answer = await self._client.assignments(
                self._node, self._as_of, wait_s, timeout_s=max(2, min(10, 2 * self._pace_s()))
            )
        except QueryFailed as error:
            is_registering = error.status == 404 and self._heartbeats.acknowledged < 2
            if not is_registering:
                self._unanswered.note(error, kind=error.status)
            await asyncio.sleep(min(1, self._pace_s()))
            return
        if self._unanswered.end():
            log.info("following the assignments of %r", self._node)
        self._take(answer, asked_at)

    def _pace_s(self) -> float:
        """A quarter of the time that the fenced replicas have left."""
        if not any(slot.wanted and slot.wanted.fence for slot in self._slots.values()):
            return _LONGEST_WAIT_S
        left_s = self._lease.deadline.stop_at - now()
        return min(_LONGEST_WAIT_S, left_s / 4) if left_s > 0 else 0.5

    def _wait_s(self) -> float:
        return self._pace_s() if self._site.is_answered else 0

    def _take(self, answer: Assignments, asked_at: float) -> None:
        listed = {name_of(each): each for each in answer.replicas}
        if listed != {name: slot.wanted for name, slot in self._slots.items() if slot.wanted}:
            self._news.set()
        for name, replica in listed.items():
            if name not in self._slots:
                self._slots[name] = Slot(self._site, replica)
        for name, slot in self._slots.items():
            slot.assign(listed.get(name))
        self._lease.take_answer(answer, asked_at, now())
        self._as_of, self._site.is_answered = answer.as_of, True

    async def _keep_reporting(self) -> NoReturn:
        while True:
            self._news.clear()
            sent_at = now()
            await asyncio.gather(self._beat(), *map(self._report, self._due_reports()))
            await asyncio.sleep(_LEAST_PAUSE_S)
            # Whatever the interval, heartbeats alone must be able to keep the lease.
            pause_s = min(self._interval_s, max(0.1, self._pace_s()))
            with suppress(TimeoutError):
                async with asyncio.timeout(sent_at + pause_s - now()):
                    await self._news.wait()

    async def _beat(self) -> None:
        running = sorted(name for name, slot in self._slots.items() if slot.may_run)
        fields = {**self._describe(), "running": running, "as_of": self._as_of}
        sent_at, is_ready = now(), fields.get("ready") is not False
        if not is_ready:
            self._lease.take_unready(sent_at)
        if await self._heartbeats.send(fields) and is_ready:
            self._lease.take_heartbeat(sent_at, now())

    def _due_reports(self) -> list[tuple[str, int, Report]]:
        """Those that are new, and once an interval those that the assignment does not reflect."""
        due, sent = [], {}
        for name, slot in self._slots.items():
            if not (slot.wanted and (report := slot.report())):
                continue
            last, sent_at = sent[name] = self._sent.get(name, (report, -float("inf")))
            is_reflected = slot.wanted.state == report.state and not (
                slot.wanted.from_node and report.state == "started"
            )
            if report.state != last.state or (
                not is_reflected and (report != last or now() - sent_at >= self._interval_s)
            ):
                due.append((slot.wanted.workload, slot.wanted.replica, report))
                sent[name] = report, now()
        self._sent = sent
        return due

    async def _report(self, due: tuple[str, int, Report]) -> None:
        workload, replica, report = due
        event = {"type": "replica.status", "node": self._node, "workload": workload}
        event_fields = report._asdict() | {"replica": replica, "message": report.message or None}
        with suppress(Timeout):  # the heartbeat logs the outage
            await self._client.send(event | event_fields, timeout_s=self._heartbeats.timeout_s)
