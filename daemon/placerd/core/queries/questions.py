"""Answers to read-only questions."""

from collections.abc import Callable, Collection, Sized

import numpy as np
import orjson

from placerd.core.decisions import placements
from placerd.core.queries import listings, simulation, why_not
from placerd.core.risks.board import risk_json
from placerd.core.state import Risk, State, Wait
from placerd.model import questions
from placerd.model.expressions import Affinity
from placerd.model.quantities import in_order, plain, plain_amounts
from placerd.model.spec import Selection
from placerd.model.times import rfc3339
from placerd.model.values import Json
from placerd.placement.checks.catalogue import CLOSED_BITS
from placerd.placement.choose.scope import Scope
from placerd.placement.plan.counts import missing
from placerd.state.nodes import Node
from placerd.state.rules.conflicts import find_conflicts
from placerd.state.workloads import Workload

_QUICK_ITEMS = 2000


def is_slow(state: State, question: questions.Question) -> bool:
    """Whether answering could hold up decisions."""
    match question:
        case questions.QueryWorkloads():
            is_narrow = question.workload is not None or question.node is not None
            is_long = _listed(question, len(state.workloads) + len(state.waits)) > _QUICK_ITEMS
            return not is_narrow and (is_long or listings.is_slow_to_find(state, question))
        case questions.QueryNodes() if _listed(question, len(state.fleet)) <= _QUICK_ITEMS:
            return False
        case questions.QueryNodes() | questions.QueryDomains():
            return len(state.fleet) > _QUICK_ITEMS
        case questions.QueryRisks():
            return question.limit != 0 and len(state.firing) > _QUICK_ITEMS
    return True


def _listed(question: questions.Listing, known: int) -> int:
    return known if question.limit is None else min(known, question.limit)


def _total(question: questions.Listing, **found: Sized) -> Json:
    return {} if question.limit is None else {name: len(each) for name, each in found.items()}


def answer(
    state: State,
    question: questions.Question,
    lost: Collection[Node],
    firing: Callable[[], list[Risk]],
) -> Json:
    match question:
        case questions.QueryNodes():
            nodes = _selected(state, question.selection, question.affinity)
            found = [_node(node, question.brief) for node in nodes[: question.limit]]
            return {"nodes": found} | _total(question, total=nodes)
        case questions.QueryWorkloads():
            return _workloads(state, question)
        case questions.QueryDomains():
            return _domains(state)
        case questions.QuerySimulate():
            return simulation.simulate(state, question)
        case questions.QueryFail():
            return simulation.fail(state, _selected(state, question.selection), lost)
        case questions.QueryExplain():
            return why_not.explain(state, question)
        case questions.QueryRules():
            rules = state.rules.all() if question.rules is None else question.rules
            conflicts = find_conflicts(rules, state.fleet.by_name)
            return {
                "rules": [rule.as_json() for rule in rules],
                "conflicts": [conflict.as_json() for conflict in conflicts],
            }
    assert isinstance(question, questions.QueryRisks)
    risks = firing()
    listed = sorted(listings.gravest(risks, question.limit), key=lambda risk: risk.key)
    return {"risks": [risk_json(risk) for risk in listed]} | _total(question, total=risks)


def _selected(
    state: State, selection: Selection, affinity: tuple[Affinity, ...] = ()
) -> list[Node]:
    failed = Scope(state.fleet, selection, affinity).failed
    rows = np.flatnonzero(failed & ~np.uint16(CLOSED_BITS) == 0).tolist()
    return sorted((state.fleet.nodes[row] for row in rows), key=lambda node: node.name)


def _node(node: Node, brief: bool = False) -> Json:
    description = node.description
    reading = node.reading
    resources = in_order([*description.capacity, *node.used])
    return {
        "node": node.name,
        "online": node.online,
        "cordoned": description.cordoned,
        "draining": description.drain is not None,
        "unverified": bool(node.unknown(needs_disk=False)),
        "zone": node.zone,
        "labels": node.labels,
        "pools": [pool.name for pool in node.pools],
        "load": node.load,
        "capacity": plain_amounts(description.capacity.items()),
        "allocatable": plain_amounts(node.allocatable.items()),
        "used": plain_amounts((name, node.in_use(name)) for name in resources),
        "disk_free": reading.disk_free,
        **({} if brief else {"metrics": reading.metrics or {}, "facts": description.facts or {}}),
        "last_seen": rfc3339(reading.seen_ms),
    }


def _workloads(state: State, question: questions.QueryWorkloads) -> Json:
    names, waits = listings.find_workloads(state, question)
    describe = _brief_workload if question.brief else _workload
    first_waits = listings.first(waits, question.limit, lambda w: (-w.request.priority, w.seq))
    return {
        "workloads": [
            describe(state, state.workloads[name]) for name in listings.first(names, question.limit)
        ],
        "waiting": [_wait(wait) for wait in first_waits],
    } | _total(question, total=names, total_waiting=waits)


def _brief_workload(state: State, workload: Workload) -> Json:
    return {
        "workload": workload.name,
        "replicas": len(workload.replicas),
        "missing": missing(state, workload),
        "generation": workload.generation,
        "labels": workload.labels,
        "needs": plain_amounts(workload.spec.needs),
    }


def _workload(state: State, workload: Workload) -> Json:
    return {
        "workload": workload.name,
        "placements": placements(workload),
        "missing": missing(state, workload),
        "generation": workload.generation,
        "labels": workload.labels,
        "data": workload.data and orjson.loads(workload.data),
        "needs": plain_amounts(workload.spec.needs),
        "spec": orjson.loads(workload.spec.text),
    }


def _wait(wait: Wait) -> Json:
    request = wait.request
    return {
        "workload": request.workload,
        "request": request.id,
        "priority": request.priority,
        "until": rfc3339(wait.deadline_ms),
        "needs": plain_amounts(request.spec.needs),
    }


def _domains(state: State) -> Json:
    nodes, reply = state.fleet.sorted_nodes(), dict[str, object]()
    topologies = ("provider", "region", "zone")
    for topology in topologies:
        members: dict[str, list[Node]] = {}
        for node in nodes:
            if (name := node.domain(topology)) is not None:
                members.setdefault(name, []).append(node)
        reply[f"{topology}s"] = [_domain(name, members[name]) for name in sorted(members)]
    unlabeled = sum(all(node.domain(t) is None for t in topologies) for node in nodes)
    return reply | {"unlabeled_nodes": unlabeled, "total_nodes": len(nodes)}


def _domain(name: str, nodes: list[Node]) -> Json:
    return {
        "name": name,
        "node_ids": [node.name for node in nodes],
        "nodes": len(nodes),
        "online_nodes": sum(node.online for node in nodes),
        "schedulable_nodes": sum(not node.description.cordoned for node in nodes),
        "replicas": sum(len(node.replicas) for node in nodes),
        "cpu": plain("cpu", sum(node.description.capacity.get("cpu", 0) for node in nodes)),
        "memory": plain(
            "memory", sum(node.description.capacity.get("memory", 0) for node in nodes)
        ),
        "disk_free": plain("disk", sum(node.reading.disk_free or 0 for node in nodes)),
        "unverified_nodes": sum(bool(node.unknown(needs_disk=False)) for node in nodes),
    }
