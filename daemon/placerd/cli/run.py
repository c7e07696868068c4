"""`placerd run`: the daemon."""

import gc
from typing import TYPE_CHECKING, Annotated

import typer

from placerd.cli.connecting import Assignments, Cell, Config, Kafka, flag_settings

if TYPE_CHECKING:
    from placerd.service import Settings


def _text(metavar: str, meaning: str, default: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar=metavar, help=meaning, show_default=default
    )
    return option


def run(
    kafka: Kafka = None,
    redis: Annotated[str | None, _text("URL", "Redis's URL.", "redis://127.0.0.1:6379")] = None,
    cell: Cell = None,
    http: Annotated[
        str | None, _text("HOST:PORT", "Where to serve metrics and questions.", "127.0.0.1:9464")
    ] = None,
    log_level: Annotated[
        str | None, _text("LEVEL", "debug, info, warning or error.", "info")
    ] = None,
    log_format: Annotated[str | None, _text("FORMAT", "auto, json or console.", "auto")] = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Run the daemon. Flags win over PLACERD_* variables, and those over the file."""
    gc.disable()  # importing leaves no garbage, and looking for it takes a fifth of the start
    import uvloop

    from placerd.placement.applied import PluginError
    from placerd.service.settings import SettingsError, load_settings
    from placerd.service.telemetry.logs import configure_logging, mask

    gc.enable()
    named = {"kafka": kafka, "redis": redis, "cell": cell, "http": http}
    named |= {"log_level": log_level, "log_format": log_format}
    try:
        settings = load_settings(flag_settings(assignments, **named), config)
        settings.check_redis_files()
        configure_logging(settings.log_level, settings.log_format)
        uvloop.run(_serve_until_signalled(settings))
    except (SettingsError, PluginError) as error:
        typer.echo(f"placerd run: {mask(str(error))}", err=True)
        raise typer.Exit(2) from None


async def _serve_until_signalled(settings: "Settings") -> None:
    import asyncio
    import signal

    from placerd.service import serve

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await serve(settings, stop)
