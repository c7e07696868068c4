"""Deployments and the like as workloads: first what their pods hold, then what they ask for."""

from collections.abc import Iterator
from dataclasses import replace

from placerd.importers.kubernetes import resources
from placerd.importers.kubernetes.objects import Controller, Pod
from placerd.importers.kubernetes.pod_spec import PodSpec, Toleration
from placerd.importers.kubernetes.ports import ports_of
from placerd.importers.kubernetes.reading import Found
from placerd.importers.kubernetes.strategies import pace_of
from placerd.importers.kubernetes.workloads import Workload, name_of, of_pod
from placerd.model import limits

Pods = list[Found[Pod]]

_NO_NUMBER = 1 << 31  # above any count


def of_controller(found: Found[Controller], pods: Pods) -> list[Workload]:
    """`pods` are those that have a node. Any beyond its count are workloads of their own."""
    now = found.object
    before = found.earlier or now
    count_before = _count(before, len(pods) or 1)
    count = _count(now, count_before)
    numbered = _numbered(before, pods)
    surplus = [pod for number, pod in numbered if number >= max(count, count_before)]
    kept = {number: pod for number, pod in numbered if number < count}
    wanted = of_template(found, now, count)
    steps = _steps(found, wanted, kept) if kept else [wanted]
    pace = pace_of(now, len(pods) if wanted.count is None else count, found.origin.note)
    is_recreated = now.spec.strategy.type == "Recreate"
    is_updated = bool(kept) and not steps[-1].pods
    if is_updated and not (pace or is_recreated):
        found.origin.note("that it leaves its pods as they are; they are updated one at a time")
        pace = {"rollout": {}}
    paced = [replace(step, pace=pace, is_recreated=is_recreated) for step in steps]
    return [*map(of_pod, surplus), *paced]


def _count(controller: Controller, otherwise: int) -> int:
    """One that gives no count leaves it to an autoscaler, and `kubectl apply` keeps what runs."""
    if controller.kind == "DaemonSet":
        return limits.REPLICAS_OF_ALL
    return otherwise if controller.spec.replicas is None else controller.spec.replicas


def _numbered(controller: Controller, pods: Pods) -> list[tuple[int, Found[Pod]]]:
    """A StatefulSet's pods have their numbers in their names."""
    if controller.kind != "StatefulSet":
        return list(enumerate(sorted(pods, key=lambda pod: pod.object.metadata.name)))
    numbered = []
    for pod in pods:
        ordinal = pod.object.metadata.name.removeprefix(f"{controller.metadata.name}-")
        is_number = ordinal.isdecimal() and len(ordinal) < 10 and str(int(ordinal)) == ordinal
        number = int(ordinal) - controller.spec.ordinals.start if is_number else -1
        numbered.append((number if number >= 0 else _NO_NUMBER, pod))
    return sorted(numbered, key=lambda pair: pair[0])


def _steps(
    found: Found[Controller], wanted: Workload, pods: dict[int, Found[Pod]]
) -> list[Workload]:
    before = found.earlier or found.object
    running = of_template(found, before, wanted.count or 0)
    is_edited = wanted.differs_from(running)
    outdated = _outdated(found, [pod.object.spec for pod in pods.values()])
    if outdated:
        running.spec = outdated
    adopted = running.adopting({number: of_pod(pod) for number, pod in pods.items()})
    if is_edited or outdated:
        template, former = found.object.spec.template.spec, before.spec.template.spec
        wanted.requests = resources.largest(
            resources.next_requests(template, former, pod.object.spec) for pod in pods.values()
        )
        update = wanted.updating(adopted)
        if wanted.count is None:
            found.origin.note("which of its pods are ready; its update waits for agents to report")
        return [adopted.bound_to_its_nodes() if wanted.count is None else adopted, update]
    if wanted.count is None:
        found.origin.note("which nodes its pods are on; it takes every node that it selects")
        return [replace(adopted, count=None, running_on=[])]
    grown = replace(adopted, count=wanted.count, fewest=wanted.fewest, is_running=False)
    return [adopted, grown] if wanted.count > len(pods) else [adopted]


def _outdated(found: Found[Controller], pods: list[PodSpec]) -> PodSpec | None:
    """A pod that the template in the cluster would not have made, and is to replace."""
    before = found.earlier or found.object
    template = before.spec.template.spec
    resized = [pod for pod in pods if not _has_its_requests(template, pod)]
    if not before.is_rolled_out:
        unlike = (pod for pod in pods if not _has_its_rules(template, pod, before.kind))
        return next(iter(resized), None) or next(unlike, None)
    if resized and not found.earlier:  # by an autoscaler or a webhook, unless the dump was edited
        found.origin.note(
            "its template's requests, as its status calls its pods up to date and theirs differ; "
            "to try a change, give it in a file after the dump"
        )
    return None


def _has_its_requests(template: PodSpec, pod: PodSpec) -> bool:
    return resources.next_requests(template, template, pod) == resources.pod_requests(pod)


def _has_its_rules(template: PodSpec, pod: PodSpec, kind: str) -> bool:
    """The cluster adds selectors and tolerations, and gives a daemon an affinity to its node."""
    return (
        template.node_selector.items() <= pod.node_selector.items()
        and set(template.tolerations) <= set(pod.tolerations)
        and (kind == "DaemonSet" or template.affinity == pod.affinity)
        and template.topology_spread_constraints == pod.topology_spread_constraints
        and ports_of(template) == ports_of(pod)
    )


def of_template(found: Found[Controller], controller: Controller, count: int) -> Workload:
    template = controller.spec.template
    spec = template.spec
    workload = Workload(
        name_of(controller),
        controller.namespace,
        found.origin,
        spec,
        template.metadata.labels,
        resources.pod_requests(spec),
        count,
        priority=spec.priority,
    )
    if spec.node_name:
        workload.options["nodes"] = [spec.node_name]
    if controller.kind == "DaemonSet":
        tolerations = (*spec.tolerations, *_daemon_tolerations(spec))
        return replace(
            workload, count=None, spec=spec.model_copy(update={"tolerations": tolerations})
        )
    if count > 1:
        workload.fewest = 1  # Kubernetes runs as many as fit
    if controller.kind != "StatefulSet":
        workload.options["on_node_loss"] = "replace"
    return workload


def _daemon_tolerations(spec: PodSpec) -> Iterator[Toleration]:
    """Those that the DaemonSet controller adds to each pod."""
    conditions = ["disk-pressure", "memory-pressure", "pid-pressure"]
    for condition in [*conditions, "network-unavailable"] if spec.host_network else conditions:
        yield Toleration.model_construct(key=f"node.kubernetes.io/{condition}", effect="NoSchedule")
