"""This daemon's copy of the cell, kept equal to Redis's."""

import asyncio
import gc
import time
from collections import deque
from collections.abc import Callable

import structlog

from placerd.core import Cell
from placerd.service.worker import Worker
from placerd.state.undo import Change
from placerd.store import Damaged, Entry, Head, JournalGap, Scan, Store, Summary

RECENT_HEADS = 1024

log = structlog.get_logger()


class Empty(Damaged):
    """The cell is new, or Redis was emptied. Only a leader can tell which."""


class CellCopy:
    """Whoever holds `lock` sees exactly the state committed at `head`."""

    def __init__(
        self, store: Store, new_cell: Callable[[], Cell], on_progress: Callable[[], None]
    ) -> None:
        self.cell: Cell | None = None
        self.head = Head()
        self.recent = deque[Head](maxlen=RECENT_HEADS)  # those that led to `head`, and itself
        self.on_change: Callable[[Cell, list[Change]], None] = lambda cell, changes: None
        self.lock = asyncio.Lock()
        self.worker = Worker()  # for whoever holds the lock
        self._store = store
        self._new_cell = new_cell
        self._on_progress = on_progress

    async def catch_up(self) -> tuple[Cell, Summary]:
        """Follow the journal to Redis's head, loading everything anew if it does not lead there.

        Raises Damaged rather than take a part of the cell, or an empty Redis, for the whole.
        """
        while True:
            try:
                return await (self._load() if self.cell is None else self._follow(self.cell))
            except JournalGap as gap:
                log.warning("loading the cell again", cause=str(gap))
                self.cell = None

    async def _follow(self, cell: Cell) -> tuple[Cell, Summary]:
        summary = await self._summary()
        async for entry in self._store.journal.between(self.head, summary.head):
            async with self.lock:
                await self._apply(cell, entry)
            self._on_progress()
        return cell, summary

    async def _apply(self, cell: Cell, entry: Entry) -> None:
        applied: list[list[Change]] = []
        try:
            await self.worker.run(lambda: applied.append(cell.load(entry.records())))
        finally:
            if applied:  # even if it was cancelled meanwhile
                self.moved(cell, entry.head, applied[0])

    def moved(self, cell: Cell, head: Head, changes: list[Change]) -> None:
        """These changes, which the cell has, are committed."""
        self.head = head
        self.recent.append(head)
        self.on_change(cell, changes)

    async def _summary(self) -> Summary:
        summary = await self._store.summary()
        if not summary.head.number:
            raise Empty("Redis holds nothing of this cell")
        return summary

    async def _load(self) -> tuple[Cell, Summary]:
        started = time.monotonic()
        if damage := (await self._summary()).damage:
            raise Damaged(damage)
        gc.unfreeze()
        gc.collect()  # an earlier copy must go before the next one grows
        cell = self._new_cell()
        scan = Scan(self._store)
        async for part in scan.parts():
            cell.load(part.records)
            gc.freeze()  # or each full collection would walk all that is loaded
            self._on_progress()
        summary = scan.summary
        if not summary.head.number:
            raise Empty("Redis was emptied")
        cell.loaded()
        gc.freeze()
        self.cell = cell
        self.recent.clear()
        self.moved(cell, summary.head, [])
        seconds = round(time.monotonic() - started, 3)
        log.info("loaded the cell", revision=self.head.number, seq=cell.seq, seconds=seconds)
        return cell, summary
