"""The warnings in a decision."""

from collections import Counter
from collections.abc import Iterable, Sequence

from placerd.model.spec import Spec
from placerd.model.wording import listed, other_accents
from placerd.placement.checks.selection import pools_in_the_way
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.plan.verify import Step
from placerd.state.nodes import Node
from placerd.state.workloads import Workload

_MOST_UNKNOWN_NAMES = 32


def of_unknown_names(inventory: CachedInventory, spec: Spec) -> list[str]:
    named = dict.fromkeys((*(spec.nodes or ()), *filter(None, [spec.target])))
    known = inventory.fleet.by_name
    unknown = [name for name in named if name not in known]
    if len(unknown) > _MOST_UNKNOWN_NAMES:
        return [f"no nodes are named {listed(unknown)}"]
    return [f"no node is named {name}{other_accents(name, known)}" for name in unknown]


def of_unverified(
    inventory: CachedInventory, workload: Workload, steps: Sequence[Step]
) -> dict[Node, str]:
    """One for each node that the workload newly uses without a check of its room."""
    needs_disk = workload.spec.template.need("disk") > 0
    arrivals = {step.number: replica.node for step in steps if (replica := step.arrival)}
    unknown = {node: node.unknown(needs_disk) for _, node in sorted(arrivals.items())}
    if not any(unknown.values()):
        return {}
    arrived = Counter(arrivals.values())
    held = inventory.index.own(workload).by_node
    left = {step.former.node for step in steps if step.former}
    found = {
        node: f"{node.name} is unverified: it has not reported its {listed(resources)}"
        for node, resources in unknown.items()
        if resources and held[node] == arrived[node] and node not in left
    }
    if not workload.changes_only or len(found) <= _MOST_UNKNOWN_NAMES:
        return found
    return {next(iter(found)): f"{listed([node.name for node in found])} are unverified"}


def of_pools(inventory: CachedInventory, workload: Workload, steps: Iterable[Step]) -> list[str]:
    """One for each pool that takes an "all" workload off some node."""
    if workload.spec.replicas != "all":
        return []
    left: dict[str, set[str]] = {}
    for node in {
        step.former.node for step in steps if step.former and (step.arrival or not step.replica)
    }:
        for pool in pools_in_the_way(inventory, workload, node):
            left.setdefault(pool, set()).add(node.name)
    return [f"the pool {pool} keeps it off {listed(sorted(left[pool]))}" for pool in sorted(left)]


def of_idle_target(workload: Workload, steps: Iterable[Step]) -> list[str]:
    target = workload.spec.target
    is_elsewhere = any(replica.node.name != target for replica in workload.replicas.values())
    if target is None or not is_elsewhere or any(step.arrival for step in steps):
        return []
    return [
        f"the target {target} binds only new replicas, so nothing moved; "
        "to move one, use workload.move or a pin"
    ]
