"""What the appliers of all commands share."""

from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple, TypeVar

from placerd.core.state import State
from placerd.model.errors import shown
from placerd.model.events.commands import Command
from placerd.model.outputs.published import WorkloadMove
from placerd.model.wording import other_accents
from placerd.state.rules.conflicts import Conflict


class Applied(NamedTuple):
    """What a command's ack says beyond its outcome."""

    plan: str | None = None
    nodes: list[str] | None = None
    held: str | None = None
    warning: str | None = None
    moves: list[WorkloadMove] | None = None  # that are planned, and made later
    emptied: list[str] | None = None


class Refused(Exception):
    """A valid command that cannot be applied."""

    def __init__(self, error: str, conflicts: Sequence[Conflict] = ()) -> None:
        super().__init__(error)
        self.conflicts = conflicts


C = TypeVar("C", bound=Command)
_Apply = Callable[[State, C], Applied | None]
APPLIERS: dict[type[Command], _Apply[Any]] = {}


def applies(model: type[C]) -> Callable[[_Apply[C]], _Apply[C]]:
    return lambda apply: APPLIERS.setdefault(model, apply)


def require(what: str, name: str, known: Container[str]) -> None:
    if name not in known:
        raise Refused(f"there is no {what} {shown(name)}{other_accents(name, known)}")
