"""Placing, scaling and releasing workloads, and the requests that wait."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import NamedTuple

from placerd.core import decisions, history, marks, plan_names, publishing
from placerd.core.state import Origin, State, TooLarge, Wait
from placerd.model.decode import rescaled
from placerd.model.errors import shown
from placerd.model.events.requests import Place, Release, Scale, WorkloadRequest, kept_of
from placerd.model.outputs.published import (
    Ruling,
)
from placerd.model.quantities import Amounts
from placerd.model.times import milliseconds, rfc3339
from placerd.model.wording import counted, other_accents
from placerd.model.words import Cause, Outcome, Reason
from placerd.placement.choose.chooser import Chooser
from placerd.placement.explain.hints import Foresee, hints
from placerd.placement.plan.counts import missing
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.preemption import Spared, may_evict
from placerd.placement.plan.request import place
from placerd.placement.plan.revisions import PLAIN, Intent
from placerd.placement.plan.search import could_hold
from placerd.placement.plan.verdict import Verdict, refusal
from placerd.placement.plan.verify import Step
from placerd.placement.tight.learning import learn
from placerd.state.demand import shape_of
from placerd.state.workloads import Workload

_PLACED = Outcome.PLACED  # looking up a member is slow
_REQUEST = Cause.REQUEST
_IN_RUN = Intent(evicts=False)


class Decided(NamedTuple):
    """A request that is booked if it could be, and not answered yet."""

    request: Place
    origin: Origin
    verdict: Verdict
    mark: int  # of the undo log, before it was booked
    needs_before: Amounts | None  # None for a new workload


def decide(state: State, request: Place, origin: Origin, is_in_run: bool = False) -> Decided:
    """In a run it evicts nobody, as a victim could be one that is not answered yet."""
    is_guarded = request.if_generation is not None or request.workload in state.workloads
    if (is_guarded or state.waits) and (stale := _objection(state, request)):
        return Decided(request, origin, stale, state.log.mark(), None)
    if request.sync is not None:
        if foreign := _sync_objection(state, request):
            return Decided(request, origin, foreign, state.log.mark(), None)
        if marks.is_in_force(state, request):
            return _only_mark(state, request, origin)
    if request.if_plan is not None and (other := _off_plan(state, request, origin)):
        return Decided(request, origin, other, state.log.mark(), None)
    if state.waits and not request.dry_run:
        _cancel_wait(state, request)
    intent = _IN_RUN if is_in_run else PLAIN
    if request.dry_run or not state.fleet.traits().is_tight:
        return _book(state, request, origin, intent)
    old = state.workloads.get(request.workload)
    held = old.asked if old and shape_of(old.spec) == shape_of(request.spec) else 0
    decided = _book(state, request, origin, intent)
    learn(state, request.spec, held)  # afterwards, so that it goes where its dry run did
    return decided


def answer(state: State, decided: Decided, foresee: Foresee) -> Outcome:
    verdict = _publish_placed(state, decided, _REQUEST)
    if verdict.placed:
        return _PLACED
    request = decided.request
    origin = decided.origin
    outcome = Outcome.REJECTED
    wait_ms = 0 if request.dry_run or verdict.is_final else milliseconds(request.wait_s)
    if wait_ms and len(state.waits) >= state.limits.waiting_requests:
        full = f"the limit of {counted(len(state.waits), 'waiting request')} is reached"
        verdict = replace(verdict, remark=f"{verdict.why}; it cannot wait, as {full}")
    elif wait_ms:
        wait = Wait(request, state.seq + 1, origin.time_ms + wait_ms, origin.traceparent)
        state.put_wait(request.workload, wait)
        outcome = Outcome.WAITING
    _publish_unplaced(state, request, verdict, Cause.REQUEST, outcome, origin, foresee)
    return outcome


def _objection(state: State, request: WorkloadRequest) -> Verdict | None:
    """Why it may not touch the workload, or cancel the request that waits under that name."""
    workload = state.workloads.get(request.workload)
    wait = state.waits.get(request.workload)
    owner = workload.owner if workload else wait.request.owner if wait else request.owner
    if owner != request.owner and not request.take_over:
        whose = "has no owner" if owner is None else f"belongs to {owner}"
        return refusal(Reason.OWNER, f"{request.workload} {whose}; take_over would change that")
    if request.if_generation is None:
        return None
    generation = workload.generation if workload else 0
    if generation == request.if_generation:
        return None
    return refusal(
        Reason.IF_GENERATION, f"its generation is {generation}, not {request.if_generation}"
    )


def _sync_objection(state: State, request: Place | Release) -> Verdict | None:
    if request.sync is not None and request.take_over:
        return refusal(Reason.OWNER, "a sync never takes over")
    why = marks.objection(state, request)
    return refusal(Reason.SYNC_SET, why) if why else None


def _only_mark(state: State, request: Place, origin: Origin) -> Decided:
    mark = state.log.mark()
    marks.note(state, request)
    verdict = Verdict(True, remark="it is in force already, and is only marked")
    return Decided(request, origin, verdict, mark, request.spec.needs)


def _off_plan(state: State, request: Place, origin: Origin) -> Verdict | None:
    """Tried beforehand, so that a request which is refused cancels no wait."""
    with state.log.trial():
        decided = _book(state, request, origin)
        if not decided.verdict.placed:
            return refusal(Reason.IF_PLAN, f"its plan no longer holds: {decided.verdict.why}")
        plan = _plan_of(state, decided)
    if request.if_plan and plan != request.if_plan:
        return refusal(Reason.IF_PLAN, plan_names.why_not(request.if_plan, plan))
    return None


def _plan_of(state: State, decided: Decided) -> str:
    steps = None if decided.needs_before is None else decided.verdict.steps
    return plan_names.of_request(
        state, state.workloads[decided.request.workload], steps, decided.verdict.evicted
    )


def _book(state: State, request: Place, origin: Origin, intent: Intent = PLAIN) -> Decided:
    """If the request can be placed, do that. If not, change nothing."""
    old = state.workloads.get(request.workload)
    mark = state.log.mark()
    held = len(old.replicas) if old else 0
    needs_before = old.spec.needs if old else None
    if old:
        intent = intent._replace(author=request.author)
    verdict = state.rejections.place(Workload.asked_by(request), request.explain, intent)
    if verdict.placed and (full := past_limits(state, request.workload, old is None, held)):
        state.log.undo_to(mark)
        verdict = full
    elif verdict.placed and request.owner != (old and old.owner):
        state.set_owner(state.workloads[request.workload], request.owner)
        verdict.is_change = True
    if request.sync is not None and verdict.placed:
        marks.note(state, request)
    return Decided(request, origin, verdict, mark, needs_before)


def past_limits(state: State, name: str, is_new: bool, held: int) -> Verdict | None:
    limits = state.limits
    if is_new and len(state.workloads) > limits.workloads:
        most = counted(limits.workloads, "workload")
        return refusal(Reason.CELL_FULL, f"the cell has its limit of {most}")
    if state.fleet.replicas > limits.replicas and len(state.workloads[name].replicas) > held:
        most = counted(limits.replicas, "replica")
        return refusal(Reason.CELL_FULL, f"the cell would pass its limit of {most}")
    return None


def _publish_placed(state: State, decided: Decided, cause: Cause) -> Verdict:
    """Announce a request that was booked. The verdict, which is another if that cannot be done."""
    request, origin, verdict, mark, needs_before = decided
    if not verdict.placed:
        return verdict
    workload = state.workloads[request.workload]
    if verdict.evicted and not request.dry_run:
        decisions.announce_evictions(state, verdict.evicted, workload, request.author)
    if needs_before is None and not request.dry_run:
        decisions.first_generation(state, workload)
    elif verdict.is_change and not request.dry_run:
        decisions.new_generation(state, workload, verdict.steps, cause)
    body = decisions.decision(state, workload.name, request.id, cause, _PLACED, verdict.why)
    if needs_before is not None:
        decisions.add_steps(body, verdict.steps, needs_before)
        if workload.versions.reverted:  # its sender now asks for what is in force
            state.set_reverted(workload, None)
    elif workload.changes_only:
        decisions.add_first_set(body, workload)
    decisions.add_findings(body, verdict.explanation)
    body["warnings"] = verdict.warnings
    if verdict.evicted:
        decisions.add_victims(body, verdict.evicted)
    if verdict.quota:
        body["quota"] = verdict.quota
    if request.actor is not None or request.reason is not None:
        decisions.add_author(body, request)
    if request.dry_run:
        body["type"] = "preview"
        body["plan"] = _plan_of(state, decided)
        if wait := state.waits.get(workload.name):
            body["cancels"] = wait.request.id
        state.log.undo_to(mark)
    elif needs_before is None:
        history.note_first(workload, body)
    elif verdict.is_change:
        history.note(state, body)
    try:
        publishing.publish(state, body, origin)
    except TooLarge as error:
        state.log.undo_to(mark)
        return refusal(
            Reason.TOO_LARGE, f"{error}; or ask for fewer replicas, or a lower `explain`"
        )
    return verdict


def _publish_unplaced(
    state: State,
    request: Place,
    verdict: Verdict,
    cause: Cause,
    outcome: Outcome,
    origin: Origin,
    foresee: Foresee,
) -> None:
    body = _answer(state, request, cause, outcome, verdict.why)
    decisions.add_findings(body, verdict.explanation)
    body["warnings"] = verdict.warnings
    if verdict.quota:
        body["quota"] = verdict.quota
    body["needs"] = decisions.encoded_needs(request.spec.needs)
    body["missing"] = _missing_of(state, request)
    body["hints"] = hints(state, Workload.asked_by(request), verdict, foresee)
    if outcome == Outcome.WAITING:
        body["until"] = rfc3339(state.waits[request.workload].deadline_ms)
    publishing.publish_trimmed(state, body, origin, verdict.reason)


def _answer(
    state: State, request: WorkloadRequest, cause: Cause, outcome: Outcome, why: str
) -> Ruling:
    asks = isinstance(request, Place) and request.changes_only
    body = decisions.decision(state, request.workload, request.id, cause, outcome, why, asks)
    decisions.add_author(body, request)
    if request.dry_run:
        body["type"] = "preview"
    return body


def _missing_of(state: State, request: Place) -> int:
    """The replicas that the request asks for, less those that the workload holds."""
    ask = Workload.asked_by(request)
    old = state.workloads.get(request.workload)
    if old is None:
        return missing(state, ask)
    if request.spec.replicas != "all":
        return max(0, request.spec.replicas - len(old.replicas) - len(old.tenure.completed))
    with state.log.trial():
        state.redefine(old, ask)
        return missing(state, old)


def _reject(state: State, request: WorkloadRequest, verdict: Verdict, origin: Origin) -> Outcome:
    body = _answer(state, request, Cause.REQUEST, Outcome.REJECTED, verdict.why)
    publishing.publish_trimmed(state, body, origin, verdict.reason)
    return Outcome.REJECTED


def scale(state: State, request: Scale, origin: Origin, foresee: Foresee) -> Outcome:
    if (workload := state.workloads.get(name := request.workload)) is None:
        why = f"there is no workload {shown(name)}{other_accents(name, state.workloads)}"
        return _reject(state, request, refusal(Reason.UNKNOWN_WORKLOAD, why), origin)
    if objection := _objection(state, request):
        return _reject(state, request, objection, origin)
    spec = rescaled(workload.spec, request.replicas)
    if not origin.is_privileged and len(spec.pinned_nodes) > len(workload.spec.pinned_nodes):
        why = "its pin would book more replicas unchecked, so send this on the control topic"
        return _reject(state, request, refusal(Reason.PINNED, why), origin)
    shared = {
        each.name: getattr(request, each.name) for each in fields(WorkloadRequest) if each.init
    }
    update = Place(*kept_of(replace(workload, spec=spec)), **shared)
    reverted = workload.versions.reverted
    outcome = answer(state, decide(state, update, origin), foresee)
    state.set_reverted(workload, reverted)  # an autoscaler must not hide it
    return outcome


def release(state: State, request: Release, origin: Origin) -> Outcome:
    if stale := _objection(state, request) or (request.sync and _sync_objection(state, request)):
        return _reject(state, request, stale, origin)
    if state.waits and not request.dry_run:
        _cancel_wait(state, request)
    old = state.workloads.get(request.workload)
    with Draft(state, Cause.REQUEST) as draft:
        if old:
            draft.release(old)
            history.forget_released(state, old.name)
        steps = draft.steps() if request.dry_run else draft.commit().steps
        body = ruling_on_release(state, request, old, steps)
    publishing.publish_trimmed(state, body, origin)
    return Outcome.RELEASED


def ruling_on_release(
    state: State, request: Release, old: Workload | None, steps: Sequence[Step]
) -> Ruling:
    """While no workload has that name."""
    verb = "would be" if request.dry_run else "was"
    why = f"it {verb} released" if old else "there was no such workload"
    body = _answer(state, request, _REQUEST, Outcome.RELEASED, why)
    if old:
        decisions.add_steps(body, steps, old.spec.needs)
        decisions.add_spec(body, old)
    return body


def answer_again(state: State, request: WorkloadRequest, outcome: Outcome, origin: Origin) -> None:
    why = "this id was answered before, so nothing changed"
    body = _answer(state, request, Cause.REQUEST, outcome, why)
    body["duplicate"] = True
    publishing.publish_trimmed(state, body, origin)


def _end_wait(state: State, wait: Wait, outcome: Outcome) -> None:
    state.put_wait(wait.request.workload, None)
    state.ids.conclude(wait.request.id, outcome)


def _origin_of(state: State, wait: Wait) -> Origin:
    return Origin(state.now_ms, wait.traceparent)


def _cancel_wait(state: State, newer: WorkloadRequest) -> None:
    if wait := state.waits.get(newer.workload):
        _end_wait(state, wait, Outcome.CANCELLED)
        why = f"the newer request {newer.id} took its place"
        body = _answer(state, wait.request, Cause.WAIT, Outcome.CANCELLED, why)
        publishing.publish_trimmed(state, body, _origin_of(state, wait))


def is_ordinary(state: State, ask: Workload) -> bool:
    """Whether it is for a count of replicas, and placerd's own checks alone decide where."""
    spec = ask.spec
    has_profile = spec.profile != "default" or "default" in state.profiles
    return spec.replicas != "all" and spec.pin is None and not (has_profile or spec.roles)


