"""Keys that a JSON object gives twice, of which a parser keeps only the last."""

import json
from typing import Any

import orjson

from placerd.model.errors import Invalid, given_twice
from placerd.model.values import Json


def refuse_repeated_keys(raw: Json, value: bytes) -> None:
    """For what people type. `raw` was parsed from `value`."""
    try:
        # A lost key takes its colon with it, and counting is far quicker than parsing again.
        is_whole = orjson.dumps(raw).count(b":") == value.count(b":") and b"\\u003" not in value
    except orjson.JSONEncodeError:  # it is nested too deep, for which the decoder refuses it
        return
    if not is_whole:
        json.loads(value, object_pairs_hook=_refuse, parse_int=str)


def _refuse(pairs: list[tuple[str, Any]]) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise Invalid(given_twice(key))
        seen.add(key)
