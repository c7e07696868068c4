"""`placerd import`: another scheduler's files as events."""

import os
import sys
from enum import StrEnum
from importlib import import_module
from typing import Annotated

import typer


class System(StrEnum):
    KUBERNETES = "kubernetes"
    CEPH = "ceph"
    PROXMOX = "proxmox"


def import_files(
    system: Annotated[
        System,
        typer.Argument(metavar="SYSTEM", case_sensitive=False, help="kubernetes, ceph or proxmox."),
    ],
    files: Annotated[
        list[typer.FileBinaryRead],
        typer.Argument(metavar="FILE", help="That system's files. - is standard input."),
    ],
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if anything is not carried over.")
    ] = False,
    id_prefix: Annotated[
        str,
        typer.Option(
            metavar="TEXT",
            help="Starts each id. A cell ignores an id that it has seen, "
            "so give a new prefix to go back to an earlier import.",
        ),
    ] = "import",
) -> None:
    """Turn Kubernetes, cephadm or Proxmox files into events, one a line.

    What is not carried over is named on standard error.
    Exits with 1 if there is nothing to import.
    A mistake in a file prints no events, and exits with 2.
    """
    from placerd.importers.common import Convert, ImportFailed, Source, event_lines

    convert: Convert = import_module(f"placerd.importers.{system}").convert
    skipped: list[str] = []
    try:
        sources = [Source.decoded(_name(file), file.read()) for file in files]
        lines = list(event_lines(convert(sources, skipped.append), id_prefix))
    except (ImportFailed, OSError) as error:
        _say(str(error))
        raise typer.Exit(2) from None
    for message in skipped:
        _say(f"not carried over: {message}")
    if not lines:
        _say("found nothing to import")
    sys.stdout.buffer.writelines(line + b"\n" for line in lines)
    if not lines or (strict and skipped):
        raise typer.Exit(1)


def _name(file: typer.FileBinaryRead) -> str:
    return os.fsencode(getattr(file, "name", "<stdin>")).decode(errors="replace")


def _say(message: str) -> None:
    """Messages quote files, whose control characters must not reach the terminal."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in message)
    typer.echo(f"placerd import: {text}", err=True)
