"""Copies commits to Kafka, then publishes them, in order, and moves the cursor in Redis."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple, NoReturn

from placerd.core.exchange import Output
from placerd.recovery.copy.format import RECORD_BYTES, Frame
from placerd.recovery.copy.writer import Commit, CopyWriter
from placerd.service.context import Context
from placerd.store import Entry
from placerd.store.encoding import StoredPositions
from placerd.store.replication import NotReplicated, Replication
from placerd_consumers import KafkaUnavailable, Writer

WRITE_BYTES = 2 << 20
RETRY_S = 0.5
FLUSH_TIMEOUT_S = 1
JOURNALS_IN_REDIS = 8  # the rest is for the tables, twice over during a healing
_VALUE = attrgetter("value")


class _Pending(NamedTuple):
    number: int
    outputs: list[Output]
    through_bytes: int  # all bytes ever added, these included


class Outbox:
    """Holds the journal's unpublished entries in memory, so that publishing needs no read."""

    def __init__(
        self,
        context: Context,
        copy: CopyWriter,
        published: int,
        redis_bytes: int,
        on_room: Callable[[], None],
    ) -> None:
        self._context = context
        self._copy = copy
        self._published = published
        self._redis_bytes = redis_bytes  # its maxmemory, or 0
        self._on_room = on_room
        settings = context.settings
        self._replication = Replication(
            context.redis, settings.cell, settings.redis_replicas, settings.redis_timeout_s
        )
        self._pending: deque[_Pending] = deque()
        self._uncopied: deque[Commit] = deque()
        self._copied = published
        self._added_bytes = 0
        self._published_bytes = 0
        self._records = 0
        self._may_copy = asyncio.Event()
        self._may_publish = asyncio.Event()
        self._advanced = asyncio.Event()
        self._all_sent = asyncio.Event()
        self._all_sent.set()

    @property
    def full(self) -> bool:
        return self._added_bytes - self._published_bytes >= self._context.settings.outbox_bytes

    def inherit(self, entries: list[Entry]) -> None:
        """Take on what earlier leaders committed and may not have published. It is in the copy."""
        for entry in entries:
            self._hold(entry, entry.outputs())
        if entries:  # there is nothing to write, but Redis's replicas must confirm them too
            tip = self._copy.tip
            self._uncopied.append(Commit(tip.head, tip.seq, tip.positions, Frame()))
            self._may_copy.set()

    def add(
        self, entry: Entry, outputs: list[Output], seq: int, positions: StoredPositions
    ) -> None:
        self._hold(entry, outputs)
        frame = Frame([entry.packed_records], [entry.packed_outputs])
        self._uncopied.append(Commit(entry.head, seq, positions, frame))
        self._may_copy.set()

    def _hold(self, entry: Entry, outputs: list[Output]) -> None:
        self._added_bytes += len(entry.packed_records) + len(entry.packed_outputs)
        self._added_bytes += sum(map(len, filter(None, map(_VALUE, outputs))))
        self._records += len(outputs)
        self._pending.append(_Pending(entry.head.number, outputs, self._added_bytes))
        self._all_sent.clear()
        self._export()

    async def copy_for_ever(self) -> NoReturn:
        while True:
            await self._may_copy.wait()
            commits = list(self._uncopied)
            try:
                await self._replication.confirm(commits[-1].head)
                await self._copy.add(commits, self._published)
            except (KafkaUnavailable, NotReplicated) as error:
                self._context.status.report("publishing", error)
                await asyncio.sleep(RETRY_S)
                continue
            for _ in commits:
                self._copied = self._uncopied.popleft().head.number
            if not self._uncopied:
                self._may_copy.clear()
            self._may_publish.set()

    async def publish_for_ever(self) -> NoReturn:
        """After an error, a new producer starts again from the first unconfirmed entry."""
        settings = self._context.settings
        while True:
            try:
                # The largest batches, as under a backlog each answer from Kafka waits for a step.
                async with Writer.open(settings.connection, settings.cell, RECORD_BYTES) as writer:
                    while True:
                        await self._may_publish.wait()
                        await self._publish(writer)
            except KafkaUnavailable as error:
                self._context.status.report("publishing", error)
                self._may_publish.set()
                await asyncio.sleep(RETRY_S)

    async def _publish(self, writer: Writer) -> None:
        limit = self._published_bytes + WRITE_BYTES
        ready = list(takewhile(self._is_copied, self._pending))
        taken = [each for each in ready if each.through_bytes <= limit] or ready[:1]
        if len(taken) == len(self._pending):
            self._all_sent.set()  # whoever waits runs only after the write has begun
        if outputs := [output for each in taken for output in each.outputs]:
            await writer.write(outputs)
            self._context.metrics.count_published(outputs)
        self._context.status.clear("publishing")
        self._confirm(len(taken))

    def _is_copied(self, entry: _Pending) -> bool:
        return entry.number <= self._copied

    def _confirm(self, entries: int) -> None:
        was_full = self.full
        for _ in range(entries):
            self._published, outputs, self._published_bytes = self._pending.popleft()
            self._records -= len(outputs)
        if not (self._pending and self._is_copied(self._pending[0])):
            self._may_publish.clear()
        if spans := self._context.spans:
            spans.published(self._published)
        self._advanced.set()
        if was_full:
            self._on_room()
        self._export()

    async def published_through(self, number: int) -> int:
        """Wait until that commit's outputs are in Kafka, and return the cursor."""
        while self._published < number:
            self._advanced.clear()
            await self._advanced.wait()
        return self._published

    async def until_sent(self, at_most_s: float) -> None:
        """Wait until every output is on its way to Kafka."""
        if not self._all_sent.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(at_most_s):
                    await self._all_sent.wait()

    async def save_cursor(self) -> None:
        """Kept off the path to a decision: a late cursor only means repeats after a crash."""
        context, settings = self._context, self._context.settings
        share = self._redis_bytes // JOURNALS_IN_REDIS or settings.journal_bytes
        keep_bytes = min(settings.journal_bytes, share)
        await context.store.journal.mark_published(
            context.lease.holder, self._published, settings.journal_s, keep_bytes
        )

    async def flush(self) -> None:
        """Give all that is committed a moment to be published, and save the cursor."""
        with suppress(TimeoutError):
            async with asyncio.timeout(FLUSH_TIMEOUT_S):
                await self.published_through(self._context.copy.head.number)
        await self.save_cursor()

    def close(self) -> None:
        """Whatever is left is the next leader's backlog."""
        self._pending.clear()
        if spans := self._context.spans:
            spans.left_unpublished()
        self._records, self._published_bytes = 0, self._added_bytes
        self._export()
        self._context.status.clear("publishing")

    def _export(self) -> None:
        metrics = self._context.metrics
        metrics.outbox_records.set(self._records)
        metrics.outbox_bytes.set(self._added_bytes - self._published_bytes)
        metrics.paused.set(self.full)
