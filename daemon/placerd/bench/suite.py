"""Running scenarios on local servers, and laying out their figures."""

from collections.abc import Callable, Coroutine, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvloop

from placerd.bench import changes, scenarios, sharing
from placerd.bench.assignments import assignments
from placerd.bench.gangs import gangs
from placerd.bench.lookups import lookups
from placerd.bench.queues import queues
from placerd.bench.scenarios import Figures, Run
from placerd.local import KafkaServer

Scenario = Callable[[Run], Coroutine[Any, Any, Figures]]

SCENARIOS: dict[str, Scenario] = {
    "mixes": scenarios.mixes,
    "fullness": scenarios.fullness,
    "reports": changes.reports,
    "rollouts": changes.rollouts,
    "assignments": assignments,
    "preemption": sharing.preemption,
    "quotas": sharing.quotas,
    "queues": queues,
    "gangs": gangs,
    "lookups": lookups,
    "outage": scenarios.outage,
    "takeover": scenarios.takeover,
    "large": scenarios.large,
    "soak": scenarios.soak,
}

_RATES = {
    "plain": "Plain, 20 sizes",
    "spread": "Zone spread by group label",
    "anti": "Host anti-affinity by group label",
    "all_different": "Every request a different size",
    "readings": "Plain, beside 2,000 new readings a second",
    "reports": "Plain, with a `started` report for each",
    "assignments": "Plain, onto nodes that all wait for assignments",
    "quotas": "Plain, under 100 quotas",
    "churn": "Place and release, 85% full",
    "rejected": "Full, all rejected with hints",
    "large": "Plain, on twenty times the nodes",
}
_LATENCIES = {
    "idle_ms": "One request at a time",
    "paced_ms": "At half of the plain rate",
    "outage_ms": "While a zone is lost and replaced",
}
_OTHERS = {
    "rollout_small_s": ("A rollout of a replica for each tenth node", "s"),
    "rollout_large_s": ("  ten times as many", "s"),
    "rollout_changes_small_s": ("The same with changes_only", "s"),
    "rollout_changes_large_s": ("  ten times as many", "s"),
    "assignments_mib": ("A waiting call for each node: more memory", "MiB"),
    "assignments_told_s": ("  from a flood's last decision until all are told", "s"),
    "preempting_per_s": ("Full, every request preempts", "a second"),
    "full_few_us": ("Engine: a release on a full fleet, with a queue", "µs"),
    "full_many_us": ("  ten times the queue", "µs"),
    "limited_few_us": ("The same with every tenant at its limit", "µs"),
    "limited_many_us": ("  ten times the queue", "µs"),
    "gang_in_rack": ("Engine: a gang within a rack", "plain decisions"),
    "gang_in_zone": ("  within a zone", "plain decisions"),
    "outage_moves": ("  replicas replaced", ""),
    "outage_hold_ms": ("  longest hold of the loop, at most", "ms"),
    "killed_takeover_s": ("SIGKILL to the standby's first answer, at worst", "s"),
    "healing_s": ("Emptied Redis to the next answer, at worst", "s"),
    "cold_healing_s": ("  with the daemon lost too", "s"),
    "daemon_mib": ("Large: the daemon's memory", "MiB"),
    "with_snapshot_mib": ("Large: with a survey's snapshot", "MiB"),
    "redis_mib": ("Large: Redis's memory", "MiB"),
    "cold_start_s": ("Large: cold start", "s"),
    "takeover_s": ("Large: SIGTERM to the standby's first answer", "s"),
    "large_healing_s": ("Large: emptied Redis to the next answer", "s"),
    "large_cold_healing_s": ("  with the daemon lost too", "s"),
    "agent_s": ("Large: a replica on every node", "s"),
    "agent_hold_ms": ("  longest wait for /healthz meanwhile", "ms"),
    "join_ms": ("  a new node to its replica, median", "ms"),
}


def measure(
    chosen: Iterable[Scenario], nodes: int, say: Callable[[str], None], soak_s: float
) -> Figures:
    figures: Figures = {"nodes": nodes}
    say("starting Kafka")
    with TemporaryDirectory(prefix="placerd-") as folder, KafkaServer(Path(folder)) as kafka:
        for scenario in chosen:
            figures |= uvloop.run(scenario(Run(kafka, nodes, say, soak_s)))
    return figures


def rows(figures: Figures) -> Iterator[tuple[str, str, str]]:
    """What was measured, its figure, and that against another figure of the same run."""
    for name, what in _RATES.items():
        if rate := figures.get(f"{name}_per_s"):
            plain = figures.get(f"{name}_base_per_s") or figures["plain_per_s"]
            share = "" if name == "plain" else f"{rate / plain:.0%} of plain"
            yield what, f"{rate:,.0f} a second", share
    for name, what in _LATENCIES.items():
        if ms := figures.get(name):
            yield (
                what,
                f"p50 {ms['p50']:.1f}, p99 {ms['p99']:.1f} ms",
                f"longest {ms['max']:.0f} ms",
            )
    for name, (what, unit) in _OTHERS.items():
        if name in figures:
            yield what, f"{figures[name]:,.{2 * (unit == 's')}f} {unit}", ""
    if few := figures.get("few_replicas_us"):
        many = figures["many_replicas_us"]
        yield "Engine, with 100 times the replicas", f"{many:.0f} µs", f"{many / few:.2f} times"
    samples = figures.get("soak", [])
    for seconds, daemon_mib, redis_mib in samples[:: -max(1, len(samples) // 5)][::-1]:
        yield (
            f"After {seconds:.0f} s of churn",
            f"daemon {daemon_mib:.0f} MiB",
            f"Redis {redis_mib:.0f} MiB",
        )
