"""The kinds of object that are imported. Operators reuse their names in API groups of their own."""

from placerd.importers.kubernetes.kubevirt import Installation, Instance, Machine
from placerd.importers.kubernetes.objects import (
    Controller,
    DisruptionBudget,
    Job,
    Namespace,
    Node,
    Object,
    Pod,
    PriorityClass,
    ResourceQuota,
)

_CORE = ("",)
_APPS = ("apps", "extensions")
_KUBEVIRT = ("kubevirt.io",)

KINDS: dict[str, tuple[type[Object], tuple[str, ...]]] = {
    "Namespace": (Namespace, _CORE),
    "Node": (Node, _CORE),
    "Pod": (Pod, _CORE),
    "ReplicationController": (Controller, _CORE),
    "ReplicaSet": (Controller, _APPS),
    "Deployment": (Controller, _APPS),
    "StatefulSet": (Controller, _APPS),
    "DaemonSet": (Controller, _APPS),
    "Job": (Job, ("batch",)),
    "PriorityClass": (PriorityClass, ("scheduling.k8s.io",)),
    "ResourceQuota": (ResourceQuota, _CORE),
    "PodDisruptionBudget": (DisruptionBudget, ("policy",)),
    "VirtualMachine": (Machine, _KUBEVIRT),
    "VirtualMachineInstance": (Instance, _KUBEVIRT),
    "KubeVirt": (Installation, _KUBEVIRT),
}


def model_of(api_version: str, kind: str) -> type[Object] | None:
    """An object that gives no `apiVersion` is taken for the well-known one."""
    model, groups = KINDS.get(kind, (None, ()))
    return model if not api_version or api_version.rpartition("/")[0] in groups else None
