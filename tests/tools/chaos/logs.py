"""Reads the daemons' logs as they grow."""

import json
from collections import Counter

HEALED = "healed Redis from Kafka"


class Logs:
    """Unlike a metric, a log outlasts a daemon that is killed."""

    def __init__(self):
        self.files = []
        self._healings = 0
        self._errors = []
        self._read_bytes = Counter()

    def healings(self):
        self._read_on()
        return self._healings

    def new_errors(self):
        """Pairs of a file and an entry, each given once."""
        self._read_on()
        errors, self._errors = self._errors, []
        return errors

    def _read_on(self):
        for path in self.files:
            with path.open("rb") as file:
                file.seek(self._read_bytes[path])
                lines = [line for line in file if line.endswith(b"\n")]
            self._read_bytes[path] += sum(map(len, lines))
            for entry in map(_entry, lines):
                self._healings += entry["event"] == HEALED
                if entry["level"] in ("error", "critical"):
                    self._errors.append((path, entry))


def _entry(line):
    try:
        return json.loads(line)
    except ValueError:
        return {"level": "error", "event": line.decode(errors="replace")}
