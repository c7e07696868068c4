"""PriorityClasses as the `priority` and `preempt` of the workloads that have them."""

from typing import NamedTuple

from placerd.importers.kubernetes.objects import PriorityClass
from placerd.importers.kubernetes.pod_spec import PodSpec
from placerd.importers.kubernetes.reading import Found
from placerd.importers.kubernetes.workloads import Workload


class Rank(NamedTuple):
    value: int
    policy: str = ""


_BUILT_IN = {
    "system-cluster-critical": Rank(2_000_000_000),
    "system-node-critical": Rank(2_000_001_000),
}


def rank(workloads: list[Workload], classes: list[Found[PriorityClass]]) -> None:
    """Any pod may preempt, but `preempt` is given only where something could be below it."""
    every = [found.object for found in classes]
    known = _BUILT_IN | {c.metadata.name: Rank(c.value, c.preemption_policy) for c in every}
    # Of several defaults, Kubernetes takes the lowest.
    known[""] = min((known[c.metadata.name] for c in every if c.global_default), default=Rank(0))
    ranks = [_rank_of(workload, known) for workload in workloads]
    lowest = min(each.value for each in (*known.values(), *ranks))
    for workload, (value, policy) in zip(workloads, ranks, strict=True):
        workload.priority, workload.preempts = value, value > lowest and policy != "Never"
    highest = max(
        (w.priority for w in workloads if w.preempts and not w.is_running), default=lowest
    )
    for workload in workloads:
        if workload.is_running and workload.count and workload.priority < highest:
            workload.origin.note("that it can be preempted; it is pinned, and so is never evicted")


def _rank_of(workload: Workload, known: dict[str, Rank]) -> Rank:
    """A pod keeps what it was given when it was made, whatever has become of its class."""
    specs = (*(pod.spec for pod in workload.pods.values()), workload.spec)
    pods = [spec for spec in specs if isinstance(spec, PodSpec)]
    name = workload.spec.priority_class_name
    of_class = known.get(name)
    policies = (pod.preemption_policy for pod in pods)
    policy = next(filter(None, policies), of_class.policy if of_class else "")
    if any("priority" in pod.model_fields_set for pod in pods):
        return Rank(workload.priority, policy)
    if of_class is None:
        workload.origin.note(f"the priority class {name}, which is not in these files")
        return Rank(workload.priority, "Never")
    return Rank(of_class.value or workload.priority, policy)
