"""Files of events, one a line."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import BinaryIO

from placerd.model.limits import EVENT_BYTES

_LINE_BYTES = EVENT_BYTES + 16  # room for a byte order mark and the line's end


def event_lines(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Each event with its line number. Of one that is too long, only enough to show that it is."""
    for number, line in enumerate(iter(lambda: file.readline(_LINE_BYTES), b""), 1):
        is_cut, rest = len(line) == _LINE_BYTES and not line.endswith(b"\n"), line
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(_LINE_BYTES)
        event = line.removeprefix(BOM_UTF8).strip()
        if not event.startswith(b"#") and (event or is_cut):
            yield number, line if is_cut else event
