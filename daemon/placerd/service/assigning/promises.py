"""`safe_for_s`. docs/architecture.md has the argument."""

import asyncio
import math
import time
from contextlib import AsyncExitStack
from typing import NamedTuple

import structlog
from redis.exceptions import RedisError

from placerd.recovery.copy.reader import find_end
from placerd.recovery.copy.writer import writer_of
from placerd.service.context import Context
from placerd.service.telemetry.logs import Throttle
from placerd_consumers import KafkaUnavailable
from placerd_consumers.state_topic import StateTopic

CONFIRM_S = 1
FRESH_S = 0.25
_APART_S = 0.02
_APART_WITH_KAFKA_S = 0.2
_FOLLOW_S = 0.01
_CLOCK_RATE = 0.99  # the leader's clock may run faster than the agent's

log = structlog.get_logger()


class Confirmation(NamedTuple):
    """This daemon has every commit that any leader had made by `at`, less `doubt_s`."""

    at: float
    doubt_s: float

    def safe_for_s(self, arrived: float, replace_after_s: float) -> float:
        if replace_after_s <= self.doubt_s:
            return 0
        seconds = (self.at - arrived + replace_after_s - self.doubt_s) * _CLOCK_RATE
        return math.floor(seconds * 1000) / 1000


class _Unconfirmed(Exception):
    pass


class Promises:
    """All calls share one confirmation at a time."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._needs_kafka = context.witness.is_cluster
        self._last: Confirmation | None = None
        self._started = -math.inf
        self._attempt: asyncio.Task[None] | None = None
        self._opened = AsyncExitStack()
        self._topic: StateTopic | None = None
        self._logs = Throttle(every_s=30)

    @property
    def _doubt_s(self) -> float:
        return self._context.settings.lease_s if self._needs_kafka else 0

    def longest_wait_s(self, replace_after_s: float) -> float:
        """Half of the shortest promise, with time left to confirm the next."""
        half_s = (replace_after_s - self._doubt_s) * _CLOCK_RATE / 2
        return half_s - min(CONFIRM_S, half_s / 4) if half_s > 0 else math.inf

    async def confirmed(self, arrived: float) -> Confirmation | None:
        """Only one begun after the call arrived counts: a paused machine's clock stands still."""
        now = time.monotonic()
        earliest = max(arrived, now - FRESH_S)
        ends = now + CONFIRM_S
        while not (self._last and self._last.at >= earliest):
            is_idle = self._attempt is None or self._attempt.done()
            if (is_idle and self._started >= earliest) or time.monotonic() >= ends:
                return None
            if is_idle or self._attempt is None:
                self._attempt = asyncio.create_task(self._try())
            await asyncio.wait([self._attempt], timeout=ends - time.monotonic())
        return self._last

    async def _try(self) -> None:
        apart_s = _APART_WITH_KAFKA_S if self._needs_kafka else _APART_S
        await asyncio.sleep(self._started + apart_s - time.monotonic())
        self._started = started = time.monotonic()
        try:
            async with asyncio.timeout(2 * CONFIRM_S):
                await self._confirm()
            self._last = Confirmation(started, self._doubt_s)
        except (_Unconfirmed, RedisError, KafkaUnavailable, TimeoutError) as error:
            if self._logs.allows():
                log.warning("promising agents nothing", cause=str(error) or "no answer in time")
            if isinstance(error, KafkaUnavailable | TimeoutError):
                await self._forget_topic()
        except Exception as error:
            self._context.report_failure("confirming the primary", error)

    async def _confirm(self) -> None:
        context, copy = self._context, self._context.copy
        if "other_writer" in context.status.problems:
            raise _Unconfirmed("the cell has a leader on another Redis")
        known = copy.head
        label = (await find_end(await self._copy_in_kafka())).label if self._needs_kafka else None
        said = await context.witness.ask()
        if self._needs_kafka:
            if not label or writer_of(label) != said.holder:
                raise _Unconfirmed("the last to write to the state topic does not hold the lease")
            if label.tip.head.number > said.head.number:
                raise _Unconfirmed("Redis is behind the state topic")
        elif not said.server:
            self._needs_kafka = True
            return await self._confirm()
        if said.server != said.vouched:
            raise _Unconfirmed("no leader has begun a term on this Redis since it started")
        if said.head.number < known.number:
            raise _Unconfirmed("Redis has gone back")
        while copy.head.number < said.head.number:  # noqa: ASYNC110 (a standby polls as well)
            await asyncio.sleep(_FOLLOW_S)
        if said.head not in copy.recent:
            raise _Unconfirmed("this daemon has not followed Redis's history")
        return None

    async def _copy_in_kafka(self) -> StateTopic:
        if self._topic is None:
            settings = self._context.settings
            opening = StateTopic.open(settings.connection, settings.cell)
            self._topic = await self._opened.enter_async_context(opening)
        return self._topic

    async def _forget_topic(self) -> None:
        self._topic = None
        await self._opened.aclose()

    async def aclose(self) -> None:
        if self._attempt:
            self._attempt.cancel()
        await self._forget_topic()
