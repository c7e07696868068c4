"""The events in the files that a command is given, each with its place."""

import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import NamedTuple

from placerd.cli.operate.errors import BAD_INPUT, Failure
from placerd.cli.screen import Json, Screen
from placerd.cli.slips import Slips
from placerd.files.errors import BadFile
from placerd.files.events import event_lines
from placerd.model.catalogue import COMMANDS, REQUESTS
from placerd.model.decode import decode, parse, type_in
from placerd.model.errors import Invalid
from placerd.model.events.base import Event
from placerd.model.repeats import refuse_repeated_keys
from placerd.model.values import encoded

_MOST_MISTAKES = 20


class Entry(NamedTuple):
    file: str
    line: int
    value: bytes

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


def entries(names: list[str], screen: Screen) -> Iterator[Entry]:
    slips = Slips(screen)
    for name in names:
        try:
            with nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as file:
                for line, value in event_lines(file, name):
                    screen.progress(f"reading {name}, line {line:,}")
                    slips.look_at(name, line, value)
                    yield Entry(name.encode(errors="replace").decode(), line, value)
        except BadFile as error:
            raise Failure(BAD_INPUT, f"{name}:{error.line}: {error}") from None
        except OSError as error:
            raise Failure(BAD_INPUT, f"cannot read {name}: {error.strerror}") from None
    slips.sum_up()


def with_id(raw: Json, made_up: str) -> Json:
    """A request or command in a file may leave out its id."""
    kind = type_in(raw)
    needs_one = (kind in REQUESTS or kind in COMMANDS) and raw.get("id") is None
    return raw | {"id": made_up} if needs_one else raw


def checked(raw: Json) -> Event:
    """Raises Invalid, as the daemon would, for an event that was built or read here."""
    raw = with_id(raw, "unsent")
    try:
        value = encoded(raw)
    except TypeError as error:
        raise Invalid(f"cannot be written as JSON: {error}") from None
    return decode(raw, value)


def valid_events(
    names: list[str], screen: Screen, check: Callable[[Json], None] | None = None
) -> list[tuple[Entry, Json, Event]]:
    """All of them, or a Failure that lists the mistakes."""
    events, mistakes = [], []
    for entry in entries(names, screen):
        try:
            raw = parse(entry.value)
            refuse_repeated_keys(raw, entry.value)
            if check:
                check(raw)
            events.append((entry, raw, checked(raw)))
        except Invalid as error:
            mistakes.append(f"{entry.place}: {error}")
    refuse_mistakes(mistakes)
    return events


def refuse_mistakes(mistakes: list[str]) -> None:
    if mistakes:
        more = len(mistakes) - _MOST_MISTAKES
        rest = [f"and {more:,} more"] if more > 0 else []
        raise Failure(BAD_INPUT, *mistakes[:_MOST_MISTAKES], *rest)
