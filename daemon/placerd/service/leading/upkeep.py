"""While a term lasts: watches both stores for losses, and keeps the copy's topic short."""

import asyncio
from typing import NoReturn

import structlog

from placerd.recovery.copy.snapshot import is_due, write_snapshot
from placerd.recovery.copy.writer import CopyWriter
from placerd.service.context import Context
from placerd.service.leading.errors import TermOver
from placerd.service.leading.outbox import Outbox
from placerd.store import Head, JournalGap
from placerd_consumers import KafkaUnavailable

WATCH_REDIS_EVERY_S = 0.5
WATCH_COPY_EVERY_S = 1
SNAPSHOT_REST_S = 0.03  # several times what a piece takes, so that decisions keep the processor

log = structlog.get_logger()


class Upkeep:
    """A loss ends the term, so that the next opening mends it while the other store is whole."""

    def __init__(self, context: Context, writer: CopyWriter, outbox: Outbox) -> None:
        self._context = context
        self._writer = writer
        self._outbox = outbox
        self._is_failing = False

    async def watch_redis(self) -> NoReturn:
        context = self._context
        while True:
            await asyncio.sleep(WATCH_REDIS_EVERY_S)
            before = context.copy.head
            summary = await context.store.summary()
            if summary.damage:
                raise TermOver(summary.damage)
            if summary.head.number <= before.number and summary.head != before:
                raise TermOver(f"Redis has gone back to revision {summary.head.number}")

    async def keep_copy(self) -> NoReturn:
        while True:
            try:
                await self._keep_copy()
                self._is_failing = False
            except (KafkaUnavailable, JournalGap) as error:
                if not self._is_failing:
                    log.warning("cannot shorten the state topic yet", cause=str(error))
                self._is_failing = True
            await asyncio.sleep(WATCH_COPY_EVERY_S)

    async def _keep_copy(self) -> None:
        context, writer = self._context, self._writer
        written = writer.next_offset
        held = await writer.topic.offsets()
        base = writer.tip.base
        if base is None or base not in held or held.stop < written:
            raise TermOver(f"{writer.topic.name} has lost records")
        context.metrics.copy_bytes.set(writer.tip.snapshot_bytes + writer.tip.commit_bytes)
        if held.start < base:
            await writer.topic.trim(base)
        if is_due(writer.tip, context.settings.snapshot_after_bytes):
            await write_snapshot(
                context.store,
                writer,
                written,
                self._settle,
                context.status.progress,
                SNAPSHOT_REST_S,
            )

    async def _settle(self, scanned: Head) -> int:
        copy = self._context.copy
        async with copy.lock:  # a commit that the scan saw may not have been answered yet
            own = copy.head
        async for _ in self._context.store.journal.between(scanned, own):
            pass
        return await self._outbox.published_through(own.number)
