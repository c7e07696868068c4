"""Letting "all" workloads follow the fleet, and short ones grow."""

from collections.abc import Sequence

from placerd.core.outgrowing import has_outgrown, past_its_record
from placerd.core.state import State
from placerd.core.work.reconciler import Need, Pending, Reconciler, Task, Until, Work
from placerd.model.words import Cause
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.counts import top_up, vacancies
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.filler import Filler
from placerd.state.workloads import Workload


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need]:
    if workload is None or (wanted := workload.spec.replicas) == len(workload.replicas):
        return ()
    is_due = wanted == "all" or len(workload.replicas) + len(workload.given_up()) < wanted
    return [Need(workload)] if is_due else ()


def _follow(work: Work, task: Task) -> Pending | None:
    state = work.state
    workload = state.workloads[task.workload]
    spec = workload.spec
    with Draft(state, Cause.FLEET) as draft:
        if spec.replicas == "all" and spec.movable:
            for replica in state.replicas_among(workload, ~state.scope(workload).selected):
                draft.remove(replica)
        filler = Filler(draft, Chooser(state, workload, spec.target), explain=1)
        if draft.steps() or not _is_sated(state, workload):
            top_up(filler)
            for replica in past_its_record(workload, draft.steps()):
                draft.remove(replica)
        plan = draft.commit() if draft.steps() else None
    if plan:
        explanations = {workload: filler.first_placed} if filler.first_placed else {}
        work.publish(plan, "the fleet changed", explanations)
        return None
    return Pending(None, Until.NODES_CHANGE) if _is_sated(state, workload) else None


def _is_sated(state: State, workload: Workload) -> bool:
    is_everywhere = workload.spec.replicas == "all" and not vacancies(state, workload).any()
    return is_everywhere or has_outgrown(workload)


RECONCILER = Reconciler(Cause.FLEET, _needs, _follow, spares_newcomers=True)
