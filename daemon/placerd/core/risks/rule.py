"""What a kind of risk is made of."""

from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from placerd.core.exchange import TopicFault
from placerd.core.state import State
from placerd.core.work.runner import Runner
from placerd.model.outputs.parts import RiskDetails
from placerd.model.words import Level
from placerd.state.workloads import Workload

S = TypeVar("S")

MOST_NAMED = 20


@dataclass(slots=True)
class Surroundings:
    """What only the daemon can find out. None until it has, in this term."""

    topic_faults: list[TopicFault] | None = None


class Scene(NamedTuple):
    """What a rule may look at."""

    state: State
    runner: Runner
    surroundings: Surroundings


class Finding(NamedTuple):
    message: str
    details: RiskDetails
    level: Level | None = None  # the rule's first, unless given


@dataclass(frozen=True, eq=False)
class Watch:
    """Something beyond its own replicas and their nodes that a workload's risk depends on.

    Workloads with equal keys see the same view, and are looked at again when it changes.
    """

    key: Callable[[State, Workload], Hashable]  # None for a workload that it does not concern
    view: Callable[[State, Workload], object] = lambda state, workload: object()  # always new
    follows_room: bool = False  # bookings can change the view, and not only nodes
    follows_peers: bool = False  # any replica that it is entangled with can change the risk


@dataclass(frozen=True)
class RiskRule(Generic[S]):
    kind: str
    levels: tuple[Level, ...]
    find: Callable[[Scene, S], Finding | None]
    after_ms: int = 0
    """How long it must hold before it fires."""
    needs_rest: bool = False
    """Whether it can be judged only when every move that can be made has been."""
    due_ms: Callable[[Scene, S], Iterable[int]] = lambda scene, subject: ()
    """When time alone can change what it finds."""
    watches: tuple[Watch, ...] = ()
    spares_newcomers: bool = False
    """Whether it is sure not to change when a new workload's one replica passes every check."""


def shared_zone(zones: Collection[str | None]) -> RiskDetails:
    """The `zone` of a risk, if these are all the same one."""
    distinct = set(zones)
    zone = distinct.pop() if len(distinct) == 1 else None
    return {} if zone is None else {"zone": zone}
