"""A rebalance of the fleet, as it is stored."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from placerd.model.events.base import Author
from placerd.model.words import Goal


class Hop(NamedTuple):
    """One move, by names, which outlast any leader."""

    workload: str
    replica: int
    source: str
    target: str


Hops = tuple[Hop, ...]
"""One step of a plan: a single move, or those of tied replicas."""


class Footing(NamedTuple):
    """How well a workload would stand the loss of a domain. In each field, more is better."""

    zones: int
    providers: int = 0  # up to 2, which is where the risk ends
    nodes: int = 0  # likewise
    quorum: int = -(10**9)  # minus what its fullest zone holds over its own `max_unavailable`


class Route(NamedTuple):
    """What a plan is to do. It is written once, and forgotten when the plan ends."""

    steps: Sequence[Hops]
    floors: Mapping[str, Footing]  # of each workload that moves, as the plan found it


class Progress(NamedTuple):
    """How far the latest plan has got. It is kept until the next one."""

    plan: str
    goal: Goal
    author: Author
    workload: str | None  # whose waiting request it makes room for
    moves: int
    moved: int = 0
    dropped: int = 0
    turn: int = 0  # the place of the next step
    held: str | None = None  # what that waits for
    last_dropped: str | None = None  # which move, and why
    is_cancelled: bool = False

    @property
    def left(self) -> int:
        return self.moves - self.moved - self.dropped
