"""Pods, and the objects that make pods, as requests."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from placerd.importers.kubernetes import nodes, resources
from placerd.importers.kubernetes.cluster import Cluster
from placerd.importers.kubernetes.constraints import NAMESPACE, Constraints, port_labels
from placerd.importers.kubernetes.fields import Quantities
from placerd.importers.kubernetes.objects import Controller, Object, Pod, VirtualMachine
from placerd.importers.kubernetes.pod_spec import PodSpec, Scheduling, Toleration
from placerd.importers.kubernetes.reading import Found, Origin
from placerd.model.errors import Invalid
from placerd.model.values import Json

_ATTACHED_VOLUMES = frozenset(
    ("persistentVolumeClaim", "ephemeral", "dataVolume", "awsElasticBlockStore", "azureDisk")
) | {"gcePersistentDisk", "iscsi", "rbd"}


@dataclass
class Workload:
    name: str
    namespace: str
    origin: Origin
    spec: Scheduling
    labels: dict[str, str]
    requests: Quantities
    count: int | None = 1  # None: one on each node
    running_on: list[str] = field(default_factory=list)
    options: Json = field(default_factory=dict)

    def adoption(self, request: Json) -> Json:
        """Its `request` cut down to the replicas that already run."""
        kept = {key: value for key, value in request.items() if key != "min_replicas"}
        return {**kept, "replicas": len(self.running_on)}

    def request(self, cluster: Cluster) -> Json:
        note, spec = self.origin.note, self.spec
        self._note_losses(cluster)
        taints = cluster.taints if cluster.node_names else None
        labels = {**self.labels, NAMESPACE: self.namespace, **port_labels(spec)}
        labels |= nodes.toleration_labels(spec.tolerations, taints, note)
        try:
            constraints = Constraints(cluster, labels, note).fields(spec)
        except Invalid as error:
            raise self.origin.failure(error) from None
        slot = {"pods": 1} if cluster.counts_pods else {}
        request = {
            "type": "workload.place",
            "workload": self.name,
            "replicas": "all" if self.count is None else self.count,
            "needs": resources.amounts(self.requests, note) | slot,
            "labels": dict(sorted(labels.items())),
            **constraints,
            **self.options,
        }
        if self.running_on:
            request["pin"] = self.running_on[0] if self.count == 1 else self.running_on
        return self.origin.checked(request)

    def _note_losses(self, cluster: Cluster) -> None:
        note, spec = self.origin.note, self.spec
        if any(not _ATTACHED_VOLUMES.isdisjoint(volume) for volume in spec.volumes):
            note("where its persistent volumes can be attached")
        if spec.scheduler_name != "default-scheduler":
            note(f"the rules of the scheduler {spec.scheduler_name}")
        if spec.priority_class_name:
            note(f"preemption by the priority class {spec.priority_class_name}")
        if isinstance(spec, PodSpec) and spec.runtime_class_name and not spec.overhead:
            note(f"any overhead and scheduling of the runtime class {spec.runtime_class_name}")
        if cluster.node_names and not cluster.node_names.issuperset(self.running_on):
            note("its node, which is not in these files; import that first")
        if self.count is not None and len(self.running_on) < self.count:
            nodes.note_idle_tolerations(spec.tolerations, cluster.closing_taints, note)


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
        options={"priority": spec.priority} if spec.priority else {},
    )


def of_controller(found: Found[Controller]) -> Workload:
    controller, template = found.object, found.object.spec.template
    spec, count = template.spec, controller.spec.replicas
    workload = Workload(
        _name(controller),
        controller.namespace,
        found.origin,
        spec,
        template.metadata.labels,
        resources.pod_requests(spec),
        count,
    )
    if spec.priority:
        workload.options["priority"] = spec.priority
    if spec.node_name:
        workload.options["nodes"] = [spec.node_name]
    if controller.kind == "DaemonSet":
        tolerations = (*spec.tolerations, *_daemon_tolerations(spec))
        return replace(
            workload, count=None, spec=spec.model_copy(update={"tolerations": tolerations})
        )
    if count > 1:
        workload.options["min_replicas"] = 1  # Kubernetes runs as many as fit
    if controller.kind == "Deployment":
        workload.options["on_node_loss"] = "replace"
    return workload


def _daemon_tolerations(spec: PodSpec) -> Iterator[Toleration]:
    """Those that the DaemonSet controller adds to each pod."""
    conditions = ["disk-pressure", "memory-pressure", "pid-pressure"]
    for condition in [*conditions, "network-unavailable"] if spec.host_network else conditions:
        yield Toleration.model_construct(key=f"node.kubernetes.io/{condition}", effect="NoSchedule")


def of_machine(found: Found[VirtualMachine]) -> Workload:
    machine, template = found.object, found.object.spec.template
    found.origin.note("the memory that KubeVirt adds for its launcher, unless that pod is imported")
    is_running = machine.spec.running and machine.spec.run_strategy != "Halted"
    is_migrated = template.spec.eviction_strategy.startswith("LiveMigrate")
    return Workload(
        _name(machine),
        machine.namespace,
        found.origin,
        template.spec,
        template.metadata.labels,
        resources.machine_requests(template.spec.domain),
        count=int(is_running),
        options={"handover": True} if is_migrated else {},
    )


def _name(owner: Object) -> str:
    return f"{owner.namespace}/{owner.kind.lower()}/{owner.metadata.name}"


def owner_name(pod: Pod) -> str | None:
    """The name that the workload of the pod's Deployment or the like has, if it is imported."""
    for owner in pod.metadata.owner_references:
        kind, name = owner.kind.removesuffix("Instance"), owner.name
        if kind == "ReplicaSet" and (version := pod.metadata.labels.get("pod-template-hash")):
            kind, name = "Deployment", name.removesuffix(f"-{version}")
        return f"{pod.namespace}/{kind.lower()}/{name}"
    return None


def absorb(owner: Workload, pods: list[Workload]) -> list[Workload]:
    """Make pods the owner's replicas, so that none is booked twice. Returns those left over."""
    running = sorted((pod for pod in pods if pod.running_on), key=lambda p: (len(p.name), p.name))
    taken = running[: owner.count]
    if not taken:
        return running
    first = taken[0]
    owner.requests = resources.largest(pod.requests for pod in taken)
    if any(pod.requests != first.requests for pod in taken):
        owner.origin.note("that its pods differ in size; each replica needs the most of any")
    shared = {k: v for k, v in first.labels.items() if all(p.labels.get(k) == v for p in taken)}
    owner.labels = shared | owner.labels
    # A template names a priority class, and only its pods have the number.
    if priority := max(pod.options.get("priority", 0) for pod in taken):
        owner.options.setdefault("priority", priority)
    if owner.count is None:
        owner.origin.note("which nodes its pods are on; it takes every node that it selects")
    else:
        owner.running_on = [pod.running_on[0] for pod in taken]
    return running[len(taken) :]
