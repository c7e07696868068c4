"""The engine alone: what a large gang within one domain costs, in plain decisions."""

from itertools import count, islice
from statistics import median

from placerd.bench import shapes
from placerd.bench.engine import Engine
from placerd.bench.scenarios import Figures, Run
from placerd.bench.sharing_audit import GangAudit

_REPLICAS = 512
_RACK = 40  # nodes
_PLAIN_AT_ONCE = 500


async def gangs(run: Run) -> Figures:
    """On a fleet with ten replicas a node. Each gang has a new size, and is released again."""
    replicas = min(_REPLICAS, run.nodes)
    run.say(f"gangs of {replicas} within a rack and within a zone")
    nodes = range(run.nodes)
    domains = {
        "rack": {node: f"r{node // _RACK}" for node in nodes},
        "zone": {node: f"z{node % shapes.ZONES}" for node in nodes},
    }
    audit, numbers = GangAudit(), count()
    engine = Engine((shapes.registration(n, rack=domains["rack"][n]) for n in nodes), audit)

    def plain_s(how_many: int) -> float:
        audit.expect(jobs := [*map(shapes.plain, islice(numbers, how_many))])
        return engine.seconds_of(job.place() for job in jobs) / how_many

    def gang_s(within: str, round_: int) -> float:
        job = shapes.plain(next(numbers))._replace(millicores=1000 + round_, memory=2 << 30)
        audit.gangs[f"p{job.number}"] = replicas, domains[within]
        audit.expect([job])
        seconds = engine.seconds_of([job.place(replicas=replicas, gang=True, within=within)])
        audit.expect([job], "end")
        engine.seconds_of([job.release()])
        return seconds

    for _ in range(10):
        plain_s(run.nodes)
    costs: dict[str, list[float]] = {within: [] for within in domains}
    for round_ in range(2 * run.rounds):
        for place, within in enumerate(domains):
            unit_s = plain_s(min(_PLAIN_AT_ONCE, run.nodes))
            costs[within].append(gang_s(within, 2 * round_ + place) / unit_s)
    return {f"gang_in_{within}": median(each) for within, each in costs.items()}
