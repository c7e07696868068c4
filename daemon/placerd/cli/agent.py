"""`placerd agent`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from placerd.cli.connecting import Assignments, Cell, Config, Kafka, flag_settings


def agent(
    kafka: Kafka = None,
    cell: Cell = None,
    node: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="This node's name.", show_default="the host name"),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="A label, such as zone=a; may be repeated."),
    ] = None,
    labels_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Labels, one KEY=VALUE on each line.")
    ] = None,
    interval: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time between heartbeats.")
    ] = 5,
    disk: Annotated[
        Path,
        typer.Option(exists=True, metavar="PATH", help="A path on the file system to report."),
    ] = Path("/"),
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Send heartbeats with this machine's capacity and load, until stopped. It starts nothing."""
    import asyncio
    import logging
    import signal
    import socket

    from placerd.agent.heartbeats import keep_reporting
    from placerd.agent.labels import read_labels
    from placerd.client import Client, SettingsError
    from placerd.client.settings import ClientSettings

    async def report_until_signalled() -> None:
        labels = read_labels(labels_file, label or ())
        name = socket.gethostname() if node is None else node
        settings = ClientSettings.load(flag_settings(assignments, kafka=kafka, cell=cell), config)
        async with Client(settings.connection, cell=settings.cell) as client:
            task = asyncio.create_task(keep_reporting(client, name, labels, disk, interval))
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
            with suppress(asyncio.CancelledError):
                await task

    if not 0.1 <= interval <= 3600:
        raise typer.BadParameter("expected 0.1 to 3600 seconds", param_hint="--interval")
    logging.basicConfig(level="INFO", format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("aiokafka").setLevel("CRITICAL")  # it logs every retry of an outage
    try:
        asyncio.run(report_until_signalled())
    except (SettingsError, ValueError) as error:
        typer.echo(f"placerd agent: {error}", err=True)
        raise typer.Exit(2) from None
