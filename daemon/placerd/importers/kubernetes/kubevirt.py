"""KubeVirt's kinds of object, as far as placement needs them."""

from typing import Annotated, Literal

from pydantic import Field

from placerd.importers.kubernetes.fields import Flag, Part, Quantity, Text
from placerd.importers.kubernetes.objects import Object, OpenPart, TemplateMetadata
from placerd.importers.kubernetes.pod_spec import Resources, Scheduling

_Count = Annotated[int, Field(ge=0)]


class Cpu(Part):
    harmless = "maxSockets"

    cores: _Count = 0
    sockets: _Count = 0
    threads: _Count = 0
    dedicated_cpu_placement: Flag = False
    isolate_emulator_thread: Flag = False


class Hugepages(Part):
    page_size: Text


class Memory(Part):
    harmless = "maxGuest"

    guest: Quantity | None = None
    hugepages: Hugepages | None = None


class Device(OpenPart):
    device_name: Text = ""  # none if it comes from a resource claim


class Devices(OpenPart):
    gpus: tuple[Device, ...] = ()
    host_devices: tuple[Device, ...] = ()


class Domain(Part):
    harmless = "chassis clock features firmware ioThreads ioThreadsPolicy machine"

    cpu: Cpu = Cpu()
    memory: Memory = Memory()
    resources: Resources = Resources()
    devices: Devices = Devices()


class InstanceSpec(Scheduling):
    harmless = """accessCredentials dnsConfig dnsPolicy hostname livenessProbe networks
        readinessProbe startStrategy subdomain terminationGracePeriodSeconds"""

    domain: Domain = Domain()
    eviction_strategy: Text = ""


class InstanceStatus(OpenPart):
    phase: Text = ""
    node_name: Text = ""


class Instance(Object):
    """A VirtualMachineInstance."""

    spec: InstanceSpec
    status: InstanceStatus = InstanceStatus()


class InstanceTemplate(Part):
    metadata: TemplateMetadata = TemplateMetadata()
    spec: InstanceSpec


class MachineSpec(Part):
    harmless = "dataVolumeTemplates updateVolumesStrategy"

    running: Flag = False
    run_strategy: (
        Literal["Always", "RerunOnFailure", "Once", "Manual", "WaitAsReceiver", "Halted"] | None
    ) = None
    template: InstanceTemplate


class MachineStatus(OpenPart):
    created: Flag = False  # it has an instance
    printable_status: Text = ""


class Machine(Object):
    """A VirtualMachine."""

    spec: MachineSpec
    status: MachineStatus = MachineStatus()


class Ratios(OpenPart):
    cpu_allocation_ratio: _Count = 0
    memory_overcommit: _Count = 0


class Configuration(OpenPart):
    developer_configuration: Ratios = Ratios()


class InstallationSpec(OpenPart):
    configuration: Configuration = Configuration()


class Installation(Object):
    """The object of the kind KubeVirt, which holds the cluster's settings."""

    spec: InstallationSpec = InstallationSpec()
