"""Moving replicas off a drained node."""

from collections.abc import Sequence

from placerd.core.state import State
from placerd.core.work.evacuation import DRAIN, evacuate, rank_of, until
from placerd.core.work.reconciler import Need, Pending, Reconciler, Task, Until, Work
from placerd.model.words import Cause
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.movability import in_drain_order, why_fixed
from placerd.placement.plan.mover import Mover
from placerd.placement.plan.ties import parted_from
from placerd.state.inventory import FEW_REPLICAS
from placerd.state.nodes import Node
from placerd.state.workloads import End, Replica, Workload

_PAUSED = "moves are paused"


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need]:
    if not (work.draining and workload):
        return ()
    if len(workload.replicas) > FEW_REPLICAS:
        nodes = work.state.index.own(workload).by_node.keys() & work.draining
    else:
        nodes = work.draining.intersection(replica.node for replica in workload.replicas.values())
    return [Need(workload, node.name, rank_of(workload)) for node in nodes]


def _drain(work: Work, task: Task) -> Pending | None:
    state = work.state
    workload = state.workloads[task.workload]
    node = state.fleet.by_name[task.node]
    fewer = min(state.fleet.replicas_on[node], workload.replicas.values(), key=len)
    here = sorted(
        (r for r in fewer if r.workload is workload and r.node is node), key=in_drain_order
    )
    if workload.spec.replicas == "all" and workload.spec.movable:
        return _remove_last(work, node, here)
    due = [r for r in here if not (r.end is End.NEW or _awaits_partner(state, r))]
    fixed = {replica: why for replica in due if (why := why_fixed(replica, DRAIN))}
    refusal = next(iter(fixed.values()), None)
    if movers := [replica for replica in due if replica not in fixed]:
        refusal = (_PAUSED if work.is_paused else _move(work, node, movers)) or refusal
    return Pending(refusal, until(state, workload, refusal))


def _awaits_partner(state: State, replica: Replica) -> bool:
    """One that went back is gathered with its partners, once their handovers have ended."""
    bonds = parted_from(state, replica)
    return any(partner.end is End.NEW for bond in bonds for partner in bond.replicas)


def _move(work: Work, node: Node, movers: list[Replica]) -> str | None:
    mover = Mover(work.state, DRAIN)
    with Draft(work.state, Cause.DRAIN) as draft:
        refusal = evacuate(work, mover, movers)
        plan = draft.commit()
    work.publish(plan, f"{node.name} is being drained", mover.explanations)
    return refusal


def _remove_last(work: Work, node: Node, replicas: list[Replica]) -> Pending | None:
    """Replicas of "all" serve the others, so they go when none of those is left."""
    state = work.state
    others = (r for r in state.fleet.replicas_on[node] if r.workload.spec.replicas != "all")
    if state.fleet.old_ends_on[node] or any(others):
        return Pending(None)
    if work.is_paused:
        return Pending(_PAUSED)
    with Draft(state, Cause.DRAIN) as draft:
        for replica in replicas:
            draft.remove(replica)
        if refusal := draft.verify():
            return Pending(refusal, Until.PEERS_CHANGE)
        plan = draft.commit()
    work.publish(plan, f"{node.name} is being drained")
    return None


RECONCILER = Reconciler(Cause.DRAIN, _needs, _drain, heeds_pause=True, spares_newcomers=True)
