"""A cell's stored records, and the compare-and-set that changes them."""

import secrets
from collections.abc import AsyncIterator, Mapping
from typing import Any, NamedTuple

import orjson
from redis.asyncio import Redis

from placerd.core.exchange import STATE_FORMAT, Batch, Records
from placerd.core.records.tables import TABLES
from placerd.store.encoding import pack_outputs, pack_records
from placerd.store.journal import Entry, Head, Journal
from placerd.store.keys import Keys
from placerd.store.scripts import script

SCAN_RECORDS = 2000

StoredPositions = Mapping[str, Mapping[int, tuple[int, int | None]]]
"""Input topic, then partition, then the next offset and the time of the record before it."""


class Summary(NamedTuple):
    """What Redis says of a cell at one instant."""

    head: Head
    published: int  # the outputs of every revision up to this one are in Kafka
    positions: StoredPositions


class HeadMoved(Exception):
    """Another commit came first, and this one changed nothing."""


class NewerFormat(Exception):
    """The cell was written by a later version of placerd."""


class Store:
    """Knows tables, keys and bytes, and nothing of what they mean."""

    def __init__(self, redis: Redis, cell: str) -> None:
        self.journal = Journal(redis, cell)
        self._redis: Any = redis
        self._keys = Keys(cell)
        self._commit = script(redis, "commit")

    async def summary(self) -> Summary:
        fields = await self._redis.hgetall(self._keys.summary)
        if (stored_format := int(fields.get(b"format", STATE_FORMAT))) > STATE_FORMAT:
            raise NewerFormat(
                f"Redis holds this cell in format {stored_format}, and this placerd reads up to "
                f"format {STATE_FORMAT}; nothing was changed. Upgrade placerd."
            )
        positions = {
            topic: {int(number): (offset, time_ms) for number, (offset, time_ms) in stored.items()}
            for topic, stored in orjson.loads(fields.get(b"positions", b"{}")).items()
        }
        head = Head(int(fields.get(b"revision", 0)), fields.get(b"commit", b"").decode())
        return Summary(head, int(fields.get(b"published", 0)), positions)

    async def scan(self) -> AsyncIterator[Records]:
        """Every record, in chunks, in the order of TABLES.

        Commits go on meanwhile, so read the head first and apply the journal from it afterwards.
        """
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
        head = Head(parent.number + 1, secrets.token_hex(8))
        entry = Entry(head, parent.commit, pack_records(batch.records), pack_outputs(batch.outputs))
        keys = [self._keys.summary, self._keys.journal, *map(self._keys.table, batch.records)]
        packed_positions = orjson.dumps(positions, tuple, orjson.OPT_NON_STR_KEYS)
        arguments: list[str | int | bytes] = [parent.commit, head.commit, head.number]
        arguments += STATE_FORMAT, packed_positions, entry.packed_records, entry.packed_outputs
        if not await self._commit(keys, arguments):
            raise HeadMoved(f"another commit has followed revision {parent.number}")
        return entry
