"""One entry for each commit: what standbys follow, and the leader's outbox."""

import secrets
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from redis.asyncio import Redis

from placerd.core.exchange import Output, Records
from placerd.store.encoding import unpack_outputs, unpack_records
from placerd.store.keys import Keys
from placerd.store.scripts import script

PAGE_ENTRIES = 32


class Head(NamedTuple):
    """A point in a cell's history. A revision can repeat after a Redis failover; an id cannot."""

    number: int = 0
    commit: str = ""

    def child(self) -> "Head":
        return Head(self.number + 1, secrets.token_hex(8))


class Entry(NamedTuple):
    head: Head
    parent: str
    packed_records: bytes
    packed_outputs: bytes

    def records(self) -> Records:
        return unpack_records(self.packed_records)

    def outputs(self) -> list[Output]:
        return unpack_outputs(self.packed_outputs)


class JournalGap(Exception):
    """Redis does not lead from one point to the other: it trimmed, went back or failed over."""


class Journal:
    def __init__(self, redis: Redis, cell: str) -> None:
        self._redis = redis
        self._keys = Keys(cell)
        self._published = script(redis, "published")
        self._trim = script(redis, "trim")

    async def between(self, start: Head, end: Head) -> AsyncIterator[Entry]:
        """The entries that turn the state at `start` into that at `end`."""
        reached = start
        async for entry in self.after(start.number, end.number):
            if entry.parent != reached.commit:
                break
            yield entry
            reached = entry.head
        if reached != end:
            raise JournalGap(f"Redis's revision {end.number} does not follow {start.number}")

    async def after(self, revision: int, through: int) -> AsyncIterator[Entry]:
        """Every entry in a range of revisions."""
        while revision < through:
            page: Any = await self._redis.xrange(
                self._keys.journal, f"{revision + 1}-0", f"{through}-0", PAGE_ENTRIES
            )
            entries = [_entry(*found) for found in page]
            if not entries or entries[-1].head.number != revision + len(entries):
                raise JournalGap(f"the journal lacks entries after revision {revision}")
            for entry in entries:
                yield entry
            revision += len(entries)

    async def mark_published(
        self, holder: str, revision: int, keep_s: float, keep_bytes: int
    ) -> None:
        """Note, if `holder` has the lease, that Kafka has all outputs so far; trim what is old."""
        keys = self._keys
        await self._published(
            [keys.summary, keys.journal, keys.marks, keys.lease],
            [holder, revision, int(keep_s * 1000), keep_bytes],
        )

    async def trim(self) -> None:
        """Make room in a full Redis. A standby that is behind will load the cell again."""
        await self._trim([self._keys.summary, self._keys.journal, self._keys.marks])


def _entry(stream_id: bytes, fields: dict[bytes, bytes]) -> Entry:
    head = Head(int(stream_id.partition(b"-")[0]), fields[b"commit"].decode())
    return Entry(head, fields[b"parent"].decode(), fields[b"records"], fields[b"outputs"])
