"""Reads all partitions of the decisions topic as one sequence, up to their present ends."""

import heapq
from collections.abc import AsyncIterator

from placerd.cli.operate.sources import Extent
from placerd.cli.operate.views import words
from placerd.cli.screen import Json
from placerd_consumers.history import History, Logged, Span
from placerd_consumers.tail import output_in


async def outputs(
    history: History, spans: list[Span], since_ms: int, extent: Extent
) -> AsyncIterator[Json]:
    """Each partition is in order, but for repeats after a crash, which are dropped."""
    starts = [await history.offset_at(span, since_ms) for span in spans]
    extent.total = sum(span.end - start for span, start in zip(spans, starts, strict=True))
    readers = [*map(history.read, spans, starts)]
    heads: list[tuple[int, int, Json]] = []

    async def advance(number: int) -> Json | None:
        if output := await _next_output(readers[number], extent):
            heapq.heappush(heads, (output["seq"], number, output))
        return output

    firsts = [await advance(number) for number in range(len(spans))]
    cut = [first for first, s, at in zip(firsts, spans, starts, strict=True) if 0 < s.first == at]
    if cut:
        times = [first["time"] for first in cut if first]
        before = f"before {words.moment(max(times))}" if len(times) == len(cut) else "of that time"
        extent.gap = f"Kafka no longer holds all decisions {before}, so some may be missing."
    last = 0
    while heads:
        seq, number, output = heapq.heappop(heads)
        if seq > last:
            last = seq
            yield output
        await advance(number)


async def _next_output(reader: AsyncIterator[Logged], extent: Extent) -> Json | None:
    async for record in reader:
        extent.read += 1
        if output := output_in(record.value):
            return output
    return None
