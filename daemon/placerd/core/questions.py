"""Answers to read-only questions."""

from collections.abc import Callable, Collection

import numpy as np
import orjson

from placerd.core import simulation
from placerd.core.decisions import placements
from placerd.core.risks.board import risk_json
from placerd.core.state import Risk, State, Wait
from placerd.model import questions
from placerd.model.expressions import Affinity
from placerd.model.quantities import in_order, plain, plain_amounts
from placerd.model.spec import Selection
from placerd.model.times import rfc3339
from placerd.model.values import Json
from placerd.placement.checks import CLOSED_BITS
from placerd.placement.counts import missing
from placerd.placement.hosts import Host
from placerd.placement.rules.conflicts import find_conflicts
from placerd.placement.scope import Scope
from placerd.placement.workloads import Workload

_QUICK_ITEMS = 2000


def is_slow(state: State, question: questions.Question) -> bool:
    """Whether answering could hold up decisions."""
    match question:
        case questions.QueryWorkloads():
            is_narrow = question.workload is not None or question.node is not None
            return not is_narrow and len(state.workloads) + len(state.waits) > _QUICK_ITEMS
        case questions.QueryNodes() | questions.QueryDomains():
            return len(state.fleet) > _QUICK_ITEMS
        case questions.QueryRisks():
            return len(state.firing) > _QUICK_ITEMS
    return True


def answer(
    state: State,
    question: questions.Question,
    lost: Collection[Host],
    firing: Callable[[], list[Risk]],
) -> Json:
    match question:
        case questions.QueryNodes():
            hosts = _selected(state, question.selection, question.affinity)
            return {"nodes": [_node(host) for host in hosts]}
        case questions.QueryWorkloads():
            return _workloads(state, question)
        case questions.QueryDomains():
            return _domains(state)
        case questions.QuerySimulate():
            return simulation.simulate(state, question)
        case questions.QueryFail():
            return simulation.fail(state, _selected(state, question.selection), lost)
        case questions.QueryRules():
            rules = state.rules.all() if question.rules is None else question.rules
            conflicts = find_conflicts(rules, state.fleet.by_name)
            return {
                "rules": [rule.as_json() for rule in rules],
                "conflicts": [conflict.as_json() for conflict in conflicts],
            }
    return {"risks": [risk_json(risk) for risk in sorted(firing(), key=lambda risk: risk.key)]}


def _selected(
    state: State, selection: Selection, affinity: tuple[Affinity, ...] = ()
) -> list[Host]:
    failed = Scope(state.fleet, selection, affinity).failed
    rows = np.flatnonzero(failed & ~np.uint16(CLOSED_BITS) == 0).tolist()
    return sorted((state.fleet.hosts[row] for row in rows), key=lambda host: host.name)


def _node(host: Host) -> Json:
    node, reading = host.node, host.reading
    resources = in_order([*node.capacity, *host.used])
    return {
        "node": host.name,
        "online": host.online,
        "cordoned": node.cordoned,
        "draining": node.drain is not None,
        "unverified": bool(host.unknown(needs_disk=False)),
        "zone": host.zone,
        "labels": host.labels,
        "pools": [pool.name for pool in host.pools],
        "load": host.load,
        "capacity": plain_amounts(node.capacity.items()),
        "allocatable": plain_amounts(host.allocatable.items()),
        "used": plain_amounts((name, host.in_use(name)) for name in resources),
        "disk_free": reading.disk_free,
        "metrics": reading.metrics or {},
        "facts": node.facts or {},
        "last_seen": rfc3339(reading.seen_ms),
    }


def _workloads(state: State, question: questions.QueryWorkloads) -> Json:
    names: Collection[str] = state.workloads
    waiting: Collection[str] = state.waits
    if question.node is not None:
        host = state.fleet.by_name.get(question.node)
        names = {r.workload.name for r in (*host.replicas, *host.leaving)} if host else ()
        waiting = [name for name in names if name in waiting]
    if (only := question.workload) is not None:
        names, waiting = [only] * (only in names), [only] * (only in waiting)
    waits = sorted((state.waits[n] for n in waiting), key=lambda w: (-w.request.priority, w.seq))
    return {
        "workloads": [_workload(state, state.workloads[name]) for name in sorted(names)],
        "waiting": [_wait(wait) for wait in waits],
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
    hosts, reply = state.fleet.sorted_hosts(), dict[str, object]()
    topologies = ("provider", "region", "zone")
    for topology in topologies:
        members: dict[str, list[Host]] = {}
        for host in hosts:
            if (name := host.domain(topology)) is not None:
                members.setdefault(name, []).append(host)
        reply[f"{topology}s"] = [_domain(name, members[name]) for name in sorted(members)]
    unlabeled = sum(all(host.domain(t) is None for t in topologies) for host in hosts)
    return reply | {"unlabeled_nodes": unlabeled, "total_nodes": len(hosts)}


def _domain(name: str, hosts: list[Host]) -> Json:
    return {
        "name": name,
        "node_ids": [host.name for host in hosts],
        "nodes": len(hosts),
        "online_nodes": sum(host.online for host in hosts),
        "schedulable_nodes": sum(not host.node.cordoned for host in hosts),
        "replicas": sum(len(host.replicas) for host in hosts),
        "cpu": plain("cpu", sum(host.node.capacity.get("cpu", 0) for host in hosts)),
        "memory": plain("memory", sum(host.node.capacity.get("memory", 0) for host in hosts)),
        "disk_free": plain("disk", sum(host.reading.disk_free or 0 for host in hosts)),
        "unverified_nodes": sum(bool(host.unknown(needs_disk=False)) for host in hosts),
    }
