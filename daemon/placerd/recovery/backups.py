"""Copying a cell out of Redis while it runs, and back in."""

import time
from collections.abc import Callable
from pathlib import Path

import orjson
from redis.asyncio import Redis

from placerd.core.exchange import STATE_FORMAT, Output, Records
from placerd.model.times import rfc3339
from placerd.recovery.backup_file import Ending, Header, reading, writing
from placerd.recovery.copy.reader import has_usable_copy
from placerd.recovery.errors import RecoveryError
from placerd.store import Damaged, JournalGap, Scan, Store, Summary
from placerd.store.replacement import Replacement
from placerd_consumers import Connection

ATTEMPTS = 3


async def copy_records(store: Store, take: Callable[[Records], None]) -> Summary:
    """Give `take` records that add up to the cell at the returned head. Raises as a Scan does."""
    scan = Scan(store)
    async for part in scan.parts():
        take(part.records)
    return scan.summary


async def unpublished(store: Store, summary: Summary) -> list[Output]:
    entries = store.journal.after(summary.published, summary.head.number)
    return [output async for entry in entries for output in entry.outputs()]


class _Progress:
    """Notes the cell's seq as its records go by."""

    seq = 0

    def note(self, records: Records) -> Records:
        if progress := records.get("cell", {}).get("progress"):
            self.seq = orjson.loads(progress)["seq"]
        return records


async def back_up(redis: Redis, cell: str, path: Path) -> str:
    """Write the cell to `path`, and say what was done."""
    for _ in range(ATTEMPTS):
        try:
            return await _back_up(Store(redis, cell), cell, path)
        except JournalGap as gap:
            cause = gap
        except Damaged as damage:
            raise RecoveryError(f"{damage}, so no backup was written") from None
    raise RecoveryError(
        f"no consistent copy could be made, as {cause}. Try again; if that goes on, raise the "
        "daemons' journal_s and journal_bytes."
    )


async def _back_up(store: Store, cell: str, path: Path) -> str:
    progress = _Progress()
    with writing(path, Header(cell, STATE_FORMAT, time.time_ns() // 1_000_000)) as backup:
        summary = await copy_records(store, lambda records: backup.records(progress.note(records)))
        if not summary.head.number:  # or a timer would replace the last good backup with this
            raise RecoveryError(f"Redis holds nothing of cell {cell}, so no backup was written")
        backup.end(Ending(summary.positions, await unpublished(store, summary)))
    return f"Wrote cell {cell}, up to seq {progress.seq}, to {path}."


async def put_back(redis: Redis, kafka: Connection, cell: str, path: Path, replace: bool) -> str:
    """Make the cell what the backup holds, all at once, and say what was done."""
    head, progress = (await Store(redis, cell).summary()).head, _Progress()
    with reading(path) as backup:
        if backup.header.cell != cell:
            raise RecoveryError(
                f"{path} is a backup of cell {backup.header.cell}, not of {cell}, and its offsets "
                f"fit only that cell's topics; give --cell {backup.header.cell}"
            )
        if not replace and await has_usable_copy(kafka, cell):
            raise RecoveryError(
                f"Kafka holds an exact copy of cell {cell}, from which its daemons mend Redis by "
                "themselves. To discard that copy for the backup, give --replace."
            )
        if head.number and not replace:
            raise RecoveryError(
                f"Redis already holds cell {cell}. If it is only behind, run `placerd recover`; "
                "to discard it for the backup, give --replace."
            )
        async with Replacement(redis, cell) as replacement:
            for records in backup.records():
                await replacement.stage(progress.note(records))
            await replacement.swap(head, *backup.ending)
    return (
        f"Restored cell {cell} as it was at {rfc3339(backup.header.time_ms)}, up to seq "
        f"{progress.seq}. Now run `placerd recover`."
    )
