"""Keeping one replica as its assignment says."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from placerd.client.agent.lease import Deadline, Lease, now
from placerd.client.agent.outages import Outage, log
from placerd.client.agent.record import Record, Report, is_runnable, is_same_run
from placerd.client.agent.runner import Health, Runner
from placerd.client.results import Assignment

_TICK_S = 0.2  # asyncio's timers stand still in a suspend, so no deadline is slept until
_RETRY_S = 1


@dataclass(slots=True)
class Site:
    """What a node's slots share."""

    runner: Runner
    lease: Lease
    stop_timeout_s: float
    check_s: float
    on_news: Callable[[], None]
    is_answered: bool = False


def name_of(replica: Assignment) -> str:
    return f"{replica.workload}/{replica.replica}"


class Slot:
    def __init__(
        self, site: Site, replica: Assignment, *, is_found: bool = False, is_guarded: bool = False
    ) -> None:
        self.name = name_of(replica)
        self.wanted: Assignment | None = replica
        self._held = replica if is_found else None  # from before its start until after its stop
        self._site = site
        self._record = Record()
        self._unpromised = Outage(f"start {self.name!r}")
        self._changed = asyncio.Event()
        self._is_starting, self._is_guarded = False, is_guarded
        self._guarded: tuple[Assignment, Deadline | None] | None = None
        self._deadline: Deadline | None = None

    def assign(self, replica: Assignment | None) -> None:
        old, ending = self.wanted, self._record.ending
        if not (old and replica and is_runnable(replica) and is_same_run(old, replica)):
            self._record = Record()
        elif ending and ending.state == "failed" and ending.generation != replica.generation:
            self._record = Record()  # the flag `failed` may have come and gone unseen
        self.wanted = replica
        if self._held and replica and self._is_current():
            self._held = replica
        self.wake()

    def wake(self) -> None:
        self._changed.set()

    @property
    def may_run(self) -> bool:
        """Whether it runs, is stopping, or may start without another answer."""
        wanted = self.wanted
        return bool(self._held or (wanted and is_runnable(wanted) and not self._record.ending))

    @property
    def is_idle(self) -> bool:
        return not (self.wanted or self._held)

    def report(self) -> Report | None:
        if not (self.wanted and self._site.is_answered):
            return None
        report = self._record.report(self.wanted)
        # A failed replica may be started elsewhere at once.
        return None if report and report.state == "failed" and self._held else report

    async def keep(self) -> None:
        while not self.is_idle:
            if self._held:
                await self._hold(starts=False)
            elif self._may_start():
                self._held = self.wanted
                await self._hold(starts=True)
            else:
                await self._tick()

    async def stop_if_unguarded(self) -> None:
        """For when the agent ends, after which nobody would fence it."""
        if self._held and self._held.fence and not self._is_guarded:
            await self._stop(self._held, "the agent ends, and no watchdog has it")

    def _may_start(self) -> bool:
        wanted, record, lease = self.wanted, self._record, self._site.lease
        if not (wanted and is_runnable(wanted) and self._site.is_answered) or record.ending:
            return False
        if wanted.fence and not (lease.was_promised and lease.holds(now())):
            self._unpromised.note("it is fenced, and no daemon promises that it is safe to run")
            return False
        self._unpromised.end()
        return now() >= record.next_try_at

    def _is_current(self) -> bool:
        held, wanted = self._held, self.wanted
        return bool(held and wanted and is_runnable(wanted) and is_same_run(held, wanted))

    def _deadline_now(self) -> Deadline | None:
        """A promise covers only the replicas listed with it, so one that has left keeps its own."""
        assert self._held
        if self._deadline is None or self._is_current():
            self._deadline = self._site.lease.deadline
        return self._deadline if self._held.fence else None

    async def _hold(self, *, starts: bool) -> None:
        """Until it has stopped. A slow runner does not delay the fence."""
        self._deadline = self._guarded = None
        self._is_starting = starts
        life = asyncio.create_task(self._live(self._record))
        life.add_done_callback(lambda _: self.wake())
        try:
            while not (why := life.result() if life.done() else self._why_stop()):
                await self._tick()
        finally:
            life.cancel()
            await asyncio.wait([life])
        assert self._held
        if self._record.health and self._record.health.state == "serving":
            self._take(self._record, Health("waiting", why))
        await self._stop(self._held, why)

    def _why_stop(self) -> str | None:
        deadline = self._deadline_now()
        if deadline and now() >= deadline.stop_at and not self._record.is_complete:
            return "it is fenced, and this node is cut off"
        if self._is_starting or self._is_current():  # a start cut short might yet take effect
            return None
        if self.wanted is None:
            return "it is no longer assigned here"
        if not is_runnable(self.wanted):
            return "its assignment says so"
        has_other_cards = self._held and self._held.gpus != self.wanted.gpus
        return "it has other cards" if has_other_cards else "it has a new revision"

    async def _live(self, record: Record) -> str:
        """Returns how it ended."""
        assert self._held
        if self._is_starting:
            log.info("starting %r, revision %d", self.name, self._held.revision)
            try:
                await self._guard()
                await self._site.runner.start(self._held)
            except Exception as error:
                self._take(record, Health("crashed", why := f"cannot start: {error}"))
                return why
            finally:
                self._is_starting = False
        unguarded, unchecked = Outage(f"guard {self.name!r}"), Outage(f"check {self.name!r}")
        while True:
            try:
                await self._guard()
                unguarded.end()
            except Exception as error:
                unguarded.note(error)
            # One that has completed is kept until the cell knows, lest it be run again.
            if not record.ending and (health := await self._check(unchecked)):
                self._take(record, health)
                if health.state in ("finished", "crashed") and not record.is_complete:
                    return health.message or f"it {health.state}"
            await asyncio.sleep(self._site.check_s)

    async def _check(self, outage: Outage) -> Health | None:
        assert self._held
        try:
            health = await self._site.runner.check(self._held)
        except Exception as error:
            outage.note(error)
            return None
        outage.end()
        return health

    async def _guard(self) -> None:
        assert self._held
        if (terms := (self._held, self._deadline_now())) != self._guarded:
            self._is_guarded = await self._site.runner.guard(*terms)
            self._guarded = terms

    def _take(self, record: Record, health: Health) -> None:
        assert self._held
        before = record.report(self._held)
        record.take(health, self._held, now())
        if (report := record.report(self._held)) and report != before:
            log.info("%r is %s", self.name, ": ".join(filter(None, (report.state, report.message))))
            self._site.on_news()

    async def _stop(self, held: Assignment, why: str) -> None:
        log.info("stopping %r: %s", self.name, why)
        until = now() + self._site.stop_timeout_s
        if deadline := self._deadline_now():
            until = min(until, deadline.kill_at)
        outage = Outage(f"stop {self.name!r}")
        while self._held:
            try:
                await self._site.runner.stop(held, max(0, until - now()))
                self._held = None
            except Exception as error:
                outage.note(error)
                await asyncio.sleep(_RETRY_S)
        self._site.on_news()

    async def _tick(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_TICK_S):
                await self._changed.wait()
        self._changed.clear()
