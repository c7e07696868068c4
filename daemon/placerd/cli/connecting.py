"""The flags by which any command finds its cell."""

from pathlib import Path
from typing import Annotated

import typer

Kafka = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT,...", help="Kafka's bootstrap servers.", show_default="127.0.0.1:9092"
    ),
]
Cell = Annotated[str | None, typer.Option(metavar="NAME", help="The fleet.", show_default="main")]
Config = Annotated[
    Path | None,
    typer.Option(envvar="PLACERD_CONFIG", metavar="FILE", help="A TOML file of settings."),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any other setting; may be repeated."),
]


def flag_settings(assignments: list[str] | None, **named: str | None) -> dict[str, str]:
    """What the command line sets, for `Client.from_settings` or `load_settings`."""
    given = {name: value for name, value in named.items() if value is not None}
    return dict(map(_split, assignments or ())) | given


def _split(assignment: str) -> tuple[str, str]:
    name, equals, value = assignment.partition("=")
    if not equals:
        raise typer.BadParameter("expected NAME=VALUE, such as kafka_tls=true", param_hint="--set")
    return name, value
