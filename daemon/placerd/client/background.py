"""The tasks that hold a client's connections."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from placerd_consumers import KafkaUnavailable

RETRY_S = 0.5
CANCEL_AGAIN_S = 2


class Background:
    def __init__(self) -> None:
        self.is_open = False
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Callable[[], Coroutine[Any, Any, None]]) -> asyncio.Task[None]:
        if not self.is_open:
            raise RuntimeError("use the client inside `async with Client(...) as client:`")
        task = asyncio.create_task(work())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        self.is_open = False
        # One that is closing its connection already is left to finish that.
        to_cancel = [task for task in self._tasks if not task.cancelling()]
        while self._tasks:
            for task in to_cancel:
                task.cancel()
            await asyncio.wait(self._tasks, timeout=CANCEL_AGAIN_S)
            to_cancel = list(self._tasks)  # aiokafka can lose a cancellation


async def through_outages(
    work: Callable[[], Awaitable[None]], on_outage: Callable[[KafkaUnavailable], None]
) -> None:
    """Start `work` again whenever Kafka fails it."""
    while True:
        try:
            return await work()
        except KafkaUnavailable as error:
            on_outage(error)
            await asyncio.sleep(RETRY_S)


async def result_of(future: asyncio.Future[Any], worker: asyncio.Task[None]) -> Any:
    """Await a future, but not beyond the end of the task that should complete it."""
    if not future.done():
        await asyncio.wait([future, worker], return_when=asyncio.FIRST_COMPLETED)
    if future.done():
        return future.result()
    raise (not worker.cancelled() and worker.exception()) or RuntimeError("the client was closed")
