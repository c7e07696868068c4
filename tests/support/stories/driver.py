"""The one place where stories meet the engine."""

import json

from tests.support.scenario import Sim


def start_engine():
    """A function from an event to its outputs, on a cell of its own."""
    sim = Sim()
    failures = []
    sim.cell.on_failure = lambda _what, error: failures.append(error)

    def send(event):
        outputs = sim.feed(json.dumps(event).encode())
        if failures:  # the engine would carry on, and the story would only see work left undone
            raise failures[0]
        return outputs

    return send
