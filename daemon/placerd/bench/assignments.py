"""What it costs that every node waits for its assignments."""

from statistics import median
from time import perf_counter

from placerd.bench import shapes
from placerd.bench.rig import Rig
from placerd.bench.scenarios import Figures, Run, beside_plain, rate_of


async def assignments(run: Run) -> Figures:
    """The plain requests land on the nodes that wait, so each decision is owed to a caller."""
    run.say(f"{run.nodes:,} nodes that wait for their assignments")
    told_s = []
    async with Rig.open(run.kafka, run.nodes) as rig:
        await rig.fill(shapes.plain, run.requests)
        before = rig.daemon.resident_bytes()
        async with rig.daemon.called_by(run.nodes) as until_told:
            await until_told(rig.audit.outcomes["placed"])
            more_mib = (rig.daemon.resident_bytes() - before) / (1 << 20)

            async def measure() -> float:
                rate = await rate_of(rig, shapes.plain, run.requests)
                decided = perf_counter()
                await until_told(rig.audit.outcomes["placed"])
                told_s.append(perf_counter() - decided)
                return rate

            figures = await beside_plain(run, rig, "assignments", measure)
    return figures | {"assignments_mib": more_mib, "assignments_told_s": median(told_s)}
