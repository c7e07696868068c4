"""The room that waiting requests hold, and when each could start."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from placerd.model.quantities import Amounts
from placerd.state.columns import Array
from placerd.state.fleet import Fleet
from placerd.state.nodes import Node
from placerd.state.workloads import Workload

Holds = Mapping[str, Amounts]
"""By the node's name."""


def free_at_ms(fleet: Fleet, node: Node, wanted: Amounts, now_ms: int) -> int | None:
    """When the node's jobs will have left so much free, at the latest. None if they never do."""
    free = ((name, amount, node.free(name)) for name, amount in wanted)
    lacking = {name: amount - has for name, amount, has in free if has is not None and has < amount}
    if not lacking:
        return 0
    ends = ((each.workload.ends_ms(now_ms), each) for each in fleet.bookings_on(node))
    for end_ms, needs in sorted((ms, each.booked) for ms, each in ends if ms is not None):
        for name, need in needs:
            if name in lacking:
                lacking[name] -= need
        if max(lacking.values()) <= 0:
            return end_ms
    return None


class Reservation:
    def __init__(self, fleet: Fleet, wanted: Workload, seq: int, holds: Holds) -> None:
        self._fleet = fleet
        self.wanted = wanted
        self.seq = seq
        self.holds = holds
        self._rows: Array = np.zeros(0, np.intp)
        self._rows_position = -1
        self._free_at_ms: dict[int, int | None] = {}
        self._start_ms: int | None = None
        self._start_position = -1

    @cached_property
    def amounts(self) -> dict[str, Array]:
        """Of each resource, in the order of `rows`."""
        held = [dict(amounts) for amounts in self.holds.values()]
        names = {name for each in held for name in each}
        return {name: np.array([each.get(name, 0) for each in held]) for name in sorted(names)}

    def rows(self) -> Array:
        """That of a node that was removed is -1."""
        fleet = self._fleet
        if self._rows_position != fleet.described.position:
            self._rows_position = fleet.described.position
            self._start_position = -1
            nodes = map(fleet.by_name.get, self.holds)
            self._rows = np.array([node.row if node else -1 for node in nodes], np.intp)
        return self._rows

    def start_ms(self, now_ms: int) -> int | None:
        """When all that it holds will be free, at the latest. None if that is not known."""
        fleet, rows = self._fleet, self.rows()
        changed = fleet.changed.since(self._start_position) if self._start_position >= 0 else None
        self._start_position = fleet.changed.position
        if changed is None:
            self._free_at_ms = dict.fromkeys(rows.tolist())
        stale = (
            self._free_at_ms.keys() - {-1} if changed is None else self._free_at_ms.keys() & changed
        )
        for row in stale:
            node = fleet.nodes[row]
            self._free_at_ms[row] = free_at_ms(fleet, node, self.holds[node.name], now_ms)
        if stale or changed is None:
            times = [ms for ms in self._free_at_ms.values() if ms is not None]
            self._start_ms = max(times) if len(times) == len(rows) else None
        return self._start_ms
