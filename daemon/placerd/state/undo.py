"""The one mechanism behind all-or-nothing requests, dry runs, simulations and lost commits."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum, auto
from itertools import repeat
from typing import Any, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Kind(StrEnum):
    """What changed, and so what a change's key is."""

    POLICY = auto()
    SETTING = auto()  # the command's type and name
    MEMBERSHIP = auto()  # a node
    DESCRIPTION = auto()  # a node
    READING = auto()  # a node
    EXISTENCE = auto()  # a workload's name
    WORKLOAD = auto()  # a workload
    DEFINITION = auto()  # a workload
    STATUS = auto()  # a replica
    BOOKING = auto()  # a replica
    EVICTION = auto()  # a replica; it only marks the change of booking that follows
    HISTORY = auto()  # a workload's name and the seq of one of its changes
    MARK = auto()  # a synced object's kind and name
    WAIT = auto()  # a workload's name
    FLEET_PLAN = auto()  # `route` or `progress`
    DEMAND = auto()  # a shape, `seen` or `mix`
    RISK = auto()  # its key
    REQUEST_ID = auto()
    OUTPUT = auto()
    SEQ = auto()


Change = tuple[Kind, Any, Any, Callable[[Any, Any], None]]
"""What kind of thing changed, which one, its value before, and the function that sets it."""


class UndoLog:
    """Every change since the last commit. It also says what to store and what to look at again."""

    __slots__ = ("changes",)

    def __init__(self) -> None:
        self.changes: list[Change] = []

    def change(self, kind: Kind, key: K, old: V, new: V, setter: Callable[[K, V], None]) -> None:
        self.changes.append((kind, key, old, setter))
        setter(key, new)

    def note_all(
        self, kind: Kind, keys: Iterable[K], old: V, setter: Callable[[K, V], None]
    ) -> None:
        """For a caller that makes these changes itself, all at once."""
        self.changes += zip(repeat(kind), keys, repeat(old), repeat(setter))

    def mark(self) -> int:
        return len(self.changes)

    def undo_to(self, mark: int) -> None:
        changes = self.changes
        while len(changes) > mark:
            _, key, old, setter = changes.pop()
            setter(key, old)

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Undo whatever happens inside."""
        mark = self.mark()
        try:
            yield
        finally:
            self.undo_to(mark)


def put(table: dict[K, V], key: K, value: V | None) -> None:
    """Set `key`, or with None remove it."""
    if value is None:
        table.pop(key, None)
    else:
        table[key] = value
