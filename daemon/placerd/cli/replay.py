"""`placerd replay`: the daemon's core on a file of events."""

import json
import os
import sys
from typing import Annotated

import typer

from placerd.cli.screen import Screen


def replay(
    files: Annotated[
        list[typer.FileBinaryRead],
        typer.Argument(metavar="FILE", help="Events in JSON or YAML. - is standard input."),
    ],
    cell: Annotated[str, typer.Option(metavar="NAME", help="The cell's name.")] = "main",
) -> None:
    """Run events through the scheduler with no server, and print every output.

    Exits with 1 if any event was dead-lettered.
    """
    from placerd.cli.slips import Slips
    from placerd.core import Cell
    from placerd.core.replay import Replay
    from placerd.files.errors import BadFile
    from placerd.files.events import event_lines
    from placerd.placement.applied import PluginError

    try:
        player, out = Replay(Cell(cell)), sys.stdout.buffer
    except PluginError as error:
        typer.echo(f"placerd replay: {error}", err=True)
        raise typer.Exit(2) from None
    slips = Slips(Screen())
    for file in files:
        name = os.fsencode(file.name).decode(errors="replace")
        try:
            for number, event in event_lines(file, name):
                slips.look_at(name, number, event)
                if lines := player.feed(event, {"file": name, "line": number}):
                    out.write(b"\n".join(map(_as_ascii, lines) if out.isatty() else lines) + b"\n")
                    out.flush()
        except BadFile as error:
            Screen().warn(f"placerd replay: {name}:{error.line}: {error}")
            raise typer.Exit(2) from None
    slips.sum_up()
    if player.dead_letters:
        typer.echo(f"placerd replay: events dead-lettered: {player.dead_letters}", err=True)
        raise typer.Exit(1)


def _as_ascii(line: bytes) -> bytes:
    """JSON need not escape the control characters above 127, which some terminals obey."""
    return json.dumps(json.loads(line), separators=(",", ":")).encode()
