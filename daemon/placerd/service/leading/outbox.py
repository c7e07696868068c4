"""Publishes what was committed, in order, and moves the cursor in Redis behind it."""

import asyncio
from collections import deque
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple, NoReturn

from placerd.core.exchange import Output
from placerd.service.context import Context
from placerd.store import Entry, Head, Summary
from placerd.store.replication import NotReplicated, Replication
from placerd_consumers import KafkaUnavailable, Writer

WRITE_BYTES = 2 << 20
RETRY_S = 0.5


class _Pending(NamedTuple):
    head: Head
    outputs: list[Output]
    through_bytes: int  # all bytes ever added, these included


class Outbox:
    """Holds the journal's unpublished entries in memory, so that publishing needs no read."""

    def __init__(self, context: Context, published: int, on_room: Callable[[], None]) -> None:
        self._context = context
        self._published = published
        self._on_room = on_room
        settings = context.settings
        self._replication = Replication(
            context.redis, settings.cell, settings.redis_replicas, settings.redis_timeout_s
        )
        self._pending: deque[_Pending] = deque()
        self._added_bytes = 0
        self._published_bytes = 0
        self._records = 0
        self._filled = asyncio.Event()
        self._emptied = asyncio.Event()
        self._emptied.set()

    @property
    def full(self) -> bool:
        return self._added_bytes - self._published_bytes >= self._context.settings.outbox_bytes

    async def recover(self, summary: Summary) -> None:
        """Take on what earlier leaders committed and may not have published."""
        journal = self._context.store.journal
        async for entry in journal.after(summary.published, summary.head.number):
            self.add(entry, entry.outputs())

    def add(self, entry: Entry, outputs: list[Output]) -> None:
        self._added_bytes += len(entry.packed_outputs)
        self._records += len(outputs)
        self._pending.append(_Pending(entry.head, outputs, self._added_bytes))
        self._emptied.clear()
        self._filled.set()
        self._export()

    async def publish_for_ever(self) -> NoReturn:
        """After an error, a new producer starts again from the first unconfirmed entry."""
        settings = self._context.settings
        while True:
            try:
                async with Writer.open(settings.connection, settings.cell) as writer:
                    while True:
                        await self._filled.wait()
                        await self._publish(writer)
            except (KafkaUnavailable, NotReplicated) as error:
                self._context.status.report("publishing", error)
                self._filled.set()
                await asyncio.sleep(RETRY_S)

    async def _publish(self, writer: Writer) -> None:
        limit = self._published_bytes + WRITE_BYTES
        taken = list(takewhile(lambda each: each.through_bytes <= limit, self._pending))
        if self._pending and not taken:
            taken = [self._pending[0]]
        outputs = [output for each in taken for output in each.outputs]
        if outputs:
            await self._replication.confirm(taken[-1].head)
            await writer.write(outputs)
            self._context.metrics.count_published(outputs)
        self._context.status.clear("publishing")
        self._confirm(len(taken))

    def _confirm(self, entries: int) -> None:
        was_full = self.full
        for _ in range(entries):
            head, outputs, self._published_bytes = self._pending.popleft()
            self._published = head.number
            self._records -= len(outputs)
        if not self._pending:
            self._filled.clear()
            self._emptied.set()
        if was_full:
            self._on_room()
        self._export()

    async def emptied(self) -> None:
        await self._emptied.wait()

    async def save_cursor(self) -> None:
        """Kept off the path to a decision: a late cursor only means repeats after a crash."""
        context, settings = self._context, self._context.settings
        await context.store.journal.mark_published(
            context.lease.holder, self._published, settings.journal_s, settings.journal_bytes
        )

    def close(self) -> None:
        """Whatever is left is the next leader's backlog."""
        self._pending.clear()
        self._records, self._published_bytes = 0, self._added_bytes
        self._export()
        self._context.status.clear("publishing")

    def _export(self) -> None:
        metrics = self._context.metrics
        metrics.outbox_records.set(self._records)
        metrics.outbox_bytes.set(self._added_bytes - self._published_bytes)
        metrics.paused.set(self.full)
