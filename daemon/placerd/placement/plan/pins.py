"""Pinned replicas, which go where they are told whatever the checks say."""

from collections.abc import Mapping

from placerd.placement.choose.explanation import explain_check
from placerd.placement.plan.filler import Filler
from placerd.state.nodes import Node
from placerd.state.workloads import Replica, Workload

Overridden = dict[tuple[Node, int], str]
"""A warning for each node and check that a pin overrode."""


def pin(filler: Filler, lifted: Mapping[int, Replica]) -> Overridden:
    draft = filler.draft
    workload = filler.chooser.workload
    overridden: Overridden = {}
    for number, name in enumerate(workload.spec.pinned_nodes):
        if name is None or number in workload.replicas or number in workload.tenure.completed:
            continue
        chooser = filler.chooser.of(number)
        node = chooser.fleet.by_name[name]
        chooser.peers.number = number
        for check in chooser.failed_checks(node):
            warning = f"the pin to {name} overrides {explain_check(chooser, node, check)}"
            overridden.setdefault((node, check), warning)
        former = lifted.get(number)
        if former and former.node is node:
            draft.admit(former, pinned=True)
            continue
        if former:
            draft.hand_over(former)
        draft.add(workload, number, node, pinned=True)
    return overridden


def are_in_place(workload: Workload, nodes: tuple[str | None, ...]) -> bool:
    due = (pair for pair in enumerate(nodes) if pair[0] not in workload.tenure.completed)
    pinned = ((workload.replicas.get(number), name) for number, name in due if name)
    return all(replica and replica.node.name == name for replica, name in pinned)
