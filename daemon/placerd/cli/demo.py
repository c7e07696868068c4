"""`placerd demo`."""

from typing import Annotated

import typer

_WITHOUT_SERVERS = """
The same engine runs with no server at all:

    placerd example | placerd replay -
"""


def demo(
    stay: Annotated[
        bool, typer.Option("--stay", help="Keep the fleet and its console running afterwards.")
    ] = False,
) -> None:
    """Watch a simulated three-zone fleet on real Kafka and Redis."""
    import secrets

    from pydantic import SecretStr

    from placerd.cli.local_daemon import run_beside_daemon
    from placerd.client import Timeout
    from placerd.demo.screen import Screen
    from placerd.demo.show import show
    from placerd.demo.story import StoryError
    from placerd.local import LocalError, local_servers
    from placerd.local.process import interrupt_on_signals
    from placerd.local.server import HOST, free_port
    from placerd.service import Settings, SettingsError
    from placerd.service.telemetry.logs import configure_logging
    from placerd_consumers import KafkaUnavailable

    screen = Screen()
    configure_logging("error", "console")
    try:
        interrupt_on_signals()
        screen.say("Starting Kafka, Redis and the daemon on loopback...")
        with local_servers() as servers:
            # Unlike Settings(), this ignores PLACERD_* variables meant for a real cell.
            settings = Settings.model_construct(
                kafka=servers.kafka,
                redis=servers.redis,
                http=f"{HOST}:{free_port()}",
                token=SecretStr(secrets.token_hex(16)),
            )
            run_beside_daemon(settings, servers, lambda: show(settings, screen, stay))
    except KeyboardInterrupt:
        raise typer.Exit(0 if stay else 130) from None
    except (LocalError, KafkaUnavailable, SettingsError, StoryError, Timeout) as error:
        typer.echo(f"placerd demo: {error}\n{_WITHOUT_SERVERS}", err=True)
        raise typer.Exit(1) from None
