"""The engine, driven with dicts."""

import json

from placerd.core.replay import Replay


class Engine:
    def __init__(self):
        self._replay = Replay()

    def outputs(self, event):
        return [json.loads(line) for line in self._replay.feed(json.dumps(event).encode())]

    def send(self, event):
        """The decisions, acks and answers that a valid event causes."""
        outputs = self.outputs(event)
        if refused := [each for each in outputs if each["type"] == "dead_letter"]:
            raise ValueError(f"{event} is not valid: {refused[0]['error']}")
        return [each for each in outputs if each["type"] != "risk"]

    def answer(self, event):
        return next(each for each in self.send(event) if each["request"] == event["id"])
