"""`placerd agent`."""

from contextlib import closing, suppress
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
    program: Annotated[
        str | None,
        typer.Option("--exec", metavar="PROGRAM", help="Run this once for each replica."),
    ] = None,
    ready: Annotated[
        str | None,
        typer.Option(metavar="PROGRAM", help="Exits with 0 while a replica serves."),
    ] = None,
    http: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT,...",
            help="The daemons that --exec asks for its replicas.",
            show_default="127.0.0.1:9464",
        ),
    ] = None,
    state_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="Where --exec keeps track of its replicas.",
            show_default="the user's state folder",
        ),
    ] = None,
    stop_timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time from SIGTERM to SIGKILL.")
    ] = 10,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Report this machine to a cell and, with --exec, run its replicas, until stopped."""
    import asyncio
    import logging
    import signal
    import socket

    from placerd.agent.cards import CardWatch
    from placerd.agent.heartbeats import keep_reporting
    from placerd.agent.labels import read_labels
    from placerd.agent.machine import measure
    from placerd.agent.running import Options, keep_running
    from placerd.client import Client, SettingsError
    from placerd.client.settings import ClientSettings
    from placerd.model.values import Json

    async def work(cards: CardWatch) -> None:
        labels = read_labels(labels_file, label or ())
        name = socket.gethostname() if node is None else node
        flags = flag_settings(assignments, kafka=kafka, cell=cell, http=http)
        settings = ClientSettings.load(flags, config)
        await asyncio.to_thread(cards.start, interval)

        def describe() -> Json:
            return measure(disk) | cards.report() | {"labels": labels}

        if program is None:
            async with Client(settings.connection, cell=settings.cell) as client:
                await keep_reporting(client, name, describe, interval)
        else:
            options = Options(
                program, ready, state_dir, interval, stop_timeout, cards.may_have_cards
            )
            await keep_running(settings, name, describe, options)

    async def work_until_signalled() -> None:
        task = asyncio.create_task(work(cards := CardWatch()))
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with closing(cards), suppress(asyncio.CancelledError):
            await task

    if program is None and (ready or state_dir):
        raise typer.BadParameter(
            "it needs --exec", param_hint="--ready" if ready else "--state-dir"
        )
    if not 0 <= stop_timeout <= 3600:
        raise typer.BadParameter("expected 0 to 3600 seconds", param_hint="--stop-timeout")
    if not 0.1 <= interval <= 3600:
        raise typer.BadParameter("expected 0.1 to 3600 seconds", param_hint="--interval")
    logging.basicConfig(level="INFO", format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("aiokafka").setLevel("CRITICAL")  # it logs every retry of an outage
    try:
        asyncio.run(work_until_signalled())
    except (SettingsError, ValueError) as error:
        typer.echo(f"placerd agent: {error}", err=True)
        raise typer.Exit(2) from None
