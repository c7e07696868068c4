"""Writing the whole cell to the copy, a piece at a time, so that what lies before can go."""

import asyncio
from collections.abc import Awaitable, Callable

from placerd.recovery.copy.format import Tip
from placerd.recovery.copy.writer import CopyWriter
from placerd.store import Head, Scan, Store
from placerd.store.encoding import compressed, pack_records

GROWTH = 4
"""How many times a snapshot's size the commits may take before the next is due."""


def is_due(tip: Tip, least_bytes: int) -> bool:
    return tip.commit_bytes > max(least_bytes, GROWTH * tip.snapshot_bytes)


async def write_snapshot(
    store: Store,
    writer: CopyWriter,
    base: int,
    settle: Callable[[Head], Awaitable[int]],
    on_progress: Callable[[], None],
    rest_s: float = 0,
) -> None:
    """`base` is an offset that the writer has reached. Each piece is followed by a rest.

    A piece may show a commit that never counts. So `settle` is given the last that any can show,
    and must wait until that is in the copy, with all outputs before `base` published. It returns
    the outbox's cursor.
    """
    scan = Scan(store)
    size = 0
    async for part in scan.parts():
        if not part.is_commit:
            packed = compressed(pack_records(part.records))
            await writer.add_piece(base, packed)
            size += len(packed)
            on_progress()
            await asyncio.sleep(rest_s)
    await writer.end_snapshot(base, size, await settle(scan.summary.head))
