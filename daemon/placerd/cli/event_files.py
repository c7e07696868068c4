"""Files of events, one a line."""

from collections.abc import Iterator
from io import TextIOWrapper
from typing import BinaryIO

from placerd.model.limits import EVENT_BYTES

_LINE_CHARACTERS = EVENT_BYTES + 1
_AS_IS = "surrogateescape"  # bytes that are not UTF-8 go on to the decoder, which refuses them


def event_lines(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Each event with its line number. Of one that is too long, only enough to show that it is."""
    text = TextIOWrapper(file, "utf-8-sig", _AS_IS)
    for number, line in enumerate(iter(lambda: text.readline(_LINE_CHARACTERS), ""), 1):
        is_cut, rest = len(line) == _LINE_CHARACTERS and not line.endswith("\n"), line
        while rest and not rest.endswith("\n"):
            rest = text.readline(_LINE_CHARACTERS)
        event = line if is_cut else line.strip()
        if event and not event.startswith("#"):
            yield number, event.encode(errors=_AS_IS)
    text.detach()
