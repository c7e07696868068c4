"""What precedes a term: making Redis and the copy in Kafka say the same."""

import time
from typing import NamedTuple

import structlog

from placerd.core import Cell
from placerd.core.exchange import STATE_FORMAT, Batch
from placerd.core.records.tables import TABLES
from placerd.recovery.copy.format import Frame
from placerd.recovery.copy.reader import End, Reading, find_end
from placerd.recovery.copy.snapshot import write_snapshot
from placerd.recovery.copy.writer import Commit, CopyWriter
from placerd.recovery.healing import heal
from placerd.service.context import Context
from placerd.service.leading.errors import StateLost, TermOver
from placerd.store import Damaged, Entry, Head, JournalGap, Summary
from placerd.store.replacement import Replacement
from placerd_consumers import Partitions, last_published_seq
from placerd_consumers.state_topic import StateTopic

_REMEDY = (
    "and Kafka has no copy that could mend it, so deciding could book nodes twice. Check the redis "
    "setting. If it is right, `placerd restore --replace` the latest backup unless Redis is only "
    "a little behind; then run `placerd recover`."
)

log = structlog.get_logger()


class Opened(NamedTuple):
    """The copy holds the cell as of `summary`, and all that is unpublished."""

    cell: Cell
    summary: Summary
    unpublished: list[Entry]
    writer: CopyWriter


class Opening:
    def __init__(self, context: Context, topic: StateTopic) -> None:
        self._context = context
        self._settings = context.settings
        self._store = context.store
        self._topic = topic

    async def run(self, partitions: Partitions) -> Opened:
        context, settings = self._context, self._settings
        # In this order: an output is in the copy before it is published, and in Redis before that.
        published_seq = await last_published_seq(settings.connection, settings.cell, partitions)
        end = await find_end(self._topic)
        summary = await self._store.summary()
        writer = CopyWriter(self._topic, end, context.lease.holder)
        has_copy = end.is_whole and not summary.is_restored
        flaw = await self._flaw(summary, end.tip.head) if has_copy else None
        if flaw and end.is_usable(published_seq):
            context.rivalry.before_healing(end)
            await self._heal(flaw, summary, end, writer)
        elif flaw:
            has_copy = False
        else:
            context.rivalry.agreed()
        try:
            cell, summary = await self._load(published_seq)
            unpublished = await self._unpublished(summary)
        except StateLost:
            if has_copy:
                await self._require_no_new_loss(writer.tip.head)
            raise
        if has_copy:
            await self._extend_copy(writer, cell, summary)
        else:
            await self._write_copy(writer, cell, summary, unpublished)
        return Opened(cell, summary, unpublished, writer)

    async def _flaw(self, summary: Summary, copied: Head) -> str | None:
        """Why Redis does not extend the copy, if it does not."""
        if summary.damage:
            return summary.damage
        if summary.head.number < copied.number:
            return f"Redis is at revision {summary.head.number}, and the copy at {copied.number}"
        journal = self._store.journal
        try:
            async for _ in journal.between(copied, summary.head):
                pass
            async for _ in journal.after(summary.published, copied.number):
                pass
        except JournalGap as gap:
            await self._require_unmoved(summary)
            return str(gap)
        return None

    async def _require_no_new_loss(self, copied: Head) -> None:
        """What Redis has lost since it agreed with the copy is for the next opening to heal."""
        if flaw := await self._flaw(await self._store.summary(), copied):
            raise TermOver(flaw)
        if not await self._context.lease.renew():  # another daemon may have healed it already
            raise TermOver("the lease has lapsed")

    async def _require_unmoved(self, summary: Summary) -> None:
        now = await self._store.summary()
        if (now.head, now.published) != (summary.head, summary.published):
            raise TermOver("another daemon is still leading")

    async def _heal(self, flaw: str, summary: Summary, end: End, writer: CopyWriter) -> None:
        context = self._context
        started = time.monotonic()
        reading = Reading(self._topic, end)
        async with Replacement(context.redis, self._settings.cell) as replacement:
            holder = context.lease.holder
            await heal(replacement, reading, writer, holder, summary.head, context.status.progress)
        context.metrics.healings.inc()
        seconds = round(time.monotonic() - started, 3)
        log.warning("healed Redis from Kafka", cause=flaw, seq=end.tip.seq, seconds=seconds)

    async def _load(self, published_seq: int) -> tuple[Cell, Summary]:
        summary = await self._store.summary()
        if summary.damage:
            raise StateLost(f"{summary.damage}, {_REMEDY}")
        if not summary.head.number and published_seq:
            raise StateLost(f"Redis holds nothing of this cell, which has published, {_REMEDY}")
        if not summary.head.number:
            await self._raise_format(summary)
        try:
            cell, summary = await self._context.copy.catch_up()
        except Damaged as damage:
            raise TermOver(str(damage)) from damage
        if cell.seq < published_seq:
            raise StateLost(
                f"Redis holds this cell up to seq {cell.seq}, but seq {published_seq} was "
                f"published, {_REMEDY}"
            )
        if summary.format < STATE_FORMAT:
            await self._raise_format(summary)
            return await self._load(published_seq)
        return cell, summary

    async def _raise_format(self, summary: Summary) -> None:
        """Older daemons halt from here on. Naming every table starts its count."""
        batch = Batch({table: {} for table in TABLES}, [])
        await self._store.commit(summary.head, batch, summary.positions)

    async def _unpublished(self, summary: Summary) -> list[Entry]:
        try:
            entries = self._store.journal.after(summary.published, summary.head.number)
            return [entry async for entry in entries]
        except JournalGap as gap:
            await self._require_unmoved(summary)
            raise StateLost(f"{gap}, which were not published, {_REMEDY}") from gap

    async def _extend_copy(self, writer: CopyWriter, cell: Cell, summary: Summary) -> None:
        entries = [
            each async for each in self._store.journal.between(writer.tip.head, summary.head)
        ]
        frame = Frame([e.packed_records for e in entries], [e.packed_outputs for e in entries])
        commit = Commit(summary.head, cell.seq, summary.positions, frame)
        await writer.add([commit], summary.published)

    async def _write_copy(
        self, writer: CopyWriter, cell: Cell, summary: Summary, unpublished: list[Entry]
    ) -> None:
        async def settle(scanned: Head) -> int:
            if scanned != summary.head:
                raise TermOver("another daemon is still leading")
            return summary.published

        base = writer.next_offset
        frame = Frame(outputs=[entry.packed_outputs for entry in unpublished])
        commit = Commit(summary.head, cell.seq, summary.positions, frame)
        await writer.start_over(commit, summary.published)
        await write_snapshot(self._store, writer, base, settle, self._context.status.progress)
        log.info("copied the cell to Kafka", seq=cell.seq, bytes=writer.tip.snapshot_bytes)
