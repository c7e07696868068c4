"""Keeps Python's garbage collector from pausing the loop as the cell grows."""

import asyncio
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import NoReturn

_LONG_S = 0.003
_EVERY_S = 0.25
_YOUNG_OBJECTS = 30_000  # far more than a batch keeps alive, so most die before they are walked


@contextmanager
def short_collections() -> Iterator[None]:
    """Once a collection has become slow, exempt its survivors from later ones.

    Reference counts still free them. The cell unties what it drops, so little can leak.
    """
    started = 0.0

    def watch(phase: str, info: dict[str, int]) -> None:
        nonlocal started
        if phase == "start":
            started = perf_counter()
        elif perf_counter() - started > _LONG_S:
            gc.freeze()

    gc.freeze()  # a walk of all that was imported would hold the loop while it first connects
    thresholds = gc.get_threshold()
    gc.set_threshold(_YOUNG_OBJECTS, 1, 1)
    gc.callbacks.append(watch)
    try:
        yield
    finally:
        gc.callbacks.remove(watch)
        gc.set_threshold(*thresholds)


class Sparing:
    """Spares the collector what usual requests leave, which it would walk for a twentieth of
    their time, in pauses of several milliseconds, and find all alive."""

    def __init__(self) -> None:
        self._was_clean = True

    @contextmanager
    def step(self, is_clean: Callable[[], bool]) -> Iterator[None]:
        """`is_clean` says afterwards whether all that ran is known to leave no cycles behind."""
        if is_swept := self._was_clean:  # or that would most likely be in vain
            gc.collect()
        yield
        self._was_clean = is_clean()
        if is_swept and self._was_clean:
            gc.freeze()


async def collect_for_ever() -> NoReturn:
    """Python collects by the net count of new objects. Where they only replace others, as waiting
    calls and churning workloads do, any number could otherwise pile up for one collection."""
    while True:
        await asyncio.sleep(_EVERY_S)
        gc.collect()
