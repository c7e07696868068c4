"""`placerd dev`: the whole stack on loopback."""

from contextlib import suppress
from typing import Annotated

import typer


def _port(server: str, customary: int) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        min=1,
        max=65535,
        metavar="PORT",
        help=f"The port for {server}.",
        show_default=f"{customary} if free",
    )
    return option


_KAFKA_PORT, _REDIS_PORT, _HTTP_PORT = 9092, 6379, 9464


def dev(
    servers_only: Annotated[
        bool,
        typer.Option(
            "--servers-only", help="Only Kafka and Redis, on free ports, printed as a JSON line."
        ),
    ] = False,
    kafka_port: Annotated[int | None, _port("Kafka", _KAFKA_PORT)] = None,
    redis_port: Annotated[int | None, _port("Redis", _REDIS_PORT)] = None,
    http_port: Annotated[int | None, _port("metrics and the HTTP API", _HTTP_PORT)] = None,
) -> None:
    """Run Kafka, Redis and the daemon on loopback until Ctrl-C. Their data is thrown away."""
    from placerd.local import LocalError
    from placerd.local.process import interrupt_on_signals
    from placerd.local.server import free_port

    try:
        with suppress(KeyboardInterrupt):
            interrupt_on_signals()
            if servers_only:
                _run_servers(kafka_port, redis_port)
            else:
                _run_stack(
                    kafka_port or free_port(_KAFKA_PORT),
                    redis_port or free_port(_REDIS_PORT),
                    http_port or free_port(_HTTP_PORT),
                )
    except LocalError as error:
        typer.echo(f"placerd dev: {error}", err=True)
        raise typer.Exit(1) from None


def _run_servers(kafka_port: int | None, redis_port: int | None) -> None:
    import json
    import time

    from placerd.local import local_servers

    with local_servers(kafka_port, redis_port) as servers:
        typer.echo(json.dumps({"kafka": servers.kafka, "redis": servers.redis}))
        while True:
            servers.check()
            time.sleep(0.2)


def _run_stack(kafka_port: int, redis_port: int, http_port: int) -> None:
    import asyncio
    import secrets

    from placerd.cli.local_daemon import run_beside_daemon
    from placerd.local import LocalError, local_servers
    from placerd.local.server import HOST, is_free
    from placerd.service.settings import SettingsError, load_settings
    from placerd.service.telemetry.logs import configure_logging

    async def announce_and_wait() -> None:
        typer.echo(
            f"PLACERD_KAFKA={settings.kafka}\nPLACERD_REDIS={settings.redis}\n"
            f"PLACERD_CELL={settings.cell}\nPLACERD_HTTP={settings.http}"
        )
        if made_token:
            typer.echo(f"PLACERD_TOKEN={made_token}")
        unlocking = f"#token={made_token}" if made_token else ""
        typer.echo(f"The console is at http://{settings.http}/{unlocking}", err=True)
        typer.echo("Ready. Ctrl-C stops everything.", err=True)
        await asyncio.Event().wait()

    if not is_free(http_port):
        raise LocalError(f"the daemon cannot listen on {HOST}:{http_port}: the port is taken")
    addresses = {
        "kafka": f"{HOST}:{kafka_port}",
        "redis": f"redis://{HOST}:{redis_port}",
        "http": f"{HOST}:{http_port}",
    }
    try:
        settings = load_settings(addresses)
        made_token = None if settings.read_token() else secrets.token_hex(16)
        if made_token:
            settings = load_settings(addresses | {"token": made_token})
        configure_logging(settings.log_level, settings.log_format)
        typer.echo("Starting Kafka, Redis and the daemon...", err=True)
        with local_servers(kafka_port, redis_port) as servers:
            run_beside_daemon(settings, servers, announce_and_wait)
    except SettingsError as error:
        typer.echo(f"placerd dev: {error}", err=True)
        raise typer.Exit(2) from None
