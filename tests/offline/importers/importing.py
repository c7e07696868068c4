from pathlib import Path

import orjson

from placerd.core.replay import Replay
from placerd.importers.common import Source, event_lines

SAMPLES = Path(__file__).with_name("samples")


class Imported:
    """The events of a file's text, or of several, replayed."""

    def __init__(self, importer, text, before=()):
        self.skipped, self._replay = [], Replay()
        texts = [text] if isinstance(text, str) else text
        sources = [Source.decoded("file", each.encode()) for each in texts]
        lines = event_lines(importer.convert(sources, self.skipped.append))
        self.events = [orjson.loads(line) for line in lines]
        self.outputs = []
        self.send(*before, *self.events)

    def send(self, *events):
        for event in events:
            self.outputs += map(orjson.loads, self._replay.feed(orjson.dumps(event)))
        assert self._replay.dead_letters == 0

    def decision(self, workload):
        decisions = [output for output in self.outputs if output["type"] == "decision"]
        return [decision for decision in decisions if decision["workload"] == workload][-1]

    def nodes_of(self, workload):
        held = self.workloads().get(workload) or self.decision(workload)
        return sorted(placement["node"] for placement in held["placements"])

    def workloads(self):
        self.send({"type": "query.workloads"})
        return {each["workload"]: each for each in self.outputs[-1]["workloads"]}
