"""The kinds of object that are imported, as far as placement needs them."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from placerd.importers.kubernetes.fields import CountOrShare, Flag, Labels, Part, Quantities, Text
from placerd.importers.kubernetes.pod_spec import (
    Effect,
    LabelSelector,
    PodSpec,
    PreemptionPolicy,
    Resources,
)
from placerd.model.errors import Invalid


def _not_empty(name: str) -> str:
    if not name:
        raise Invalid("must not be empty")
    return name


class OpenPart(Part):
    harmless = None


class Owner(OpenPart):
    api_version: Text = ""
    kind: Text
    name: Text
    controller: Flag = False


class TemplateMetadata(Part):
    harmless = """annotations creationTimestamp deletionGracePeriodSeconds deletionTimestamp
        finalizers generateName generation managedFields name namespace resourceVersion selfLink
        uid"""

    labels: Labels = Field(default_factory=dict)


class Metadata(TemplateMetadata):
    name: Annotated[Text, AfterValidator(_not_empty)]
    namespace: Text = ""
    uid: Text = ""  # which only an object that comes from a cluster has
    deletion_timestamp: Text = ""
    annotations: dict[str, object] = Field(default_factory=dict)
    owner_references: tuple[Owner, ...] = ()

    @property
    def controller(self) -> Owner | None:
        return max(self.owner_references, key=lambda owner: owner.controller, default=None)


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
    status: Text = ""
    reason: Text = ""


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
    conditions: tuple[Condition, ...] = ()
    resize: Text = ""  # before Kubernetes 1.33 made it a condition

    @property
    def is_ready(self) -> bool:
        return any(c.type == "Ready" and c.status.lower() == "true" for c in self.conditions)

    @property
    def is_resize_infeasible(self) -> bool:
        pending = (each.reason for each in self.conditions if each.type == "PodResizePending")
        return "Infeasible" in (self.resize, *pending)


class Pod(Object):
    spec: PodSpec
    status: PodStatus = PodStatus()


class PodTemplate(Part):
    metadata: TemplateMetadata = TemplateMetadata()
    spec: PodSpec


class Ordinals(Part):
    start: Annotated[int, Field(ge=0)] = 0


class RollingUpdate(Part):
    max_unavailable: CountOrShare | None = None
    max_surge: CountOrShare | None = None


class PartitionedUpdate(RollingUpdate):
    partition: Annotated[int, Field(ge=0)] = 0


class DeploymentStrategy(Part):
    type: Literal["RollingUpdate", "Recreate", ""] = ""
    rolling_update: RollingUpdate = RollingUpdate()


class Strategy(Part):
    """Of a StatefulSet or a DaemonSet."""

    type: Literal["RollingUpdate", "OnDelete", ""] = ""
    rolling_update: PartitionedUpdate = PartitionedUpdate()


class ControllerSpec(Part):
    harmless = """persistentVolumeClaimRetentionPolicy podManagementPolicy revisionHistoryLimit
        selector serviceName"""

    replicas: Annotated[int, Field(ge=0, lt=1 << 31)] | None = None
    ordinals: Ordinals = Ordinals()
    template: PodTemplate
    strategy: DeploymentStrategy = DeploymentStrategy()
    update_strategy: Strategy = Strategy()
    paused: Flag = False
    min_ready_seconds: Annotated[int, Field(ge=0)] = 0
    progress_deadline_seconds: Annotated[int, Field(ge=0)] = 0


class ControllerStatus(OpenPart):
    replicas: int = 0
    updated_replicas: int = 0
    current_number_scheduled: int = 0
    updated_number_scheduled: int = 0


class Controller(Object):
    """A Deployment, StatefulSet, DaemonSet, ReplicaSet, ReplicationController or Job."""

    spec: ControllerSpec
    status: ControllerStatus = ControllerStatus()

    @property
    def is_rolled_out(self) -> bool:
        """Whether its status says that no pod is waiting to be replaced."""
        status = self.status
        if self.kind == "DaemonSet":
            return 0 < status.current_number_scheduled <= status.updated_number_scheduled
        never_replaces = self.kind in ("ReplicaSet", "ReplicationController")
        return status.replicas > 0 and (
            never_replaces or status.updated_replicas >= status.replicas
        )


class JobSpec(ControllerSpec):
    harmless = "completionMode manualSelector podReplacementPolicy selector ttlSecondsAfterFinished"

    parallelism: Annotated[int, Field(ge=0, lt=1 << 31)] = 1
    completions: Annotated[int, Field(ge=0)] | None = None
    active_deadline_seconds: Annotated[int, Field(ge=0)] | None = None
    suspend: Flag = False


class JobStatus(ControllerStatus):
    succeeded: int = 0
    conditions: tuple[Condition, ...] = ()

    @property
    def has_ended(self) -> bool:
        ends = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")
        return any(c.type in ends and c.status.lower() == "true" for c in self.conditions)


class Job(Controller):
    spec: JobSpec
    status: JobStatus = JobStatus()


class PriorityClass(Object):
    harmless = "apiVersion description"

    value: int = 0
    global_default: Flag = False
    preemption_policy: PreemptionPolicy = ""


class ResourceQuotaSpec(Part):
    hard: Quantities = Field(default_factory=dict)
    scopes: tuple[Text, ...] = ()
    scope_selector: dict[str, object] = Field(default_factory=dict)


class ResourceQuota(Object):
    spec: ResourceQuotaSpec = ResourceQuotaSpec()


class DisruptionBudgetSpec(Part):
    selector: LabelSelector | None = None
    min_available: CountOrShare | None = None
    max_unavailable: CountOrShare | None = None
    unhealthy_pod_eviction_policy: Literal["IfHealthyBudget", "AlwaysAllow"] | None = None

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if self.min_available and self.max_unavailable:
            raise Invalid("takes minAvailable or maxUnavailable, not both")
        return self


class DisruptionBudget(Object):
    api_version: Text = ""
    spec: DisruptionBudgetSpec = DisruptionBudgetSpec()
