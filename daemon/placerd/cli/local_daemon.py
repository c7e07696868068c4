"""What `dev` and `demo` share: a daemon in this process, on local servers."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NoReturn

import aiohttp
import uvloop

from placerd.local import LocalError, Servers
from placerd.service import Settings, serve

_READY_TIMEOUT_S = 120


def run_beside_daemon(
    settings: Settings, servers: Servers, work: Callable[[], Coroutine[Any, Any, None]]
) -> None:
    """Start `work` once the daemon is ready, and end with it or with the first failure."""
    try:
        uvloop.run(_run(settings, servers, work))
    except ExceptionGroup as group:
        first: Exception = group
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        raise first from None


async def _run(
    settings: Settings, servers: Servers, work: Callable[[], Coroutine[Any, Any, None]]
) -> None:
    stop = asyncio.Event()
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(serve(settings, stop))
        watching = tasks.create_task(_watch(servers))
        await _until_ready(settings.http)
        await work()
        watching.cancel()
        stop.set()


async def _watch(servers: Servers) -> NoReturn:
    while True:
        servers.check()
        await asyncio.sleep(0.2)


async def _until_ready(address: str) -> None:
    health = "no answer"
    with suppress(TimeoutError):
        async with asyncio.timeout(_READY_TIMEOUT_S), aiohttp.ClientSession() as http:
            while True:
                await asyncio.sleep(0.05)
                with suppress(aiohttp.ClientError):
                    async with http.get(f"http://{address}/readyz") as reply:
                        if reply.ok:
                            return
                        health = await reply.text()
    raise LocalError(f"the daemon was not ready after {_READY_TIMEOUT_S} s: {health}")
