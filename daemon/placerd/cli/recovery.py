"""`placerd backup`, `placerd restore` and `placerd recover`."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from placerd.cli.connecting import Assignments, Cell, Config, Kafka, flag_settings

if TYPE_CHECKING:
    from redis.asyncio import Redis

    from placerd.service import Settings

RedisUrl = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Redis's URL.", show_default="redis://127.0.0.1:6379"),
]


def backup(
    file: Annotated[Path, typer.Argument(help="Where to write; an older backup is replaced.")],
    kafka: Kafka = None,
    redis: RedisUrl = None,
    cell: Cell = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Write a consistent copy of a cell to a file, while it runs."""
    from placerd.recovery.backups import back_up

    flags = flag_settings(assignments, kafka=kafka, redis=redis, cell=cell)
    _run("backup", flags, config, lambda settings, store: back_up(store, settings.cell, file))


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `placerd backup` wrote.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard what Redis and the state topic hold.")
    ] = False,
    kafka: Kafka = None,
    redis: RedisUrl = None,
    cell: Cell = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Put a backup into Redis, all at once. Run `placerd recover` next."""
    from placerd.recovery.backups import put_back

    async def work(settings: "Settings", store: "Redis") -> str:
        return await put_back(store, settings.connection, settings.cell, file, replace)

    flags = flag_settings(assignments, kafka=kafka, redis=redis, cell=cell)
    _run("restore", flags, config, work)


def recover(
    yes: Annotated[bool, typer.Option("--yes", help="Carry out the plan without asking.")] = False,
    kafka: Kafka = None,
    redis: RedisUrl = None,
    cell: Cell = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Adopt the published placements, when both Redis and its copy in Kafka are behind."""
    from placerd.recovery.recover import carry_out, make_plan

    async def work(settings: "Settings", store: "Redis") -> str:
        if (plan := await make_plan(settings, store)) is None:
            return f"Redis or its copy has all that cell {settings.cell} published. Nothing to do."
        typer.echo("\n".join(plan.lines))
        if not (yes or _is_confirmed()):
            _fail("recover", "nothing was changed; answer y, or give --yes", 1)
        await carry_out(settings, store, plan)
        return f"Recovered cell {settings.cell}. Its daemons resume by themselves."

    _run("recover", flag_settings(assignments, kafka=kafka, redis=redis, cell=cell), config, work)


def _is_confirmed() -> bool:
    try:
        return typer.confirm("Carry out this plan?")
    except typer.Abort:
        return False


def _run(
    command: str,
    flags: dict[str, str],
    config: Path | None,
    work: Callable[["Settings", "Redis"], Awaitable[str]],
) -> None:
    import asyncio
    import logging

    from redis.exceptions import RedisError

    from placerd.placement.applied import PluginError
    from placerd.recovery import RecoveryError
    from placerd.service.settings import SettingsError, load_settings
    from placerd.store import Damaged, HeadMoved, NewerFormat, connect
    from placerd_consumers import KafkaUnavailable

    async def connected(settings: "Settings") -> str:
        async with connect(settings.redis, settings.redis_timeout_s) as redis:
            return await work(settings, redis)

    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # its errors are raised as well
    try:
        settings = load_settings(flags, config)
        settings.check_redis_files()
        typer.echo(asyncio.run(connected(settings)))
    except (SettingsError, PluginError) as error:
        _fail(command, str(error), 2)
    except (RecoveryError, Damaged, NewerFormat, KafkaUnavailable, OSError) as error:
        _fail(command, str(error), 1)
    except HeadMoved:
        _fail(command, "the cell changed in Redis meanwhile, so this changed nothing", 1)
    except RedisError as error:
        _fail(command, f"Redis failed, and it is safe to try again: {error}", 1)


def _fail(command: str, message: str, status: int) -> NoReturn:
    from placerd.service.telemetry.logs import mask

    typer.echo(f"placerd {command}: {mask(message)}", err=True)
    raise typer.Exit(status)
