"""What agents' reports cost, and what a rollout does."""

import asyncio
from functools import partial
from statistics import median
from time import perf_counter

from placerd.bench import shapes
from placerd.bench.audit import AuditFailed
from placerd.bench.rig import Rig
from placerd.bench.scenarios import Figures, Run
from placerd.bench.shapes import Job
from placerd.model.outputs.changes import joined
from placerd.model.values import Json, encoded
from placerd_consumers import Record

_WITNESSES = 64  # the last reports, which are in every partition
_ROLLOUTS = 3


async def _until_available(rig: Rig, how_many: int, **question: object) -> float:
    while True:
        answer = await rig.daemon.ask(type="query.workloads", brief=True, **question)
        if (
            sum(each["available"] for each in answer["workloads"] if not each["rollout"])
            == how_many
        ):
            return perf_counter()
        await asyncio.sleep(0.02)


async def _until_reported(rig: Rig, jobs: list[Job]) -> float:
    groups = [job.group for job in jobs[-_WITNESSES:]]
    return await _until_available(rig, len(groups), match=[{"key": "group", "values": groups}])


async def reports(run: Run) -> Figures:
    """The plain rate with a `started` for each placement of the turn before, and without."""
    own, plain = [], []
    async with Rig.open(run.kafka, run.nodes) as rig:
        await rig.fill(shapes.plain, 2 * run.requests)
        for round_ in range(1, 2 * run.rounds + 1):
            run.say(f"reports, round {round_} of {2 * run.rounds}")
            jobs = rig.jobs(shapes.plain, run.requests)
            plain.append(await rig.flood([job.place() for job in jobs]))
            started = [shapes.started(rig.audit.node_of(job), f"p{job.number}") for job in jobs]
            requests = [job.place() for job in rig.jobs(shapes.plain, run.requests)]
            own.append(
                await rig.flood(
                    requests, besides=started, until=partial(_until_reported, rig, jobs)
                )
            )
    return {"reports_per_s": median(own), "reports_base_per_s": median(plain)}


async def _roll(rig: Rig, spec: Json, revision: int) -> float:
    """The seconds until a revision is everywhere, with agents that report at once."""
    name, replicas = spec["workload"], spec["replicas"]
    request = spec | {"type": "workload.place", "id": f"{name}-{revision}", "data": revision}
    reported: set[int] = set()
    began = perf_counter()
    await rig.send([Record("requests", name.encode(), encoded(request))])
    while len(reported) < replicas:
        for output in joined(await rig.unaudited()):
            if output["outcome"] != "placed":
                raise AuditFailed(f"{name} was {output['outcome']}")
            placed = output.get("placements") or [*output["added"], *output["changed"]]
            due = [p for p in placed if p["revision"] == revision and p["replica"] not in reported]
            if revision > 1 and len(due) > replicas // 10:
                raise AuditFailed(f"{len(due):,} replicas of {name} were restarted at once")
            reported.update(each["replica"] for each in due)
            await rig.send([shapes.started(each["node"], name, each["replica"]) for each in due])
    return await _until_available(rig, replicas, workload=name) - began


async def rollouts(run: Run) -> Figures:
    """A replica for each node and a tenth as many, under a budget of 10%, in both forms."""
    figures: Figures = {}
    async with Rig.open(run.kafka, run.nodes) as rig:
        for form in "rollout", "rollout_changes":
            for size, replicas in (
                ("small", max(10, run.nodes // 10)),
                ("large", max(10, run.nodes)),
            ):
                run.say(f"rollouts of {replicas:,} replicas")
                spec = {
                    "workload": f"{form}-{size}",
                    "replicas": replicas,
                    "needs": {"cpu": 1},
                    "max_unavailable": "10%",
                    "changes_only": form != "rollout",
                }
                await _roll(rig, spec, 1)
                times = [await _roll(rig, spec, 2 + turn) for turn in range(_ROLLOUTS)]
                figures[f"{form}_{size}_s"] = median(times)
    return figures
