"""What is left to try for replicas that must leave their node and found no other."""

from collections.abc import Sequence

from placerd.placement.plan.disruptions import OverBudget
from placerd.placement.plan.filler import MakeRoom
from placerd.placement.plan.gangs import place_afresh
from placerd.placement.plan.mover import Mover
from placerd.placement.plan.preemption import Evictor, Spared, may_evict
from placerd.state.quotas import usage_of
from placerd.state.workloads import Replica, Workload


def _evictor(mover: Mover, workload: Workload, spared: Spared) -> Evictor | None:
    """A move adds nothing to its tenant's use."""
    specs = workload.spec.lineup.specs if workload.spec.lineup else [workload.spec]
    adds = {name: 0 for spec in specs for name in usage_of(spec.needs)}
    if may_evict(mover.inventory, workload, adds):
        return Evictor(mover.inventory, workload, adds, spared)
    return None


def move_by_evicting(mover: Mover, stuck: Sequence[Replica], spared: Spared) -> list[Replica]:
    """Those that are left."""
    evictor = _evictor(mover, stuck[0].workload, spared)
    for place, replica in enumerate(stuck):
        has_room = place and mover.move_all([replica])  # which the one before may have left
        if not (has_room or (evictor and evictor.move(mover, replica))):
            return list(stuck[place:])
    return []


def move_gang(mover: Mover, workload: Workload, spared: Spared) -> str | None:
    """Place it afresh, by evicting if need be. Why not, if that cannot be."""
    inventory = mover.inventory

    def attempt(make_room: MakeRoom | None) -> tuple[int, bool]:
        is_placed = place_afresh(inventory, workload, mover.warrant, make_room) is None
        return len(workload.replicas) if is_placed else -1, True

    refusal = place_afresh(inventory, workload, mover.warrant)
    if isinstance(refusal, OverBudget):
        mover.held = refusal
    elif refusal and (evictor := _evictor(mover, workload, spared)) and evictor.book(attempt):
        return None
    return refusal
