"""Putting the copy in Kafka in place of what Redis holds."""

from collections.abc import Callable

from placerd.recovery.copy.format import Frame
from placerd.recovery.copy.reader import Reading
from placerd.recovery.copy.writer import Commit, CopyWriter
from placerd.store import Entry, Head
from placerd.store.encoding import pack_outputs, pack_records
from placerd.store.replacement import Replacement


async def heal(
    replacement: Replacement,
    reading: Reading,
    writer: CopyWriter,
    holder: str,
    old: Head,
    on_progress: Callable[[], None],
) -> None:
    """All at once, and only if Redis is still at `old` and `holder` still has the lease."""
    tip = writer.tip
    async for records in reading.records():
        await replacement.stage(records)
        on_progress()
    # An empty commit comes first in the copy. After it, nothing that only the lost Redis had can
    # count, and a daemon that holds the tip in memory follows it with no need to load.
    outputs = pack_outputs(reading.unpublished)
    fence = Entry(tip.head.child(), tip.head.commit, pack_records({}), outputs)
    commit = Commit(fence.head, tip.seq, tip.positions, Frame(outputs=[outputs]))
    await writer.add([commit], published=tip.head.number)
    await replacement.swap_as(holder, old, fence, tip.positions)
