"""The figures as Markdown, for docs/cells.md."""

import os
import platform
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from placerd.bench.rig import HEARTBEAT_EVERY_S
from tests.tools.cells import sizing
from tests.tools.cells.adding import REQUESTS_PER_S, Sums
from tests.tools.cells.meter import Cost
from tests.tools.cells.sizes import Size
from tests.tools.cells.sizing import Sizing
from tests.tools.cells.units import PACED_PER_S, Units

EVERYTHING = ("leader", "survey", "kafka", "redis")
_PROCESSES = ("leader", "standby", "kafka", "redis")
_MIB, _GIB, _DAY_S = 1 << 20, 1 << 30, 86_400


def report(sums: Sums, units: Units, size: Size) -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = named[1] if named else platform.machine()
    return "\n\n".join(
        [
            f"Measured on {os.cpu_count()} cores ({processor}), with Python "
            f"{platform.python_version()}.",
            "### Four cells against one",
            f"Each cell has {size.nodes_of_each:,} nodes and gets {REQUESTS_PER_S} requests a "
            f"second. The slowest answers in {1000 * sums.wait_s:,.0f} ms at the median.",
            _sums(sums),
            "### The cost of each part",
            f"The cell has {size.nodes:,} nodes, and ends with about {size.replicas:,} replicas.",
            _times(units),
            f"The survey takes {1000 * units.survey_cores:,.0f} ms a second besides, and while it "
            f"runs, {units.snapshot_share:.0%} of the leader's memory.",
            _memory(units),
            "### A million nodes, calculated",
            f"**Calculated, not measured:** {sizing.NODES:,} nodes that each send new readings "
            f"every {HEARTBEAT_EVERY_S} s,\n{sizing.REPLICAS:,} replicas, and "
            f"{sizing.DECISIONS_PER_S:,} decisions a second.",
            _sizings([sizing.sizing(units, size, nodes) for nodes in sizing.CELL_SIZES]),
        ]
    )


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(row)} |" for row in (head, *rows))
    return "\n".join([first, "|---" * len(head) + "|", *rest])


def _sums(sums: Sums) -> str:
    columns = [("leader", "survey"), ("kafka",), ("redis",), EVERYTHING]
    rows = [
        [name, *(f"{1000 * sum(cost[part] for part in parts):,.0f} ms" for parts in columns)]
        for name, cost in zip(("No cell", "One cell", "Four cells"), sums.costs, strict=True)
    ]
    rows.append(["Four to one, beyond no cell", *(f"{sums.ratio(*c):.2f}" for c in columns)])
    return _table(["Processor time a second", "Daemons", "Kafka", "Redis", "All"], rows)


def _times(units: Units) -> str:
    def row(name: str, cost: Cost) -> list[str]:
        times = (f"{round(1e6 * cost[part]):,} µs" for part in _PROCESSES)
        return [name, *times, *(f"{round(cost[part]):,}" for part in ("topics", "copy"))]

    return _table(
        ["One", "Leader", "Standby", "Kafka", "Redis", "Bytes to topics", "Bytes to `state`"],
        [
            row("Second with no input", units.rest),
            row("Bare heartbeat, sent singly", units.bare),
            row("Heartbeat with new readings, sent singly", units.readings),
            row("Bare heartbeat, gathered", units.bare_gathered),
            row("Heartbeat with new readings, gathered", units.readings_gathered),
            row(f"Decision, at {PACED_PER_S} a second", units.paced),
            row("Decision, under a backlog", units.backlog),
        ],
    )


def _memory(units: Units) -> str:
    each = {"Node": units.node, "Replica": units.replica, "Remembered id": units.request_id}
    rows = [[name, *(f"{round(b):,} bytes" for b in memory)] for name, memory in each.items()]
    empty = ["Empty cell", *(f"{b / _MIB:,.0f} MiB" for b in units.empty)]
    return _table(["Memory of one", "Leader", "Standby", "Redis"], [empty, *rows])


def _sizings(sizings: Sequence[Sizing]) -> str:
    def cores(part: str, of_one: bool = False) -> Callable[[Sizing], str]:
        def show(s: Sizing) -> str:
            least, most = sorted([s.batched[part], s.load[part]])
            if of_one:
                return f"{least / s.cells:.2f} to {most / s.cells:.2f}"
            return f"{least:,.1f} to {most:,.1f}"

        return show

    def gib(amount: float) -> str:
        return f"{amount / _GIB:,.0f}"

    rows: dict[str, Callable[[Sizing], str]] = {
        "Leaders, cores": cores("leader"),
        "One leader, cores": cores("leader", of_one=True),
        "Surveys, cores": lambda s: f"{s.survey_cores:,.1f}",
        "Standbys, cores": cores("standby"),
        "Kafka, cores": cores("kafka"),
        "Redis, cores": cores("redis"),
        "Leaders, GiB": lambda s: gib(s.daemon_bytes),
        "Surveys, GiB": lambda s: gib(s.snapshot_bytes),
        "Standbys, with room to lead, GiB": lambda s: gib(s.daemon_bytes + s.snapshot_bytes),
        "Redis, GiB": lambda s: gib(s.redis_bytes),
        "Kafka, GiB of disk for each day kept": lambda s: gib(s.load["topics"] * _DAY_S),
    }
    head = ["In all", *(f"{s.cells} cells of {sizing.NODES // s.cells:,}" for s in sizings)]
    return _table(head, ([name, *map(show, sizings)] for name, show in rows.items()))
