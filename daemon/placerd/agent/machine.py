"""What this machine has, and how busy it is."""

import platform
from contextlib import suppress
from pathlib import Path

import psutil

from placerd.model.values import Json


def measure(disk: Path) -> Json:
    """The fields of a heartbeat. What cannot be measured is left out, and so is unknown."""
    memory = psutil.virtual_memory()
    capacity = {"cpu": psutil.cpu_count(), "memory": memory.total}
    loads = dict(zip(("load1", "load5", "load15"), psutil.getloadavg(), strict=True))
    metrics = loads | {"cpu_percent": psutil.cpu_percent(), "memory_percent": memory.percent}
    facts = {"cpu": {"arch": platform.machine()}, "os": platform.system().lower()}
    report: Json = {"capacity": capacity, "metrics": metrics, "facts": facts}
    with suppress(OSError):
        usage = psutil.disk_usage(str(disk))
        # Not the total, which counts blocks that only root may use.
        capacity["disk"], report["disk_free"] = usage.used + usage.free, usage.free
    return report
