"""Replacing the replicas of a node that has stayed offline, or is flapping."""

from collections.abc import Iterable, Iterator, Sequence

from placerd.core.work.evacuation import (
    NODE_LOSS,
    evacuate,
    is_replaced,
    rank_of,
    runs_at_old_end,
    until,
)
from placerd.core.work.reconciler import Need, Pending, Reconciler, Task, Work
from placerd.model.wording import listed
from placerd.model.words import Cause
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.mover import Mover
from placerd.state.lookups import FEW_REPLICAS
from placerd.state.workloads import Replica, Workload


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need]:
    if work.lost and workload and any(_due(work, workload)):
        return [Need(workload, rank=rank_of(workload))]
    return ()


def _due(work: Work, workload: Workload) -> Iterator[Replica]:
    replicas: Iterable[Replica] = workload.replicas.values()
    if len(workload.replicas) > FEW_REPLICAS:
        lost = work.state.fleet.among(n for n in (*work.lost, *work.options.doomed) if n.row >= 0)
        replicas = work.state.replicas_among(workload, lost)
    return (replica for replica in replicas if is_replaced(work, replica))


def _replace(work: Work, task: Task) -> Pending | None:
    if work.is_paused:
        return Pending("moves are paused")
    state = work.state
    workload = state.workloads[task.workload]
    movers = sorted(_due(work, workload), key=lambda replica: replica.number)
    if not movers:
        return None
    mover = Mover(state, NODE_LOSS)
    refusal = None
    with Draft(state, Cause.NODE_LOSS) as draft:
        if returning := [replica for replica in movers if runs_at_old_end(replica)]:
            for replica in returning:
                draft.send_back(replica)
        else:
            refusal = evacuate(work, mover, movers)
        plan = draft.commit()
    names = listed(sorted({replica.node.name for replica in movers}))
    why = f"{names} stayed offline for {state.policy.replace_after_s:g} s"
    if any(replica.node.online for replica in movers):
        why = f"{names} kept going offline"
    work.publish(plan, why, mover.explanations)
    return Pending(refusal, until(state, workload, refusal), mover.held)


RECONCILER = Reconciler(Cause.NODE_LOSS, _needs, _replace, heeds_pause=True, spares_newcomers=True)
