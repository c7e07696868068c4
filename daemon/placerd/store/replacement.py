"""Replacing a whole cell: its records are staged under other keys, then swapped in at once."""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import RedisError

from placerd.core.exchange import STATE_FORMAT, Output, Records
from placerd.core.records.tables import TABLES
from placerd.store.encoding import StoredPositions, pack_outputs, pack_positions, pack_records
from placerd.store.journal import Entry, Head
from placerd.store.keys import Keys
from placerd.store.scripts import script
from placerd.store.state import HeadMoved

STAGED_RECORDS = 2000
STAGED_FOR_S = 3600  # so that a killed process leaves nothing for ever
_COMMANDS = ("unlink", "expire", "rename", "persist")


class Replacement:
    """No daemon sees anything of it before `swap`. Leaving the block drops what is staged."""

    def __init__(self, redis: Redis, cell: str) -> None:
        self._redis: Any = redis
        self._keys = Keys(cell)
        self._replace = script(redis, "replace")
        mine = secrets.token_hex(8)
        self._staged = {name: f"{self._keys.table(name)}:staged:{mine}" for name in TABLES}
        self._sizes = dict.fromkeys(TABLES, 0)

    async def __aenter__(self) -> "Replacement":
        return self

    async def __aexit__(self, *_: object) -> None:
        with suppress(RedisError):  # they expire
            await self._redis.unlink(*self._staged.values())

    async def stage(self, records: Records) -> None:
        """Lay these records over those staged so far."""
        for table, rows in records.items():
            key, remaining = self._staged[table], iter(rows.items())
            while chunk := dict(islice(remaining, STAGED_RECORDS)):
                if written := {name: row for name, row in chunk.items() if row is not None}:
                    self._sizes[table] += await self._redis.hset(key, mapping=written)
                    await self._redis.expire(key, STAGED_FOR_S)
                if deleted := chunk.keys() - written.keys():
                    self._sizes[table] -= await self._redis.hdel(key, *deleted)

    async def swap(self, old: Head, positions: StoredPositions, outbox: Iterable[Output]) -> None:
        """Make the staged records the cell, with `outbox` still to publish, or raise HeadMoved."""
        # No commit has this parent, so every daemon sees a gap and loads the cell again.
        entry = Entry(old.child(), "replaced", pack_records({}), pack_outputs(outbox))
        await self.swap_as("", old, entry, positions)

    async def swap_as(
        self, holder: str, old: Head, entry: Entry, positions: StoredPositions
    ) -> None:
        """The same, while `holder` has the lease. `entry` is all that the journal then holds."""
        keys = [self._keys.summary, self._keys.journal, self._keys.marks, self._keys.lease]
        arguments: list[str | int | bytes] = [holder, old.commit, entry.parent, entry.head.commit]
        arguments += entry.head.number, STATE_FORMAT, pack_positions(positions)
        arguments += entry.packed_records, entry.packed_outputs
        for table in TABLES:
            keys += self._keys.table(table), self._staged[table]
            arguments += table, self._sizes[table]
        result = await self._replace(keys, arguments)
        if result == 0:
            raise HeadMoved(f"Redis has changed since it was at revision {old.number}")
        if result < 0:
            raise RedisError("Redis lost some of the records while they were being written")


async def refused_commands(redis: Redis, cell: str) -> list[str]:
    """Those that a replacement needs, a commit does not, and this user may not run."""
    refused = await script(redis, "rights")([Keys(cell).summary], _COMMANDS)
    return [command.decode() for command in refused]
