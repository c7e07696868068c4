"""Keeps workloads' data out of dead letters, since what is printed often ends in a shared log."""

import re
from base64 import b64decode
from typing import Any

import orjson

from placerd.cli.screen import Json

_HIDDEN = "(hidden)"
_EXCERPT_CHARACTERS = 200
_FROM_DATA_ON = re.compile(r"(d\0*a\0*t\0*a).*", re.IGNORECASE | re.DOTALL)  # in UTF-16 too
_QUOTED_DATA = re.compile(r"(?<='data': ).*", re.IGNORECASE | re.DOTALL)  # as an error shows it


def letter_without_data(letter: Json) -> Json:
    """The event is faulty, so its data may be misspelt, misplaced, or not JSON at all."""
    original = b64decode(letter["original_base64"])
    try:
        event = orjson.loads(original)
        is_object = isinstance(event, dict)
    except ValueError:
        is_object = False
    if is_object:
        if (masked := _masked_event(event)) == event:
            return letter
        excerpt = orjson.dumps(masked).decode()
    else:
        excerpt, cuts = _FROM_DATA_ON.subn(rf"\1 {_HIDDEN}", original.decode(errors="replace"))
        if not cuts and letter["size"] == len(original):
            return letter
    error = _QUOTED_DATA.sub(_HIDDEN, letter["error"])
    shown = {"error": error, "excerpt": excerpt[:_EXCERPT_CHARACTERS]}
    kept = {key: value for key, value in letter.items() if key != "original_base64"}
    return kept | shown | {"withheld": ["data"]}


def _masked_event(event: Json) -> Json:
    from placerd.model.decode import type_in
    from placerd.model.limits import NESTING
    from placerd.model.outlines import outline_of

    known = {"type", "time", "workload", "node", *outline_of(type_in(event)).fields}
    return {
        key: _masked(value, NESTING) if key in known - {"data"} else _HIDDEN
        for key, value in event.items()
    }


def _masked(value: Any, depth: int) -> Any:
    if not isinstance(value, list | dict):
        return value
    if not depth:
        return _HIDDEN
    if isinstance(value, list):
        return [_masked(item, depth - 1) for item in value]
    return {k: _HIDDEN if k.lower() == "data" else _masked(v, depth - 1) for k, v in value.items()}
