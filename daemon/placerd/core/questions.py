"""Answers to read-only questions."""

from collections.abc import Callable, Collection, Sized

import numpy as np
import orjson

from placerd.core import listings, simulation, why_not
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
    lost: Collection[Host],
    firing: Callable[[], list[Risk]],
) -> Json:
    match question:
        case questions.QueryNodes():
            hosts = _selected(state, question.selection, question.affinity)
            nodes = [_node(host, question.brief) for host in hosts[: question.limit]]
            return {"nodes": nodes} | _total(question, total=hosts)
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
) -> list[Host]:
    failed = Scope(state.fleet, selection, affinity).failed
    rows = np.flatnonzero(failed & ~np.uint16(CLOSED_BITS) == 0).tolist()
    return sorted((state.fleet.hosts[row] for row in rows), key=lambda host: host.name)


def _node(host: Host, brief: bool = False) -> Json:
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
        **({} if brief else {"metrics": reading.metrics or {}, "facts": node.facts or {}}),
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
