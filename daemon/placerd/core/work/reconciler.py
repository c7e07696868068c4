"""What a cause of unasked decisions is made of."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from placerd.core import decisions
from placerd.core.changes import Changes
from placerd.core.state import State
from placerd.model.events.base import Author
from placerd.model.words import Cause
from placerd.placement.choose.explanation import Explanation
from placerd.placement.explain.hints import Foresee
from placerd.placement.plan.disruptions import OverBudget
from placerd.placement.plan.draft import Plan, by_workload
from placerd.state.nodes import Node
from placerd.state.quotas import NOTHING, Usage
from placerd.state.workloads import Workload


class Options(NamedTuple):
    """How a runner differs from the leader's own."""

    causes: Collection[Cause] = frozenset(Cause)
    doomed: Collection[Node] = ()  # every movable replica on them is replaced, paused or not
    publishes: bool = True


@dataclass(slots=True)
class Work:
    """What a reconciler works with."""

    state: State
    options: Options
    lost: Collection[Node]  # those whose `replace` workloads are due to move
    draining: set[Node]
    foresee: Foresee
    moved_ms: dict[Node, int]  # for each node that is drained, when that began or last moved one
    spared: set[tuple[str, int]] = field(default_factory=set)  # evicted since the work began
    in_turn: list[str] = field(default_factory=list)  # given a task for a step of the fleet's plan

    @property
    def is_paused(self) -> bool:
        return self.state.policy.pause_moves and not self.options.doomed

    def publish(
        self,
        plan: Plan,
        why: str,
        explanations: Mapping[Workload, Explanation] = {},
        author: Author | None = None,
    ) -> None:
        if self.options.publishes:
            decisions.announce_plan(self.state, plan, why, explanations, author)
        else:
            for workload in by_workload([*plan.steps, *plan.evicted]):
                self.state.set_generation(workload, self.state.seq)  # so that it is looked at again


class Adds(NamedTuple):
    """What a need would add to the use of its quotas."""

    at_most: Usage
    at_least: Usage = (
        NOTHING  # if that is known: it is not worth trying until they have so much room
    )


class Need(NamedTuple):
    """Something that a cause has to do for a workload. It is tried whenever room may have come."""

    wanted: Workload
    node: str = ""
    rank: int = 0  # among the same cause's needs, after the node
    least: int = 1  # it is not worth trying until there is room for this many more replicas
    like: Hashable = None  # of needs that give the same value, one fails only if all would
    adds: Adds | None = None  # None for one that no quota can refuse
    frees: bool = False  # it gives room up, and so goes before all that could use it


class Later(NamedTuple):
    """When to ask the cause again what the workload needs."""

    at_ms: int


class Task(NamedTuple):
    """A need in the queue."""

    cause: Cause
    workload: str
    node: str


class Until(Enum):
    """What else, besides room for the workload, could let a task go on."""

    ROOM = auto()
    PEERS_CHANGE = auto()  # a replica that it is bound to, or any node
    ANYTHING_IS_FREED = auto()  # that too
    NODES_CHANGE = auto()  # and room is of no use


class Pending(NamedTuple):
    """A task that could not be finished."""

    refusal: str | None  # None if it only waits for its turn
    until: Until = Until.ROOM
    held: OverBudget | None = None  # it also goes on when this budget allows


@dataclass(frozen=True)
class Reconciler:
    cause: Cause
    needs: Callable[[Work, str, Workload | None], Sequence[Need | Later]]
    """Given a name and the workload that has it, if any. Asked whenever that changes."""
    do: Callable[[Work, Task], Pending | None]
    on_error: Callable[[Work, Task, Exception], None] = lambda work, task, error: None
    heeds_pause: bool = False
    spares_newcomers: bool = False
    """Whether it is sure to need nothing for a new workload that the checks placed whole."""
    but: Callable[[Workload], bool] | None = None
    """The newcomers that it does not spare after all."""
    concerned: Callable[[Work, Changes], Iterable[str]] | None = None
    """The names whose needs are changed by something other than their own workload or wait."""
