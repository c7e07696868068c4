"""`placerd replay`: the daemon's core on a file of events."""

import os
import sys
from typing import Annotated

import typer


def replay(
    files: Annotated[
        list[typer.FileBinaryRead],
        typer.Argument(metavar="FILE...", help="Events, one a line. - is standard input."),
    ],
    cell: Annotated[str, typer.Option(metavar="NAME", help="The cell's name.")] = "main",
) -> None:
    """Run events through the scheduler with no server, and print every output.

    Exits with 1 if any event was dead-lettered. Try: placerd example | placerd replay -
    """
    from placerd.cli.event_files import event_lines
    from placerd.core import Cell
    from placerd.core.replay import Replay
    from placerd.placement.plugins import PluginError

    try:
        player, out = Replay(Cell(cell)), sys.stdout.buffer
    except PluginError as error:
        typer.echo(f"placerd replay: {error}", err=True)
        raise typer.Exit(2) from None
    for file in files:
        name = os.fsencode(file.name).decode(errors="replace")
        for number, event in event_lines(file):
            if lines := player.feed(event, {"file": name, "line": number}):
                out.write(b"\n".join(lines) + b"\n")
                out.flush()
    if player.dead_letters:
        typer.echo(f"placerd replay: events dead-lettered: {player.dead_letters}", err=True)
        raise typer.Exit(1)
