"""Tells a cell's outputs from whatever else has been written to their topics."""

from typing import Any

import orjson

_TYPES = ("decision", "change", "preview", "ack", "risk", "dead_letter")


def output_in(value: bytes | None) -> dict[str, Any]:
    """The output in a record. Empty for a tombstone, and for what is not an output."""
    try:
        body = orjson.loads(value or b"")
    except ValueError:
        return {}
    is_output = (
        isinstance(body, dict)
        and body.get("type") in _TYPES
        and type(body.get("seq")) is int
        and isinstance(body.get("time"), str)
        and isinstance(body.get("request"), str | None)
    )
    return body if is_output else {}
