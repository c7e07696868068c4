"""Writing and publishing decisions and acks."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import orjson

from placerd.core.exchange import Output, Steps
from placerd.core.state import OUTPUT_BYTES, Origin, State, TooLarge, encode
from placerd.model.outputs.parts import (
    Findings,
    Move,
    Placement,
)
from placerd.model.outputs.published import (
    Ack,
    Decision,
    InvalidDecision,
)
from placerd.model.quantities import Amounts, plain_amounts
from placerd.model.times import rfc3339
from placerd.model.values import encoded
from placerd.model.wording import listed
from placerd.model.words import Cause, Outcome
from placerd.placement.plan.counts import missing
from placerd.placement.plan.mover import Moved
from placerd.placement.plan.request import Verdict, unverified_warnings
from placerd.state.workloads import Replica, Workload

_SET_BYTES = 900_000  # a set that was published must also fit in the answers that repeat it
_NONE: tuple[()] = ()


def placement(replica: Replica, needs: Amounts | None = None) -> Placement:
    node = replica.node
    workload = replica.workload
    entry: Placement = {"replica": replica.number, "node": node.name, "zone": node.zone}
    if needs is None and workload.old_ends and (old_end := workload.old_ends.get(replica.number)):
        entry["from"] = old_end.node.name
    if replica.template.needs != (workload.spec.needs if needs is None else needs):
        entry["needs"] = plain_amounts(
            replica.template.needs
        )  # it was sent back before it could grow
    return entry


def placements(workload: Workload | None) -> list[Placement]:
    return [placement(replica) for replica in workload.in_order()] if workload else []


@lru_cache(maxsize=1024)
def encoded_needs(needs: Amounts) -> orjson.Fragment:
    return orjson.Fragment(encoded(plain_amounts(needs)))


def decision(
    state: State,
    name: str,
    request_id: str | None,
    cause: Cause,
    outcome: Outcome,
    before: Mapping[int, Replica] | None = None,
    needs: Amounts | None = None,
) -> Decision:
    """A decision with the workload as it is now, and how it differs from `before`."""
    workload = state.workloads.get(name)
    body: Decision = {  # type: ignore[typeddict-item]
        "type": "decision",
        "seq": state.seq + 1,
        "time": rfc3339(state.now_ms),
        "request": request_id,
        "workload": name,
        "cause": cause,
        "outcome": outcome,
        "generation": workload.generation if workload else 0,
        "placements": placements(workload),
        "moves": _NONE,
        "removed": _NONE,
        "missing": missing(state, workload) if workload else 0,
        "hints": _NONE,
        "warnings": _NONE,
    }
    if before:
        body["moves"], body["removed"] = _differences(
            before, workload.replicas if workload else {}, needs
        )
    add_spec(body, workload)
    return body


def add_spec(body: Decision, workload: Workload | None) -> None:
    """Add what an agent needs to know of the workload."""
    if workload:
        body["needs"] = encoded_needs(workload.spec.needs)
        if workload.data:
            body["data"] = orjson.Fragment(workload.data)
        if workload.spec.on_node_loss == "replace":
            body["on_node_loss"] = "replace"


def _differences(
    before: Mapping[int, Replica], now: Mapping[int, Replica], needs: Amounts | None
) -> tuple[list[Move], list[Placement]]:
    moves: list[Move] = []
    removed = []
    for number in sorted(before):
        former, replica = before[number], now.get(number)
        if replica is None:
            removed.append(placement(former, needs))
        elif replica.node is not former.node:
            moves.append({"replica": number, "from": former.node.name, "to": replica.node.name})
    return moves, removed


def explain(body: Decision, verdict: Verdict) -> None:
    body["why"], body["warnings"] = verdict.why, verdict.warnings
    if verdict.explanation:
        findings: Findings = body
        findings.update(verdict.explanation.findings)


def new_generation(state: State, workload: Workload, before: Mapping[int, Replica]) -> None:
    """Credit a change to the decision that is about to be published."""
    seq = state.seq + 1
    state.set_generation(workload, seq)
    for number, replica in workload.replicas.items():
        if not replica.generation:  # a new object, which an undo would discard
            former = before.get(number)
            replica.generation = (
                former.generation if former and former.node is replica.node else seq
            )


def publish(
    state: State,
    body: Decision | InvalidDecision | Ack,
    origin: Origin | None = None,
    reason: str = "",
) -> None:
    """Raises TooLarge, having published nothing, if the decision or ack cannot be."""
    fields: Mapping[str, Any] = body
    key = fields.get("workload") or fields["request"]
    cause = fields.get("cause", "")
    outcome = body["outcome"]
    is_change = outcome == "placed" and "duplicate" not in body
    value = encode(body, _SET_BYTES if is_change else OUTPUT_BYTES)
    asked_ms = origin.time_ms if origin and cause != "wait" else None
    traceparent = origin.traceparent if origin else None
    steps = None
    if fields.get("moves") or fields.get("removed"):
        steps = Steps(key, fields["moves"], fields["removed"])
    state.publish(
        Output(
            "decisions",
            key.encode(),
            value,
            body["seq"],
            traceparent,
            body["type"],
            outcome,
            cause,
            reason,
            asked_ms,
            steps,
        )
    )


def publish_trimmed(state: State, body: Decision, origin: Origin | None, reason: str = "") -> None:
    """Publish a decision that nobody can ask for in a smaller form, with as much as fits."""
    left_out = []
    for leave_out in (_leave_out_explanation, _leave_out_differences, _leave_out_zones):
        try:
            return publish(state, body, origin, reason)
        except TooLarge:
            left_out.append(leave_out(body))
            body["warnings"] = [f"too large to publish whole, so it lacks {listed(left_out)}"]
    return publish(state, body, origin, reason)


def _leave_out_explanation(body: Decision) -> str:
    body["considered"] = []
    body["hints"] = _NONE
    return "the explanation"


def _leave_out_differences(body: Decision) -> str:
    body["moves"] = _NONE
    body["removed"] = _NONE
    body.pop("rejected", None)
    return "what moved or was removed"


def _leave_out_zones(body: Decision) -> str:
    """Heartbeats can lengthen the names of zones after a set was found to fit."""
    body["placements"] = [{**entry, "zone": None} for entry in body["placements"]]
    return "zones"


def announce(state: State, moved: Moved, cause: Cause, why: str) -> None:
    """Publish a change that nobody asked for."""
    workload, before, explanation = moved
    new_generation(state, workload, before)
    body = decision(state, workload.name, None, cause, Outcome.PLACED, before)
    warnings = list(unverified_warnings(workload, before).values())
    explain(
        body,
        Verdict(True, f"{why}; {explanation.why}" if explanation else why, explanation, warnings),
    )
    publish_trimmed(state, body, None)


def ack(state: State, request_id: str, outcome: Outcome) -> Ack:
    return {
        "type": "ack",
        "seq": state.seq + 1,
        "time": rfc3339(state.now_ms),
        "request": request_id,
        "outcome": outcome,
    }
