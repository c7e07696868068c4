"""A node's labels, from KEY=VALUE flags and from a file with one on each line."""

import re
from collections.abc import Iterable
from pathlib import Path

from placerd.files.text import reader
from placerd.model.errors import shown

FILE_CHARACTERS = 1 << 20
_DOMAINS = ("provider", "region", "zone")
_LINE = re.compile(r"""([^=]*)=\s*(?:"([^"]*)"|'([^']*)')\s*(?:#.*)?""")
_QUOTES = tuple("\"'\u201c\u2018")


class LabelError(ValueError):
    pass


def read_labels(file: Path | None, flags: Iterable[str]) -> dict[str, str]:
    """A flag wins over the file."""
    from_file = _labels(_lines(file)) if file else {}
    return from_file | _labels(("--label", flag) for flag in flags)


def _lines(file: Path) -> Iterable[tuple[str, str]]:
    try:
        with reader(file.open("rb")) as opened:
            text = opened.read(FILE_CHARACTERS + 1)
    except (OSError, ValueError) as error:
        raise LabelError(f"cannot read {file} as UTF-8 text: {error}") from None
    if len(text) > FILE_CHARACTERS:
        raise LabelError(f"{file} is over the limit of 1 MiB")
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and not line.startswith("#"):
            place = f"{file}, line {number}"
            yield place, _bare(place, line)


def _bare(place: str, line: str) -> str:
    """The line without its comment and the quotes around its value."""
    if quoted := _LINE.fullmatch(line):
        return f"{quoted[1]}={quoted[2] or quoted[3] or ''}"
    if line.partition("=")[2].lstrip().startswith(_QUOTES):
        raise LabelError(f"{place}: expected one pair of plain quotes, or none, in {shown(line)}")
    return re.split(r"\s#", line, maxsplit=1)[0]


def _labels(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for place, pair in pairs:
        key, equals, value = map(str.strip, pair.partition("="))
        if not equals or len(key.split()) != 1 or not (key + value).isprintable():
            raise LabelError(f"{place}: expected KEY=VALUE, such as zone=a, not {shown(pair)}")
        if re.search(r"[,;\s][\w./-]+=", value):
            raise LabelError(f"{place}: give one label at a time, not {shown(pair)}")
        if key.lower() in _DOMAINS and key not in _DOMAINS:
            raise LabelError(f"{place}: write {key.lower()}, as {key} is not a failure domain")
        if labels.setdefault(key, value) != value:
            raise LabelError(f"{place}: {shown(key)} is already {shown(labels[key])}")
    return labels
