"""Reading a whole cell out of Redis while commits go on, and making sure that it is whole."""

from collections import defaultdict
from collections.abc import AsyncIterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from placerd.core.exchange import Records
from placerd.store.journal import JournalGap
from placerd.store.state import Store, Summary


class Damaged(Exception):
    """Redis lacks records that its commits wrote, or has others."""


class Part(NamedTuple):
    records: Records
    is_commit: bool  # or else some records of one table


class Scan:
    """Laid over each other in order, its parts are the cell at `summary`, once they have ended."""

    summary: Summary

    def __init__(self, store: Store) -> None:
        self._store = store
        self._tally = _Tally()

    async def parts(self) -> AsyncIterator[Part]:
        """Raises Damaged, or JournalGap if trying again may help."""
        self.summary = await self._whole_summary()
        async for records in self._store.scan():
            self._tally.scanned(records)
            yield Part(records, is_commit=False)
            async for part in self._commits():  # now, as a scan can outlast the journal
                yield part
        async for part in self._commits():
            yield part
        for table, count in self.summary.counts.items():
            if (found := self._tally.count(table)) != count:
                raise JournalGap(f"a scan of {table} found {found:,} of its {count:,} records")

    async def _commits(self) -> AsyncIterator[Part]:
        start = self.summary.head
        self.summary = await self._whole_summary()
        async for entry in self._store.journal.between(start, self.summary.head):
            records = entry.records()
            self._tally.changed(records)
            yield Part(records, is_commit=True)

    async def _whole_summary(self) -> Summary:
        summary = await self._store.summary()
        if summary.damage:
            raise Damaged(summary.damage)
        return summary


class _Tally:
    """Counts keys by their hashes. A scan may give one twice, and a commit has the last word."""

    def __init__(self) -> None:
        self._scanned: dict[str, list[NDArray[np.int64]]] = defaultdict(list)
        self._is_present: dict[str, dict[int, bool]] = defaultdict(dict)

    def scanned(self, records: Records) -> None:
        for table, rows in records.items():
            self._scanned[table].append(np.fromiter(map(hash, rows), np.int64, len(rows)))

    def changed(self, records: Records) -> None:
        for table, rows in records.items():
            self._is_present[table].update({hash(k): row is not None for k, row in rows.items()})

    def count(self, table: str) -> int:
        changed = np.fromiter(self._is_present[table], np.int64)
        distinct = len(np.unique(np.concatenate([changed, *self._scanned[table]])))
        return distinct - len(changed) + sum(self._is_present[table].values())
