"""Placing and releasing workloads, and the requests that wait."""

from dataclasses import replace

from placerd.core import decisions
from placerd.core.state import Origin, State, TooLarge, Wait
from placerd.model.events import Place, Release, WorkloadRequest
from placerd.model.times import milliseconds, rfc3339
from placerd.model.values import Json
from placerd.model.wording import counted
from placerd.placement.explain.hints import hints
from placerd.placement.plan.counts import missing
from placerd.placement.plan.request import Ask, Verdict, place, refusal
from placerd.state.workloads import Replica, Workload


def ask_of(request: Place) -> Ask:
    return Ask(request.workload, request.spec, request.labels, request.data)


def handle_place(state: State, request: Place, origin: Origin) -> str:
    """Answer the request, and return the outcome."""
    verdict = _stale(state, request)
    if verdict is None:
        if state.waits and not request.dry_run:
            _cancel_wait(state, request)
        verdict = _try_to_place(state, request, "request", origin)
    if verdict.placed:
        return "placed"
    wait_ms = 0 if request.dry_run or verdict.is_final else milliseconds(request.wait_s)
    if wait_ms and len(state.waits) >= state.limits.waiting_requests:
        full = f"the limit of {counted(len(state.waits), 'waiting request')} is reached"
        verdict = replace(verdict, why=f"{verdict.why}; it cannot wait, as {full}")
    elif wait_ms:
        wait = Wait(request, state.seq + 1, origin.time_ms + wait_ms, origin.traceparent)
        state.put_wait(request.workload, wait)
        _publish_unplaced(state, request, verdict, "request", "waiting", origin)
        return "waiting"
    _publish_unplaced(state, request, verdict, "request", "rejected", origin)
    return "rejected"


def _stale(state: State, request: WorkloadRequest) -> Verdict | None:
    if request.if_generation is None:
        return None
    workload = state.workloads.get(request.workload)
    generation = workload.generation if workload else 0
    if generation == request.if_generation:
        return None
    return refusal("if_generation", f"its generation is {generation}, not {request.if_generation}")


def _try_to_place(state: State, request: Place, cause: str, origin: Origin) -> Verdict:
    """If the request can be placed, do that and say so. If not, change nothing."""
    old, mark = state.workloads.get(request.workload), state.log.mark()
    before = dict(old.replicas) if old else {}
    verdict = state.rejections.place(ask_of(request), request.explain)
    if not verdict.placed:
        return verdict
    workload, limits = state.workloads[request.workload], state.limits
    if old is None and len(state.workloads) > limits.workloads:
        state.log.undo_to(mark)
        most = counted(limits.workloads, "workload")
        return refusal("cell_full", f"the cell has its limit of {most}")
    if state.fleet.replicas > limits.replicas and len(workload.replicas) > len(before):
        state.log.undo_to(mark)
        most = counted(limits.replicas, "replica")
        return refusal("cell_full", f"the cell would pass its limit of {most}")
    if not request.dry_run and (workload is not old or workload.replicas != before):
        decisions.new_generation(state, workload, before)
    body = decisions.decision(state, workload.name, request.id, cause, "placed", before)
    decisions.explain(body, verdict)
    if request.dry_run:
        body["type"] = "preview"
        state.log.undo_to(mark)
    try:
        decisions.publish(state, body, origin)
    except TooLarge as error:
        state.log.undo_to(mark)
        return refusal("too_large", f"{error}; ask for fewer replicas or a lower `explain`")
    return verdict


def _publish_unplaced(
    state: State, request: Place, verdict: Verdict, cause: str, outcome: str, origin: Origin
) -> None:
    body = _answer(state, request, cause, outcome)
    decisions.explain(body, verdict)
    body["needs"] = decisions.encoded_needs(request.spec.needs)
    body["missing"] = _missing_of(state, request)
    body["hints"] = hints(state, ask_of(request), verdict, state.obey)
    if outcome == "waiting":
        body["until"] = rfc3339(state.waits[request.workload].deadline_ms)
    decisions.publish_trimmed(state, body, origin, verdict.reason)


def _answer(
    state: State,
    request: WorkloadRequest,
    cause: str,
    outcome: str,
    before: dict[int, Replica] | None = None,
) -> Json:
    body = decisions.decision(state, request.workload, request.id, cause, outcome, before)
    if request.dry_run:
        body["type"] = "preview"
    return body


def _missing_of(state: State, request: Place) -> int:
    """The replicas that the request asks for, less those that the workload holds."""
    old = state.workloads.get(request.workload)
    asked = Workload(*ask_of(request), replicas=old.replicas if old else {})
    return max(0, missing(state, asked))


def handle_release(state: State, request: Release, origin: Origin) -> str:
    if stale := _stale(state, request):
        body = _answer(state, request, "request", "rejected") | {"why": stale.why}
        decisions.publish_trimmed(state, body, origin, stale.reason)
        return "rejected"
    if state.waits and not request.dry_run:
        _cancel_wait(state, request)
    old, mark = state.workloads.get(request.workload), state.log.mark()
    before = dict(old.replicas) if old else {}
    if old:
        state.put_workload(old.name, None)
    body = _answer(state, request, "request", "released", before)
    verb = "would be" if request.dry_run else "was"
    body["why"] = f"it {verb} released" if old else "there was no such workload"
    decisions.add_spec(body, old)
    if request.dry_run:
        state.log.undo_to(mark)
    decisions.publish_trimmed(state, body, origin)
    return "released"


def answer_again(state: State, request: WorkloadRequest, outcome: str, origin: Origin) -> None:
    body = _answer(state, request, "request", outcome)
    body |= {"duplicate": True, "why": "this id was answered before, so nothing changed"}
    decisions.publish_trimmed(state, body, origin)


def _end_wait(state: State, wait: Wait, outcome: str) -> None:
    state.put_wait(wait.request.workload, None)
    state.ids.conclude(wait.request.id, outcome)


def _origin_of(state: State, wait: Wait) -> Origin:
    return Origin(state.now_ms, wait.traceparent)


def _cancel_wait(state: State, newer: WorkloadRequest) -> None:
    if wait := state.waits.get(newer.workload):
        _end_wait(state, wait, "cancelled")
        body = _answer(state, wait.request, "wait", "cancelled")
        body["why"] = f"the newer request {newer.id} took its place"
        decisions.publish_trimmed(state, body, _origin_of(state, wait))


def retry_wait(state: State, wait: Wait) -> None:
    """End a wait if the request fits now, or its time has run out."""
    request, origin = wait.request, _origin_of(state, wait)
    if state.now_ms < wait.deadline_ms:
        verdict = _try_to_place(state, request, "wait", origin)
        if verdict.placed:
            _end_wait(state, wait, "placed")
        elif verdict.is_final:
            reject_wait(state, wait, verdict)
        return
    with state.log.trial():  # for the explanation alone: it must not start after its deadline
        verdict = place(state, ask_of(request), request.explain)
    if verdict.placed:
        verdict = refusal("wait_expired", "room appeared only after that")
    verdict.why = f"it waited {request.wait_s:g} s in vain; {verdict.why}"
    reject_wait(state, wait, verdict)


def reject_wait(state: State, wait: Wait, verdict: Verdict) -> None:
    _end_wait(state, wait, "rejected")
    _publish_unplaced(state, wait.request, verdict, "wait", "rejected", _origin_of(state, wait))
