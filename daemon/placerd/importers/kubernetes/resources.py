"""What a pod requests and a node offers, in placerd's names and units."""

import math
from collections.abc import Iterable
from fractions import Fraction

from placerd.importers.kubernetes.fields import Note, Quantities
from placerd.importers.kubernetes.objects import Domain, PodStatus
from placerd.importers.kubernetes.pod_spec import Container, PodSpec
from placerd.model.quantities import BASIC, as_number, plain
from placerd.model.values import Json

_MOST_UNITS = 10**9


def total(parts: Iterable[Quantities]) -> Quantities:
    result: Quantities = {}
    for part in parts:
        for name, quantity in part.items():
            result[name] = result[name] + quantity if name in result else quantity
    return result


def largest(parts: Iterable[Quantities]) -> Quantities:
    result: Quantities = {}
    for part in parts:
        for name, quantity in part.items():
            result[name] = max(result.get(name, quantity), quantity)
    return result


def pod_requests(spec: PodSpec, status: PodStatus | None = None) -> Quantities:
    """The peak over a pod's life. An init container runs beside the sidecars listed before it."""
    statuses = (*status.container_statuses, *status.init_container_statuses) if status else ()
    held = {s.name: (s.resources.requests, s.allocated_resources) for s in statuses}

    def requests(container: Container) -> Quantities:
        asked = container.resources.limits | container.resources.requests
        return largest((asked, *held.get(container.name, ())))  # a resize may be under way

    sidecars: Quantities = {}
    stages = []
    for container in spec.init_containers:
        stages.append(total((sidecars, requests(container))))
        if container.is_sidecar:
            sidecars = stages[-1]
    stages.append(total((sidecars, *map(requests, spec.containers))))
    peak = spec.resources.limits | largest(stages) | spec.resources.requests
    return total((peak, spec.overhead))


def machine_requests(domain: Domain) -> Quantities:
    cpu, devices = domain.cpu, (*domain.devices.gpus, *domain.devices.host_devices)
    guest = {"cpu": Fraction((cpu.cores or 1) * (cpu.sockets or 1) * (cpu.threads or 1))}
    if domain.memory.guest is not None:
        guest["memory"] = domain.memory.guest
    asked = guest | domain.resources.limits | domain.resources.requests
    return total((asked, *({device.device_name: Fraction(1)} for device in devices)))


def amounts(quantities: Quantities, note: Note) -> Json:
    """Rounded up, as Kubernetes does. Huge pages are counted, as their bytes would be too many."""
    result: Json = {}
    for given, quantity in sorted(quantities.items()):
        name = "disk" if given == "ephemeral-storage" else given
        if name.startswith("hugepages-"):
            quantity /= as_number(name.removeprefix("hugepages-")) or 1
        held = math.ceil(quantity * 1000 if name == "cpu" else quantity)
        if name not in BASIC and held > _MOST_UNITS:
            note(f"the amount of {name} above the limit of 10^9")
            held = _MOST_UNITS
        result[name] = plain(name, held)
    return result
