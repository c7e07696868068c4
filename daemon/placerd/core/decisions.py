"""Writing decisions and acks."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, cast

import orjson

from placerd.core import history
from placerd.core.fencing import await_stops
from placerd.core.publishing import publish_trimmed
from placerd.core.state import State
from placerd.model import limits
from placerd.model.events.base import Author, Request
from placerd.model.outputs.parts import (
    Authored,
    Findings,
    Move,
    Placement,
    RevisionContent,
    RolloutProgress,
)
from placerd.model.outputs.published import (
    Ack,
    Change,
    Ruling,
)
from placerd.model.quantities import GPU, Amounts, plain, plain_amounts
from placerd.model.times import rfc3339
from placerd.model.values import encoded
from placerd.model.wording import counted
from placerd.model.words import Cause, Outcome
from placerd.placement.choose.explanation import Explanation
from placerd.placement.plan import warnings
from placerd.placement.plan.counts import missing
from placerd.placement.plan.draft import Plan, by_workload
from placerd.placement.plan.revisions import older_in_use
from placerd.placement.plan.rollout import updated
from placerd.placement.plan.verify import Step
from placerd.state.workloads import UNREPORTED, End, Phase, Replica, Workload

_FAILED = Phase.FAILED  # looking up a member is slow
_NONE: tuple[()] = ()


def _place_of(replica: Replica, needs: Amounts) -> Placement:
    node = replica.node
    entry: Placement = {
        "replica": replica.number,
        "node": node.name,
        "zone": node.zone,
        "revision": replica.revision,
    }
    if gpus := replica.gpus:
        share = plain(GPU, gpus.share)
        entry["gpus"] = [{"name": name, "share": share} for name in gpus.cards]
    if replica.role is not None:
        entry["role"] = replica.role
        entry["needs"] = plain_amounts(replica.template.needs)
    elif replica.template.needs != needs:  # it is behind, or was sent back before it could grow
        entry["needs"] = plain_amounts(replica.template.needs)
    return entry


def placement(replica: Replica) -> Placement:
    workload = replica.workload
    entry = _place_of(replica, workload.spec.needs)
    if workload.old_ends and (old_end := workload.old_ends.get(replica.number)):
        entry["from"] = old_end.node.name
    if (status := replica.status) is not UNREPORTED:
        if status.phase is _FAILED:
            entry["failed"] = True
        if status.is_stopped:
            entry["stopped"] = True
        if status.awaits:
            entry["awaits"] = [*status.awaits]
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
    if workload:
        add_spec(body, workload)
        if workload.versions.older or workload.versions.rollout:
            _add_rollout(state, body, workload)
    ruling: Ruling = body
    return ruling


def add_spec(body: Ruling, workload: Workload) -> None:
    """Add what an agent needs to know of the workload."""
    spec = workload.spec
    body["needs"] = encoded_needs(spec.needs)
    if workload.data:
        body["data"] = orjson.Fragment(workload.data)
    body["revision"] = workload.versions.revision
    if workload.owner is not None:
        body["owner"] = workload.owner
    if spec.run_s is not None:
        body["run_s"] = spec.run_s
    if spec.is_fenced:
        body["on_node_loss"] = "replace"


def _add_rollout(state: State, body: Ruling, workload: Workload) -> None:
    if older := revisions(state, workload, orjson.Fragment):
        body["revisions"] = older
    if progress := rollout_progress(state, workload):
        body["rollout"] = progress


def revisions(
    state: State, workload: Workload, read: Callable[[bytes], Any]
) -> dict[str, RevisionContent]:
    found: dict[str, RevisionContent] = {}
    for number, (needs, data, _) in older_in_use(state, workload).items():
        content: RevisionContent = {"needs": plain_amounts(needs)}
        found[str(number)] = content
        if data:
            content["data"] = read(data)
    return found


def rollout_progress(state: State, workload: Workload) -> RolloutProgress | None:
    if (rollout := workload.versions.rollout) is None:
        return None
    progress: RolloutProgress = {
        "state": rollout.state,
        "updated": updated(state, workload),
        "replicas": len(workload.replicas),
    }
    if rollout.why:
        progress["why"] = rollout.why
    return progress


def add_author(body: Authored, author: Author | Request) -> None:
    if author.actor is not None:
        body["actor"] = author.actor
    if author.reason is not None:
        body["reason"] = author.reason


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
    status = former.status
    is_plain = former.end is End.ONLY and not (
        status.phase is _FAILED or status.is_stopped or status.awaits
    )
    return (
        former is replica or not is_plain or _place_of(former, needs_before) != placement(replica)
    )


def add_first_set(body: Ruling, workload: Workload) -> None:
    cast(Change, body)["added"] = placements(workload)


def add_findings(body: Ruling, explanation: Explanation | None) -> None:
    if explanation:
        findings: Findings = body
        findings.update(explanation.findings)


def _time_job(state: State, workload: Workload, cause: Cause) -> None:
    placed_ms = workload.tenure.placed_ms
    if workload.spec.run_s is None or (cause is Cause.PREEMPTED and not workload.replicas):
        placed_ms = None
    elif placed_ms is None and workload.replicas:
        placed_ms = state.now_ms
    state.set_tenure(workload, workload.tenure._replace(placed_ms=placed_ms))


def add_victims(body: Ruling, evicted: Sequence[Step]) -> None:
    formers = sorted(
        (step.workload.name, step.number, step.former.node.name) for step in evicted if step.former
    )
    body["victims"] = [
        {"workload": name, "replica": number, "node": node}
        for name, number, node in formers[: limits.LISTED_VICTIMS]
    ]
    if more := len(formers) - len(body["victims"]):
        body["more_victims"] = more


def first_generation(state: State, workload: Workload) -> None:
    """As `new_generation`, for a new workload: an undo would discard it whole."""
    workload.generation = state.seq + 1
    if workload.spec.run_s is not None:
        _time_job(state, workload, Cause.REQUEST)
    for replica in workload.replicas.values():
        replica.generation = workload.generation


def new_generation(state: State, workload: Workload, steps: Sequence[Step], cause: Cause) -> None:
    """Credit a change to the decision that is about to be published."""
    seq = state.seq + 1
    state.set_generation(workload, seq)
    if workload.spec.run_s is not None or workload.tenure.placed_ms is not None:
        _time_job(state, workload, cause)
    if workload.spec.is_fenced:
        await_stops(state, steps)
    for _, _, former, replica in steps:
        if replica:  # a new object, which an undo would discard
            was = former and (former.node, former.revision)
            is_same_run = former and was == (replica.node, replica.revision)
            replica.generation = former.generation if former and is_same_run else seq


class News(NamedTuple):
    """Why a workload changed, where no request is answered."""

    cause: Cause
    why: str
    author: Author | None = None
    message: str | None = None  # of the report that caused it
    needs_before: Amounts | None = None  # if they may have changed
    is_revert: bool = False
    evicted: Sequence[Step] = ()


def announce(
    state: State,
    workload: Workload,
    news: News,
    steps: Sequence[Step] = (),
    explanation: Explanation | None = None,
) -> None:
    """Publish a change to one workload that no request asked for."""
    announce_evictions(state, news.evicted, workload, news.author)
    new_generation(state, workload, steps, news.cause)
    why = f"{news.why}; {explanation.why}" if explanation else news.why
    body = decision(state, workload.name, None, news.cause, Outcome.PLACED, why)
    add_steps(body, steps, workload.spec.needs if news.needs_before is None else news.needs_before)
    add_findings(body, explanation)
    if news.author:
        body["caused_by"] = news.author.request
        add_author(body, news.author)
    if news.evicted:
        add_victims(body, news.evicted)
    if news.is_revert:
        body["reverted"] = True
    if news.message is not None:
        body["message"] = news.message
    unverified = warnings.of_unverified(state, workload, steps).values()
    body["warnings"] = [*unverified, *warnings.of_pools(state, workload, steps)]
    history.note(state, body)
    stopped = [placement(step.replica) for step in steps if step.replica and step.is_stop]
    publish_trimmed(state, body, None, stopped=stopped)


def announce_evictions(
    state: State, evicted: Sequence[Step], evictor: Workload, author: Author | None
) -> None:
    """These come first, so that agents stop a victim before its room is used."""
    for victim, steps in by_workload(evicted).items():
        why = f"{counted(len(steps), 'replica')} made way for {evictor.name}"
        announce(state, victim, News(Cause.PREEMPTED, why, author), steps)


def announce_plan(
    state: State,
    plan: Plan,
    why: str,
    explanations: Mapping[Workload, Explanation] = {},
    author: Author | None = None,
) -> None:
    """Publish a decision for each workload that a plan changed."""
    news = News(plan.cause, why, author, evicted=plan.evicted)
    for workload, steps in plan.by_workload().items():
        announce(state, workload, news, steps, explanations.get(workload))
        news = news._replace(evicted=())
    for victim, steps in by_workload(news.evicted).items():  # the evictor was itself among them
        announce(state, victim, News(Cause.PREEMPTED, why, author), steps)


def ack(state: State, request_id: str, outcome: Outcome) -> Ack:
    return {
        "type": "ack",
        "seq": state.seq + 1,
        "time": rfc3339(state.now_ms),
        "request": request_id,
        "outcome": outcome,
    }
