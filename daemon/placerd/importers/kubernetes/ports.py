"""Host ports, as labels and as anti-affinity to those labels."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b

from placerd.importers.kubernetes.pod_spec import PodSpec, Scheduling
from placerd.model.values import Json, encoded

Ports = dict[str, str]
"""The address that a pod listens on, by the label of each port."""

_ANY_ADDRESS = "0.0.0.0"
_RANGE = "host-ports"
_MOST_SINGLE_PORTS = 32  # each takes one of a request's few affinity entries


def ports_of(spec: Scheduling) -> Ports:
    if not isinstance(spec, PodSpec):
        return {}
    ports: Ports = {}
    for container in (*spec.containers, *(c for c in spec.init_containers if c.is_sidecar)):
        for port in container.ports:
            if number := port.host_port or (spec.host_network and port.container_port):
                key = f"host-port/{number}/{port.protocol or 'TCP'}"
                address = port.host_ip or _ANY_ADDRESS
                ports[key] = address if ports.get(key, address) == address else _ANY_ADDRESS
    return ports


class HostPorts:
    """A long range of ports is one label, which all imported pods that clash with it avoid."""

    def __init__(self, specs: Iterable[Scheduling]) -> None:
        self._ranges = {_name(ports): ports for ports in map(ports_of, specs) if _is_range(ports)}

    def labels(self, ports: Ports) -> dict[str, str]:
        return {_RANGE: _name(ports)} if _is_range(ports) else ports

    def affinity(self, ports: Ports) -> Iterator[Json]:
        if not _is_range(ports):
            for key, address in ports.items():
                yield _avoiding(key, [] if address == _ANY_ADDRESS else [address, _ANY_ADDRESS])
        if clashing := [name for name, held in self._ranges.items() if _clash(ports, held)]:
            yield _avoiding(_RANGE, sorted(clashing))


def _is_range(ports: Ports) -> bool:
    return len(ports) > _MOST_SINGLE_PORTS


def _name(ports: Ports) -> str:
    return blake2b(encoded(ports, sort_keys=True), digest_size=8).hexdigest()


def _clash(ours: Ports, theirs: Ports) -> bool:
    shared = ((address, theirs[key]) for key, address in ours.items() if key in theirs)
    return any(a == b or _ANY_ADDRESS in (a, b) for a, b in shared)


def _avoiding(key: str, values: list[str]) -> Json:
    test = {"key": key, "op": "In", "values": values} if values else {"key": key, "op": "Exists"}
    return {"kind": "workload-anti", "required": True, "topology": "node", "match": [test]}
