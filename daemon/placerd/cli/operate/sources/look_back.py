"""Finds recent records in a topic without reading all of it."""

from collections.abc import AsyncIterator, Callable

from placerd.cli.screen import Json
from placerd_consumers.history import History, Logged, Span
from placerd_consumers.tail import output_in

_FIRST_WINDOW = 256


async def newest(
    history: History, spans: list[Span], depth: int, wanted: Callable[[Logged], bool]
) -> list[Logged]:
    """Those in the nearest window that has any. Windows grow, up to `depth` back from each end."""
    near, far = 0, min(_FIRST_WINDOW, depth)
    while near < depth and any(span.end - near > span.first for span in spans):
        found = [
            record
            for span in spans
            async for record in _between(history, span, span.end - far, span.end - near)
            if wanted(record)
        ]
        if found:
            return found
        near, far = far, min(far * 4, depth)
    return []


async def output_numbered(history: History, spans: list[Span], seq: int) -> Json | None:
    """By bisection. Outputs are in order, but for those repeated after a crash."""
    for span in spans:
        low, high = span.first, span.end
        while high - low > _FIRST_WINDOW:
            middle = (low + high) // 2
            probed = await _outputs(history, span, middle, middle + 1)
            low, high = (low, middle) if probed and probed[0]["seq"] > seq else (middle, high)
        for output in await _outputs(history, span, low, high):
            if output["seq"] == seq:
                return output
    return None


async def last_outputs(history: History, spans: list[Span], count: int) -> list[Json]:
    by_seq = {
        output["seq"]: output
        for span in spans
        for output in await _outputs(history, span, span.end - count, span.end)
    }
    return [by_seq[seq] for seq in sorted(by_seq)[-count:]]


async def _outputs(history: History, span: Span, start: int, end: int) -> list[Json]:
    records = _between(history, span, start, end)
    return [output async for record in records if (output := output_in(record.value))]


def _between(history: History, span: Span, start: int, end: int) -> AsyncIterator[Logged]:
    return history.read(span._replace(end=end), max(span.first, start))
