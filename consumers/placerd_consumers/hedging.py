"""Asks a second server when the first is slow, since a silent one never says no."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from aiokafka.errors import KafkaConnectionError, KafkaError

T = TypeVar("T")

HEAD_START_S = 0.1


async def first_answer(attempts: Iterable[Callable[[], Awaitable[T]]]) -> T:
    """Each attempt begins when one before it fails, or has had its head start.

    The first to succeed cancels the rest. If none does, the last error is raised.
    """
    waiting = list(attempts)
    running: set[asyncio.Future[T]] = set()
    error: BaseException = KafkaConnectionError("no broker is known")
    try:
        while waiting or running:
            if waiting:
                running.add(own_task(waiting.pop(0)()))
            done, running = await asyncio.wait(
                running,
                timeout=HEAD_START_S if waiting else None,
                return_when=asyncio.FIRST_COMPLETED,
            )
            for attempt in done:
                try:
                    return attempt.result()
                except (KafkaError, OSError) as failure:
                    error = failure
        raise error
    finally:
        for attempt in running:
            attempt.cancel()


def own_task(call: Awaitable[T]) -> asyncio.Future[T]:
    """A task whose error nobody has to collect."""
    task = asyncio.ensure_future(call)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task
