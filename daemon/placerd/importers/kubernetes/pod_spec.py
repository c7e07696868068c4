"""What a pod's spec says about where it may run."""

from typing import Annotated, Literal

from pydantic import Field

from placerd.importers.kubernetes.fields import Flag, Labels, Part, Quantities, Text

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_Weight = Annotated[int, Field(ge=1, le=100)]
Effect = Literal["NoSchedule", "NoExecute", "PreferNoSchedule"]
PreemptionPolicy = Literal["PreemptLowerPriority", "Never", ""]


class Requirement(Part):
    key: Text
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[Text, ...] = ()


class LabelSelector(Part):
    match_labels: Labels = Field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()


class NodeTerm(Part):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Part):
    node_selector_terms: tuple[NodeTerm, ...]


class PreferredNodeTerm(Part):
    weight: _Weight
    preference: NodeTerm


class NodeAffinity(Part):
    required: Annotated[NodeSelector | None, Field(alias=_REQUIRED)] = None
    preferred: Annotated[tuple[PreferredNodeTerm, ...], Field(alias=_PREFERRED)] = ()


class PeerTerm(Part):
    topology_key: Text
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[Text, ...] = ()


class PodTerm(PeerTerm):
    mismatch_label_keys: tuple[Text, ...] = ()
    namespaces: tuple[Text, ...] = ()
    namespace_selector: LabelSelector | None = None


class PreferredPodTerm(Part):
    weight: _Weight
    pod_affinity_term: PodTerm


class PodAffinity(Part):
    required: Annotated[tuple[PodTerm, ...], Field(alias=_REQUIRED)] = ()
    preferred: Annotated[tuple[PreferredPodTerm, ...], Field(alias=_PREFERRED)] = ()


class Affinity(Part):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class SpreadConstraint(PeerTerm):
    max_skew: Annotated[int, Field(ge=1)]
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"] = "DoNotSchedule"
    min_domains: int = 1
    node_affinity_policy: Literal["Honor", "Ignore"] | None = None
    node_taints_policy: Literal["Honor", "Ignore"] | None = None


class Toleration(Part):
    harmless = "tolerationSeconds"

    key: Text = ""
    operator: Literal["Equal", "Exists", "Gt", "Lt", ""] = "Equal"
    value: Text = ""
    effect: Effect | Literal[""] = ""


class Resources(Part):
    requests: Quantities = Field(default_factory=dict)
    limits: Quantities = Field(default_factory=dict)

    @property
    def asked(self) -> Quantities:
        return self.limits | self.requests


class Port(Part):
    harmless = "name"

    container_port: int = 0
    host_port: int = 0
    host_ip: Annotated[Text, Field(alias="hostIP")] = ""
    protocol: Literal["TCP", "UDP", "SCTP", ""] = "TCP"


class Container(Part):
    harmless = """args command env envFrom image imagePullPolicy lifecycle livenessProbe
        readinessProbe resizePolicy restartPolicyRules securityContext startupProbe stdin stdinOnce
        terminationMessagePath terminationMessagePolicy tty volumeDevices volumeMounts workingDir"""

    name: Text = ""
    resources: Resources = Resources()
    restart_policy: Literal["Always", "OnFailure", "Never"] | None = None
    ports: tuple[Port, ...] = ()

    @property
    def is_sidecar(self) -> bool:
        return self.restart_policy == "Always"


class Scheduling(Part):
    """What the specs of pods and virtual machines have in common."""

    node_selector: Labels = Field(default_factory=dict)
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    scheduler_name: Text = "default-scheduler"
    priority_class_name: Text = ""
    volumes: tuple[dict[str, object], ...] = ()


class PodSpec(Scheduling):
    harmless = """automountServiceAccountToken dnsConfig dnsPolicy
        enableServiceLinks ephemeralContainers hostAliases hostIPC hostPID hostUsers hostname
        hostnameOverride imagePullSecrets os readinessGates restartPolicy
        securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace
        subdomain terminationGracePeriodSeconds"""

    containers: tuple[Container, ...]
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()
    overhead: Quantities = Field(default_factory=dict)
    runtime_class_name: Text = ""
    node_name: Text = ""
    host_network: Flag = False
    priority: int = 0
    preemption_policy: PreemptionPolicy = ""
