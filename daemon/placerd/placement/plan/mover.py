"""Moving replicas that are already placed. A move that finds no node changes nothing."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.explanation import Explanation
from placerd.placement.plan.filler import Filler
from placerd.placement.plan.handover import drop_idle_ends, hold_old_end
from placerd.state.columns import Mask
from placerd.state.nodes import Node
from placerd.state.workloads import Replica, Workload, new_replica

_MOST_NODES_TRIED_FOR_A_GROUP = 32


class Moved(NamedTuple):
    workload: Workload
    before: dict[int, Replica]
    explanation: Explanation | None


class Result(NamedTuple):
    moved: list[Moved]
    stuck: Explanation | None = None  # of the first replica that found no node


def in_drain_order(workload: Workload) -> tuple[int, str]:
    return -workload.spec.template.need("memory"), workload.name


def _failed_on(replicas: Iterable[Replica]) -> set[str]:
    return {name for r in replicas for name in r.failed_on}


def _lift(inventory: CachedInventory, replicas: Iterable[Replica]) -> list[Replica]:
    lifted = list(replicas)
    for replica in lifted:
        inventory.unbook(replica)
    return lifted


def _put_back(inventory: CachedInventory, lifted: list[Replica]) -> None:
    for replica in lifted:
        if replica.number not in replica.workload.replicas:
            inventory.book(replica)
    for workload in dict.fromkeys(replica.workload for replica in lifted):
        drop_idle_ends(inventory, workload)


def move(
    inventory: CachedInventory,
    movers: list[Replica],
    is_vacated: Callable[[Node], bool],
    explain: int | None,
) -> Result:
    """Give as many as can be of one workload's `movers`, in order, the best other nodes.

    Its replicas on vacated nodes do not count for affinity or spread meanwhile.
    """
    workload, mark = movers[0].workload, inventory.log.mark()
    before = dict(workload.replicas)
    lifted = _lift(inventory, (r for r in before.values() if is_vacated(r.node)))
    filler = Filler(Chooser(inventory, workload, avoid=_failed_on(movers)), explain)
    count = filler.fill([replica.number for replica in movers])
    if not count:
        inventory.log.undo_to(mark)
        return Result([], filler.first_stuck)
    for former in movers[:count]:
        hold_old_end(inventory, workload, former)
    _put_back(inventory, lifted)
    return Result([Moved(workload, before, filler.first_placed)], filler.first_stuck)


def move_as_one(
    inventory: CachedInventory,
    movers: list[Replica],
    is_vacated: Callable[[Node], bool],
    explain: int | None,
    allowed: Mask | None = None,
) -> Result:
    """Move replicas of several workloads to the best node that takes them all."""
    mark = inventory.log.mark()
    members = sorted(dict.fromkeys(replica.workload for replica in movers), key=in_drain_order)
    before = {member: dict(member.replicas) for member in members}
    others = (r for held in before.values() for r in held.values() if is_vacated(r.node))
    lifted = _lift(inventory, dict.fromkeys((*movers, *others)))
    for former in movers:
        hold_old_end(inventory, former.workload, former)
    candidates = _with_room_for_all(inventory, movers)
    candidates &= True if allowed is None else allowed
    explanation = None
    for _ in range(_MOST_NODES_TRIED_FOR_A_GROUP):
        node, explanation = _best_for_any(inventory, members, candidates, explain)
        if node is None:
            break
        if _book_all(inventory, movers, node):
            _put_back(inventory, lifted)
            return Result([Moved(member, before[member], explanation) for member in members])
        candidates[node.row], explanation = False, None
    inventory.log.undo_to(mark)
    return Result([], explanation)


def _with_room_for_all(inventory: CachedInventory, movers: list[Replica]) -> Mask:
    fleet, total = inventory.fleet, Counter[str]()
    candidates = ~fleet.named(_failed_on(movers))
    for replica in movers:
        total.update(dict(replica.workload.spec.needs))
    for workload in dict.fromkeys(replica.workload for replica in movers):
        candidates &= inventory.fit(workload).refresh()[0] == 0
    for name, need in total.items() if len(movers) > 1 else ():
        candidates &= fleet.resource(name).free[fleet.all] >= min(need, np.iinfo(np.int64).max)
    return candidates


def _best_for_any(
    inventory: CachedInventory, members: list[Workload], candidates: Mask, explain: int | None
) -> tuple[Node | None, Explanation | None]:
    """The first member's best node, unless its affinity makes it wait for another member."""
    for member in members:
        chooser = Chooser(inventory, member)
        if (choice := chooser.choose(candidates)).node:
            break
    if explain is None or (choice.node is None and chooser.choose().node):
        return choice.node, None
    return choice.node, Explanation(chooser, choice, explain)


def _book_all(inventory: CachedInventory, movers: list[Replica], node: Node) -> bool:
    mark, waiting = inventory.log.mark(), movers
    while waiting:
        refused = []
        for former in waiting:
            if Chooser(inventory, former.workload).failed_checks(node):
                refused.append(former)
            else:
                inventory.book(new_replica(former.workload, former.number, node, inventory.now_ms))
        if len(refused) == len(waiting):
            inventory.log.undo_to(mark)
            return False
        waiting = refused
    return True


def group_of(inventory: CachedInventory, workload: Workload) -> list[Workload]:
    """The workloads that must share a node with this one, itself included; none if it is free."""
    ties = inventory.rules.ties(workload.name)
    members = sorted(ties.members) if ties.together else ()
    return [member for name in members if (member := inventory.workloads.get(name))]
