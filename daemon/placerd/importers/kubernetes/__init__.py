"""Kubernetes objects as events. docs/migrating.md has the mapping."""

from collections.abc import Iterator, Sequence

from placerd.importers.common import Skip, Source
from placerd.importers.kubernetes import nodes, workloads
from placerd.importers.kubernetes.cluster import Cluster
from placerd.importers.kubernetes.objects import Controller, Node, Pod, VirtualMachine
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
    cluster = Cluster(objects)
    if cluster.node_names:
        yield nodes.BASE_POOL
    yield from map(nodes.pool, cluster.taints)
    for found in objects.of(Node):
        yield found.origin.checked(nodes.heartbeat(found.object, found.origin.note))
    requests = [(workload, workload.request(cluster)) for workload in _workloads(objects)]
    yield from (workload.adoption(request) for workload, request in requests if workload.running_on)
    # Daemons come before the cordons, as they run on cordoned nodes too.
    yield from (request for workload, request in requests if workload.count is None)
    for found in objects.of(Node):
        if nodes.is_cordoned(found.object):
            yield {"type": "node.cordon", "node": found.object.metadata.name}
    new = [request for workload, request in requests if _has_more_to_place(workload)]
    yield from sorted(new, key=lambda request: -request.get("priority", 0))


def _has_more_to_place(workload: Workload) -> bool:
    running = len(workload.running_on)
    return workload.count is not None and (not running or running < workload.count)


def _workloads(objects: Objects) -> list[Workload]:
    owners = [
        *map(workloads.of_controller, objects.of(Controller)),
        *map(workloads.of_machine, objects.of(VirtualMachine)),
    ]
    owned: dict[str | None, list[Workload]] = {owner.name: [] for owner in owners}
    alone: list[Workload] = []
    for found in objects.of(Pod):
        if found.object.status.phase in ("Succeeded", "Failed"):
            found.origin.note("a pod that has finished")
        else:
            owned.get(workloads.owner_name(found.object), alone).append(workloads.of_pod(found))
    for owner in owners:
        alone += workloads.absorb(owner, owned[owner.name])
    return alone + owners
