"""Moving replicas off a drained node, or stopping them there."""

from collections.abc import Mapping, Sequence

from placerd.core.state import State
from placerd.core.work.evacuation import DRAIN, evacuate, rank_of, until
from placerd.core.work.reconciler import Need, Pending, Reconciler, Task, Until, Work
from placerd.model.words import Cause
from placerd.placement.choose.explanation import Explanation
from placerd.placement.plan.disruptions import OverBudget
from placerd.placement.plan.draft import Draft, Plan
from placerd.placement.plan.movability import in_drain_order, why_fixed
from placerd.placement.plan.mover import Mover
from placerd.placement.plan.ties import parted_from
from placerd.state.lookups import FEW_REPLICAS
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
    if workload.spec.replicas == "all":
        return _end_last(work, node, here)
    due = [r for r in here if not (r.end is End.NEW or _awaits_partner(state, r))]
    staying = [replica for replica in due if _stops_in_place(replica)]
    fixed = {r: why for r in due if not _stops_in_place(r) and (why := why_fixed(r, DRAIN))}
    movers = [replica for replica in due if replica not in fixed and not _stops_in_place(replica)]
    running = [replica for replica in staying if not replica.status.is_stopped]
    refusal = next(iter(fixed.values()), None)
    held = None
    if (movers or running) and work.is_paused:
        refusal = _PAUSED
    elif movers or running:
        mover = Mover(state, DRAIN)
        with Draft(state, Cause.DRAIN) as draft:
            stuck = evacuate(work, mover, movers) if movers else None
            held = _stop(state, running) or mover.held
            plan = draft.commit()
        _publish(work, node, plan, mover.explanations)
        refusal = (None if isinstance(stuck, OverBudget) else stuck) or refusal or held
    return Pending(refusal, until(state, workload, refusal), held)


def _stops_in_place(replica: Replica) -> bool:
    drain = replica.node.description.drain
    return bool(drain and drain.in_place) and (replica.pinned or not replica.workload.spec.movable)


def _stop(state: State, replicas: list[Replica]) -> OverBudget | None:
    """As many as their budgets allow."""
    held = None
    for replica in replicas:
        with Draft(state, Cause.DRAIN) as draft:
            draft.change(replica, status=draft.restarting(replica, is_stopped=True))
            if refusal := draft.over_budget():
                held = refusal
            else:
                draft.keep()
    return held


def _publish(
    work: Work, node: Node, plan: Plan, explanations: Mapping[Workload, Explanation] = {}
) -> None:
    drain = node.description.drain
    work.publish(plan, f"{node.name} is being drained", explanations, drain and drain.author)
    for step in plan.steps:
        if step.former and step.former.node in work.draining:
            work.moved_ms[step.former.node] = work.state.now_ms


def _awaits_partner(state: State, replica: Replica) -> bool:
    """One that went back is gathered with its partners, once their handovers have ended."""
    bonds = parted_from(state, replica)
    return any(partner.end is End.NEW for bond in bonds for partner in bond.replicas)


def _end_last(work: Work, node: Node, replicas: list[Replica]) -> Pending | None:
    """Replicas of "all" serve the others, so they go when none of those runs there."""
    state = work.state
    running = [replica for replica in replicas if not replica.status.is_stopped]
    is_removed = replicas[0].workload.spec.movable
    if not (is_removed or _stops_in_place(replicas[0])):
        return Pending(why_fixed(replicas[0], DRAIN))
    others = (r for r in state.fleet.replicas_on[node] if r.workload.spec.replicas != "all")
    is_needed = state.fleet.old_ends_on[node] or any(not r.status.is_stopped for r in others)
    if is_needed or not (is_removed or running):
        return Pending(None)
    if work.is_paused:
        return Pending(_PAUSED)
    held = None
    with Draft(state, Cause.DRAIN) as draft:
        if is_removed:
            for replica in replicas:
                draft.remove(replica)
            if refusal := draft.verify():
                return Pending(refusal, Until.PEERS_CHANGE)
        else:
            held = _stop(state, running)
        plan = draft.commit()
    _publish(work, node, plan)
    return Pending(held, held=held)


RECONCILER = Reconciler(Cause.DRAIN, _needs, _drain, heeds_pause=True, spares_newcomers=True)
