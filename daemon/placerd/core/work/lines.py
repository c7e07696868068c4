"""The order in which tasks get room, and the lines of those that need the same."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from placerd.core.work.claims import Claim
from placerd.core.work.reconciler import Need, Task
from placerd.model.quantities import BASIC
from placerd.model.words import Cause
from placerd.placement.applied import PluginError
from placerd.placement.checks.cards import has_cards_for
from placerd.placement.checks.reserved import held_on
from placerd.placement.choose.caches import CachedInventory
from placerd.state.cards import want_of
from placerd.state.nodes import Node
from placerd.state.quotas import Standing
from placerd.state.reservations import Reservation
from placerd.state.workloads import Workload

_ORDER_OF_CAUSES = {cause: place for place, cause in enumerate(Cause)}


class Turn(NamedTuple):
    """A task's place in the queue: within one tenant, these sort in the order of getting room."""

    tier: int  # first what frees room, then "all" workloads, which have no other node
    humility: int
    cause_order: int
    node: str
    rank: int
    workload: str
    task: Task


def turn_of(task: Task, need: Need) -> Turn:
    wanted = need.wanted
    order = _ORDER_OF_CAUSES[task.cause]
    tier = 0 if need.frees else 1 if wanted.spec.replicas == "all" else 2
    return Turn(tier, -wanted.priority, order, task.node, need.rank, task.workload, task)


Place = tuple[int, int, Standing, Turn]
"""A turn with its tenant's standing, which changes with each placement."""


def place_of(turn: Turn, claim: Claim) -> Place:
    return turn.tier, turn.humility, claim.standing, turn


@dataclass(slots=True, eq=False)
class Line:
    """Tasks that need the same room on the same nodes, so that one test speaks for them all."""

    key: Hashable
    like: Workload
    least: int
    turns: dict[Claim, list[Turn]] = field(default_factory=dict)  # each sorted
    hopeful: set[Node] = field(default_factory=set)  # changed nodes that may have room
    is_hopeful_anywhere: bool = False  # a quota has let some of its tasks go
    passed: dict[Claim, Turn | None] = field(default_factory=dict)  # in this round; None is all
    ticket: int = -1  # tells its current entry in the heap from earlier ones
    _heads: list[tuple[Place, Claim]] = field(default_factory=list)  # of those not blocked; sorted
    _head_of: dict[Claim, tuple[Place, Claim]] = field(default_factory=dict)

    def add(self, turn: Turn, claim: Claim) -> None:
        insort(self.turns.setdefault(claim, []), turn)
        self.follow(claim)

    def remove(self, turn: Turn, claim: Claim) -> None:
        turns = self.turns[claim]
        del turns[bisect_left(turns, turn)]
        if not turns:
            del self.turns[claim]
            self.passed.pop(claim, None)
        self.follow(claim)

    def follow(self, claim: Claim) -> None:
        """After a change to its tasks, to its standing or to whether it is blocked."""
        if head := self._head_of.pop(claim, None):
            del self._heads[bisect_left(self._heads, head)]
        if claim in self.turns and not claim.is_blocked:
            head = self._head_of[claim] = place_of(self.turns[claim][0], claim), claim
            insort(self._heads, head)

    def next_place(self) -> Place | None:
        """That of the first task which this round has not passed, and no quota blocks."""
        first = None
        for place, claim in self._heads:
            if claim not in self.passed:
                return min(first, place) if first else place
            turns, last = self.turns[claim], self.passed[claim]
            if last and (index := bisect_right(turns, last)) < len(turns):
                place = place_of(turns[index], claim)
                first = min(first, place) if first else place
        return first

    def end_round(self) -> None:
        self.hopeful.clear()
        self.is_hopeful_anywhere = False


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


def has_room_beside(node: Node, like: Workload, reservations: Sequence[Reservation]) -> bool:
    return all(
        (free := node.free(name)) is None or free - need >= held_on(node, reservations, name)
        for name, need in like.spec.needs
    )


def has_room(node: Node, like: Workload) -> bool:
    if like.spec.exact:
        return not node.load
    for resource, need in like.spec.needs:
        if (free := node.free(resource)) is not None and free < need:
            return False
    if (want := want_of(like.spec.needs, like.spec.gpu)) and not has_cards_for(node, want):
        return False
    return all((node.free(resource) or 0) >= 0 for resource in BASIC)
