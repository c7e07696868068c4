"""`placerd run`: the daemon."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from placerd.service import Settings


def _text(metavar: str, meaning: str, default: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar=metavar, help=meaning, show_default=default
    )
    return option


def run(
    kafka: Annotated[
        str | None, _text("HOST:PORT,...", "Kafka's bootstrap servers.", "127.0.0.1:9092")
    ] = None,
    redis: Annotated[str | None, _text("URL", "Redis's URL.", "redis://127.0.0.1:6379")] = None,
    cell: Annotated[str | None, _text("NAME", "The fleet to schedule.", "main")] = None,
    http: Annotated[
        str | None, _text("HOST:PORT", "Where to serve metrics and questions.", "127.0.0.1:9464")
    ] = None,
    log_level: Annotated[
        str | None, _text("LEVEL", "debug, info, warning or error.", "info")
    ] = None,
    log_format: Annotated[str | None, _text("FORMAT", "auto, json or console.", "auto")] = None,
    config: Annotated[
        Path | None,
        typer.Option(envvar="PLACERD_CONFIG", metavar="FILE", help="A TOML file of settings."),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Any other setting; may be repeated."),
    ] = None,
) -> None:
    """Run the daemon. Flags win over PLACERD_* variables, and those over the file."""
    import uvloop

    from placerd.placement.plugins import PluginError
    from placerd.service.logs import configure_logging, mask
    from placerd.service.settings import SettingsError, load_settings

    named = {"kafka": kafka, "redis": redis, "cell": cell, "http": http}
    named |= {"log_level": log_level, "log_format": log_format}
    flags = dict(map(_split, assignments or ()))
    flags |= {name: value for name, value in named.items() if value is not None}
    try:
        settings = load_settings(flags, config)
        configure_logging(settings.log_level, settings.log_format)
        uvloop.run(_serve_until_signalled(settings))
    except (SettingsError, PluginError) as error:
        typer.echo(f"placerd run: {mask(str(error))}", err=True)
        raise typer.Exit(2) from None


def _split(assignment: str) -> tuple[str, str]:
    name, equals, value = assignment.partition("=")
    if not equals:
        raise typer.BadParameter("expected NAME=VALUE, such as lease_s=5", param_hint="--set")
    return name, value


async def _serve_until_signalled(settings: "Settings") -> None:
    import asyncio
    import signal

    from placerd.service import serve

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await serve(settings, stop)
