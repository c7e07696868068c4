"""The engine's thread beside the event loop."""

import asyncio
import sys

import numpy as np

from placerd.service.worker import Worker


async def test_the_loop_gets_turns_beside_long_work_that_keeps_calling_numpy():
    usual_s = sys.getswitchinterval()
    column = np.arange(5000)
    intervals = []

    def work():
        while len(intervals) < 50:
            np.add(column, column)
            sum(range(20_000))
        return "done"

    running = asyncio.create_task(Worker().run(work))
    while not running.done():
        await asyncio.sleep(0.001)
        intervals.append(sys.getswitchinterval())
    assert await running == "done"
    assert max(intervals[:49]) < 0.0001  # whether it would starve otherwise depends on the machine
    assert sys.getswitchinterval() == usual_s
