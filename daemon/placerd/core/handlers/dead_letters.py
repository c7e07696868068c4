"""What becomes of an event that cannot be used."""

from base64 import b64encode

from placerd.core import decisions, publishing
from placerd.core.exchange import Input, OnFailure, Output
from placerd.core.state import Origin, State, TooLarge, encode
from placerd.model import limits
from placerd.model.catalogue import REQUESTS
from placerd.model.decode import type_in
from placerd.model.errors import Invalid
from placerd.model.events.base import Author
from placerd.model.outputs.parts import Authored
from placerd.model.outputs.published import (
    Ack,
    DeadLetter,
    InvalidDecision,
    LineSource,
    RecordSource,
)
from placerd.model.values import Json, is_name
from placerd.model.words import Cause, Outcome
from placerd.placement.applied import PluginError

_KEPT_BYTES = 64 << 10
_KEY_BYTES = 4 << 10
_EXCERPT_BYTES = 200
_ERROR_CHARACTERS = 2000


def as_invalid(error: Exception, on_failure: OnFailure) -> Invalid:
    """What to tell the sender. Anything but a fault of the event is also reported."""
    if isinstance(error, Invalid):
        return error
    on_failure("an event", error)
    if isinstance(error, PluginError | TooLarge):
        return Invalid(str(error))
    return Invalid(f"placerd failed on this event: {error!r}")


def refuse(state: State, error: Invalid, record: Input, raw: Json, origin: Origin) -> None:
    """Dead-letter the event, and answer its sender if `raw` has an id."""
    value = record.value or b""
    problem = str(error)[:_ERROR_CHARACTERS]
    source: RecordSource | LineSource = record.line or {
        "topic": f"placerd.{state.name}.{record.topic}",
        "partition": record.partition,
        "offset": record.offset,
    }
    request_id = raw.get("id") if is_name(raw.get("id")) else None
    letter: DeadLetter = {
        "type": "dead_letter",
        **state.stamp(),
        "error": problem,
        "field": error.field,
        "request": request_id,
        "source": source,
        "size": len(value),
        "excerpt": value[:_EXCERPT_BYTES].decode(errors="replace"),
        "original_base64": b64encode(value[:_KEPT_BYTES]).decode(),
    }
    key = record.key and record.key[:_KEY_BYTES]
    state.publish(
        Output(
            "dead-letters", key, encode(letter), letter["seq"], origin.traceparent, "dead_letter"
        )
    )
    if request_id is not None:
        publishing.publish(state, _invalid(state, request_id, raw, problem, error.field), origin)


def _author_in(raw: Json) -> Authored:
    """As far as it is valid."""
    texts = (raw.get(key) for key in ("actor", "reason"))
    valid = (t if isinstance(t, str) and len(t) <= limits.NAME_CHARACTERS else None for t in texts)
    decisions.add_author(authored := Authored(), Author("", *valid))
    return authored


def _invalid(
    state: State, request_id: str, raw: Json, problem: str, field: str | None
) -> Ack | InvalidDecision:
    is_dry_run = raw.get("dry_run") is True
    if type_in(raw) not in REQUESTS:
        ack = decisions.ack(state, request_id, Outcome.INVALID)
        if is_dry_run:
            ack["dry_run"] = True
        return {**ack, "error": problem, "field": field, **_author_in(raw)}
    answer: InvalidDecision = {
        "type": "preview" if is_dry_run else "decision",
        **state.stamp(),
        "request": request_id,
        "workload": raw["workload"] if is_name(raw.get("workload")) else None,
        "cause": Cause.REQUEST,
        "outcome": Outcome.INVALID,
        "error": problem,
        "field": field,
        **_author_in(raw),
    }
    return answer
