"""From an event to the record that carries it."""

import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple

import orjson

from placerd.model import limits
from placerd.model.catalogue import REPORTS, REQUESTS
from placerd.model.decode import decode, needs_control, parse, type_in
from placerd.model.errors import Invalid, shown
from placerd.model.values import Json, is_name
from placerd_consumers import Record
from placerd_consumers.writer import LONGEST_TRACEPARENT


class Envelope(NamedTuple):
    record: Record
    id: str | None  # None for a report, which has no answer
    dry_run: bool


def envelope(given: Mapping[str, Any], traceparent: str | None, control: bool) -> Envelope:
    """Raises Invalid for a fault that no answer could report. The daemon judges the rest."""
    event = {name: value for name, value in given.items() if value is not None}
    topic, request_id = _topic(event, control), None
    if topic != "heartbeats":
        request_id = event.setdefault("id", str(uuid.uuid4()))
        if not is_name(request_id):
            problem = f"must be 1 to {limits.NAME_CHARACTERS} printable characters"
            raise Invalid(f"{problem}, not {shown(request_id)}", "id")
    value = _encoded(event)
    sent = parse(value)
    if request_id is None:
        decode(sent, value, topic)
    subject = sent.get("node" if request_id is None else "workload") or sent.get("node")
    key = str(subject).encode() if is_name(subject) else None
    trace = traceparent.encode(errors="replace") if traceparent else None
    if trace and len(trace) > LONGEST_TRACEPARENT:
        trace = None  # as the daemon would; a bad trace must not fail a request
    return Envelope(Record(topic, key, value, trace), request_id, sent.get("dry_run") is True)


def _topic(event: Json, control: bool) -> str:
    kind = type_in(event)
    if kind in REPORTS:
        return "heartbeats"
    return "requests" if kind in REQUESTS and not (control or needs_control(event)) else "control"


def _encoded(event: Json) -> bytes:
    try:
        return orjson.dumps(event, default=_as_dict)
    except TypeError as error:
        raise Invalid(f"cannot be written as JSON: {error}") from None


def _as_dict(value: object) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise TypeError
    return dict(value)
