"""The one place where stories meet the engine."""

import json
from itertools import count

from tests.support.scenario import Sim
from tests.support.stories.whole_sets import WholeSets

MOST_TASKS = 500  # after one event


def start_engine():
    """A function from an event to its outputs, on a cell of its own."""
    sim, sets = Sim(), WholeSets()
    failures = []
    sim.cell.on_failure = lambda _what, error: failures.append(error)
    settle = sim.cell.settle
    sim.cell.settle = lambda _: settle(_watchdog())

    def send(event):
        outputs = sim.feed(json.dumps(event).encode())
        if failures:  # the engine would carry on, and the story would only see work left undone
            raise failures[0]
        return list(map(sets.read, outputs))

    return send


def _watchdog():
    tasks = count()

    def out_of_time():
        assert next(tasks) < MOST_TASKS, "the engine never comes to rest"
        return False

    return out_of_time
