"""The engine alone: whether a decision's cost grows with the number of replicas placed."""

from collections.abc import Iterable
from statistics import median
from time import process_time

from placerd.bench import shapes
from placerd.bench.audit import Audit
from placerd.bench.scenarios import Figures, Run
from placerd.core import Cell
from placerd.core.exchange import read_ahead
from placerd_consumers import Record

_MEASURED = 300
_ROUNDS = 9


class _Engine:
    def __init__(self, nodes: int, replicas: int) -> None:
        self._cell, self._audit, self._placed = Cell(), Audit(), 0
        self._cell.lead(0)
        self._handle(map(shapes.registration, range(nodes)))
        while self._placed < replicas:
            self.place(min(1000, replicas - self._placed))

    def _handle(self, records: Iterable[Record]) -> None:
        inputs = [
            read_ahead(value, "heartbeats" if topic == "heartbeats" else "requests", 0, 0, 0)
            for topic, _, value, _ in records
        ]
        self._cell.handle_all(inputs, lambda: False)
        self._cell.assess(lambda: False)

    def place(self, how_many: int, keep: bool = True) -> float:
        """The CPU seconds of one decision."""
        jobs = [shapes.anti(self._placed + number) for number in range(how_many)]
        records, started = [job.place() for job in jobs], process_time()
        self._handle(records)
        seconds = (process_time() - started) / how_many
        self._placed += how_many
        self._audit.expect(jobs)
        if not keep:
            self._audit.expect(jobs, "end")
            self._handle(job.release() for job in jobs)
        self._audit.read(o.value for o in self._cell.batch().outputs if o.value)
        self._audit.require_all_answered()
        self._cell.commit()
        return seconds


async def lookups(run: Run) -> Figures:
    """Every group of three has an anti-affinity label of its own."""
    few, many = run.nodes // 5, 20 * run.nodes
    run.say(f"the engine with {few:,} and with {many:,} anti-affine replicas")
    engines = {"few": _Engine(run.nodes, few), "many": _Engine(run.nodes, many)}
    costs: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(_ROUNDS):
        for name, engine in engines.items():
            costs[name].append(engine.place(min(_MEASURED, run.nodes), keep=False))
    return {f"{name}_replicas_us": 1e6 * median(seconds) for name, seconds in costs.items()}
