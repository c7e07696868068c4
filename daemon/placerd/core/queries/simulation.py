"""What would happen if: the real engine, under an undo."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import count

from placerd.core.decisions import placements
from placerd.core.liveness import is_mass_outage
from placerd.core.state import State
from placerd.core.work.rehearsal import losing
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
from placerd.placement.plan.mover import in_drain_order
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
            placed = placements(state.workloads[name])
            results.append({"workload": name, "placements": placed})
            zones.update(entry["zone"] for entry in placed if entry["zone"] is not None)
    unplaced = sum("unplaced" in result for result in results)
    return {**head, "placed": results, "unplaced": unplaced, "zones": dict(sorted(zones.items()))}


def _unused_names(state: State, question: QuerySimulate) -> Iterator[str]:
    if question.workload not in state.workloads:
        yield question.workload
    for number in count(2):
        name = f"{question.workload}-{number}"
        if name not in state.workloads and not state.rules.ties(name).members:
            yield name


def displaced_from(state: State, nodes: Collection[Node]) -> list[Replica]:
    replicas = [
        r
        for node in nodes
        for r in state.fleet.replicas_on[node]
        if r.workload.spec.replicas != "all"
    ]
    return sorted(replicas, key=lambda r: (in_drain_order(r.workload), r.number))


def fail(
    state: State, nodes: list[Node], already_lost: Collection[Node], head: Answer
) -> FailAnswer:
    results = []
    zones = Counter[str]()
    displaced = displaced_from(state, nodes)
    with losing(state, nodes, already_lost) as rehearsal:
        for former in displaced:
            workload, node = former.workload, former.workload.replicas[former.number].node
            result: Displaced = {
                "workload": workload.name,
                "replica": former.number,
                "from": former.node.name,
            }
            if node is former.node:
                result["unplaced"] = rehearsal.stuck.get(workload.name) or _why_stuck(workload)
            else:
                result["node"] = node.name
                result["zone"] = node.zone
                zones.update([] if node.zone is None else [node.zone])
            results.append(result)
        offline = sum(not node.online for node in state.fleet.nodes)
    is_mass = is_mass_outage(offline, len(state.fleet))
    return {
        **head,
        "placed": results,
        "unplaced": sum("unplaced" in result for result in results),
        "zones": dict(sorted(zones.items())),
        "lost_nodes": len(nodes),
        "mass_outage": is_mass,
    }


def _why_stuck(workload: Workload) -> str:
    return "its group cannot move as one" if workload.spec.movable else "it is not movable"
