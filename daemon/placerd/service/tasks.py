"""Runs tasks that stand or fall together."""

import asyncio
from collections.abc import Coroutine
from typing import Any

CANCEL_AGAIN_S = 0.1


async def until_first_ends(*work: Coroutine[Any, Any, object]) -> None:
    """Run these until one returns or raises, and end the others before passing that on."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await _end(tasks)
    next(task for task in tasks if task in done).result()


async def _end(tasks: list[asyncio.Task[object]]) -> None:
    """Cancel until it works, which a TaskGroup does not.

    Both servers' clients use wait_for, which loses a cancellation that comes with a reply.
    """
    ended = asyncio.gather(*tasks, return_exceptions=True)
    interruption = None
    while not ended.done():
        for task in tasks:
            task.cancel()
        try:
            await asyncio.wait([ended], timeout=CANCEL_AGAIN_S)
        except asyncio.CancelledError as error:
            interruption = error
    if interruption:
        raise interruption
