"""The lists of the nodes that have asked, and the calls that wait for one to change."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import NoReturn
from weakref import ref

from placerd.core import Cell
from placerd.core.queries.assignments import Assigned, assigned, concerned
from placerd.service.cell_copy import CellCopy
from placerd.state.undo import Change

LOCK_WAIT_S = 1
_PAUSE_S = 0.002
_READ_AT_ONCE = 256
_WOKEN_AT_ONCE = 32  # between two batches, so that answering does not crowd out deciding


class Unreadable(Exception):
    """The cell cannot be read now."""


@dataclass(slots=True, eq=False)
class Watch:
    node: str
    assigned: Assigned | None = None
    since: int = 0  # the list is known to have been the same from this seq on
    is_told: bool = True  # a report changes a list without a new seq, so `since` is not enough
    touches: int = 0  # commits that may have changed it since it was read
    touched_at: int = 0
    is_unpromised: bool = False  # its last answer promised nothing
    calls: set[asyncio.Future[None]] = field(default_factory=set)

    def wake(self) -> None:
        for call in self.calls:
            if not call.done():
                call.set_result(None)


class Board:
    """It changes only on the loop, and with a commit, so it can be read without the cell's lock."""

    def __init__(self, copy: CellCopy) -> None:
        self.seq = 0
        self.replace_after_s = 0.0
        self.watches: dict[str, Watch] = {}
        self._copy = copy
        self._cell: Callable[[], Cell | None] = lambda: None  # weak: a reload frees the old one
        self._due: dict[Watch, None] = {}  # the longest first
        self._has_due = asyncio.Event()
        copy.on_change = self._note

    def _note(self, cell: Cell, changes: list[Change]) -> None:
        self.seq = cell.seq
        replace_after_s = cell.state.policy.replace_after_s
        if cell is not self._cell() or replace_after_s != self.replace_after_s:
            self._cell, self.replace_after_s = ref(cell), replace_after_s
            for watch in self.watches.values():
                watch.wake()
            self.watches.clear()
        elif self.watches:
            for node in concerned(changes):
                if touched := self.watches.get(node):
                    touched.touches += 1
                    touched.touched_at = self.seq
                    if touched.calls:
                        self._due[touched] = None
                        self._has_due.set()

    async def look(self, node: str) -> Watch:
        """As of the last commit. Its `assigned` is None if there is no such node."""
        watch = self.watches.get(node)
        # What holds for an offline node depends on the others.
        if watch and not watch.touches and watch.assigned and watch.assigned.is_online:
            return watch
        try:
            async with asyncio.timeout(LOCK_WAIT_S), self._copy.lock:
                return self._read(self.watches.get(node) or Watch(node, since=self.seq))
        except TimeoutError:
            raise Unreadable("a commit is taking long; see /readyz") from None

    def _read(self, watch: Watch) -> Watch:
        if self._copy.cell is None:
            raise Unreadable("the daemon is loading the cell; see /readyz")
        before, now = watch.assigned, assigned(self._copy.cell.state, watch.node)
        is_changed = before is not None and (now is None or now.replicas != before.replicas)
        if is_changed or watch.touches > 1:  # it may have changed and changed back
            watch.since = watch.touched_at
        if is_changed:
            watch.is_told = False
            watch.wake()
        watch.assigned, watch.touches = now, 0
        if now:
            self.watches[watch.node] = watch
        else:
            self.watches.pop(watch.node, None)
        return watch

    async def review_for_ever(self) -> NoReturn:
        """Wake the calls whose lists have changed. Under load, one answer covers many commits."""
        while True:
            await self._has_due.wait()
            self._has_due.clear()
            while self._due:
                async with self._copy.lock:
                    self._review()
                await asyncio.sleep(_PAUSE_S)

    def _review(self) -> None:
        woken = 0
        for watch in [*islice(self._due, _READ_AT_ONCE)]:
            del self._due[watch]
            if self._copy.cell and self.watches.get(watch.node) is watch:
                woken += not self._read(watch).is_told
            if woken == _WOKEN_AT_ONCE:
                return
