"""Placing a whole gang afresh, or giving it up."""

from collections.abc import Sequence

from placerd.model.words import Cause
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.arranging import arrange
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.filler import Filler, MakeRoom
from placerd.placement.plan.movability import Warrant, why_fixed
from placerd.state.workloads import Replica, Workload


def failed_on(workload: Workload) -> set[str]:
    return {name for setback in workload.setbacks.values() for name in setback.failed_on}


def why_bound(workload: Workload, warrant: Warrant) -> str | None:
    """Why the gang cannot leave its nodes as a whole, if it cannot."""
    for replica in workload.in_order():
        is_emptied = not replica.node.steady or replica.node.description.drain
        if why := why_fixed(replica, warrant._replace(empties_node=bool(is_emptied))):
            return f"its gang cannot move as a whole, as for replica {replica.number} {why}"
    return None


def place_afresh(
    inventory: CachedInventory,
    workload: Workload,
    warrant: Warrant,
    make_room: MakeRoom | None = None,
) -> str | None:
    """Why not, if that cannot be. A replica that is given its own node again runs on."""
    if why := why_bound(workload, warrant):
        return why
    formers = workload.in_order()
    chooser = Chooser(inventory, workload, avoid=failed_on(workload))
    chooser.take_place_in_queue(warrant.empties_node)
    # The others are stopped too, so it is no longer free of charge for having failed.
    with Draft(
        inventory, Cause.PREEMPTED if warrant.cause is Cause.RETRY else warrant.cause
    ) as draft:
        for former in formers:
            draft.lift(former)
            if warrant.hands_over:
                draft.hand_over(former)
        filler = Filler(draft, chooser, 1, None, make_room)
        arrange(filler, [former.number for former in formers], len(formers))
        if len(workload.replicas) < len(formers):
            stuck = f": {filler.first_stuck.why}" if filler.first_stuck else ""
            return f"its gang found no place as a whole{stuck}"
        _keep_what_they_run(draft, formers)
        if why := draft.verify(heeds_budgets=warrant.heeds_budgets):
            return why
        draft.keep()
    return None


def _keep_what_they_run(draft: Draft, formers: Sequence[Replica]) -> None:
    for former in formers:
        replica = former.workload.replicas[former.number]
        if replica.node is former.node:
            draft.lift(replica)
            draft.inventory.book(former)
        elif former.is_behind:
            draft.lift(replica)
            draft.carry(former, replica.node)


def give_up(inventory: CachedInventory, workload: Workload) -> str | None:
    """Why not, if that cannot be."""
    if any(each.pinned and each.node.online for each in workload.replicas.values()):
        return "its gang is pinned"
    with Draft(inventory, Cause.PREEMPTED) as draft:
        for replica in workload.in_order():
            draft.remove(replica)
        if held := draft.over_budget():
            return held
        draft.keep()
    return None
