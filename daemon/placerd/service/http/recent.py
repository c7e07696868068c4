"""`GET /v1/decisions`: the latest decisions, read from the end of their topic.

Following the whole topic would cost a busy leader as much as publishing it. This reads only when
asked, takes a bounded part each time, and forgets everything soon after the last question.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, NamedTuple

from aiohttp import web

from placerd.model.values import Json
from placerd.service.context import Context
from placerd.service.http.decision_log import DecisionLog
from placerd.service.http.replies import as_json, refusal
from placerd_consumers import KafkaUnavailable
from placerd_consumers.tail import output_in
from placerd_consumers.topics import partitions_of

IDLE_S = 30
READ_EVERY_S = 1
READ_RECORDS = 1000
READ_BYTES = 2 << 20
KEPT = 1000
KEPT_REJECTIONS = 200
LISTED = 100
_WHY_CHARACTERS = 300
_FILTERS = ("outcome", "workload")


class _Kept(NamedTuple):
    summary: Json
    partition: Any
    offset: int


class Window:
    """Summaries of the newest decisions, and of some older rejections."""

    def __init__(self, log: DecisionLog) -> None:
        self.log = log
        self.kept: dict[int, _Kept] = {}  # by seq, newest first
        self.skipped = 0
        self._ends: dict[Any, int] = {}
        self._next_read = 0.0

    async def refresh(self) -> None:
        if time.monotonic() < self._next_read:
            return
        for partition, held in (await self.log.offsets()).items():
            new = range(max(held.start, self._ends.get(partition, 0)), held.stop)
            taken = await self._take_newest(partition, new)
            self.skipped += len(new) - taken if partition in self._ends else 0
            self._ends[partition] = held.stop
        self._next_read = time.monotonic() + READ_EVERY_S

    async def _take_newest(self, partition: Any, offsets: range) -> int:
        """Read backwards in growing steps, so that large decisions use up the bytes early."""
        shares, step, taken = len(self.log.partitions), 1, 0
        left, room = offsets[-max(1, READ_RECORDS // shares) :], READ_BYTES // shares
        while left and room > 0:
            records = await self.log.read(partition, left[-step:], room)
            self._keep(partition, records)
            room -= sum(len(record.value or b"") for record in records)
            left, step, taken = left[:-step], step * 6, taken + len(records)
        return taken

    def _keep(self, partition: Any, records: list[Any]) -> None:
        for record in records:
            output = output_in(record.value)
            if output.get("type") == "decision" and "duplicate" not in output:
                self.kept[output["seq"]] = _Kept(_summary(output), partition, record.offset)
        seqs = sorted(self.kept, reverse=True)
        rejections = [seq for seq in seqs[KEPT:] if self.kept[seq].summary["outcome"] == "rejected"]
        self.kept = {seq: self.kept[seq] for seq in seqs[:KEPT] + rejections[:KEPT_REJECTIONS]}

    async def find(self, seq: int) -> bytes | None:
        if kept := self.kept.get(seq):
            return (await self.log.output_at(kept.partition, kept.offset))[1]
        return await self.log.search(seq)


def _summary(decision: Json) -> Json:
    summary = {name: decision.get(name) for name in ("seq", "time", "workload", "cause", "outcome")}
    why = decision.get("why") or decision.get("error") or ""
    return summary | {"why": why[:_WHY_CHARACTERS]}


class RecentDecisions:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._turn = asyncio.Lock()
        self._opened = AsyncExitStack()
        self._window: Window | None = None
        self._closing: asyncio.Task[None] | None = None

    async def get_list(self, request: web.Request) -> web.Response:
        wanted = dict(request.query)
        if wanted.keys() - _FILTERS:
            return refusal(400, "invalid", f"the only parameters are {' and '.join(_FILTERS)}")
        try:
            async with self._looking() as window:
                await window.refresh()
        except KafkaUnavailable as error:
            return refusal(503, "unavailable", str(error))
        found = [k.summary for k in window.kept.values() if wanted.items() <= k.summary.items()]
        return as_json({"decisions": found[:LISTED], "skipped": window.skipped}, 200)

    async def get_one(self, request: web.Request) -> web.Response:
        seq = int(request.match_info["seq"])
        try:
            async with self._looking() as window:
                value = await window.find(seq)
        except KafkaUnavailable as error:
            return refusal(503, "unavailable", str(error))
        if output_in(value).get("type") != "decision":
            return refusal(404, "not_found", f"Kafka holds no decision with the seq {seq}")
        return web.Response(body=value, content_type="application/json")

    async def aclose(self) -> None:
        if self._closing:
            self._closing.cancel()
        await self._forget()

    @asynccontextmanager
    async def _looking(self) -> AsyncIterator[Window]:
        settings, counts = self._context.settings, self._context.partitions
        if counts is None:
            raise KafkaUnavailable("Kafka is out of reach; see /readyz")
        partitions = partitions_of(settings.cell, ["decisions"], counts)
        async with self._turn:
            if self._closing:
                self._closing.cancel()
            self._closing = asyncio.create_task(self._forget_when_idle())
            try:
                if self._window is None or self._window.log.partitions != partitions:
                    await self._forget()
                    opening = DecisionLog.open(settings.connection, partitions)
                    self._window = Window(await self._opened.enter_async_context(opening))
                yield self._window
            except KafkaUnavailable:
                await self._forget()
                raise

    async def _forget_when_idle(self) -> None:
        await asyncio.sleep(IDLE_S)
        async with self._turn:
            await self._forget()

    async def _forget(self) -> None:
        self._window = None
        await self._opened.aclose()
