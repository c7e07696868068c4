"""The flags that say who makes a change, and why."""

import getpass
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import typer

from placerd.cli.screen import Json

_record = partial(typer.Option, rich_help_panel="For the record")


@dataclass(frozen=True)
class Signature:
    actor: Annotated[
        str | None, _record(metavar="NAME", help="Who asks.", show_default="your login name")
    ] = None
    reason: Annotated[str | None, _record(metavar="TEXT", help="Why.")] = None

    def on(self, event: Json) -> Json:
        """What the event itself says stands."""
        given = {"actor": _login() if self.actor is None else self.actor, "reason": self.reason}
        return event | {key: text for key, text in given.items() if text and not event.get(key)}


def _login() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return None
