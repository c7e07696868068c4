"""What is measured. Each scenario adds named figures to one dict."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from statistics import median, quantiles
from time import perf_counter
from typing import Any, NamedTuple

from placerd.bench import shapes
from placerd.bench.audit import AuditFailed
from placerd.bench.rig import HEARTBEAT_EVERY_S, Rig
from placerd.bench.shapes import Job, Mix
from placerd.local import KafkaServer

Figures = dict[str, Any]

_READINGS_PER_S = 2000
_FULLNESS = 0.85
_PROBES = 500
_PACED_S = 20  # long enough to meet checkpoints and a survey
_OUTAGE_REQUESTS_PER_S = 200
_JOINS = 21
_MIB = 1 << 20


class Run(NamedTuple):
    kafka: KafkaServer
    nodes: int
    say: Callable[[str], None]
    soak_s: float = 600
    rounds: int = 7
    latency_rounds: int = 3

    @property
    def requests(self) -> int:
        """How many requests one rate is measured over: as many as the peer's backlog."""
        return self.nodes


async def rate_of(
    rig: Rig, mix: Mix, how_many: int, outcome: str = "placed", readings_per_s: float = 0
) -> float:
    before = rig.audit.outcomes[outcome]
    rate = await rig.flood([job.place() for job in rig.jobs(mix, how_many)], readings_per_s)
    if rig.audit.outcomes[outcome] - before != how_many:
        raise AuditFailed(f"not all of {how_many:,} {mix.__name__} requests were {outcome}")
    return rate


def _percentiles_ms(seconds: list[float]) -> dict[str, float]:
    cuts = quantiles(seconds, n=100, method="inclusive")
    return {"p50": 1000 * cuts[49], "p99": 1000 * cuts[98], "max": 1000 * max(seconds)}


async def mixes(run: Run) -> Figures:
    """The rate of each kind of request, in turns so that drift touches all alike; then latency."""
    kinds = {
        "readings": (shapes.plain, _READINGS_PER_S),
        "plain": (shapes.plain, 0),
        "all_different": (shapes.all_different, 0),
        "spread": (shapes.spread, 0),
        "anti": (shapes.anti, 0),
    }
    rates: dict[str, list[float]] = {name: [] for name in kinds}
    async with Rig.open(run.kafka, run.nodes) as rig:
        await rig.fill(shapes.plain, 2 * run.requests)  # also warms up the broker
        for round_ in range(1, run.rounds + 1):
            run.say(f"rates at {run.nodes:,} nodes, round {round_} of {run.rounds}")
            for name, (mix, per_s) in kinds.items():
                rates[name].append(await rate_of(rig, mix, run.requests, readings_per_s=per_s))
    figures: Figures = {f"{name}_per_s": median(values) for name, values in rates.items()}
    rounds = []
    for round_ in range(1, run.latency_rounds + 1):
        run.say(f"latency, round {round_} of {run.latency_rounds}")
        rounds.append(await _latency(run))
    for name in rounds[0]:
        figures[name] = {
            cut: pick(each[name][cut] for each in rounds)
            for cut, pick in (("p50", median), ("p99", median), ("max", max))
        }
    return figures | {"latency_rounds": rounds}


async def _latency(run: Run) -> Figures:
    """One request at a time, and then half of the rate that this cell has just shown."""
    async with Rig.open(run.kafka, run.nodes) as rig:
        await rig.fill(shapes.plain, run.nodes)
        probes = [job.place() for job in rig.jobs(shapes.plain, min(_PROBES, run.requests))]
        idle = await rig.one_at_a_time(probes)
        half = median([await rate_of(rig, shapes.plain, run.requests) for _ in range(3)]) / 2
        jobs = rig.jobs(shapes.plain, min(round(half * _PACED_S), 20 * run.requests))
        paced = await rig.paced([job.place() for job in jobs], half)
    return {"idle_ms": _percentiles_ms(idle), "paced_ms": _percentiles_ms(paced)}


