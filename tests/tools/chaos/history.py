"""What a run did, as Kafka and the daemons' answers tell it, and the file that keeps it.

The file has JSON lines. The first describes the fleet, and each other is `[field, entry]`.
"""

import json
from collections import Counter
from dataclasses import dataclass, field

FILE_NAME = "history.jsonl"
_MAPS = ("events", "accepted", "destroyed")
_LISTS = ("faults", "observed", "finals", "reports")


@dataclass
class History:
    nodes: dict  # name: its heartbeat
    healthy: set  # the nodes that never stopped reporting that they are ready
    dead: set  # those that fell silent for good
    events: dict = field(default_factory=dict)  # id: the request or command
    accepted: Counter = field(default_factory=Counter)  # id: its records on the input topics
    destroyed: Counter = field(default_factory=Counter)  # id: those erased from Kafka unread
    published: list = field(default_factory=list)  # (topic, key, bytes), in partition order
    finals: list = field(default_factory=list)  # answers to query.workloads
    reports: list = field(default_factory=list)  # [seq, report]: it was sent after that output
    observed: list = field(default_factory=list)  # [kind, detail]: what only a live run can see
    faults: list = field(default_factory=list)  # when each began, to find it in the logs

    def save(self, path):
        with path.open("w") as file:
            file.writelines(f"{json.dumps(line)}\n" for line in self._lines())

    def _lines(self):
        yield {"nodes": self.nodes, "healthy": sorted(self.healthy), "dead": sorted(self.dead)}
        for name in _LISTS:
            yield from ((name, entry) for entry in getattr(self, name))
        for name in _MAPS:
            yield from ((name, entry) for entry in getattr(self, name).items())
        for topic, key, value in self.published:
            yield "published", (topic, _text(key), _text(value))

    @classmethod
    def load(cls, path):
        with path.open() as file:
            lines = map(json.loads, file)
            fleet = next(lines, {})
            history = cls(fleet["nodes"], set(fleet["healthy"]), set(fleet["dead"]))
            for name, entry in lines:
                if name == "published":
                    topic, key, value = entry
                    history.published.append((topic, _bytes(key), _bytes(value)))
                elif name in _MAPS:
                    getattr(history, name)[entry[0]] = entry[1]
                elif name in _LISTS:
                    getattr(history, name).append(entry)
                else:
                    raise ValueError(f"a history has no {name}")
        return history


# Outputs stay text and are not parsed, as a repeat must be the same byte for byte.
def _text(raw):
    return None if raw is None else raw.decode(errors="surrogateescape")


def _bytes(text):
    return None if text is None else text.encode(errors="surrogateescape")
