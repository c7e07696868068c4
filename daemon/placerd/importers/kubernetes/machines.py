"""KubeVirt's virtual machines as workloads."""

import math
from dataclasses import replace
from fractions import Fraction

from placerd.importers.kubernetes import resources
from placerd.importers.kubernetes.fields import Quantities
from placerd.importers.kubernetes.kubevirt import (
    Domain,
    Instance,
    InstanceSpec,
    Machine,
    MachineStatus,
    Ratios,
)
from placerd.importers.kubernetes.objects import Pod
from placerd.importers.kubernetes.reading import Found
from placerd.importers.kubernetes.workloads import Workload, name_of, of_pod
from placerd.model.quantities import as_number

_VCPUS_A_CORE = 10  # KubeVirt's default cpuAllocationRatio
_OFF = ("Stopped", "Stopping", "Terminating")
_ON = ("Starting", "Running", "Paused", "Migrating", "ErrorUnschedulable")


def of_machine(
    found: Found[Machine], instance: Found[Instance] | None, pods: list[Found[Pod]], ratios: Ratios
) -> list[Workload]:
    before = found.earlier or found.object
    wanted, running = (
        _workload(found, template.spec, template.metadata.labels, ratios)
        for template in (found.object.spec.template, before.spec.template)
    )
    is_edited = wanted.differs_from(running)
    has_instance = bool(instance or pods)
    if not _should_run(found.object, before.status, has_instance):
        is_stopping = not _should_run(before, before.status, has_instance)
        return [*map(of_pod, pods if is_stopping else []), replace(wanted, count=0)]
    held, others = _held(instance, pods, ratios)
    if not pods:
        _note_overhead(wanted)
    if held is None:
        return [wanted]
    adopted = running.adopting({0: held})
    if is_edited:
        wanted.requests = _resized(held.requests, running.requests, wanted.requests)
    elif before.status.printable_status:  # it is the cluster's own, so what runs was made from it
        return [*others, adopted]
    else:
        wanted.requests = resources.largest((held.requests, wanted.requests))
    is_changed = is_edited or wanted.requests != held.requests
    return [*others, adopted, *[wanted.updating(adopted)] * is_changed]


def of_instance(found: Found[Instance], pods: list[Found[Pod]], ratios: Ratios) -> list[Workload]:
    """One that no imported machine owns."""
    workload = _workload(found, found.object.spec, found.object.metadata.labels, ratios)
    held, others = _held(found, pods, ratios)
    if not pods:
        _note_overhead(workload)
    return [*others, workload.adopting({0: held}) if held else workload]


def _workload(
    found: Found[Machine] | Found[Instance],
    spec: InstanceSpec,
    labels: dict[str, str],
    ratios: Ratios,
) -> Workload:
    devices = spec.domain.devices
    if not all(device.device_name for device in (*devices.gpus, *devices.host_devices)):
        found.origin.note("a device that comes from a resource claim")
    return Workload(
        name_of(found.object),
        found.object.namespace,
        found.origin,
        spec,
        labels,
        _requests(spec.domain, ratios),
        options={"handover": True} if spec.eviction_strategy.startswith("LiveMigrate") else {},
    )


def _note_overhead(workload: Workload) -> None:
    workload.origin.note("the memory that KubeVirt adds for its launcher, until that pod runs")


def _should_run(machine: Machine, status: MachineStatus, has_instance: bool) -> bool:
    """Under most strategies a machine that was shut down stays so, which only its status tells."""
    strategy = machine.spec.run_strategy or ("Always" if machine.spec.running else "Halted")
    if strategy in ("Always", "Halted"):
        return strategy == "Always"
    if status.printable_status in _OFF:
        return False
    is_started = has_instance or status.created or status.printable_status in _ON
    return is_started or strategy in ("Once", "RerunOnFailure")


def _held(
    instance: Found[Instance] | None, pods: list[Found[Pod]], ratios: Ratios
) -> tuple[Workload | None, list[Workload]]:
    """What the machine holds on its node, and the other launchers that a migration has made."""
    node = instance.object.status.node_name if instance else ""
    launchers = sorted(map(of_pod, pods), key=lambda pod: pod.running_on != [node])
    if launchers:
        return launchers[0], launchers[1:]
    if not (instance and node):
        return None, []
    held = _workload(instance, instance.object.spec, instance.object.metadata.labels, ratios)
    return replace(held, running_on=[node]), []


def _resized(held: Quantities, before: Quantities, after: Quantities) -> Quantities:
    """What the launcher held beyond the old guest's requests, it holds beyond the new one's."""
    beyond = {name: amount - before.get(name, 0) for name, amount in held.items()}
    return resources.total((after, {name: more for name, more in beyond.items() if more > 0}))


def _requests(domain: Domain, ratios: Ratios) -> Quantities:
    asked = domain.resources.asked
    asked |= {"cpu": _cores(domain, asked.get("cpu"), ratios)}
    asked |= _memory(domain, asked.get("memory"), ratios)
    devices = (*domain.devices.gpus, *domain.devices.host_devices)
    return resources.total(
        (asked, *({d.device_name: Fraction(1)} for d in devices if d.device_name))
    )


def _cores(domain: Domain, asked: Fraction | None, ratios: Ratios) -> Fraction:
    cpu = domain.cpu
    topology = [count for count in (cpu.cores, cpu.sockets, cpu.threads) if count]
    vcpus = Fraction(math.prod(topology))
    if cpu.dedicated_cpu_placement:
        return (vcpus if topology else asked or vcpus) + cpu.isolate_emulator_thread
    return asked or vcpus / (ratios.cpu_allocation_ratio or _VCPUS_A_CORE)


def _memory(domain: Domain, asked: Fraction | None, ratios: Ratios) -> Quantities:
    guest, pages = domain.memory.guest, domain.memory.hugepages
    if not asked and guest:
        asked = guest * 100 / (ratios.memory_overcommit or 100)
    if pages is None:
        return {"memory": asked} if asked else {}
    asked = asked or as_number(pages.page_size) or Fraction(0)
    in_pages = min(asked, guest or asked)
    return {f"hugepages-{pages.page_size}": in_pages, "memory": asked - in_pages}
