"""Which pods belong to which object, and the workloads that they make together."""

from collections import defaultdict
from dataclasses import replace
from typing import TypeVar

from placerd.importers.kubernetes import controllers, jobs, machines
from placerd.importers.kubernetes.kinds import model_of
from placerd.importers.kubernetes.kubevirt import Installation, Instance, Machine, Ratios
from placerd.importers.kubernetes.objects import Controller, Job, Object, Pod
from placerd.importers.kubernetes.reading import REPLACED, Found, Objects
from placerd.importers.kubernetes.workloads import Workload, name_of, of_pod, owner_name

T = TypeVar("T", bound=Object)
Owned = dict[str, list[Found[Pod]]]

_MIRROR = "kubernetes.io/config.mirror"


def workloads_of(objects: Objects) -> list[Workload]:
    """A workload comes twice if something runs and more, or something else, is asked for."""
    alone: list[Workload] = []
    owned: Owned = defaultdict(list)
    for pod in alive(objects, Pod):
        if _is_static(pod.object):
            alone.append(of_pod(pod).bound_to_its_nodes())
        else:
            owned[_owner_of(pod.object)].append(pod)
    owners = [*_of_controllers(objects, owned), *_of_machines(objects, owned)]
    for name, pods in owned.items():
        if "/daemonset/" in name:
            alone += _of_daemon_pods(name, pods)
        else:
            alone += jobs.of_its_pods(pods) if "/job/" in name else map(of_pod, pods)
    return alone + owners


def _of_daemon_pods(name: str, pods: list[Found[Pod]]) -> list[Workload]:
    """Those of a DaemonSet that is not imported."""
    for pod in pods:
        if not pod.object.spec.node_name:
            pod.origin.note("a daemon that has no node yet; import its DaemonSet too")
    running = dict(enumerate(map(of_pod, _with_nodes(pods))))
    if not running:
        return []
    return [replace(running[0], name=name, labels={}).adopting(running).bound_to_its_nodes()]


def alive(objects: Objects, model: type[T]) -> list[Found[T]]:
    kept = []
    for found in objects.of(model):
        each = found.object
        if isinstance(each, Pod | Instance) and each.status.phase in ("Succeeded", "Failed"):
            found.origin.note(f"a {'pod' if model is Pod else 'machine'} that has finished")
        elif each.metadata.deletion_timestamp:
            found.origin.note("an object that is being deleted")
        else:
            kept.append(found)
    return kept


def _is_static(pod: Pod) -> bool:
    """Its kubelet starts it from a file."""
    owner = pod.metadata.controller
    is_mirror = _MIRROR in pod.metadata.annotations or (owner is not None and owner.kind == "Node")
    return is_mirror and bool(pod.spec.node_name)


def _owner_of(owned: Object) -> str:
    """The name that its owner's workload has, if that is imported."""
    owner = owned.metadata.controller
    if owner is None:
        return ""
    kind, name = owner.kind, owner.name
    if model_of(owner.api_version, kind) is None:  # an operator's kind may share only the name
        return owner_name(owned.namespace, kind, f"{name}.{owner.api_version.partition('/')[0]}")
    if kind == "ReplicaSet" and (version := owned.metadata.labels.get("pod-template-hash")):
        kind, name = "Deployment", name.removesuffix(f"-{version}")
    return owner_name(owned.namespace, kind, name)


def _with_nodes(pods: list[Found[Pod]]) -> list[Found[Pod]]:
    return [pod for pod in pods if pod.object.spec.node_name]


def _take(owned: Owned, name: str, owner: Found[T]) -> list[Found[Pod]]:
    """Those with no node yet are left to their owner's count."""
    pods = _with_nodes(owned.pop(name, []))
    if owner.earlier and not (pods or owner.earlier.metadata.uid):
        owner.origin.note(REPLACED)
    return pods


def _of_controllers(objects: Objects, owned: Owned) -> list[Workload]:
    every = alive(objects, Controller)
    names = {name_of(found.object) for found in every}
    workloads = []
    for found in every:
        controller = found.object
        has_hash = "pod-template-hash" in controller.metadata.labels
        if isinstance(controller, Job):
            workloads += jobs.of_job(found, controller, _take(owned, name_of(controller), found))
        elif controller.kind != "ReplicaSet" or not has_hash:
            workloads += controllers.of_controller(found, _take(owned, name_of(controller), found))
        elif _owner_of(controller) not in names:
            found.origin.note("one version of a Deployment or the like that is not imported")
    return workloads


def _of_machines(objects: Objects, owned: Owned) -> list[Workload]:
    settings = (found.object.spec.configuration for found in objects.of(Installation))
    ratios = next((each.developer_configuration for each in settings), Ratios())
    instances = {name_of(found.object): found for found in alive(objects, Instance)}
    workloads = []
    for found in alive(objects, Machine):
        machine = found.object
        name = owner_name(machine.namespace, "VirtualMachineInstance", machine.metadata.name)
        pods = _take(owned, name, found)
        workloads += machines.of_machine(found, instances.pop(name, None), pods, ratios)
    for name, instance in instances.items():
        workloads += machines.of_instance(instance, _take(owned, name, instance), ratios)
    return workloads
