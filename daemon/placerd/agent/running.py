"""`placerd agent --exec`: the client's agent, with programs as its runner."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from placerd.agent.folders import node_folder
from placerd.agent.programs import Programs, find_program
from placerd.agent.supervisor import hide_from_children
from placerd.client import Agent, Client, SettingsError
from placerd.client.agent.outages import log
from placerd.client.settings import ClientSettings
from placerd.model.values import Json

_CHECK_S = 0.25


class Options(NamedTuple):
    program: str
    ready: str | None
    state_dir: Path | None
    interval_s: float
    stop_timeout_s: float
    has_cards: Callable[[], bool]


async def keep_running(
    settings: ClientSettings, node: str, describe: Callable[[], Json], options: Options
) -> None:
    program = find_program("--exec", options.program)
    ready = None if options.ready is None else find_program("--ready", options.ready)
    if (token := settings.read_token()) is None:
        raise SettingsError("--exec needs a token: set PLACERD_TOKEN or PLACERD_TOKEN_FILE")
    hide_from_children()
    client = Client(settings.connection, cell=settings.cell, http=settings.http, token=token)
    with node_folder(options.state_dir, settings.cell, node) as folder:
        programs = Programs(
            folder=folder,
            cell=settings.cell,
            node=node,
            program=program,
            ready=ready,
            interval_s=options.interval_s,
            stop_timeout_s=options.stop_timeout_s,
            has_cards=options.has_cards,
        )
        agent = Agent(
            client,
            node,
            programs,
            describe,
            interval_s=options.interval_s,
            check_s=_CHECK_S,
            stop_timeout_s=options.stop_timeout_s,
        )
        try:
            async with client:
                await agent.run()
        finally:
            if count := programs.count_running():
                log.info("replicas left running: %d; drain the node to stop them", count)
