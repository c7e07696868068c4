"""The kinds of object that are imported, as far as placement needs them."""

from typing import Annotated

from pydantic import AfterValidator, Field

from placerd.importers.kubernetes.fields import Flag, Labels, Part, Quantities, Quantity, Text
from placerd.importers.kubernetes.pod_spec import Effect, PodSpec, Resources, Scheduling
from placerd.model import limits
from placerd.model.errors import Invalid


def _not_empty(name: str) -> str:
    if not name:
        raise Invalid("must not be empty")
    return name


class OpenPart(Part):
    harmless = None


class Owner(OpenPart):
    kind: Text
    name: Text


class TemplateMetadata(Part):
    harmless = """annotations creationTimestamp deletionGracePeriodSeconds deletionTimestamp
        finalizers generateName generation managedFields name namespace resourceVersion selfLink
        uid"""

    labels: Labels = Field(default_factory=dict)


class Metadata(TemplateMetadata):
    name: Annotated[Text, AfterValidator(_not_empty)]
    namespace: Text = ""
    owner_references: tuple[Owner, ...] = ()


class Object(Part):
    harmless = "apiVersion spec status"

    kind: str
    metadata: Metadata

    @property
    def namespace(self) -> str:
        return self.metadata.namespace or "default"


class Namespace(Object):
    pass


class Taint(Part):
    harmless = "timeAdded"

    key: Text
    value: Text = ""
    effect: Effect

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class NodeSpec(Part):
    harmless = "configSource externalID podCIDR podCIDRs"

    unschedulable: Flag = False
    taints: tuple[Taint, ...] = ()
    provider_id: Annotated[Text, Field(alias="providerID")] = ""


class Condition(OpenPart):
    type: Text
    status: Text


class NodeStatus(OpenPart):
    capacity: Quantities = Field(default_factory=dict)
    allocatable: Quantities = Field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()

    @property
    def offered(self) -> Quantities:
        return self.allocatable or self.capacity


class Node(Object):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class ContainerStatus(OpenPart):
    name: Text
    resources: Resources = Resources()
    allocated_resources: Quantities = Field(default_factory=dict)


class PodStatus(OpenPart):
    phase: Text = ""
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Object):
    spec: PodSpec
    status: PodStatus = PodStatus()


class PodTemplate(Part):
    metadata: TemplateMetadata = TemplateMetadata()
    spec: PodSpec


class ControllerSpec(Part):
    harmless = """minReadySeconds ordinals paused persistentVolumeClaimRetentionPolicy
        podManagementPolicy progressDeadlineSeconds revisionHistoryLimit selector serviceName
        strategy updateStrategy"""

    replicas: Annotated[int, Field(ge=0, le=limits.REPLICAS)] = 1
    template: PodTemplate


class Controller(Object):
    """A Deployment, StatefulSet or DaemonSet."""

    spec: ControllerSpec


class Cpu(Part):
    harmless = "maxSockets"

    cores: int = 1
    sockets: int = 1
    threads: int = 1
    dedicated_cpu_placement: Flag = False


class Memory(Part):
    harmless = "maxGuest"

    guest: Quantity | None = None


class Device(OpenPart):
    device_name: Text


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


class InstanceTemplate(Part):
    metadata: TemplateMetadata = TemplateMetadata()
    spec: InstanceSpec


class VirtualMachineSpec(Part):
    harmless = "dataVolumeTemplates updateVolumesStrategy"

    running: Flag = True
    run_strategy: Text = ""
    template: InstanceTemplate


class VirtualMachine(Object):
    spec: VirtualMachineSpec


KINDS: dict[str, type[Object]] = {
    "Namespace": Namespace,
    "Node": Node,
    "Pod": Pod,
    "Deployment": Controller,
    "StatefulSet": Controller,
    "DaemonSet": Controller,
    "VirtualMachine": VirtualMachine,
}