async def beside_plain(
    run: Run, rig: Rig, name: str, measure: Callable[[], Awaitable[float]]
) -> Figures:
    """A rate, and the plain rate of a new cell, in turns so that drift touches both alike."""
    own, plain = [], []
    async with Rig.open(run.kafka, run.nodes) as other:
        await other.fill(shapes.plain, run.requests)
        for _ in range(2 * run.rounds):
            own.append(await measure())
            rig.is_resting = rig.nodes > other.nodes  # or its many heartbeats would slow the other
            plain.append(await rate_of(other, shapes.plain, run.requests))
            rig.is_resting = False
    return {f"{name}_per_s": median(own), f"{name}_base_per_s": median(plain)}


async def _churn(rig: Rig, held: deque[Job], how_many: int) -> float:
    """Release the oldest and place a new one, in turn."""
    old = [held.popleft() for _ in range(how_many // 2)]
    new = rig.jobs(shapes.plain, len(old))
    rig.audit.expect(old, "end")
    held += new
    pairs = zip(old, new, strict=True)
    return await rig.flood(
        [event for gone, job in pairs for event in (gone.release(), job.place())]
    )


async def fullness(run: Run) -> Figures:
    """Churn on a fleet that is 85% full, then rejections from one that is full."""
    async with Rig.open(run.kafka, run.nodes) as rig:
        run.say("filling the fleet to 85%")
        capacity = shapes.jobs_to_fill(run.nodes)
        held = deque(await rig.fill(shapes.plain, round(capacity * _FULLNESS)))
        figures = await beside_plain(run, rig, "churn", lambda: _churn(rig, held, run.requests))
        run.say("filling the rest")
        while not rig.audit.outcomes["rejected"]:
            await rig.fill(shapes.plain, max(1, run.nodes // 2))
        while (placed := rig.audit.outcomes["placed"]) and await rig.fill(shapes.too_large, 100):
            if rig.audit.outcomes["placed"] == placed:
                break
        rig.audit.without_hints = 0
        figures |= await beside_plain(
            run, rig, "rejected", lambda: rate_of(rig, shapes.too_large, run.requests, "rejected")
        )
        if rig.audit.without_hints:
            raise AuditFailed(f"{rig.audit.without_hints:,} rejections have no hint")
    return figures


async def _memory(rig: Rig, seconds: int) -> Figures:
    """The daemon's peak, and that with a survey's snapshot if one was seen."""
    alone, together = [], []
    for _ in range(10 * seconds):
        alone.append(rig.daemon.resident_bytes())
        if snapshot := rig.daemon.snapshot_bytes():
            together.append(alone[-1] + snapshot)
        await asyncio.sleep(0.1)
    peaks = {"daemon_mib": alone, "with_snapshot_mib": together}
    return {name: max(samples) / _MIB for name, samples in peaks.items() if samples}


async def large(run: Run) -> Figures:
    """Twenty times the nodes, with ten replicas on each."""
    nodes = 20 * run.nodes
    async with Rig.open(run.kafka, nodes) as rig:
        run.say(f"placing {10 * nodes:,} replicas on {nodes:,} nodes")
        await rig.fill(shapes.plain, 10 * nodes)
        figures = await _memory(rig, seconds=min(25, nodes // 200 + 1))
        figures["redis_mib"] = await rig.redis_bytes() / _MIB
        figures |= await beside_plain(
            run, rig, "large", lambda: rate_of(rig, shapes.plain, run.requests)
        )
        run.say("a cold start, and a takeover")
        started, standby = perf_counter(), rig.start_daemon()
        await standby.until("standby")
        figures["cold_start_s"] = perf_counter() - started
        rig.daemon.child.process.terminate()
        started = perf_counter()
        rig.daemon = standby
        await rig.until_next_answer()
        figures["takeover_s"] = perf_counter() - started
        figures["large_healing_s"] = await _healing_s(run, rig)
        figures["large_cold_healing_s"] = await _healing_s(run, rig, is_cold=True)
        return figures | await _everywhere(run, rig)


async def _everywhere(run: Run, rig: Rig) -> Figures:
    """A workload for every node, and how soon it follows one that joins."""
    run.say("placing a replica on every node, and adding nodes")
    async with rig.client() as client:
        started = perf_counter()
        with rig.daemon.timing_health_checks() as gaps:
            first = await client.place("agent", replicas="all", changes_only=True)
            placing_s = perf_counter() - started
        waits = []
        async with aclosing(client.decisions(after=first.seq, changes=True)) as changes:
            for number in range(1, _JOINS + 1):
                started = perf_counter()
                await client.heartbeat(f"late{number}", capacity={"cpu": 8, "memory": "8Gi"})
                change = await anext(changes)
                waits.append(perf_counter() - started)
                if change.raw["count"] != rig.nodes + number:
                    raise AuditFailed(f"the agent has {change.raw['count']:,} replicas")
    return {
        "agent_s": placing_s,
        "agent_hold_ms": 1000 * max(gaps),
        "join_ms": 1000 * median(waits),
    }


async def _healing_s(run: Run, rig: Rig, is_cold: bool = False) -> float:
    """From emptying Redis to the next answer. If `is_cold`, the daemon is lost with it."""
    run.say("emptying Redis")
    started = perf_counter()
    if is_cold:
        rig.daemon.child.kill()
        rig.daemon = rig.start_daemon()
    await rig.empty_redis()
    await rig.until_next_answer()
    return perf_counter() - started


async def takeover(run: Run) -> Figures:
    """The worst of three kills of the leader, and losses of Redis, with ten replicas a node."""
    async with Rig.open(run.kafka, run.nodes) as rig:
        run.say(f"placing {10 * run.nodes:,} replicas")
        await rig.fill(shapes.plain, 10 * run.nodes)
        waits = []
        for _ in range(3):
            run.say("killing the leader")
            standby = rig.start_daemon()
            await standby.until("standby")
            started = perf_counter()
            rig.daemon.child.kill()
            rig.daemon = standby
            await rig.until_next_answer()
            waits.append(perf_counter() - started)
        return {
            "killed_takeover_s": max(waits),
            "healing_s": max([await _healing_s(run, rig) for _ in range(3)]),
            "cold_healing_s": await _healing_s(run, rig, is_cold=True),
        }


async def outage(run: Run) -> Figures:
    """A zone goes dark and its replicas are replaced, while requests keep coming."""
    async with Rig.open(run.kafka, run.nodes) as rig:
        run.say(f"placing {30 * run.nodes:,} replicas")
        await rig.fill(shapes.replaced, 30 * run.nodes)
        policy = {"heartbeat_timeout_s": 2 * HEARTBEAT_EVERY_S, "replace_after_s": 2}
        await rig.command(type="policy.set", policy=policy)
        run.say("losing a zone")
        rig.is_silent = lambda node: node % shapes.ZONES == 0
        with rig.daemon.timing_health_checks() as gaps:
            waits = await _until_zone_is_empty(rig)
        return {
            "outage_ms": _percentiles_ms(waits),
            "outage_moves": rig.audit.moves,
            "outage_hold_ms": 1000 * max(gaps),
        }


async def _until_zone_is_empty(rig: Rig) -> list[float]:
    waits: list[float] = []
    while rig.audit.held_in_zone(0):
        if len(waits) > 600 * _OUTAGE_REQUESTS_PER_S:
            raise AuditFailed("the lost zone's replicas were not replaced in ten minutes")
        jobs = rig.jobs(shapes.replaced, 5 * _OUTAGE_REQUESTS_PER_S)
        waits += await rig.paced([job.place() for job in jobs], _OUTAGE_REQUESTS_PER_S)
    return waits


async def soak(run: Run) -> Figures:
    """Memory under churn: seconds, then the daemon's and Redis's MiB."""
    async with Rig.open(run.kafka, run.nodes) as rig:
        held = deque(await rig.fill(shapes.plain, 10 * run.nodes))
        run.say(f"churning for {run.soak_s:g} s")
        started, samples = perf_counter(), list[tuple[float, float, float]]()
        while not samples or samples[-1][0] < run.soak_s:
            await _churn(rig, held, 10 * run.requests)
            daemon_mib = rig.daemon.resident_bytes() / _MIB
            samples.append((perf_counter() - started, daemon_mib, await rig.redis_bytes() / _MIB))
        return {"soak": samples, "soak_requests": rig.audit.outcomes.total()}
