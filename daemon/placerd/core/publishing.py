"""Making an output of a decision or ack, within what Kafka takes."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from placerd.core.exchange import Output, Steps
from placerd.core.state import OUTPUT_BYTES, Origin, State, TooLarge, encode
from placerd.model import limits
from placerd.model.outputs.changes import in_parts, is_ruling
from placerd.model.outputs.parts import (
    Placement,
)
from placerd.model.outputs.published import (
    Ack,
    Decision,
    InvalidDecision,
    Ruling,
)
from placerd.model.wording import listed

SET_BYTES = 900_000  # a set that was published must also fit in the answers that repeat it
REVISION_BYTES = len('"revision":1,')  # SET_BYTES does not count these


def publish(
    state: State,
    body: Ruling | InvalidDecision | Ack,
    origin: Origin | None = None,
    reason: str = "",
    stopped: Sequence[Placement] = (),
) -> None:
    """Raises TooLarge, having published nothing, if the decision or ack cannot be."""
    fields: Mapping[str, Any] = body
    if "added" in fields and "parts" not in fields and len(parts := in_parts(fields)) > 1:
        _publish_all(state, parts, origin, reason, stopped)
        return
    key = fields.get("workload") or fields["request"]
    cause = fields.get("cause", "")
    outcome = fields["outcome"]
    is_change = outcome == "placed" and "duplicate" not in fields
    try:
        value = encode(fields, SET_BYTES if is_change else OUTPUT_BYTES)
    except TooLarge:
        if not is_change:
            raise
        revised = len(fields.get("placements", ())) + len(fields.get("removed", ()))
        value = encode(fields, SET_BYTES + REVISION_BYTES * (1 + min(revised, limits.REPLICAS)))
    kind = fields["type"]
    if kind == "change":  # metrics count it as one decision
        kind = "decision" if is_ruling(fields) else "part"
    asked_ms = origin.time_ms if origin and cause != "wait" else None
    traceparent = origin.traceparent if origin else None
    steps = None
    if cause and (fields.get("moves") or fields.get("removed") or stopped):
        steps = Steps(key, fields["moves"], fields["removed"], stopped)
    state.publish(
        Output(
            "decisions",
            key.encode(),
            value,
            fields["seq"],
            traceparent,
            kind,
            outcome,
            cause,
            reason,
            asked_ms,
            steps,
        )
    )


def _publish_all(
    state: State, parts: list[Any], origin: Origin | None, reason: str, stopped: Sequence[Placement]
) -> None:
    mark = state.log.mark()
    try:
        for part in parts:
            publish(state, part, origin, reason, stopped if part is parts[-1] else ())
    except TooLarge:
        state.log.undo_to(mark)
        raise


def publish_trimmed(
    state: State,
    body: Ruling,
    origin: Origin | None,
    reason: str = "",
    stopped: Sequence[Placement] = (),
) -> None:
    """Publish a decision that nobody can ask for in a smaller form, with as much as fits."""
    left_out = []
    ways = _leave_out_explanation, _leave_out_differences, _leave_out_zones
    for leave_out in ways if "placements" in body else ways[:1]:
        try:
            return publish(state, body, origin, reason, stopped)
        except TooLarge:
            left_out.append(leave_out(body))
            body["warnings"] = [f"too large to publish whole, so it lacks {listed(left_out)}"]
    return publish(state, body, origin, reason, stopped)


def _leave_out_explanation(body: Ruling) -> str:
    body["considered"] = []
    body["hints"] = ()
    return "the explanation"


def _leave_out_differences(body: Ruling) -> str:
    body["moves"] = ()
    body["removed"] = ()
    body.pop("rejected", None)
    return "what moved or was removed"


def _leave_out_zones(body: Ruling) -> str:
    """Heartbeats can lengthen the names of zones after a set was found to fit."""
    whole = cast(Decision, body)
    whole["placements"] = [{**entry, "zone": None} for entry in whole["placements"]]
    return "zones"
