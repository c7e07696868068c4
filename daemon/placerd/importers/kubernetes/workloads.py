"""A request in the making, and the one that a pod stands for."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from placerd.importers.kubernetes import nodes, resources
from placerd.importers.kubernetes.cluster import Cluster
from placerd.importers.kubernetes.constraints import NAMESPACE, Constraints
from placerd.importers.kubernetes.fields import Quantities
from placerd.importers.kubernetes.objects import Object, Pod
from placerd.importers.kubernetes.pod_spec import NodeAffinity, PodAffinity, PodSpec, Scheduling
from placerd.importers.kubernetes.ports import ports_of
from placerd.importers.kubernetes.reading import Found, Origin
from placerd.model.values import Json

_ATTACHED_VOLUMES = frozenset(
    ("persistentVolumeClaim", "ephemeral", "dataVolume", "awsElasticBlockStore", "azureDisk")
) | {"gcePersistentDisk", "iscsi", "rbd"}
YEAR_S = 365 * 86_400


@dataclass
class Workload:
    name: str
    namespace: str
    origin: Origin
    spec: Scheduling
    labels: dict[str, str]
    requests: Quantities
    count: int | None = 1  # None: one on each node
    fewest: int | None = None
    running_on: list[str | None] = field(default_factory=list)  # by replica number
    priority: int = 0
    preempts: bool = False
    options: Json = field(default_factory=dict)
    is_running: bool = False  # all of it, so that it is only adopted
    pods: dict[int, Pod] = field(default_factory=dict)  # those that it adopts, by replica number
    pace: Json = field(default_factory=dict)  # the fields that say how it is changed
    is_recreated: bool = False

    def differs_from(self, other: "Workload") -> bool:
        """In anything but its count that bears on where it may run."""
        return self._demands() != other._demands()

    def _demands(self) -> tuple[object, ...]:
        spec = self.spec
        rules = spec.node_selector, spec.affinity, spec.topology_spread_constraints
        admission = set(spec.tolerations), spec.priority_class_name, ports_of(spec)
        return self.requests, self.labels, self.options, rules, admission

    def adopting(self, pods: dict[int, "Workload"]) -> "Workload":
        """With these pods as its replicas of those numbers, so that none is booked twice."""
        first, *others = pods.values()
        if any(pod.requests != first.requests for pod in others):
            self.origin.note("that its pods differ in size; each replica needs the most of any")
        shared = {
            k: v for k, v in first.labels.items() if all(p.labels.get(k) == v for p in others)
        }
        return replace(
            self,
            labels=shared | self.labels,
            requests=resources.largest(pod.requests for pod in pods.values()),
            count=len(pods),
            fewest=None,
            running_on=[pods[n].running_on[0] if n in pods else None for n in range(max(pods) + 1)],
            # A template names a priority class, and only its pods have the number.
            priority=self.priority or max(pod.priority for pod in pods.values()),
            is_running=True,
            pods={number: pod for number, each in pods.items() for pod in each.pods.values()},
        )

    def updating(self, running: "Workload") -> "Workload":
        """As the next version of what runs. Like a rollout, it stalls rather than lose replicas."""
        is_same_class = self.spec.priority_class_name == running.spec.priority_class_name
        return replace(
            self,
            fewest=running.count if self.count and self.count > 1 else None,
            priority=self.priority or (running.priority if is_same_class else 0),
        )

    def bound_to_its_nodes(self) -> "Workload":
        """As a daemon, which stops with its node and never moves. Its nodes have admitted it."""
        freed = {"node_affinity": NodeAffinity(), "pod_affinity": PodAffinity()}
        admitted = {
            "node_selector": {},
            "affinity": self.spec.affinity.model_copy(update=freed),
            "topology_spread_constraints": (),
            "tolerations": (),
        }
        return replace(
            self,
            spec=self.spec.model_copy(update=admitted),
            count=None,
            running_on=[],
            options={"nodes": sorted({*filter(None, self.running_on)}), "all_pools": True},
        )

    def request(self, cluster: Cluster) -> Json:
        """Raises Invalid."""
        note, spec = self.origin.note, self.spec
        self._note_losses(cluster)
        taints = cluster.taints if cluster.node_names else None
        ports = cluster.host_ports.labels(ports_of(spec))
        labels = {**self.labels, NAMESPACE: self.namespace, **ports}
        labels |= nodes.toleration_labels(spec.tolerations, taints, note)
        slot = {"pods": 1} if cluster.counts_pods else {}
        request = {
            "type": "workload.place",
            "workload": self.name,
            "replicas": "all" if self.count is None else self.count,
            "needs": resources.amounts(self.requests, note) | slot,
            "labels": dict(sorted(labels.items())),
            **Constraints(cluster, labels, note).fields(spec),
            **self.options,
            **self.pace,
        }
        is_down = self.count is None and cluster.are_down(self.options.get("nodes", ()))
        optional = {
            "changes_only": self.count is None and "nodes" not in self.options,
            "priority": self.priority,
            "preempt": self.preempts,
            "min_replicas": self.fewest,
            "pin": self.running_on[0]
            if len(self.running_on) == self.count == 1
            else self.running_on,
            "wait_s": YEAR_S * is_down,  # or it would be rejected, and unknown when they are back
        }
        return request | {name: value for name, value in optional.items() if value}

    def reports(self) -> Iterator[Json]:
        """That its ready pods have started. A daemon's replicas are numbered by the cell."""
        is_numbered = self.count is not None or len(self.options.get("nodes", ())) == 1
        for number, pod in self.pods.items() if is_numbered and self.is_running else ():
            if pod.status.is_ready:
                replica = {"node": pod.spec.node_name, "workload": self.name, "replica": number}
                yield {"type": "replica.status", **replica, "state": "started"}

    def _note_losses(self, cluster: Cluster) -> None:
        note, spec = self.origin.note, self.spec
        if any(not _ATTACHED_VOLUMES.isdisjoint(volume) for volume in spec.volumes):
            note("where its persistent volumes can be attached")
        if spec.scheduler_name not in ("", "default-scheduler"):
            note(f"the rules of the scheduler {spec.scheduler_name}")
        if isinstance(spec, PodSpec) and spec.runtime_class_name and not spec.overhead:
            note(f"any overhead and scheduling of the runtime class {spec.runtime_class_name}")
        named = filter(None, (*self.running_on, *self.options.get("nodes", ())))
        if cluster.node_names and not cluster.node_names.issuperset(named):
            note("its node, which is not in these files; import that first")
        if self.count and not self.is_running:
            nodes.note_idle_tolerations(spec.tolerations, cluster.closing_taints, note)


def name_of(owner: Object) -> str:
    return owner_name(owner.namespace, owner.kind, owner.metadata.name)


def owner_name(namespace: str, kind: str, name: str) -> str:
    return f"{namespace}/{kind.lower()}/{name}"


def of_pod(found: Found[Pod]) -> Workload:
    pod, spec = found.object, found.object.spec
    return Workload(
        f"{pod.namespace}/{pod.metadata.name}",
        pod.namespace,
        found.origin,
        spec,
        pod.metadata.labels,
        resources.pod_requests(spec, pod.status),
        running_on=[spec.node_name] if spec.node_name else [],
        priority=spec.priority,
        is_running=bool(spec.node_name),
        pods={0: pod} if spec.node_name else {},
    )
