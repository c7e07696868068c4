"""The flags that say which cell a command is about."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

_where = partial(typer.Option, rich_help_panel="Which cell")


@dataclass(frozen=True)
class Where:
    files: Annotated[
        list[str] | None,
        _where("--from", metavar="FILE", help="Use events or a backup, and no server."),
    ] = None
    http: Annotated[
        str | None, _where(metavar="HOST:PORT,...", help="Daemons.", show_default="127.0.0.1:9464")
    ] = None
    kafka: Annotated[
        str | None, _where(metavar="HOST:PORT", help="Kafka.", show_default="127.0.0.1:9092")
    ] = None
    cell: Annotated[str | None, _where(metavar="NAME", help="The fleet.", show_default="main")] = (
        None
    )
    config: Annotated[
        Path | None, _where(envvar="PLACERD_CONFIG", metavar="FILE", help="TOML settings.")
    ] = None
    assignments: Annotated[
        list[str] | None, _where("--set", metavar="NAME=VALUE", help="Any other setting.")
    ] = None
    timeout: Annotated[float, _where(metavar="SECONDS", help="For each answer.")] = 30
