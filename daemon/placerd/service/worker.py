"""Runs the engine on a thread, so that a long step stops no lease, probe or deadline."""

import asyncio
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, TypeVar
from weakref import finalize

T = TypeVar("T")
_Jobs = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]

HOLD_LOOP_S = 0.25
_SWITCH_S = 0.00005


class Worker:
    """The loop stands still for short work: with both running, each would wait for the GIL."""

    def __init__(self) -> None:
        self._jobs: _Jobs = SimpleQueue()
        # Not an executor, whose threads a process waits for at its exit, even a stuck one.
        threading.Thread(target=_serve, args=(self._jobs,), name="engine", daemon=True).start()
        finalize(self, self._jobs.put, None)

    async def run(self, work: Callable[[], T]) -> T:
        """Work cannot be interrupted, so a cancellation is passed on only after it has ended."""
        future = Future[T]()
        self._jobs.put((work, future))
        try:
            future.exception(HOLD_LOOP_S)
        except TimeoutError:
            with _quick_switches():
                await _outlast(future)
        return future.result()


@contextmanager
def _quick_switches() -> Iterator[None]:
    """A thread demands the GIL only after it has waited for a whole interval. Each NumPy call lets
    go of it and takes it back, which starts that wait anew, so at 5 ms the loop can starve."""
    usual_s = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_S)
    try:
        yield
    finally:
        sys.setswitchinterval(usual_s)


async def _outlast(future: Future[Any]) -> None:
    ended = asyncio.wrap_future(future)
    interruption = None
    while not ended.done():
        try:
            await asyncio.wait([ended])
        except asyncio.CancelledError as error:
            interruption = error
    ended.exception()  # or it would be logged as never retrieved
    if interruption:
        raise interruption


def _serve(jobs: _Jobs) -> None:
    while job := jobs.get():
        _do(*job)
        del job  # it may hold a whole cell


def _do(work: Callable[[], Any], future: Future[Any]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)
