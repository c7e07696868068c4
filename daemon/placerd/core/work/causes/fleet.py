"""Letting "all" workloads follow the fleet, and short ones grow."""

from collections.abc import Sequence

from placerd.core.outgrowing import has_outgrown, past_its_record
from placerd.core.requests import is_ordinary
from placerd.core.state import State
from placerd.core.work.reconciler import Adds, Need, Pending, Reconciler, Task, Until, Work
from placerd.model.words import Cause
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.explanation import Explanation
from placerd.placement.plan.ceilings import ceilings_of
from placerd.placement.plan.counts import finds_no_room, missing, top_up, vacancies
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.filler import Filler, MakeRoom
from placerd.placement.plan.gangs import failed_on
from placerd.placement.plan.preemption import Evictor, may_evict
from placerd.state.quotas import usage_of
from placerd.state.workloads import Workload


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need]:
    if workload is None or (wanted := workload.spec.replicas) == len(workload.replicas):
        return ()
    spec = workload.spec
    given_up = len(workload.given_up())
    lacking = workload.asked - len(workload.replicas)
    if wanted != "all" and (lacking <= given_up or (spec.gang and given_up)):
        return ()
    least = lacking if spec.gang and is_ordinary(work.state, workload) else 1
    if not work.state.quotas.stored:
        return [Need(workload, least=least)]
    if spec.roles:
        return [Need(workload, adds=Adds(work.state.added_by(workload)))]
    adds = usage_of(spec.needs, lacking if spec.gang else 1)
    sure = {} if wanted == "all" or spec.gpu else adds
    return [Need(workload, least=least, adds=Adds(adds, sure))]


def _follow(work: Work, task: Task) -> Pending | None:
    state = work.state
    workload = state.workloads[task.workload]
    spec = workload.spec
    with Draft(state, Cause.FLEET) as draft:
        unselected = []
        if spec.replicas == "all" and spec.movable:
            unselected = state.replicas_among(workload, ~state.scope(workload).selected)
        for replica in unselected:
            draft.remove(replica)
        explanation = (
            _grow(work, workload) if unselected or not _is_sated(state, workload) else None
        )
        plan = draft.commit() if draft.steps() else None
    if plan:
        work.publish(plan, "the fleet changed", {workload: explanation} if explanation else {})
        return None
    return Pending(None, Until.NODES_CHANGE) if _is_sated(state, workload) else None


def _grow(work: Work, workload: Workload) -> Explanation | None:
    """Add what fits, and then what evicting makes room for."""
    state, spec = work.state, workload.spec
    ceilings = ceilings_of(state, workload)

    def attempt(make_room: MakeRoom | None) -> tuple[int, list[Explanation | None]]:
        with Draft(state, Cause.FLEET) as draft:
            avoid = failed_on(workload) if spec.gang else ()
            filler = Filler(
                draft, Chooser(state, workload, spec.target, avoid), 1, ceilings, make_room
            )
            top_up(filler, workload.asked if spec.gang else 0)
            if spec.gang and len(workload.replicas) < workload.asked:
                return -1, []
            own = [step for step in draft.steps() if step.workload is workload]
            for replica in past_its_record(workload, own):
                draft.remove(replica)
            draft.keep()
        return len(workload.replicas), [filler.first_placed]

    found = [] if finds_no_room(state, workload) else attempt(None)[1]
    whole = state.added_by(workload) if spec.gang else None
    could_evict = spec.preempt or state.quotas.guaranteed
    if could_evict and missing(state, workload) and not has_outgrown(workload):
        each = state.added_by(workload) if spec.roles else usage_of(spec.needs)
        if may_evict(state, workload, whole or each):
            found += Evictor(state, workload, whole, work.spared).book(attempt, ceilings) or []
    return next(filter(None, found), None)


def _is_sated(state: State, workload: Workload) -> bool:
    is_everywhere = workload.spec.replicas == "all" and not vacancies(state, workload).any()
    return is_everywhere or has_outgrown(workload)


RECONCILER = Reconciler(Cause.FLEET, _needs, _follow, spares_newcomers=True)
