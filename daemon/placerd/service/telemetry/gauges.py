"""The metrics that are read at each scrape: the daemon's status and, on the leader, the fleet."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from placerd.core.exchange import ChangeStats, SharingStats, Stats, ZoneStats
from placerd.service.telemetry.status import HALTS, OUTAGES, Status

LabelValues = TypeVar("LabelValues", bound=tuple[str, ...])

UNITS = {"cpu": "cpu_cores", "memory": "memory_bytes", "disk": "disk_bytes", "gpu": "gpus"}


class Gauges(Collector):
    def __init__(self, status: Status, most_zones: int) -> None:
        self.stats: Stats | None = None
        self._status = status
        self._most_zones = most_zones

    def collect(self) -> Iterable[Metric]:
        status = self._status
        leads = status.role == "leader"
        yield _gauge("leader", "1 while this daemon leads its cell.", leads)
        yield _gauge("ready", "1 while /readyz succeeds.", status.ready)
        outages = {(each,): each in status.problems for each in OUTAGES}
        yield _gauges("outage", "1 during a fault that is being retried.", outages, "part")
        halts = {(each,): each in status.problems for each in HALTS}
        yield _gauges("halted", "1 while stopped until an operator acts.", halts, "reason")
        # Standbys know the fleet too, but would double every sum.
        if leads and self.stats:
            yield from _fleet(self.stats)
            yield from _changes(self.stats.changes)
            yield from _sharing(self.stats.sharing)
            yield from _zones(_label_zones(self.stats.zones, self._most_zones))


def _fleet(stats: Stats) -> Iterator[Metric]:
    yield _by_state("nodes", "Nodes in each state.", stats.nodes)
    yield _gauges("risks_firing", "Risks that are firing.", stats.risks, "kind", "level")
    yield _gauge("workloads", "Workloads that exist.", stats.workloads)
    yield _gauge("replicas", "Replicas that are placed.", stats.replicas)
    yield _gauge("waiting_requests", "Requests that wait for room.", stats.waiting)
    yield _gauge("rebalance_moves_left", "Of the plan for the fleet.", stats.plan_moves_left)
    yield _gauge("moves_paused", "1 while the policy has pause_moves.", stats.pause_moves)


def _changes(stats: ChangeStats) -> Iterator[Metric]:
    yield _by_state("rollouts", "Rollouts in each state.", stats.rollouts)
    yield _by_state("budgets", "Budgets by whether they allow a disruption.", stats.budgets)
    yield _gauge("unavailable_replicas", "Those under a budget.", stats.unavailable)
    yield _gauge("stopped_replicas", "Replicas that are stopped in place.", stats.stopped)
    yield _gauge("flapping_nodes", "Nodes that are held for flapping.", stats.flapping)


def _sharing(stats: SharingStats) -> Iterator[Metric]:
    yield _by_state("quotas", "Quotas by how their use stands to their limit.", stats.quotas)
    yield _gauge("borrowing_tenants", "Tenants that are over their guarantee.", stats.borrowing)
    yield _gauge("reservations", "Waiting requests that hold room.", stats.reservations)
    yield _gauge("reserved_nodes", "Nodes on which room is held.", stats.reserved_nodes)
    yield _gauge("longest_wait_seconds", "The oldest waiting request's age.", stats.longest_wait_s)


def _label_zones(zones: Mapping[str | None, ZoneStats], most: int) -> dict[str, list[ZoneStats]]:
    """Give the largest zones a label of their own, so that senders cannot add series at will."""
    labelled = defaultdict(list)
    largest_first = sorted(zones.items(), key=lambda zone: (-zone[1].nodes, zone[0] or ""))
    for rank, (name, zone) in enumerate(largest_first):
        labelled[(name or "none") if rank < most else "other"].append(zone)
    return labelled


def _zones(labelled: Mapping[str, list[ZoneStats]]) -> Iterator[Metric]:
    sums: dict[tuple[str, str], dict[tuple[str, ...], float]] = defaultdict(dict)
    for label, zones in labelled.items():
        for zone in zones:
            for name, meaning, value in _figures(zone):
                series = sums[name, meaning]
                series[label,] = series.get((label,), 0) + value
    for (name, meaning), series in sums.items():
        yield _gauges(f"zone_{name}", meaning, series, "zone")


def _figures(zone: ZoneStats) -> Iterator[tuple[str, str, float]]:
    yield "nodes", "Nodes in the zone.", zone.nodes
    yield "online_nodes", "Online nodes in the zone.", zone.online_nodes
    yield "replicas", "Replicas in the zone.", zone.replicas
    yield "free_gpus", "GPU that new replicas could be given.", zone.free_gpus
    yield "stranded_gpus", "Free GPU that a typical replica could not use.", zone.stranded_gpus
    yield "unhealthy_gpus", "Cards that are unhealthy, or held and gone.", zone.unhealthy_gpus
    for resource, unit in UNITS.items():
        allocatable = zone.allocatable.get(resource, 0)
        yield f"allocatable_{unit}", f"Allocatable {resource} in the zone.", allocatable
        yield f"used_{unit}", f"The zone's {resource} in use.", zone.used.get(resource, 0)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return _gauges(name, meaning, {(): value})


def _by_state(name: str, meaning: str, counts: Mapping[str, int]) -> Metric:
    return _gauges(name, meaning, {(state,): count for state, count in counts.items()}, "state")


def _gauges(name: str, meaning: str, series: Mapping[LabelValues, float], *labels: str) -> Metric:
    family = GaugeMetricFamily(f"placerd_{name}", meaning, labels=labels)
    for values, value in series.items():
        family.add_metric(values, value)
    return family
