"""A stand-in for the driver's C library, under NVIDIA's real binding. A file holds its cards.

As a module, it is `placerd` on such a machine: `python -m tests.support.nvml FILE agent …`.
"""

import json
import sys
from pathlib import Path

import pynvml

GIB = 1 << 30


def card(name, **fields):
    """A field may be an error's code, as {"error": 15}."""
    usual = {"handle": 0, "model": "NVIDIA A100", "memory": 80 * GIB, "ecc": 0, "mig": 0}
    return usual | {"uuid": name} | fields


class Library:
    def __init__(self, path):
        self._path, self._cards = path, []

    def holds(self, cards):
        """A list, or an error of the whole driver."""
        (new := self._path.with_suffix(".new")).write_text(json.dumps(cards))
        new.replace(self._path)

    def nvmlInitWithFlags(self, _):
        self._cards = json.loads(self._path.read_text())
        return self._cards["error"] if isinstance(self._cards, dict) else 0

    def nvmlShutdown(self):
        return 0

    def nvmlDeviceGetCount_v2(self, count):
        count._obj.value = len(self._cards)
        return 0

    def nvmlDeviceGetHandleByIndex_v2(self, index, handle):
        handle._obj.index = index.value
        return self._give(handle._obj, "handle", handle._obj, "unused")

    def nvmlDeviceGetUUID(self, handle, text, _):
        return self._give(handle, "uuid", text)

    def nvmlDeviceGetName(self, handle, text, _):
        return self._give(handle, "model", text)

    def nvmlDeviceGetMemoryInfo(self, handle, memory):
        return self._give(handle, "memory", memory._obj, "total")

    def nvmlDeviceGetTotalEccErrors(self, handle, _kind, _since, count):
        return self._give(handle, "ecc", count._obj)

    def nvmlDeviceGetMigMode(self, handle, current, _):
        return self._give(handle, "mig", current._obj)

    def _give(self, handle, field, target, attribute="value"):
        value = self._cards[handle.index][field]
        if isinstance(value, dict):
            return value["error"]
        setattr(target, attribute, value.encode() if isinstance(value, str) else value)
        return 0


if __name__ == "__main__":
    from placerd.agent import nvidia
    from placerd.cli import main

    pynvml.nvmlLib = Library(path := Path(sys.argv.pop(1)))
    nvidia.PCI_DEVICES = path.parent  # and not this machine's
    main()
