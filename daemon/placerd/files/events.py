"""Files of events: JSON with one a line, JSON laid out freely, or YAML."""

import json
import re
from collections.abc import Iterator
from io import TextIOWrapper
from itertools import chain
from typing import BinaryIO

from placerd.files.errors import BadFile, refuse_fence
from placerd.files.json_text import JsonText
from placerd.files.text import AS_IS, reader, require_utf_8, undecodable
from placerd.model.limits import EVENT_BYTES, NESTING

_LINE_CHARACTERS = EVENT_BYTES + 1
_DOCUMENT_CHARACTERS = 64 << 20
_COMMENTS = ("#", "//")
_YAML_START = re.compile(r"""\s*(---|%YAML|-(\s|$)|\{ *\w+:|["']?\w+["']? *:(\s|$))""")
_JSON_START = re.compile(r"\s*(\[|\{(.*[,\[{])?\s*$)")
_SURELY_LAID_OUT = re.compile(r"\s*(\[\s*(\{|$)|\{\s*$)")  # as `jq .` or an editor leaves a .jsonl


def event_lines(file: BinaryIO, name: str = "") -> Iterator[tuple[int, bytes]]:
    """Each event as JSON, with the number of its first line. Raises BadFile.

    The name's ending, or else the first line that is not a comment, tells the form.
    """
    text = reader(file, AS_IS)
    lines = enumerate(iter(lambda: text.readline(_LINE_CHARACTERS), ""), 1)
    try:
        number, first = next((each for each in lines if not _is_skipped(each[1])), (0, ""))
        if "\0" in first:  # a binary file, each line of which would be a mistake of its own
            require_utf_8("\n" * (number - 1) + first)
        refuse_fence(number, first)
        laid_out = _SURELY_LAID_OUT if name.lower().endswith(".jsonl") else _JSON_START
        if name.lower().endswith((".yaml", ".yml")) or _YAML_START.match(first):
            from placerd.files.yaml_events import yaml_events

            yield from yaml_events(_whole(text, number, first))
        elif laid_out.match(first):
            yield from _json_events(_whole(text, number, first))
        else:
            yield from _one_a_line(text, chain([(number, first)], lines))
    except UnicodeDecodeError as error:
        raise undecodable(error) from None
    finally:
        if not file.closed:
            text.detach()


def _is_skipped(line: str) -> bool:
    return len(line) < _LINE_CHARACTERS and (line.isspace() or line.lstrip().startswith(_COMMENTS))


def _one_a_line(
    text: TextIOWrapper, lines: Iterator[tuple[int, str]]
) -> Iterator[tuple[int, bytes]]:
    """Of an event that is too long, only enough to show that it is."""
    for number, line in lines:
        is_cut = len(line) == _LINE_CHARACTERS and not line.endswith("\n")
        rest = line
        while rest and not rest.endswith("\n"):
            rest = text.readline(_LINE_CHARACTERS)
        event = line if is_cut else line.strip()
        if event and not event.startswith(_COMMENTS):
            yield number, event.encode(errors=AS_IS)


def _whole(text: TextIOWrapper, number: int, first: str) -> str:
    whole = "\n" * (number - 1) + first + text.read(_DOCUMENT_CHARACTERS)
    if len(whole) > _DOCUMENT_CHARACTERS:
        raise BadFile(number, "over the limit of 64 MiB; write it as JSON, one event a line")
    return require_utf_8(whole)


def _json_events(text: str) -> Iterator[tuple[int, bytes]]:
    """As they are written, so that the daemon's decoder judges them as it would on a topic."""
    for found in JsonText(text, json.JSONDecoder(parse_int=str), NESTING).values(open_lists=True):
        yield found.line, found.text.encode()
