"""Writing and publishing decisions and acks."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

import orjson

from placerd.core.exchange import Output, Steps
from placerd.core.state import OUTPUT_BYTES, Origin, State, TooLarge, encode
from placerd.model.outputs.changes import in_parts, is_ruling
from placerd.model.outputs.parts import (
    Findings,
    Move,
    Placement,
)
from placerd.model.outputs.published import (
    Ack,
    Change,
    Decision,
    InvalidDecision,
    Ruling,
)
from placerd.model.quantities import Amounts, plain_amounts
from placerd.model.times import rfc3339
from placerd.model.values import encoded
from placerd.model.wording import listed
from placerd.model.words import Cause, Outcome
from placerd.placement.choose.explanation import Explanation
from placerd.placement.plan import warnings
from placerd.placement.plan.counts import missing
from placerd.placement.plan.draft import Plan
from placerd.placement.plan.verify import Step
from placerd.state.workloads import End, Phase, Replica, Workload

SET_BYTES = 900_000  # a set that was published must also fit in the answers that repeat it
_FAILED = Phase.FAILED  # looking up a member is slow
_NONE: tuple[()] = ()


def _place_of(replica: Replica, needs: Amounts) -> Placement:
    node = replica.node
    entry: Placement = {"replica": replica.number, "node": node.name, "zone": node.zone}
    if replica.template.needs != needs:  # it was sent back before it could grow
        entry["needs"] = plain_amounts(replica.template.needs)
    return entry


def placement(replica: Replica) -> Placement:
    workload = replica.workload
    entry = _place_of(replica, workload.spec.needs)
    if workload.old_ends and (old_end := workload.old_ends.get(replica.number)):
        entry["from"] = old_end.node.name
    if replica.status.phase is _FAILED:
        entry["failed"] = True
    return entry


def placements(workload: Workload | None) -> list[Placement]:
    return [*map(placement, workload.in_order())] if workload else []


@lru_cache(maxsize=1024)
def encoded_needs(needs: Amounts) -> orjson.Fragment:
    return orjson.Fragment(encoded(plain_amounts(needs)))


def decision(
    state: State,
    name: str,
    request_id: str | None,
    cause: Cause,
    outcome: Outcome,
    why: str,
    changes_only: bool = False,
) -> Ruling:
    """A decision or change with the workload as it is now. If there is none, the caller says."""
    workload = state.workloads.get(name)
    if workload:
        changes_only = workload.changes_only
    body: Any = {
        "type": "decision",
        "seq": state.seq + 1,
        "time": rfc3339(state.now_ms),
        "request": request_id,
        "workload": name,
        "cause": cause,
        "outcome": outcome,
        "generation": workload.generation if workload else 0,
        "placements": None if changes_only else placements(workload),
        "moves": _NONE,
        "removed": _NONE,
        "missing": missing(state, workload) if workload else 0,
        "why": why,
        "hints": _NONE,
        "warnings": _NONE,
    }
    if changes_only:
        del body["placements"]
        count = len(workload.replicas) if workload else 0
        body.update(type="change", added=_NONE, changed=_NONE, count=count)
    add_spec(body, workload)
    ruling: Ruling = body
    return ruling


def add_spec(body: Ruling, workload: Workload | None) -> None:
    """Add what an agent needs to know of the workload."""
    if workload:
        body["needs"] = encoded_needs(workload.spec.needs)
        if workload.data:
            body["data"] = orjson.Fragment(workload.data)
        if workload.spec.on_node_loss == "replace":
            body["on_node_loss"] = "replace"


def add_steps(body: Ruling, steps: Sequence[Step], needs_before: Amounts) -> None:
    moves: list[Move] = []
    removed = []
    in_order = sorted(steps, key=lambda step: step.number)
    for _, number, former, replica in in_order:
        if former and replica is None:
            removed.append(_place_of(former, needs_before))
        elif former and replica and replica.node is not former.node:
            moves.append({"replica": number, "from": former.node.name, "to": replica.node.name})
    body["moves"] = moves
    body["removed"] = removed
    if body["type"] == "change":
        _add_differences(cast(Change, body), in_order, needs_before)


def _add_differences(body: Change, steps: Sequence[Step], needs_before: Amounts) -> None:
    added: list[Placement] = []
    changed: list[Placement] = []
    for _, _, former, replica in steps:
        if replica and former is None:
            added.append(placement(replica))
        elif replica and former and _looks_different(former, replica, needs_before):
            changed.append(placement(replica))
    body["added"] = added
    body["changed"] = changed


def _looks_different(former: Replica, replica: Replica, needs_before: Amounts) -> bool:
    """A step from a replica to itself says that its status has changed."""
    is_plain = former.end is End.ONLY and former.status.phase is not _FAILED
    return (
        former is replica or not is_plain or _place_of(former, needs_before) != placement(replica)
    )


def add_first_set(body: Ruling, workload: Workload) -> None:
    cast(Change, body)["added"] = placements(workload)


def add_findings(body: Ruling, explanation: Explanation | None) -> None:
    if explanation:
        findings: Findings = body
        findings.update(explanation.findings)


def first_generation(state: State, workload: Workload) -> None:
    """As `new_generation`, for a new workload: an undo would discard it whole."""
    workload.generation = state.seq + 1
    for replica in workload.replicas.values():
        replica.generation = workload.generation


def new_generation(state: State, workload: Workload, steps: Iterable[Step]) -> None:
    """Credit a change to the decision that is about to be published."""
    seq = state.seq + 1
    state.set_generation(workload, seq)
    for _, _, former, replica in steps:
        if replica:  # a new object, which an undo would discard
            replica.generation = (
                former.generation if former and former.node is replica.node else seq
            )


def publish(
    state: State,
    body: Ruling | InvalidDecision | Ack,
    origin: Origin | None = None,
    reason: str = "",
) -> None:
    """Raises TooLarge, having published nothing, if the decision or ack cannot be."""
    fields: Mapping[str, Any] = body
    if "added" in fields and "parts" not in fields and len(parts := in_parts(fields)) > 1:
        _publish_all(state, parts, origin, reason)
        return
    key = fields.get("workload") or fields["request"]
    cause = fields.get("cause", "")
    outcome = fields["outcome"]
    is_change = outcome == "placed" and "duplicate" not in fields
    value = encode(fields, SET_BYTES if is_change else OUTPUT_BYTES)
    kind = fields["type"]
    if kind == "change":  # metrics count it as one decision
        kind = "decision" if is_ruling(fields) else "part"
    asked_ms = origin.time_ms if origin and cause != "wait" else None
    traceparent = origin.traceparent if origin else None
    steps = None
    if cause and (fields.get("moves") or fields.get("removed")):
        steps = Steps(key, fields["moves"], fields["removed"])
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


def _publish_all(state: State, parts: list[Any], origin: Origin | None, reason: str) -> None:
    mark = state.log.mark()
    try:
        for part in parts:
            publish(state, part, origin, reason)
    except TooLarge:
        state.log.undo_to(mark)
        raise


def publish_trimmed(state: State, body: Ruling, origin: Origin | None, reason: str = "") -> None:
    """Publish a decision that nobody can ask for in a smaller form, with as much as fits."""
    left_out = []
    ways = _leave_out_explanation, _leave_out_differences, _leave_out_zones
    for leave_out in ways if "placements" in body else ways[:1]:
        try:
            return publish(state, body, origin, reason)
        except TooLarge:
            left_out.append(leave_out(body))
            body["warnings"] = [f"too large to publish whole, so it lacks {listed(left_out)}"]
    return publish(state, body, origin, reason)


def _leave_out_explanation(body: Ruling) -> str:
    body["considered"] = []
    body["hints"] = _NONE
    return "the explanation"


def _leave_out_differences(body: Ruling) -> str:
    body["moves"] = _NONE
    body["removed"] = _NONE
    body.pop("rejected", None)
    return "what moved or was removed"


def _leave_out_zones(body: Ruling) -> str:
    """Heartbeats can lengthen the names of zones after a set was found to fit."""
    whole = cast(Decision, body)
    whole["placements"] = [{**entry, "zone": None} for entry in whole["placements"]]
    return "zones"


def announce(
    state: State,
    workload: Workload,
    cause: Cause,
    why: str,
    steps: Sequence[Step] = (),
    explanation: Explanation | None = None,
) -> None:
    """Publish a change to one workload that no request asked for."""
    new_generation(state, workload, steps)
    why = f"{why}; {explanation.why}" if explanation else why
    body = decision(state, workload.name, None, cause, Outcome.PLACED, why)
    add_steps(body, steps, workload.spec.needs)
    add_findings(body, explanation)
    unverified = warnings.of_unverified(state, workload, steps).values()
    body["warnings"] = [*unverified, *warnings.of_pools(state, workload, steps)]
    publish_trimmed(state, body, None)


def announce_plan(
    state: State, plan: Plan, why: str, explanations: Mapping[Workload, Explanation] = {}
) -> None:
    """Publish a decision for each workload that a plan changed."""
    for workload, steps in plan.by_workload().items():
        announce(state, workload, plan.cause, why, steps, explanations.get(workload))


def ack(state: State, request_id: str, outcome: Outcome) -> Ack:
    return {
        "type": "ack",
        "seq": state.seq + 1,
        "time": rfc3339(state.now_ms),
        "request": request_id,
        "outcome": outcome,
    }
