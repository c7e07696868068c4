"""Why a workload is, or is not, on one node: the engine's own checks, under an undo."""

from collections.abc import Collection
from dataclasses import replace
from typing import Literal

import orjson

from placerd.core.state import State
from placerd.model.decode import read_event, read_spec
from placerd.model.errors import Invalid, shown
from placerd.model.events.questions import QueryExplain
from placerd.model.events.requests import Place
from placerd.model.outputs.answers import (
    Answer,
    ExplainAnswer,
    FailedCheck,
    Standing,
)
from placerd.model.values import encoded
from placerd.model.wording import counted, listed, other_accents
from placerd.model.words import Reason
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.peer_view import Move
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.explanation import explain_check
from placerd.placement.plan.ceilings import Ceilings
from placerd.placement.plan.counts import free_numbers, missing
from placerd.placement.plan.request import place
from placerd.placement.plan.roles import by_role
from placerd.state.nodes import FAILURE_DOMAINS, Node
from placerd.state.quotas import usage_of
from placerd.state.workloads import Replica, Workload

_MOST_REPLICAS_TRIED = 64


def explain(state: State, question: QueryExplain, head: Answer) -> ExplainAnswer:
    name, node = question.workload, state.fleet.by_name.get(question.node)
    if node is None:
        alike = other_accents(question.node, state.fleet.by_name)
        raise Invalid(f"there is no node {shown(question.node)}{alike}", "node")
    judged: Literal["placed", "waiting", "given"]
    if question.place is not None:
        judged = "given"
        standing = _of_request(state, _given(question), node)
    elif wait := state.waits.get(name):
        judged = "waiting"
        standing = _of_request(state, wait.request, node)
    elif workload := state.workloads.get(name):
        judged = "placed"
        standing = _of_workload(state, workload, node, None)
    else:
        alike = other_accents(name, state.workloads)
        raise Invalid(f"there is no workload {shown(name)}, placed or waiting{alike}", "workload")
    return {**head, "workload": name, "node": node.name, "judged": judged, **standing}


def _given(question: QueryExplain) -> Place:
    fixed = {"type": "workload.place", "id": "explain", "workload": question.workload}
    try:
        request = read_event(encoded((question.place or {}) | fixed))
    except Invalid as error:
        raise Invalid(error.problem, f"place.{error.field}" if error.field else "place") from None
    assert isinstance(request, Place)
    return request


def _of_request(state: State, request: Place, node: Node) -> Standing:
    """Book as many as fit, since a node may take the first replicas and refuse the next."""
    spec = request.spec
    lenient = (
        spec
        if spec.roles
        else read_spec(orjson.loads(spec.text) | {"min_replicas": 0, "gang": False})
    )
    ask: Workload = replace(Workload.asked_by(request), spec=lenient)
    with state.log.trial():
        verdict = place(state, ask)
        if verdict.is_final or verdict.reason == Reason.UNMOVABLE:
            refusal: FailedCheck = {
                "check": verdict.reason,
                "reason": f"{verdict.reason}: {verdict.why}",
            }
            return _verdict([], [refusal], f"no node can take {ask.name}")
        if not verdict.placed:
            state.put_workload(ask.name, replace(ask))
        return _of_workload(state, state.workloads[ask.name], node, request)


def _of_workload(state: State, workload: Workload, node: Node, request: Place | None) -> Standing:
    here = [replica for replica in workload.in_order() if replica.node is node]
    numbers = [replica.number for replica in here]
    is_all = workload.spec.replicas == "all"
    lacks = len(here) < workload.spec.per_node if is_all else missing(state, workload) > 0
    holds = f"{node.name} {'would take' if request else 'holds'} {counted(len(here), 'replica')}"
    if lacks or not workload.replicas:
        avoid = _avoided_next(workload, node, len(here))
        chooser = Chooser(state, workload, workload.spec.target, avoid)
        to_come = free_numbers(workload, missing(state, workload) if workload.spec.roles else 1)
        roles = [chooser.of(group[0]) for group in by_role(chooser, to_come)]
        chooser = min(roles, key=lambda role: len(role.failed_checks(node)))
        failed = _failed(chooser, node)
        if excess := Ceilings(state, workload).excess(usage_of(chooser.fit.needs)):
            failed.append({"check": Reason.QUOTA, "reason": f"{Reason.QUOTA}: {excess.why}"})
        verb = "cannot take" if failed else "passes every check for"
        why = f"{holds}, and {verb} another" if here else f"{node.name} {verb} the next replica"
        return _verdict(numbers, failed, why)
    if here:
        with state.log.trial():
            state.unbook(here[-1])
            failed = _failed(Chooser(state, workload).of(here[-1].number), node, is_staying=True)
        return _verdict(numbers, failed, f"{holds}, though it fails a check" if failed else holds)
    return _instead_of_another(state, workload, node, is_asked=request is not None)


