"""The engine alone: whether a release costs more beside a longer queue."""

from itertools import count
from random import Random
from statistics import median

from placerd.bench import sharing_shapes as shapes
from placerd.bench.audit import AuditFailed
from placerd.bench.engine import Engine
from placerd.bench.scenarios import Figures, Run
from placerd.bench.shapes import Job, registration
from placerd.bench.sharing_audit import SharingAudit
from placerd.model.values import encoded
from placerd_consumers import Record

_AT_ONCE = 1000


class _Queued:
    """With `is_limited` the fleet is half empty, and every tenant is at its limit."""

    def __init__(self, nodes: int, tenants: int, waiting: int, is_limited: bool) -> None:
        self._audit = SharingAudit()
        self._engine = Engine(map(registration, range(nodes)), self._audit)
        room = sum(map(shapes.residents_on, range(nodes)))
        residents = [shapes.tenant_resident(n, tenants) for n in range(room // (1 + is_limited))]
        self._send(residents)
        for tenant in range(tenants):
            limit = self._audit.used[f"t{tenant}"] * (1 if is_limited else 2)
            self._audit.limits[f"t{tenant}"] = limit
            put = shapes.quota(tenant, id=f"q{tenant}", limit={"cpu": f"{limit}m"})
            self._engine.seconds_of([Record("control", None, encoded(put))])
        self._numbers = count(room)
        self._send([shapes.waiter(next(self._numbers), f"t{n % tenants}") for n in range(waiting)])
        if self._audit.outcomes["waiting"] != waiting:
            raise AuditFailed(f"not all of {waiting:,} requests wait")
        self._residents = Random(1).sample(residents, len(residents))

    def _send(self, jobs: list[Job]) -> None:
        for first in range(0, len(jobs), _AT_ONCE):
            self._audit.expect(some := jobs[first : first + _AT_ONCE])
            self._engine.seconds_of(job.place() for job in some)

    def release(self) -> float:
        """The seconds of one, with the placement that follows. The queue is then made up again."""
        audit, job = self._audit, self._residents.pop()
        audit.expect([job], "end")
        seconds = self._engine.seconds_of([job.release()])
        if not audit.admitted:
            raise AuditFailed(f"nothing took the room of p{job.number}")
        while audit.admitted:
            self._send([shapes.waiter(next(self._numbers), audit.admitted.pop().team)])
        return seconds


async def queues(run: Run) -> Figures:
    few = run.nodes // 5
    tenants = min(shapes.TENANTS, few)
    releases = max(1, run.nodes // 100)
    figures: Figures = {}
    for name, is_limited in ("full", False), ("limited", True):
        run.say(f"releases beside {few:,} and {10 * few:,} waiting requests, {name}")
        cells = {"few": _Queued(run.nodes, tenants, few, is_limited)}
        cells["many"] = _Queued(run.nodes, tenants, 10 * few, is_limited)
        costs: dict[str, list[float]] = {size: [] for size in cells}
        for _ in range(run.rounds):
            for size, cell in cells.items():
                costs[size].append(sum(cell.release() for _ in range(releases)) / releases)
        figures |= {f"{name}_{size}_us": 1e6 * median(each) for size, each in costs.items()}
    return figures
