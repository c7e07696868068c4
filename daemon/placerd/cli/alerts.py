"""`placerd alerts`: forwards risks to Alertmanager."""

from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from placerd.cli.connecting import Assignments, Cell, Config, Kafka, flag_settings

if TYPE_CHECKING:
    from placerd_consumers.alerts import Router


def alerts(
    alertmanagers: Annotated[
        str,
        typer.Option(
            envvar="PLACERD_ALERTMANAGERS", metavar="URL,...", help="Every member of the cluster."
        ),
    ] = "",
    kafka: Kafka = None,
    cell: Cell = None,
    labels: Annotated[
        str,
        typer.Option(
            envvar="PLACERD_ALERTS_LABELS",
            metavar="NAME,...",
            help="Labels of the workload or node to put on its alerts.",
        ),
    ] = "team",
    runbook: Annotated[
        str,
        typer.Option(
            envvar="PLACERD_ALERTS_RUNBOOK", metavar="URL", help="Where the runbook is published."
        ),
    ] = "docs/runbook.md",
    resend_s: Annotated[
        float,
        typer.Option(
            envvar="PLACERD_ALERTS_RESEND_S",
            metavar="SECONDS",
            help="How often firing alerts are sent again; 0.1 to 300.",
        ),
    ] = 30,
    http: Annotated[
        str,
        typer.Option(
            envvar="PLACERD_ALERTS_HTTP", metavar="HOST:PORT", help="Where to serve metrics."
        ),
    ] = "127.0.0.1:9465",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Forward risks to Alertmanager. Kafka, the cell and logging are set as for `run`."""
    import uvloop

    from placerd.service.settings import SettingsError, load_settings
    from placerd.service.telemetry.logs import configure_logging, mask
    from placerd_consumers.addresses import host_and_port
    from placerd_consumers.alerts import Router, Translator, parse_addresses

    if not 0.1 <= resend_s <= 300:
        _refuse(f"--resend-s is {resend_s:g}; choose from 0.1 to 300")
    try:
        address = host_and_port(http.strip())
    except ValueError as error:
        _refuse(f"--http: {error}")
    try:
        settings = load_settings(flag_settings(assignments, kafka=kafka, cell=cell), config)
        chosen = filter(None, map(str.strip, labels.split(",")))
        translator = Translator(settings.cell, chosen, runbook.strip())
        router = Router(settings.connection, translator, parse_addresses(alertmanagers), resend_s)
    except (SettingsError, ValueError) as error:
        _refuse(mask(str(error)))
    configure_logging(settings.log_level, settings.log_format)
    uvloop.run(_route_until_signalled(router, *address))


def _refuse(cause: str) -> NoReturn:
    typer.echo(f"placerd alerts: {cause}", err=True)
    raise typer.Exit(2)


async def _route_until_signalled(router: "Router", host: str, port: int) -> None:
    import asyncio
    import signal

    import structlog
    from aiohttp import web

    from placerd.service.tasks import until_first_ends
    from placerd_consumers.alerts.http import application

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    runner = web.AppRunner(application(router), access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            _refuse(f"cannot listen on {host}:{port}: {error.strerror}; choose another with --http")
        structlog.get_logger().info("listening", host=host, port=runner.addresses[0][1])
        await until_first_ends(stop.wait(), *router.work())
    finally:
        await runner.cleanup()
