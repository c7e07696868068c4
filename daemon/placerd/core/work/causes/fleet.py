"""Letting "all" workloads follow the fleet, and short ones grow."""

from collections.abc import Sequence

from placerd.core.work.reconciler import Need, Reconciler, Task, Work
from placerd.model.words import Cause
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.counts import top_up
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.filler import Filler
from placerd.state.workloads import Workload


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need]:
    if workload is None or (wanted := workload.spec.replicas) == len(workload.replicas):
        return ()
    is_due = wanted == "all" or len(workload.replicas) + len(workload.given_up()) < wanted
    return [Need(workload)] if is_due else ()


def _follow(work: Work, task: Task) -> None:
    state = work.state
    workload = state.workloads[task.workload]
    spec = workload.spec
    with Draft(state, Cause.FLEET) as draft:
        if spec.replicas == "all" and spec.movable:
            scope = state.scope(workload)
            for replica in [r for r in workload.replicas.values() if not scope.selects(r.node)]:
                draft.remove(replica)
        filler = Filler(draft, Chooser(state, workload, spec.target), explain=1)
        top_up(filler)
        if not draft.steps():
            return
        plan = draft.commit()
    explanations = {workload: filler.first_placed} if filler.first_placed else {}
    work.publish(plan, "the fleet changed", explanations)


RECONCILER = Reconciler(Cause.FLEET, _needs, _follow, spares_newcomers=True)
