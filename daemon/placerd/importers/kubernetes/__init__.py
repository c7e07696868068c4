"""Kubernetes objects as events. docs/migrating.md has the mapping."""

from collections.abc import Iterator, Sequence

from placerd.importers.common import Skip, Source, checked
from placerd.importers.kubernetes import nodes
from placerd.importers.kubernetes.budgets import budgets_of
from placerd.importers.kubernetes.cluster import Cluster
from placerd.importers.kubernetes.objects import (
    DisruptionBudget,
    Node,
    PriorityClass,
    ResourceQuota,
)
from placerd.importers.kubernetes.ownership import alive, workloads_of
from placerd.importers.kubernetes.priorities import rank
from placerd.importers.kubernetes.quotas import quotas_of
from placerd.importers.kubernetes.reading import Objects
from placerd.importers.kubernetes.workloads import Workload
from placerd.model.values import Json


def convert(sources: Sequence[Source], skip: Skip) -> list[Json]:
    objects = Objects(sources)
    events = list(_events(objects))
    objects.report_losses(skip)
    return events


def _events(objects: Objects) -> Iterator[Json]:
    """What runs is adopted before anything new can take its room."""
    beats = list(_heartbeats(objects))
    cluster = Cluster(objects, [node for node, _ in beats])
    if beats:
        yield nodes.BASE_POOL
    yield from map(nodes.pool, cluster.taints)
    yield from (heartbeat for _, heartbeat in beats)
    workloads = workloads_of(objects)
    rank(workloads, alive(objects, PriorityClass))
    yield from budgets_of(alive(objects, DisruptionBudget), workloads)
    running = [each for each in workloads if each.is_running]
    adoptions = list(_requests(sorted(running, key=lambda each: each.count is None), cluster))
    yield from adoptions
    yield from _reports(workloads, adoptions, [heartbeat for _, heartbeat in beats])
    yield from quotas_of(alive(objects, ResourceQuota))  # only now, so that they refuse no adoption
    # Daemons come before the cordons, as they run on cordoned nodes too.
    daemons = [each for each in workloads if not each.is_running and each.count is None]
    yield from _requests(daemons, cluster)
    for node, _ in beats:
        if nodes.is_cordoned(node):
            yield {"type": "node.cordon", "node": node.metadata.name}
    new = [each for each in workloads if not each.is_running and each.count is not None]
    yield from _requests(sorted(new, key=lambda each: -each.priority), cluster)


def _heartbeats(objects: Objects) -> Iterator[tuple[Node, Json]]:
    for found in objects.of(Node):
        with found.origin.leaving_out("the node"):
            for taint in nodes.reserving_taints(found.object):
                checked(nodes.pool(taint))
            yield found.object, checked(nodes.heartbeat(found.object, found.origin.note))


def _reports(workloads: list[Workload], adoptions: list[Json], beats: list[Json]) -> list[Json]:
    """Without them nothing would be available, and every budget would be spent."""
    adopted = {request["workload"] for request in adoptions}
    reports = [report for each in workloads if each.name in adopted for report in each.reports()]
    # A report that came after an update would pass for one about the new revision. `apply` waits
    # for a heartbeat to be taken, and a node's heartbeats stay in order with its reports.
    changed = {each.name for each in workloads if not each.is_running}
    awaited = {report["node"] for report in reports if report["workload"] in changed}
    return reports + [beat for beat in beats if beat["node"] in awaited]


def _requests(workloads: list[Workload], cluster: Cluster) -> Iterator[Json]:
    for workload in workloads:
        with workload.origin.leaving_out("its request"):
            yield checked(workload.request(cluster))
