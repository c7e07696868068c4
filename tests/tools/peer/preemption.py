"""The real kube-scheduler on the fleet and the requests of the `preemption` benchmark."""

import json
from collections import Counter
from itertools import count

from placerd.bench import sharing_shapes as shapes
from placerd.bench.shapes import cores_of
from placerd.bench.sharing import urgent_requests
from tests.tools.peer import kube


def _pod(job, **fields):
    size = {"cpu": f"{job.millicores}m", "memory": str(job.memory)}
    container = {"name": "c", "image": "none", "resources": {"requests": size}}
    spec = {"containers": [container], **kube.with_priority(job.priority), **fields}
    return {"metadata": {"name": f"p{job.number}", "labels": {"group": job.group}}, "spec": spec}


def _check(cluster, jobs):
    """Fail unless every urgent pod is bound, and no node is overbooked."""
    used, urgent = Counter(), 0
    for pod in json.loads(cluster.get(f"{kube.PODS}?fieldSelector=spec.nodeName!%3D"))["items"]:
        job = jobs[int(pod["metadata"]["name"][1:])]
        used[int(pod["spec"]["nodeName"][1:])] += job.millicores
        urgent += job.preempts
    is_overbooked = any(millicores > 1000 * cores_of(node) for node, millicores in used.items())
    if is_overbooked or urgent != sum(job.preempts for job in jobs):
        raise RuntimeError(f"{urgent} urgent pods are bound; overbooked: {is_overbooked}")


def measure(programs, nodes):
    """It drains a backlog, timed from when its first victim is gone until its last binding."""
    numbers = count()
    homes = [node for node in range(nodes) for _ in range(shapes.residents_on(node))]
    residents = [shapes.resident(next(numbers)) for _ in homes]
    urgent = [shapes.urgent(next(numbers)) for _ in range(urgent_requests(nodes))]
    priorities = *shapes.RESIDENT_PRIORITIES, shapes.URGENT_PRIORITY
    with kube.cluster(programs) as cluster:
        cluster.create(kube.PRIORITY_CLASSES, [*map(kube.priority_class, priorities)])
        cluster.create(kube.NODES, [*map(kube.node, range(nodes))])
        bound = [_pod(job, nodeName=f"n{home}") for job, home in zip(residents, homes, strict=True)]
        cluster.create(kube.PODS, [*bound, *map(_pod, urgent)])
        version = json.loads(cluster.get(f"{kube.PODS}?limit=1"))["metadata"]["resourceVersion"]
        cluster.start_scheduler()
        times = {b"ADDED": [], b"MODIFIED": [], b"DELETED": []}
        for kind, at in cluster.bound_pod_events(int(version)):
            times[kind].append(at)
            if len(times[b"ADDED"]) == len(urgent):
                break
        _check(cluster, residents + urgent)
    seconds = times[b"ADDED"][-1] - times[b"DELETED"][0]
    return {"pods_per_s": len(urgent) / seconds, "victims": len(times[b"DELETED"])}
