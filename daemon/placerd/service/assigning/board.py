"""The lists of the nodes that have asked, and the calls that wait for one to change."""

import asyncio
import time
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
_BACKLOG_OUTPUTS = 100  # a commit has this many only if inputs were waiting
_BACKLOG_LASTS_S = 0.25
_PAUSE_IN_BACKLOG_S = 0.1  # an answer costs as much as two decisions, and they come first
_READ_AT_ONCE = 256
_WOKEN_AT_ONCE = 32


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
    read_at: int = 0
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
        self._backlog_ends = 0.0
        self._wanted: set[str] = set()
        self._turn: asyncio.Task[dict[str, Watch]] | None = None
        self._has_due = asyncio.Event()
        copy.on_change = self._note

    def _note(self, cell: Cell, changes: list[Change]) -> None:
        if cell.seq - self.seq >= _BACKLOG_OUTPUTS:
            self._backlog_ends = time.monotonic() + _BACKLOG_LASTS_S
        self.seq = cell.seq
        replace_after_s = cell.state.policy.replace_after_s
        if cell is not self._cell() or replace_after_s != self.replace_after_s:
            self._cell, self.replace_after_s = ref(cell), replace_after_s
            for watch in self.watches.values():
                watch.touches += 1
                watch.wake()
            self.watches.clear()
        elif self.watches:
            for node in concerned(changes):
                if touched := self.watches.get(node):
                    touched.touches += 1
                    touched.touched_at = self.seq
                    if touched.calls or node not in cell.state.fleet.by_name:
                        self._review_soon(touched)

    async def look(self, node: str) -> Watch:
        """It has every commit before this call. Its `assigned` is None for an unknown node."""
        watch = self.watches.get(node)
        # What holds for an offline node depends on the others.
        if watch and not watch.touches and watch.assigned and watch.assigned.is_online:
            return watch
        if not self._copy.lock.locked():
            found = self._read_all({node})
        else:
            if self._turn is None:
                self._turn = asyncio.create_task(self._read_in_turn())
            self._wanted.add(node)
            found = await asyncio.shield(self._turn)
        if node not in found:
            raise Unreadable("the cell is being loaded, or a commit is taking long; see /readyz")
        return found[node]

    async def _read_in_turn(self) -> dict[str, Watch]:
        """One turn at the lock for all, or a crowd of calls would hold up the batches."""
        try:
            async with asyncio.timeout(LOCK_WAIT_S), self._copy.lock:
                return self._read_all(self._wanted)
        except TimeoutError:
            return {}
        finally:
            self._turn, self._wanted = None, set()

    def _read_all(self, nodes: set[str]) -> dict[str, Watch]:
        if (cell := self._copy.cell) is None:
            return {}
        return {n: self._read(cell, self.watches.get(n) or Watch(n, since=self.seq)) for n in nodes}

    def as_of(self, watch: Watch) -> int:
        return watch.read_at if watch.touches else self.seq

    def expect(self, watch: Watch) -> asyncio.Future[None]:
        """It is done once the list has changed. The caller takes it out of `calls` again."""
        call = asyncio.get_running_loop().create_future()
        watch.calls.add(call)
        if self.watches.get(watch.node) is not watch:
            watch.wake()
        elif watch.touches:
            self._review_soon(watch)
        return call

    def _review_soon(self, watch: Watch) -> None:
        self._due[watch] = None
        self._has_due.set()

    def _read(self, cell: Cell, watch: Watch) -> Watch:
        before, now = watch.assigned, assigned(cell.state, watch.node)
        is_changed = before is not None and (now is None or now.replicas != before.replicas)
        if is_changed or watch.touches > 1:  # it may have changed and changed back
            watch.since = watch.touched_at
        if is_changed:
            watch.is_told = False
            watch.wake()
        watch.assigned, watch.touches, watch.read_at = now, 0, self.seq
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
                has_backlog = time.monotonic() < self._backlog_ends
                await asyncio.sleep(_PAUSE_IN_BACKLOG_S if has_backlog else _PAUSE_S)

    def _review(self) -> None:
        woken = 0
        for watch in [*islice(self._due, _READ_AT_ONCE)]:
            del self._due[watch]
            if self._copy.cell and self.watches.get(watch.node) is watch:
                woken += not self._read(self._copy.cell, watch).is_told
            if woken == _WOKEN_AT_ONCE:
                return
