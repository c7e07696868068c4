"""Files of events: JSON with one a line, JSON laid out freely, or YAML."""

import json
import re
from collections.abc import Iterator
from io import TextIOWrapper
from itertools import chain
from typing import BinaryIO

from placerd.importers.yaml_nodes import BadFile
from placerd.model.limits import EVENT_BYTES

_LINE_CHARACTERS = EVENT_BYTES + 1
_DOCUMENT_CHARACTERS = 64 << 20
_AS_IS = "surrogateescape"  # bytes that are not UTF-8 go on to the decoder, which refuses them
_YAML_START = re.compile(r"""\s*(---|%YAML|-(\s|$)|\{ *\w+:|["']?\w+["']? *:(\s|$))""")
_JSON_START = re.compile(r"\s*(\[|\{(.*[,\[{])?\s*$)")
_BETWEEN_VALUES = re.compile(r"(?:\s|#[^\n]*)*+")


def event_lines(file: BinaryIO, name: str = "") -> Iterator[tuple[int, bytes]]:
    """Each event as JSON, with the number of its first line. Raises BadFile.

    The name's ending, or else the first line that is not a comment, tells the form.
    """
    text = TextIOWrapper(file, "utf-8-sig", _AS_IS)
    lines = enumerate(iter(lambda: text.readline(_LINE_CHARACTERS), ""), 1)
    try:
        number, first = next((each for each in lines if not _is_skipped(each[1])), (0, ""))
        if name.lower().endswith((".yaml", ".yml")) or _YAML_START.match(first):
            from placerd.cli.yaml_events import yaml_events

            yield from yaml_events(_whole(text, number, first))
        elif _JSON_START.match(first) and not name.lower().endswith(".jsonl"):
            yield from _json_events(_whole(text, number, first))
        else:
            yield from _one_a_line(text, chain([(number, first)], lines))
    finally:
        if not file.closed:
            text.detach()


def _is_skipped(line: str) -> bool:
    return len(line) < _LINE_CHARACTERS and line.strip()[:1] in ("", "#")


def _one_a_line(
    text: TextIOWrapper, lines: Iterator[tuple[int, str]]
) -> Iterator[tuple[int, bytes]]:
    """Of an event that is too long, only enough to show that it is."""
    for number, line in lines:
        is_cut, rest = len(line) == _LINE_CHARACTERS and not line.endswith("\n"), line
        while rest and not rest.endswith("\n"):
            rest = text.readline(_LINE_CHARACTERS)
        event = line if is_cut else line.strip()
        if event and not event.startswith("#"):
            yield number, event.encode(errors=_AS_IS)


def _whole(text: TextIOWrapper, number: int, first: str) -> str:
    whole = "\n" * (number - 1) + first + text.read(_DOCUMENT_CHARACTERS)
    if len(whole) > _DOCUMENT_CHARACTERS:
        raise BadFile(number, "over the limit of 64 MiB; write it as JSON, one event a line")
    if bad := re.search("[\udc80-\udcff]", whole):
        raise BadFile(whole.count("\n", 0, bad.start()) + 1, "not UTF-8; save the file as UTF-8")
    return whole


def _json_events(text: str) -> Iterator[tuple[int, bytes]]:
    line, counted_to = 1, 0
    try:
        for start, end in _json_spans(text):
            line, counted_to = line + text.count("\n", counted_to, start), start
            yield line, text[start:end].encode()
    except json.JSONDecodeError as error:
        raise BadFile(error.lineno, f"not JSON: {error.msg}, at column {error.colno}") from None


def _json_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each value stands, or each item of one that is a list."""
    at = _skip(text, 0)
    while at < len(text):
        if text[at] != "[":
            yield at, (end := _end_of_value(text, at))
            at = _skip(text, end)
            continue
        at = _skip(text, at + 1)
        while not text.startswith("]", at):
            yield at, (end := _end_of_value(text, at))
            at = _skip(text, end)
            if not text.startswith((",", "]"), at):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, at)
            at = _skip(text, at + (text[at] == ","))
        at = _skip(text, at + 1)


def _skip(text: str, at: int) -> int:
    return found.end() if (found := _BETWEEN_VALUES.match(text, at)) else at


def _end_of_value(text: str, at: int) -> int:
    try:
        return json.JSONDecoder(parse_int=str).raw_decode(text, at)[1]
    except RecursionError:
        raise json.JSONDecodeError("Nested too deep", text, at) from None
