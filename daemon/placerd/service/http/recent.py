"""`GET /v1/decisions`: the latest decisions, read from the end of their topic.

Following the whole topic would cost a busy leader as much as publishing it. This reads only when
asked, takes a bounded part each time, and forgets everything soon after the last question.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web

from placerd.service.context import Context
from placerd.service.http.access import caller
from placerd.service.http.decision_log import DecisionLog
from placerd.service.http.decision_window import Window
from placerd.service.http.replies import as_json, refusal
from placerd.service.http.withholding import withhold
from placerd_consumers import KafkaUnavailable
from placerd_consumers.tail import output_in
from placerd_consumers.topics import partitions_of

IDLE_S = 30
RECORDS_PER_S = 10_000  # for all callers together
_MOST_WINDOWS = 32
_FILTERS = ("outcome", "workload")


class RecentDecisions:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._turn = asyncio.Lock()
        self._opened = AsyncExitStack()
        self._log: DecisionLog | None = None
        self._windows: dict[frozenset[tuple[str, str]], Window] = {}  # the last one used is last
        self._rested = 0.0
        self._closing: asyncio.Task[None] | None = None

    async def get_list(self, request: web.Request) -> web.Response:
        wanted = dict(request.query)
        if wanted.keys() - _FILTERS:
            return refusal(400, "invalid", f"the only parameters are {' and '.join(_FILTERS)}")
        try:
            async with self._looking() as log:
                window = self._window(log, wanted)
                await asyncio.sleep(self._rested - time.monotonic())
                taken = await window.refresh()
                self._rested = time.monotonic() + taken / RECORDS_PER_S
        except KafkaUnavailable as error:
            return refusal(503, "unavailable", str(error))
        return as_json(window.listing(), 200)

    def _window(self, log: DecisionLog, wanted: dict[str, str]) -> Window:
        key, windows = frozenset(wanted.items()), self._windows
        windows[key] = windows.pop(key) if key in windows else Window(log, wanted)
        if len(windows) > _MOST_WINDOWS:
            del windows[next(iter(windows))]
        return windows[key]

    async def _find(self, log: DecisionLog, seq: int) -> bytes | None:
        for window in self._windows.values():
            if kept := window.kept.get(seq):
                return (await log.output_at(kept.partition, kept.offset))[1]
        return await log.search(seq)

    async def get_one(self, request: web.Request) -> web.Response:
        seq = int(request.match_info["seq"])
        try:
            async with self._looking() as log:
                value = await self._find(log, seq)
        except KafkaUnavailable as error:
            return refusal(503, "unavailable", str(error))
        decision = output_in(value)
        if decision.get("type") not in ("decision", "change"):
            return refusal(404, "not_found", f"Kafka holds no decision with the seq {seq}")
        if withhold(decision, caller()):
            return as_json(decision, 200)
        return web.Response(body=value, content_type="application/json")

    async def aclose(self) -> None:
        if self._closing:
            self._closing.cancel()
        await self._forget()

    @asynccontextmanager
    async def _looking(self) -> AsyncIterator[DecisionLog]:
        settings, counts = self._context.settings, self._context.partitions
        if counts is None:
            raise KafkaUnavailable("Kafka is out of reach; see /readyz")
        partitions = partitions_of(settings.cell, ["decisions"], counts)
        async with self._turn:
            if self._closing:
                self._closing.cancel()
            self._closing = asyncio.create_task(self._forget_when_idle())
            try:
                if self._log is None or self._log.partitions != partitions:
                    await self._forget()
                    opening = DecisionLog.open(settings.connection, partitions)
                    self._log = await self._opened.enter_async_context(opening)
                yield self._log
            except KafkaUnavailable:
                await self._forget()
                raise

    async def _forget_when_idle(self) -> None:
        await asyncio.sleep(IDLE_S)
        async with self._turn:
            await self._forget()

    async def _forget(self) -> None:
        self._log = None
        self._windows.clear()
        await self._opened.aclose()