def _is_hopeless(state: State, ask: Workload) -> bool:
    """Known without booking the replicas one by one."""
    fewest = ask.spec.fewest_replicas
    if fewest < 2 or ask.name in state.workloads or not is_ordinary(state, ask):
        return False
    if may_evict(state, ask, state.added_by(ask)):
        return False
    return not could_hold(Chooser(state, ask, ask.spec.target), fewest)


def retry_wait(state: State, wait: Wait, foresee: Foresee, spared: Spared) -> None:
    """End a wait if the request fits now, or its time has run out."""
    request, origin = wait.request, _origin_of(state, wait)
    if state.now_ms < wait.deadline_ms:
        if _is_hopeless(state, Workload.asked_by(request)):
            return
        verdict = _publish_placed(
            state, _book(state, request, origin, Intent(spared=spared)), Cause.WAIT
        )
        if verdict.placed:
            _end_wait(state, wait, Outcome.PLACED)
        elif verdict.is_final:
            reject_wait(state, wait, verdict, foresee)
        return
    with state.log.trial():  # for the explanation alone: it must not start after its deadline
        verdict = place(state, Workload.asked_by(request), request.explain, Intent(evicts=False))
    if verdict.placed:
        verdict = refusal(Reason.WAIT_EXPIRED, "room appeared only after that")
    verdict.remark = f"it waited {request.wait_s:g} s in vain; {verdict.why}"
    reject_wait(state, wait, verdict, foresee)


def reject_wait(state: State, wait: Wait, verdict: Verdict, foresee: Foresee) -> None:
    _end_wait(state, wait, Outcome.REJECTED)
    _publish_unplaced(
        state, wait.request, verdict, Cause.WAIT, Outcome.REJECTED, _origin_of(state, wait), foresee
    )
