"""What would happen if: the real engine, under an undo."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import count

from placerd.core.decisions import placements
from placerd.core.exchange import OnFailure
from placerd.core.liveness import is_mass_outage
from placerd.core.state import State
from placerd.core.work.rehearsal import losing, why_stranded
from placerd.model.errors import Invalid
from placerd.model.events.questions import QuerySimulate
from placerd.model.events.requests import kept_of
from placerd.model.outputs.answers import (
    Answer,
    Displaced,
    FailAnswer,
    SimulateAnswer,
    Simulated,
)
from placerd.placement.plan.counts import missing
from placerd.placement.plan.movability import in_drain_order
from placerd.placement.plan.request import place
from placerd.state.nodes import Node
from placerd.state.workloads import Replica, Workload

_MOST_SIMULATED_REPLICAS = 100_000


def simulate(state: State, question: QuerySimulate, head: Answer) -> SimulateAnswer:
    spec = question.spec
    results: list[Simulated] = []
    zones = Counter[str]()
    each = len(state.fleet) * spec.per_node if spec.replicas == "all" else spec.replicas
    if each * question.count > _MOST_SIMULATED_REPLICAS:
        raise Invalid(f"asks for over the limit of {_MOST_SIMULATED_REPLICAS:,} replicas", "count")
    why_not = None
    with state.log.trial():
        for _, name in zip(range(question.count), _unused_names(state, question), strict=False):
            if why_not is None or len(results) == 1:  # only the first can be bound by rules
                verdict = place(state, Workload(*kept_of(question), name=name), explain=0)
                why_not = None if verdict.placed else verdict.why
            if why_not:
                results.append({"workload": name, "unplaced": why_not})
                continue
            workload = state.workloads[name]
            results.append(_simulated(state, workload))
            zones.update(r.node.zone for r in workload.replicas.values() if r.node.zone is not None)
    unplaced = sum("unplaced" in result for result in results)
    return {**head, "placed": results, "unplaced": unplaced, "zones": dict(sorted(zones.items()))}


def _simulated(state: State, workload: Workload) -> Simulated:
    result: Simulated = {"workload": workload.name, "placements": placements(workload)}
    if short := missing(state, workload):
        result["missing"] = short
    if any(map(_is_unverified, workload.replicas.values())):
        result["unverified"] = True
    return result


def _is_unverified(replica: Replica) -> bool:
    return bool(replica.node.unknown(needs_disk=replica.template.need("disk") > 0))


def _unused_names(state: State, question: QuerySimulate) -> Iterator[str]:
    if question.workload not in state.workloads:
        yield question.workload
    for number in count(2):
        name = f"{question.workload}-{number}"
        if name not in state.workloads and not state.rules.ties(name).members:
            yield name


def fail(
    state: State,
    nodes: list[Node],
    already_lost: Collection[Node],
    on_failure: OnFailure,
    head: Answer,
) -> FailAnswer:
    residents = [replica for node in nodes for replica in state.fleet.replicas_on[node]]
    bound = Counter(r.workload.name for r in residents if r.workload.spec.replicas == "all")
    displaced = [replica for replica in residents if replica.workload.spec.replicas != "all"]
    results = []
    with losing(state, nodes, already_lost, on_failure) as runner:
        for former in sorted(displaced, key=lambda r: (-r.workload.priority, in_drain_order(r))):
            name = former.workload.name
            replica = former.workload.replicas.get(former.number, former)
            node = replica.node
            result: Displaced = {
                "workload": name,
                "replica": former.number,
                "from": former.node.name,
            }
            if node is former.node:
                result["unplaced"] = why_stranded(runner, name)
            else:
                result["node"] = node.name
                result["zone"] = node.zone
                if _is_unverified(replica):
                    result["unverified"] = True
                if former.workload.spec.on_node_loss == "keep":
                    result["needs_drain"] = True
            results.append(result)
    with state.log.trial():
        for node in nodes:
            state.describe_node(node, node.description._replace(ready=False))
        is_mass = is_mass_outage(state.fleet)
    zones = Counter(zone for result in results if (zone := result.get("zone")) is not None)
    return {
        **head,
        "placed": results,
        "unplaced": sum("unplaced" in result for result in results),
        "zones": dict(sorted(zones.items())),
        "lost_with_nodes": dict(sorted(bound.items())),
        "lost_nodes": len(nodes),
        "mass_outage": is_mass,
    }
