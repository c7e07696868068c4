"""The newest decisions of one kind, found by reading their topic backwards, a part at a time."""

import time
from typing import Any, NamedTuple

from placerd.model.outputs.changes import is_ruling
from placerd.model.values import Json
from placerd.service.http.decision_log import DecisionLog
from placerd_consumers.tail import output_in

LISTED = 100
READ_EVERY_S = 1
READ_RECORDS = 5000
READ_BYTES = 8 << 20
SEARCHED_RECORDS = 100_000
_WHY_CHARACTERS = 300


class Kept(NamedTuple):
    summary: Json
    partition: Any
    offset: int


class Window:
    """`wanted` gives the values that a decision's fields must have."""

    def __init__(self, log: DecisionLog, wanted: dict[str, str]) -> None:
        self.kept: dict[int, Kept] = {}  # by seq, newest first
        self._log = log
        self._wanted = wanted
        self._unread: dict[Any, list[range]] = {each: [] for each in log.partitions}  # oldest first
        self._first_ends: dict[Any, int] = {}
        self._ends: dict[Any, int] = {}
        self._skipped = 0
        self._is_cut = False
        self._next_read = 0.0

    def listing(self) -> Json:
        return {
            "decisions": [each.summary for each in self.kept.values()],
            "unread": sum(len(part) for parts in self._unread.values() for part in parts),
            "more": self._is_cut,
            "skipped": self._skipped,
        }

    async def refresh(self) -> int:
        """Read on, unless it has just done so. How many records that took."""
        if time.monotonic() < self._next_read:
            return 0
        taken = 0
        for partition, held in (await self._log.offsets()).items():
            self._first_ends.setdefault(partition, held.stop)
            if new := range(max(held.start, self._ends.get(partition, 0)), held.stop):
                self._unread[partition].append(new)
            self._ends[partition] = held.stop
            self._give_up(partition, max(held.start, held.stop - SEARCHED_RECORDS))
            taken += await self._take_newest(partition)
        self._next_read = time.monotonic() + READ_EVERY_S
        return taken

    async def _take_newest(self, partition: Any) -> int:
        """Read backwards in growing steps, so that large decisions use up the bytes early."""
        shares, step, taken = len(self._log.partitions), 1, 0
        most, room = max(1, READ_RECORDS // shares), READ_BYTES // shares
        while (unread := self._unread[partition]) and room > 0 and taken < most:
            part = unread[-1][-min(step, most - taken) :]
            records = await self._log.read(partition, part, room)
            room -= sum(len(record.value or b"") for record in records)
            read_to = records[-1].offset + 1 if room <= 0 else part.stop
            rest = range(unread[-1].start, part.start), range(read_to, part.stop)
            unread[-1:] = filter(None, rest)
            if self._keep(partition, records):
                self._give_up(partition, part.start)
            step, taken = step * 6, taken + len(part)
        return taken

    def _keep(self, partition: Any, records: list[Any]) -> bool:
        """Whether the list is now full of decisions newer than any before these records."""
        outputs = [output_in(record.value) for record in records]
        for record, output in zip(records, outputs, strict=True):
            is_news = is_ruling(output) and "duplicate" not in output
            if is_news and self._wanted.items() <= output.items():
                self.kept[output["seq"]] = Kept(_summary(output), partition, record.offset)
        self._is_cut |= len(self.kept) > LISTED
        self.kept = {seq: self.kept[seq] for seq in sorted(self.kept, reverse=True)[:LISTED]}
        first = next((output["seq"] for output in outputs if "seq" in output), None)
        return len(self.kept) == LISTED and first is not None and first <= min(self.kept)

    def _give_up(self, partition: Any, before: int) -> None:
        parts = self._unread[partition]
        for part in parts:
            self._is_cut |= part.start < before
            arrived = max(part.start, self._first_ends[partition])
            self._skipped += len(range(arrived, min(part.stop, before)))
        left = (range(max(part.start, before), part.stop) for part in parts)
        self._unread[partition] = [part for part in left if part]


def _summary(decision: Json) -> Json:
    summary = {name: decision.get(name) for name in ("seq", "time", "workload", "cause", "outcome")}
    summary |= {name: decision[name] for name in ("actor", "reason") if name in decision}
    why = decision.get("why") or decision.get("error") or ""
    return summary | {"why": why[:_WHY_CHARACTERS]}
