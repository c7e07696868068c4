"""The best node for a size that is not worth a cache, in one pass that divides nothing."""

import numpy as np

from placerd.placement.checks import catalogue as checks
from placerd.placement.choose.scope import Scope
from placerd.state.columns import Array, Derived, Rows
from placerd.state.fleet import BOUNDLESS, Fleet

_ERROR = 0.002  # in permille: five times what rounding to 32 bits can add up to
_FEW_ROWS = 32


class Shares(Derived):
    """For cpu and then memory, each node's free permille, and the permille that one unit takes.

    It holds while no node joins or leaves, all are under `spread`, and only cpu and memory can
    refuse one that is in scope.
    """

    def __init__(self, fleet: Fleet, scope: Scope) -> None:
        super().__init__(fleet.nodes, fleet.changed)
        self._fleet = fleet
        self._scope = scope
        self._described_position = -1
        self._least_cpu = self._least_memory = BOUNDLESS  # no node in scope has less room

    def compute(self, rows: Rows) -> tuple[Array, ...]:
        fleet, in_scope = self._fleet, self._in_scope[rows]
        self._least_cpu = int(fleet.cpu.room[rows].min(initial=self._least_cpu, where=in_scope))
        self._least_memory = int(
            fleet.memory.room[rows].min(initial=self._least_memory, where=in_scope)
        )
        columns: list[Array] = []
        for resource in fleet.cpu, fleet.memory:
            unit = 1000 / resource.allocatable[rows]
            columns += np.where(in_scope, resource.free[rows] * unit, -np.inf), unit
        return tuple([column.astype(np.float32) for column in columns])

    def catch_up(self, changed: list[int] | None) -> None:
        is_described_anew = self._described_position != self._fleet.described.position
        if is_described_anew:
            self._described_position = self._fleet.described.position
            self._in_scope = self._scope.first_failed == 0
            self._out_of_scope = checks.counted(self._scope.first_failed)
        if is_described_anew or changed is None or len(changed) > _FEW_ROWS:
            super().catch_up(changed)
            return
        cpu_shares, _, memory_shares, _ = self.columns
        for row in changed:
            if self._in_scope[row]:
                cpu_room, cpu_free, cpus, room, free, whole, _, _ = self._fleet.read_vitals(row)
                cpu_shares[row] = cpu_free / cpus
                memory_shares[row] = free / whole
                self._least_cpu = min(self._least_cpu, cpu_room)
                self._least_memory = min(self._least_memory, room)

    def best(self, cpu: int, memory: int) -> tuple[int, int, dict[int, int]] | None:
        """Its row, its headroom and what each check refused. None if no node is eligible, or if
        rounding leaves a doubt."""
        cpu_shares, cpu_units, memory_shares, memory_units = self.refresh()
        left = np.minimum(cpu_shares - cpu_units * cpu, memory_shares - memory_units * memory)
        refused = self._out_of_scope
        if cpu > self._least_cpu or memory > self._least_memory:
            refused = refused | self._refuse(left, cpu, memory)
        if (most := left.item(left.argmax())) < -1:
            return None
        headroom = int(most + _ERROR)  # no node keeps more
        rows = (left >= headroom - _ERROR).nonzero()[0]  # with every node that keeps as much
        row = rows.item(self._fleet.tie_breaks().take(rows).argmax())
        _, cpu_free, cpus, _, free, whole, _, _ = self._fleet.read_vitals(row)
        exact = min((cpu_free - cpu * 1000) // cpus, (free - memory * 1000) // whole)
        return (row, headroom, refused) if exact == headroom else None

    def _refuse(self, left: Array, cpu: int, memory: int) -> dict[int, int]:
        fleet = self._fleet
        with_cpu = self._in_scope & (fleet.cpu.room[fleet.all] >= cpu)
        with_both = with_cpu & (fleet.memory.room[fleet.all] >= memory)
        np.putmask(left, ~with_both, -np.inf)
        counts = [int(np.count_nonzero(each)) for each in (self._in_scope, with_cpu, with_both)]
        lacking = {checks.ROOM: counts[0] - counts[1], checks.ROOM + 1: counts[1] - counts[2]}
        return {check: count for check, count in lacking.items() if count}
