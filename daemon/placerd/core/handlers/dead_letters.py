"""What becomes of an event that cannot be used."""

from base64 import b64encode

from placerd.core import decisions
from placerd.core.exchange import Output
from placerd.core.state import Origin, State, encode
from placerd.model.decode import REQUESTS, type_in
from placerd.model.errors import Invalid
from placerd.model.values import Json, is_name

_KEPT_BYTES = 64 << 10
_KEY_BYTES = 4 << 10
_EXCERPT_BYTES = 200
_ERROR_CHARACTERS = 2000


def refuse(
    state: State,
    error: Invalid,
    value: bytes | None,
    raw: Json,
    source: Json,
    origin: Origin,
    key: bytes | None = None,
) -> None:
    """Dead-letter the event, and answer its sender if `raw` has an id."""
    value, problem = value or b"", str(error)[:_ERROR_CHARACTERS]
    request_id = raw.get("id") if is_name(raw.get("id")) else None
    letter: Json = state.stamp("dead_letter") | {
        "error": problem,
        "field": error.field,
        "request": request_id,
        "source": source,
        "size": len(value),
        "excerpt": value[:_EXCERPT_BYTES].decode(errors="replace"),
        "original_base64": b64encode(value[:_KEPT_BYTES]).decode(),
    }
    key = key and key[:_KEY_BYTES]
    state.publish(
        Output(
            "dead-letters", key, encode(letter), letter["seq"], origin.traceparent, "dead_letter"
        )
    )
    if request_id is not None:
        answer = _invalid_answer(state, request_id, raw) | {"error": problem, "field": error.field}
        decisions.publish(state, answer, origin)


def _invalid_answer(state: State, request_id: str, raw: Json) -> Json:
    is_dry_run = raw.get("dry_run") is True
    if type_in(raw) not in REQUESTS:
        return decisions.ack(state, request_id, "invalid") | (
            {"dry_run": True} if is_dry_run else {}
        )
    return state.stamp("preview" if is_dry_run else "decision") | {
        "request": request_id,
        "workload": raw["workload"] if is_name(raw.get("workload")) else None,
        "cause": "request",
        "outcome": "invalid",
    }
