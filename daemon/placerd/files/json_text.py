"""JSON values that follow each other in a text, laid out freely and with comments between."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from placerd.files.errors import BadFile, too_deep

_BETWEEN_VALUES = re.compile(r"(?:\s+|#.*|//.*|---)*+")
_BETWEEN_ITEMS = re.compile(r"(?:\s+|#.*|//.*)*+")


class Found(NamedTuple):
    line: int
    value: Any
    text: str


class JsonText:
    """Reads from the start of the text to its end, once. Raises BadFile."""

    def __init__(self, text: str, decoder: json.JSONDecoder, deepest: int) -> None:
        self._text = text
        self._decoder = decoder
        self._deepest = deepest
        self._at = 0
        self._line = 1
        self._skip(_BETWEEN_VALUES)

    def starts_with(self, pattern: re.Pattern[str]) -> bool:
        return pattern.match(self._text, self._at) is not None

    def values(self, *, open_lists: bool = False) -> Iterator[Found]:
        """With `open_lists`, the items of an outermost list stand in its place."""
        try:
            while self._at < len(self._text):
                if open_lists and self._take("["):
                    yield from self._items()
                else:
                    yield self._value()
                self._skip(_BETWEEN_VALUES)
        except json.JSONDecodeError as error:
            raise BadFile(error.lineno, f"not JSON: {error.msg}, at column {error.colno}") from None
        except RecursionError:
            raise too_deep(self._line, self._deepest) from None
        except ValueError as error:  # from the decoder's hooks, or a number that is too long
            raise BadFile(self._line, str(error)) from None

    def _items(self) -> Iterator[Found]:
        while not self._take("]"):
            yield self._value()
            self._skip(_BETWEEN_ITEMS)
            if not (self._take(",") or self._text.startswith("]", self._at)):
                raise json.JSONDecodeError("Expecting ',' or ']'", self._text, self._at)

    def _value(self) -> Found:
        value, end = self._decoder.raw_decode(self._text, self._at)
        found = Found(self._line, value, self._text[self._at : end])
        self._move_to(end)
        return found

    def _take(self, mark: str) -> bool:
        if not self._text.startswith(mark, self._at):
            return False
        self._at += len(mark)
        self._skip(_BETWEEN_ITEMS)
        return True

    def _skip(self, filler: re.Pattern[str]) -> None:
        if found := filler.match(self._text, self._at):
            self._move_to(found.end())

    def _move_to(self, at: int) -> None:
        self._line += self._text.count("\n", self._at, at)
        self._at = at
