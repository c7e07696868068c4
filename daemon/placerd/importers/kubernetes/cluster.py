"""What one pod's request needs to know of all the other objects."""

from collections.abc import Collection

from placerd.importers.kubernetes import nodes
from placerd.importers.kubernetes.kubevirt import Instance, Machine
from placerd.importers.kubernetes.objects import Controller, Namespace, Node, Pod
from placerd.importers.kubernetes.ports import HostPorts
from placerd.importers.kubernetes.reading import Objects

NAMESPACE_NAME = "kubernetes.io/metadata.name"
_TOPOLOGIES = {
    "kubernetes.io/hostname": "node",
    "topology.kubernetes.io/zone": "zone",
    "topology.kubernetes.io/region": "region",
}


class Cluster:
    def __init__(self, objects: Objects, every: list[Node]) -> None:
        self.node_names = {node.metadata.name for node in every}
        self._down = {node.metadata.name for node in every if not nodes.is_ready(node)}
        owners = [each for f in objects.of(Controller) for each in (f.object, f.earlier) if each]
        pods = [found.object.spec for found in objects.of(Pod)]
        self.host_ports = HostPorts([*pods, *(owner.spec.template.spec for owner in owners)])
        self.taints = list(dict.fromkeys(t for n in every for t in nodes.reserving_taints(n)))
        self.closing_taints = list(dict.fromkeys(t for n in every for t in nodes.closed_by(n)))
        self._topologies = {k: t for k, t in _TOPOLOGIES.items() if _divide_alike(every, k, t)}
        # A manifest on its own may be meant for nodes that have no such resource.
        self.counts_pods = (
            any("pods" in node.status.offered for node in every)
            if every
            else any(pod.node_name for pod in pods)
        )
        self.namespaces = {
            meta.name: meta.labels | {NAMESPACE_NAME: meta.name}
            for meta in (found.object.metadata for found in objects.of(Namespace))
        }
        self.lacks_namespaces = not self.namespaces
        for model in (Pod, Controller, Machine, Instance):
            for name in {found.object.namespace for found in objects.of(model)}:
                self.lacks_namespaces |= name not in self.namespaces
                self.namespaces.setdefault(name, {NAMESPACE_NAME: name})

    def are_down(self, names: Collection[str]) -> bool:
        return bool(names) and self._down.issuperset(names)

    def topology(self, key: str) -> str:
        """placerd's own name for a well-known key, unless that would change the domains."""
        return self._topologies.get(key) or nodes.label_key(key)


def _divide_alike(every: list[Node], key: str, topology: str) -> bool:
    pairs = {(node.metadata.labels.get(key), _domain(node, topology)) for node in every}
    theirs, ours = {pair[0] for pair in pairs}, {pair[1] for pair in pairs}
    if theirs == {None}:  # nodes written by hand, without the labels that a kubelet adds
        return topology == "node"
    is_one_to_one = len(theirs) == len(ours) == len(pairs)
    return is_one_to_one and all((a is None) == (b is None) for a, b in pairs)


def _domain(node: Node, topology: str) -> str | None:
    domains = nodes.failure_domains(node) | {"node": node.metadata.name}
    if topology == "zone" and "zone" in domains:
        return f"{domains.get('region', '')}/{domains['zone']}"
    return domains.get(topology)
