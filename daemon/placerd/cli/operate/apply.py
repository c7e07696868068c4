"""`placerd apply`."""

from typing import Annotated

import typer

from placerd.cli.operate import flags
from placerd.cli.operate.change import require_servers
from placerd.cli.operate.signature import Signature
from placerd.cli.operate.sources import Source
from placerd.cli.screen import Screen


async def apply(
    source: Source,
    screen: Screen,
    by: Signature,
    names: Annotated[
        list[str],
        typer.Option("--file", "-f", metavar="FILE", help="YAML or JSON; - is standard input."),
    ],
    dry_run: flags.DryRun = False,
) -> int:
    """Send the events in files, in order, if all are valid."""
    from placerd.cli.operate.applying import Applier, sendable, signed

    require_servers(source, dry_run)
    return await Applier(source, screen, dry_run).run(signed(sendable(names, screen), by, screen))
