"""The order in which tasks get room, and the lines of those that need the same."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from placerd.core.work.reconciler import Need, Task
from placerd.model.quantities import BASIC
from placerd.model.words import Cause
from placerd.placement.applied import PluginError
from placerd.placement.choose.caches import CachedInventory
from placerd.state.nodes import Node
from placerd.state.workloads import Workload

_ORDER_OF_CAUSES = {cause: place for place, cause in enumerate(Cause)}


class Turn(NamedTuple):
    """A task's place in the queue: these sort in the order in which they get room."""

    has_other_nodes: bool  # an "all" workload has none, so it goes first
    humility: int
    cause_order: int
    node: str
    rank: int
    workload: str
    task: Task


def turn_of(task: Task, need: Need) -> Turn:
    wanted = need.wanted
    order = _ORDER_OF_CAUSES[task.cause]
    is_all = wanted.spec.replicas == "all"
    return Turn(not is_all, -wanted.priority, order, task.node, need.rank, task.workload, task)


@dataclass(slots=True, eq=False)
class Line:
    """Tasks that need the same room on the same nodes, so that one test speaks for them all."""

    key: Hashable
    like: Workload
    least: int
    turns: list[Turn] = field(default_factory=list)  # sorted
    hopeful: set[Node] = field(default_factory=set)  # changed nodes that may have room
    ticket: int = -1  # tells its current entry in the heap from earlier ones


@dataclass(slots=True, eq=False)
class Gate:
    """Tasks that one named budget holds back. They are tried in turn while it has any left."""

    budget: str
    turns: list[Turn] = field(default_factory=list)  # sorted
    ticket: int = -1


def is_volatile(inventory: CachedInventory, workload: Workload) -> bool:
    """Whether more than a node's description and room can make it eligible."""
    try:
        return inventory.fit(workload).is_volatile
    except PluginError:  # the task meets it again, and reports it
        return False


def has_room(node: Node, like: Workload) -> bool:
    if like.spec.exact:
        return not node.load
    for resource, need in like.spec.needs:
        if (free := node.free(resource)) is not None and free < need:
            return False
    return all((node.free(resource) or 0) >= 0 for resource in BASIC)
