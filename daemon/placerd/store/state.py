"""A cell's stored records, and the compare-and-set that changes them."""

from collections.abc import AsyncIterator, Mapping
from typing import Any, NamedTuple

from redis.asyncio import Redis

from placerd.core.exchange import STATE_FORMAT, Batch, Records
from placerd.core.records.tables import TABLES
from placerd.store.encoding import (
    StoredPositions,
    compressed,
    pack_outputs,
    pack_positions,
    pack_records,
    unpack_positions,
)
from placerd.store.journal import Entry, Head, Journal
from placerd.store.keys import Keys
from placerd.store.scripts import script

SCAN_RECORDS = 2000


class Summary(NamedTuple):
    """What Redis says of a cell at one instant."""

    head: Head
    published: int  # the outputs of every revision up to this one are in Kafka
    positions: StoredPositions
    format: int  # 0 while Redis holds nothing
    counts: Mapping[str, int]  # how many records the commits have left in each table
    damage: str | None  # if a table has another number
    is_restored: bool  # by an operator, and not yet copied to Kafka


class HeadMoved(Exception):
    """Another commit came first, and this one changed nothing."""


class NewerFormat(Exception):
    """The cell was written by a later version of placerd."""

    def __init__(self, holder: str, found: int) -> None:
        super().__init__(
            f"{holder} holds this cell in format {found}, and this placerd reads up to "
            f"format {STATE_FORMAT}; nothing was changed. Upgrade placerd."
        )


class Store:
    """Knows tables, keys and bytes, and nothing of what they mean."""

    def __init__(self, redis: Redis, cell: str) -> None:
        self.journal = Journal(redis, cell)
        self._redis: Any = redis
        self._keys = Keys(cell)
        self._commit = script(redis, "commit")
        self._summary = script(redis, "summary")

    async def summary(self) -> Summary:
        pairs, sizes = await self._summary([self._keys.summary, *map(self._keys.table, TABLES)])
        fields = dict(
            zip(map(bytes.decode, pairs[::2]), map(bytes.decode, pairs[1::2]), strict=True)
        )
        if (stored_format := int(fields.get("format", 0))) > STATE_FORMAT:
            raise NewerFormat("Redis", stored_format)
        head = Head(int(fields.get("revision", 0)), fields.get("commit", ""))
        counts = {}
        damage = None
        for table, size in zip(TABLES, sizes, strict=True):
            # Format 1 kept no counts. Tables without a head are what is left of a lost cell.
            counts[table] = int(fields.get(f"count:{table}", size if head.number else 0))
            if size != counts[table]:
                damage = (
                    f"Redis has {size:,} records of {table}, where there were {counts[table]:,}"
                )
        positions = unpack_positions(fields.get("positions", "{}"))
        published = int(fields.get("published", 0))
        is_restored = "restored" in fields
        return Summary(head, published, positions, stored_format, counts, damage, is_restored)

    async def scan(self) -> AsyncIterator[Records]:
        """Every record, in chunks, in the order of TABLES. A `Scan` makes them consistent."""
        for table in TABLES:
            cursor = None
            while cursor != 0:
                cursor, rows = await self._redis.hscan(
                    self._keys.table(table), cursor or 0, count=SCAN_RECORDS
                )
                if rows:
                    yield {table: {key.decode(): value for key, value in rows.items()}}

    async def commit(self, parent: Head, batch: Batch, positions: StoredPositions) -> Entry:
        """Write the batch, the positions and a journal entry atomically, or raise HeadMoved."""
        head = parent.child()
        changes, outputs = pack_records(batch.records), pack_outputs(batch.outputs)
        entry = Entry(head, parent.commit, compressed(changes), compressed(outputs))
        keys = [self._keys.summary, self._keys.journal, *map(self._keys.table, batch.records)]
        arguments: list[str | int | bytes] = [parent.commit, head.commit, head.number]
        arguments += STATE_FORMAT, pack_positions(positions)
        arguments += changes, entry.packed_records, entry.packed_outputs
        if not await self._commit(keys, arguments):
            raise HeadMoved(f"another commit has followed revision {parent.number}")
        return entry