def _avoided_next(workload: Workload, node: Node, held_here: int) -> Collection[str]:
    """A new replica has no failures, but the next may be one that was given up."""
    spec = workload.spec
    given_up = [workload.setback(number).failed_on for number in sorted(workload.given_up())]
    if spec.replicas == "all":
        spent = held_here + sum(failed_on[-1] == node.name for failed_on in given_up)
        return [node.name] if spent >= spec.per_node > held_here else ()
    is_any_new = len(workload.replicas) + len(given_up) < spec.replicas
    return given_up[0] if given_up and not is_any_new else ()


def _instead_of_another(state: State, workload: Workload, node: Node, is_asked: bool) -> Standing:
    """All replicas have a node, so judge the one that this node comes closest to taking."""
    nearest_first = sorted(
        workload.in_order(),
        key=lambda r: [r.node.domain(t) != node.domain(t) for t in FAILURE_DOMAINS],
    )
    tried = (
        (_failed_instead(state, replica, node, is_asked), replica)
        for replica in nearest_first[:_MOST_REPLICAS_TRIED]
    )
    failed, replica = min(tried, key=lambda attempt: len(attempt[0]))
    if failed:
        where = f"replica {replica.number} from {replica.node.name}"
        return _verdict([], failed, f"{node.name} could not take {where}")
    return _verdict([], [], f"{node.name} passes every check, {_ranking(state, replica, node)}")


def _failed_instead(
    state: State, replica: Replica, node: Node, is_asked: bool
) -> list[FailedCheck]:
    """As a request would judge the replica, if one `is_asked`, and else as a move would."""
    workload = replica.workload
    with state.log.trial():
        state.unbook(replica)
        chooser = Chooser(
            state, workload, workload.spec.target if is_asked else None, replica.failed_on
        ).of(replica.number)
        chooser.peers.number = replica.number
        if not is_asked:
            chooser.judge_move(Move(replica))
        return _failed(chooser, node)


def _failed(chooser: Chooser, node: Node, is_staying: bool = False) -> list[FailedCheck]:
    failed: list[FailedCheck] = [
        {
            "check": chooser.fit.check_name(check),
            "reason": explain_check(chooser, node, check),
        }
        for check in chooser.failed_checks(node, is_staying)
    ]
    if chooser.target not in (None, node.name):
        name = checks.NAMES[checks.NODES]
        failed.append({"check": name, "reason": f"{name}: the target is {chooser.target}"})
    if node.name in chooser.avoid:
        name = checks.NAMES[checks.EXCLUDED]
        failed.append({"check": name, "reason": f"{name}: the replica failed to start there"})
    return failed


def _ranking(state: State, replica: Replica, node: Node) -> str:
    holder = replica.node
    if replica.pinned:
        return f"but replica {replica.number} is pinned to {holder.name}"
    with state.log.trial():
        state.unbook(replica)
        both = state.fleet.named([node.name, holder.name])
        choice = Chooser(state, replica.workload).choose(full=~both)
    if choice.node is not holder:
        return (
            f"and would now be chosen over {holder.name} for replica {replica.number}; "
            "a better node alone moves nothing"
        )
    fit = "keeps more headroom" if holder.policy.strategy == "spread" else "is a tighter fit"
    merit = listed(choice.merits) or f"{fit}, or ties and comes first by load and name"
    return f"but for replica {replica.number} it ranks below {holder.name}, which {merit}"


def _verdict(replicas: list[int], failed: list[FailedCheck], why: str) -> Standing:
    return {"replicas": replicas, "eligible": not failed, "failed": failed, "why": why}
