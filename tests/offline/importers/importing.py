from pathlib import Path

import orjson

from placerd.core.replay import Replay
from placerd.importers.common import Source, event_lines

SAMPLES = Path(__file__).with_name("samples")


class Imported:
    """A file's events, replayed."""

    def __init__(self, importer, text, before=()):
        self.skipped, self._replay = [], Replay()
        source = Source.decoded("file", text.encode())
        lines = event_lines(importer.convert([source], self.skipped.append))
        self.events = [orjson.loads(line) for line in lines]
        self.outputs = []
        self.send(*before, *self.events)

    def send(self, *events):
        for event in events:
            self.outputs += map(orjson.loads, self._replay.feed(orjson.dumps(event)))
        assert self._replay.dead_letters == 0

    def nodes_of(self, workload):
        decisions = [output for output in self.outputs if output["type"] == "decision"]
        *_, latest = (decision for decision in decisions if decision["workload"] == workload)
        return sorted(placement["node"] for placement in latest["placements"])
