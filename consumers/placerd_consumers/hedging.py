"""Calls to several servers at once."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from aiokafka.errors import KafkaConnectionError, KafkaError

T = TypeVar("T")

HEAD_START_S = 0.1


async def first_answer(attempts: Iterable[Callable[[], Awaitable[T]]]) -> T:
    """Each attempt begins when one before it fails, or has had its head start.

    A silent server never says no. The first to succeed cancels the rest. If none does, the last
    error is raised.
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


async def all_ended(calls: Iterable[Awaitable[T]]) -> list[T]:
    """Run them side by side, and raise the first error only once none is running."""
    first, *others = calls
    if not others:
        return [await first]
    results = []
    for result in await asyncio.gather(first, *others, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results


def own_task(call: Awaitable[T]) -> asyncio.Future[T]:
    """A task whose error nobody has to collect."""
    task = asyncio.ensure_future(call)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task
