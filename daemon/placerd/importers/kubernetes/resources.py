"""What a pod requests and a node offers, in placerd's names and units."""

import math
from collections.abc import Iterable, Sequence

from placerd.importers.kubernetes.fields import Note, Quantities
from placerd.importers.kubernetes.objects import PodStatus
from placerd.importers.kubernetes.pod_spec import Container, PodSpec, Resources
from placerd.model.quantities import BASIC, GPU, as_number, plain
from placerd.model.values import Json

_MOST_UNITS = 10**9
_RENAMED = {"ephemeral-storage": "disk", "nvidia.com/gpu": GPU}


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
        holding = largest(held.get(container.name, ()))
        if status and status.is_resize_infeasible:  # it will never get what it asks for
            return container.resources.asked | holding
        return largest((container.resources.asked, holding))  # a resize may be under way

    sidecars: Quantities = {}
    stages = []
    for container in spec.init_containers:
        stages.append(total((sidecars, requests(container))))
        if container.is_sidecar:
            sidecars = stages[-1]
    stages.append(total((sidecars, *map(requests, spec.containers))))
    peak = spec.resources.limits | largest(stages) | spec.resources.requests
    return total((peak, spec.overhead))


def next_requests(template: PodSpec, former: PodSpec, pod: PodSpec) -> Quantities:
    """Those of a pod made from `template`, given what the cluster added to one made from `former`.

    Webhooks add containers, limit ranges add defaults, and runtime classes add overhead.
    """
    if {c.name for c in former.containers}.isdisjoint(c.name for c in pod.containers):
        return pod_requests(template)
    added: dict[str, object] = {
        name: _with_additions(*(getattr(spec, name) for spec in (template, former, pod)))
        for name in ("containers", "init_containers")
    }
    if template.runtime_class_name == former.runtime_class_name:
        added["overhead"] = pod.overhead | template.overhead
    return pod_requests(template.model_copy(update=added))


def _with_additions(
    template: Sequence[Container], former: Sequence[Container], pod: Sequence[Container]
) -> list[Container]:
    asked = {container.name: container.resources.asked for container in former}
    held = {container.name: container.resources.asked for container in pod}
    own = {container.name for container in (*template, *former)}
    containers = [container for container in pod if container.name not in own]
    for container in template:
        stated = asked.get(container.name, {})
        defaults = {
            r: amount for r, amount in held.get(container.name, {}).items() if r not in stated
        }
        resources = Resources.model_construct(requests=defaults | container.resources.asked)
        containers.append(container.model_copy(update={"resources": resources}))
    return containers


def amounts(quantities: Quantities, note: Note) -> Json:
    """Rounded up, as Kubernetes does. Huge pages are counted, as their bytes would be too many."""
    result: Json = {}
    for given, quantity in sorted(quantities.items()):
        name = _RENAMED.get(given, given)
        if name.startswith("hugepages-"):
            quantity /= as_number(name.removeprefix("hugepages-")) or 1
        held = math.ceil(quantity * 1000 if name == "cpu" else quantity)
        if name not in BASIC and held > _MOST_UNITS:
            note(f"the amount of {name} above the limit of 10^9")
            held = _MOST_UNITS
        result[name] = held if name == GPU else plain(name, held)
    return result
