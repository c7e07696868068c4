"""What is left to try for replicas that must leave their node and found no other."""

from collections.abc import Sequence

from placerd.model.words import Cause
from placerd.placement.plan.disruptions import OverBudget
from placerd.placement.plan.filler import MakeRoom
from placerd.placement.plan.gangs import failed_on, place_afresh, why_bound
from placerd.placement.plan.mover import Mover, Wishes
from placerd.placement.plan.preemption import Evictor, Spared, may_evict
from placerd.placement.plan.ties import Bond, own_company
from placerd.state.quotas import usage_of
from placerd.state.workloads import Replica, Workload

_MOST_IN_OWN_COMPANY = 64


def _evictor(mover: Mover, workload: Workload, spared: Spared) -> Evictor | None:
    """A move adds nothing to its tenant's use."""
    specs = workload.spec.lineup.specs if workload.spec.lineup else [workload.spec]
    adds = {name: 0 for spec in specs for name in usage_of(spec.needs)}
    if may_evict(mover.inventory, workload, adds):
        return Evictor(mover.inventory, workload, adds, spared)
    return None


def move_by_evicting(mover: Mover, stuck: Sequence[Replica], spared: Spared) -> list[Replica]:
    """Those that are left."""
    left = list(stuck)
    if evictor := _evictor(mover, stuck[0].workload, spared):
        if len(left) > 1:  # as one step, since the victims of one may leave room for another
            del left[: evictor.move(mover, left)]
        while left and evictor.move(mover, left[:1]):  # a budget may allow some of those victims
            del left[0]
    return left


def _move_in_own_company(mover: Mover, gang: Workload, refusal: str) -> str | None:
    """Placed one by one, the first would need an anchor. Together they can be each other's."""
    replicas = gang.in_order()
    # Under a retry, the steps of those that have not failed would be free of charge too.
    is_tried = len(replicas) <= _MOST_IN_OWN_COMPANY and mover.warrant.cause is not Cause.RETRY
    if not (is_tried and (bonds := own_company(replicas))) or why_bound(gang, mover.warrant):
        return refusal
    if within := gang.spec.within:
        bonds.append(Bond(within, frozenset(replicas)))
    if mover.move_all(replicas, Wishes(bonds, avoid=failed_on(gang))):
        return None
    return mover.refusal if isinstance(mover.refusal, OverBudget) else refusal


def move_gang(mover: Mover, workload: Workload, spared: Spared) -> str | None:
    """Place it afresh, by evicting if need be. Why not, if that cannot be."""
    inventory = mover.inventory

    def attempt(make_room: MakeRoom | None) -> tuple[int, bool]:
        is_placed = place_afresh(inventory, workload, mover.warrant, make_room) is None
        return len(workload.replicas) if is_placed else -1, True

    refusal = place_afresh(inventory, workload, mover.warrant)
    if refusal and not isinstance(refusal, OverBudget):
        refusal = _move_in_own_company(mover, workload, refusal)
    if isinstance(refusal, OverBudget):
        mover.held = refusal
    elif refusal and (evictor := _evictor(mover, workload, spared)) and evictor.book(attempt):
        return None
    return refusal
