"""The tasks that hold a client's connections."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from placerd_consumers import KafkaUnavailable

T = TypeVar("T")

RETRY_S = 0.5
CANCEL_AGAIN_S = 2


class Worker:
    """A task that calls wait on."""

    def __init__(self, task: asyncio.Task[None]) -> None:
        self.task = task
        # Not a callback on the task for each call: removing one searches them all.
        self._alarms: set[asyncio.Future[None]] = set()
        task.add_done_callback(self._wake_all)

    async def result_of(self, future: asyncio.Future[T]) -> T:
        """Await a future that this worker should complete, but not beyond the worker's end."""
        if not (future.done() or self.task.done()):
            self._alarms.add(alarm := asyncio.Future[None]())
            try:
                either: list[asyncio.Future[Any]] = [future, alarm]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            finally:
                self._alarms.discard(alarm)
        if future.done():
            return future.result()
        failure = None if self.task.cancelled() else self.task.exception()
        raise failure or RuntimeError("the client was closed")

    def _wake_all(self, _task: object) -> None:
        for alarm in self._alarms:
            alarm.set_result(None)


class Background:
    def __init__(self) -> None:
        self.is_open = False
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Callable[[], Coroutine[Any, Any, None]]) -> Worker:
        if not self.is_open:
            raise RuntimeError("use the client inside `async with Client(...) as client:`")
        task = asyncio.create_task(work())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return Worker(task)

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
