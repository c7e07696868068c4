"""Opens a command's source, shows progress, and turns each error into a Failure."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from placerd.cli.operate.errors import BAD_INPUT, Failure
from placerd.cli.operate.sources import Source
from placerd.cli.operate.where import Where
from placerd.cli.screen import Screen
from placerd.model.errors import Invalid

Work = Callable[[Source], Awaitable[int | None]]
_LONGEST_TIMEOUT_S = 86_400


def run_on_source(where: Where, screen: Screen, work: Work) -> int | None:
    if not 0 < where.timeout <= _LONGEST_TIMEOUT_S:
        raise Failure(BAD_INPUT, f"--timeout must be above 0 and at most {_LONGEST_TIMEOUT_S:,}")
    try:
        if where.files:
            from placerd.cli.operate.sources.offline import Offline

            # Reading comes before the loop, which would put off Ctrl-C until it is done.
            return asyncio.run(_finish(work(Offline(where.files, screen))))
        return asyncio.run(_on_servers(where, screen, work))
    except Invalid as error:
        raise Failure(BAD_INPUT, str(error)) from None


async def _finish(work: Awaitable[int | None]) -> int | None:
    return await work


async def _on_servers(where: Where, screen: Screen, work: Work) -> int | None:
    from placerd.cli.operate.sources.live import connected

    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # its errors are raised as well
    screen.doing = "waiting for the cell"
    ticking = asyncio.create_task(_tick(screen))
    try:
        async with connected(where, screen) as source:
            return await work(source)
    finally:
        ticking.cancel()


async def _tick(screen: Screen) -> None:
    while True:
        await asyncio.sleep(0.25)
        screen.progress()
