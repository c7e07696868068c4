"""Kubernetes objects as events. docs/migrating.md has the mapping."""

from collections.abc import Iterator, Sequence

from placerd.importers.common import Skip, Source, checked
from placerd.importers.kubernetes import nodes
from placerd.importers.kubernetes.cluster import Cluster
from placerd.importers.kubernetes.objects import Node
from placerd.importers.kubernetes.ownership import workloads_of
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
    # Daemons come before the cordons, as they run on cordoned nodes too.
    early = [each for each in workloads if each.is_running or each.count is None]
    early.sort(key=lambda each: (not each.is_running, each.count is None))
    yield from _requests(early, cluster)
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


def _requests(workloads: list[Workload], cluster: Cluster) -> Iterator[Json]:
    for workload in workloads:
        with workload.origin.leaving_out("its request"):
            yield checked(workload.request(cluster))
