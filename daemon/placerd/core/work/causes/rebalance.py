"""Going on with a rebalance that a budget held back."""

from collections.abc import Sequence

from placerd.core.work.reconciler import Need, Pending, Reconciler, Task, Work
from placerd.model.words import Cause
from placerd.placement.plan.rebalance import rebalance
from placerd.state.workloads import Workload


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need]:
    return [Need(workload)] if workload and workload.rebalancing else ()


def _go_on(work: Work, task: Task) -> Pending | None:
    workload = work.state.workloads[task.workload]
    assert workload.rebalancing
    if work.is_paused:
        return None
    level, author = workload.rebalancing
    plan, mover = rebalance(work.state, workload, level)
    work.publish(plan, f"{workload.name} is being rebalanced", mover.explanations, author)
    if mover.held is None:
        work.state.set_rebalancing(workload, None)
    return Pending(None, held=mover.held)


RECONCILER = Reconciler(Cause.REBALANCE, _needs, _go_on, heeds_pause=True, spares_newcomers=True)
