"""Answers to read-only questions."""

from collections.abc import Callable, Collection
from dataclasses import asdict
from functools import partial
from typing import Any, cast

import orjson

from placerd.core import fleet_plans, history, marks
from placerd.core.decisions import add_author, placement, revisions, rollout_progress
from placerd.core.exchange import OnFailure
from placerd.core.queries import listings, risk_list, simulation, usage, why_not
from placerd.core.risks.kinds.workloads import is_running
from placerd.core.state import Risk, State
from placerd.core.stranded import stranded_gpu
from placerd.model import objects
from placerd.model.cards import Card
from placerd.model.decode import wire_fields
from placerd.model.events import questions
from placerd.model.events.commands import Command, Rule
from placerd.model.outputs import answers
from placerd.model.outputs.answers import Answer, ListingAnswer
from placerd.model.quantities import GPU, in_order, plain, plain_amounts
from placerd.model.times import rfc3339
from placerd.placement.checks.selecting import selected
from placerd.placement.plan.counts import missing
from placerd.state.cards import Cards, size_of
from placerd.state.nodes import FAILURE_DOMAINS, Node
from placerd.state.rules.conflicts import find_conflicts
from placerd.state.workloads import Phase, Replica, Workload

_QUICK_ITEMS = 2000
_QUICK_REPLICAS = 20_000
_SETTINGS = {k.listed_in: k.put for k in objects.KINDS if k.named_by and issubclass(k.put, Command)}
_ENVELOPE = {"type", "sync", *wire_fields(Command)}


def is_slow(state: State, question: questions.Question) -> bool:
    """Whether answering could hold up decisions."""
    match question:
        case questions.QueryWorkloads():
            is_narrow = question.workload is not None or question.node is not None
            known = listings.most_found(state, question) + len(state.waits)
            is_long = listings.end_of_page(question, known) > _QUICK_ITEMS
            further_replicas = state.fleet.replicas - len(state.workloads)
            is_long |= (
                bool(state.quotas.stored)
                and len(state.waits) > _QUICK_ITEMS
                and question.limit != 0
            )
            is_long |= (
                further_replicas > _QUICK_REPLICAS and not question.brief and question.limit != 0
            )
            return not is_narrow and (is_long or listings.is_slow_to_find(state, question))
        case questions.QueryNodes() if (
            listings.end_of_page(question, len(state.fleet)) <= _QUICK_ITEMS
        ):
            return False
        case questions.QueryNodes() | questions.QueryDomains():
            return len(state.fleet) > _QUICK_ITEMS
        case questions.QueryHistory() | questions.QueryPlan():
            return False
        case questions.QueryUsage():
            looked_at = len(state.waits) + len(state.workloads) * (question.by is not None)
            return looked_at + len(state.quotas.stored) > _QUICK_ITEMS
        case questions.QueryMarks():
            return len(state.marks) + len(state.waits) > _QUICK_ITEMS
        case questions.QueryRisks():
            only_counts = question == questions.QueryRisks(id=question.id, limit=0)
            return not only_counts and len(state.firing) > _QUICK_ITEMS
    return True


def answer(
    state: State,
    question: questions.Question,
    lost: Collection[Node],
    firing: Callable[[], list[Risk]],
    on_failure: OnFailure,
) -> Answer:
    head: ListingAnswer = {"type": "answer", "request": question.id, "as_of": state.seq}
    match question:
        case questions.QueryNodes():
            return _nodes(state, question, head)
        case questions.QueryWorkloads():
            return _workloads(state, question, head)
        case questions.QueryDomains():
            return _domains(state, head)
        case questions.QueryConfig():
            return _config(state, head)
        case questions.QueryHistory():
            return history.answer(state, question.workload, head)
        case questions.QueryMarks():
            return marks.answer(state, head)
        case questions.QueryUsage():
            return usage.answer(state, question, head)
        case questions.QueryPlan():
            return fleet_plans.answer(state, head)
        case questions.QuerySimulate():
            return simulation.simulate(state, question, head)
        case questions.QueryFail():
            nodes = [
                n for n in selected(state, question.selection) if question.zone in (None, n.zone)
            ]
            return simulation.fail(state, nodes, lost, on_failure, head)
        case questions.QueryExplain():
            return why_not.explain(state, question, head)
        case questions.QueryRules():
            return _rules(state, question, head)
        case questions.QueryRisks():
            return risk_list.answer(state, firing(), question, head)
    raise NotImplementedError(question.TYPE)


def _nodes(
    state: State, question: questions.QueryNodes, head: ListingAnswer
) -> answers.NodesAnswer:
    nodes = selected(state, question.selection, question.affinity)
    listed = [
        _node(state, node, question.brief) for node in nodes[question.offset :][: question.limit]
    ]
    reply: answers.NodesAnswer = {**head, "nodes": listed}
    if question.limit is not None:
        reply["total"] = len(nodes)
    return reply


def _config(state: State, head: Answer) -> answers.ConfigAnswer:
    config: Any = {**head, "policy": asdict(state.policy)}
    for key, model in _SETTINGS.items():
        sent = (orjson.loads(each.body) for _, each in sorted(state.settings(model).items()))
        config[key] = [{k: v for k, v in each.items() if k not in _ENVELOPE} for each in sent]
    reply: answers.ConfigAnswer = config
    return reply


def _rules(state: State, question: questions.QueryRules, head: Answer) -> answers.RulesAnswer:
    rules = state.rules.all() if question.rules is None else question.rules
    conflicts = [conflict.as_json() for conflict in find_conflicts(rules, state.fleet.by_name)]
    return {**head, "rules": [_rule(rule) for rule in rules], "conflicts": conflicts}


def _rule(rule: Rule) -> answers.ListedRule:
    listed: answers.ListedRule = {"name": rule.name, "kind": rule.kind, "workloads": rule.workloads}
    return {**listed, "nodes": rule.nodes, "strict": rule.strict} if rule.kind == "node" else listed


def _node(state: State, node: Node, brief: bool) -> answers.ListedNode:
    description = node.description
    reading = node.reading
    resources = in_order([*description.capacity, *node.used])
    extras: answers.NodeExtras = {}
    if not brief:
        extras = {"metrics": reading.metrics or {}, "facts": description.facts or {}}
        if node.cards and (listed := _cards(state, node, node.cards)):
            extras["gpus"] = listed
    if reading.ignored:
        extras["ignored_fields"] = reading.ignored
    if drain := description.drain:
        extras["drain"] = {
            "request": drain.author and drain.author.request,
            "max_moves": drain.max_moves,
            "in_place": drain.in_place,
            "force": drain.force,
        }
        if drain.author:
            add_author(extras["drain"], drain.author)
    residents = state.fleet.replicas_on[node] if description.cordoned else ()
    return {
        "node": node.name,
        "online": node.online,
        "cordoned": description.cordoned,
        "draining": description.drain is not None,
        "flapping": description.flapping,
        "unverified": bool(node.unknown(needs_disk=False)),
        "zone": node.zone,
        "labels": node.labels,
        "pools": [pool.name for pool in node.pools],
        "load": node.load,
        "stopped": sum(replica.status.is_stopped for replica in residents),
        "capacity": plain_amounts(description.capacity.items()),
        "allocatable": plain_amounts(node.allocatable.items()),
        "used": plain_amounts((name, node.in_use(name)) for name in resources),
        "disk_free": reading.disk_free,
        **extras,
        "last_seen": rfc3339(reading.seen_ms),
    }


def _cards(state: State, node: Node, cards: Cards) -> list[answers.ListedCard]:
    gone = (
        Card(name=name, healthy=False) for name in sorted(cards.held.keys() - cards.by_name.keys())
    )
    ends = sorted(state.fleet.bookings_on(node), key=lambda end: (end.workload.name, end.number))
    return [
        {
            "name": card.name,
            "model": card.model,
            "memory": card.memory,
            "healthy": card.healthy,
            "used": round(1 - cards.free(card) / size_of(card), 6),
            "holders": [
                {
                    "workload": end.workload.name,
                    "replica": end.number,
                    "share": plain(GPU, end.gpus.share),
                }
                for end in ends
                if end.gpus and card.name in end.gpus.cards
            ],
        }
        for card in (*cards.listed, *gone)
    ]


def _workloads(
    state: State, question: questions.QueryWorkloads, head: ListingAnswer
) -> answers.WorkloadsAnswer:
    names, waits = listings.find_workloads(state, question)
    first_waits = listings.page(waits, question, partial(usage.order_of, state))
    listed = [
        _brief_workload(state, each, question.node)
        if question.brief
        else _workload(state, each, question)
        for each in map(state.workloads.__getitem__, listings.page(names, question))
    ]
    reply: answers.WorkloadsAnswer = {
        "type": "answer",
        "request": head["request"],
        "as_of": head["as_of"],
        "workloads": listed,
        "waiting": [usage.waiting(state, wait) for wait in first_waits],
    }
    if question.limit is not None:
        reply["total"] = len(names)
        reply["total_waiting"] = len(waits)
    return reply


def _health(state: State, workload: Workload) -> answers.Health:
    health: answers.Health = {
        "revision": workload.versions.revision,
        "available": workload.available,
        "rollout": rollout_progress(state, workload),
    }
    if reverted := workload.versions.reverted:
        health["auto_reverted"] = {"revision": reverted.revision, "why": reverted.why}
    if completed := len(workload.tenure.completed):
        health["completed"] = completed
    if workload.tenure.placed_ms is not None:
        health["expires"] = rfc3339(workload.ends_ms(state.now_ms) or 0)
    if workload.owner is not None:
        health["owner"] = workload.owner
    down = state.replicas_among(workload, state.fleet.offline[state.fleet.all])
    if offline := sum(r.status.phase is not Phase.FAILED and not is_running(r) for r in down):
        health["offline"] = offline
    return health


def _placement(replica: Replica) -> answers.ListedPlacement:
    listed = cast(answers.ListedPlacement, placement(replica))
    listed["state"] = replica.state
    if replica.status.message is not None:
        listed["message"] = replica.status.message
    return listed


def _brief_workload(state: State, workload: Workload, node: str | None) -> answers.BriefWorkload:
    brief: answers.BriefWorkload = {
        "workload": workload.name,
        "replicas": len(workload.replicas),
        "missing": missing(state, workload),
        "generation": workload.generation,
        "labels": workload.labels,
        "needs": plain_amounts(workload.spec.needs),
        **_health(state, workload),  # type: ignore[typeddict-item]
    }
    if held_by := state.fleet.by_name.get(node or ""):
        ends = state.fleet.bookings_on(held_by)
        brief["on_node"] = sorted(end.number for end in ends if end.workload is workload)
    return brief


def _workload(
    state: State, workload: Workload, question: questions.QueryWorkloads
) -> answers.ListedWorkload:
    listed: answers.ListedWorkload = {
        "workload": workload.name,
        "placements": [] if workload.changes_only else [*map(_placement, workload.in_order())],
        "missing": missing(state, workload),
        "generation": workload.generation,
        "labels": workload.labels,
        "data": workload.data and orjson.loads(workload.data),
        "priority": workload.priority,
        "needs": plain_amounts(workload.spec.needs),
        "spec": orjson.loads(workload.spec.text),
        "budgets": [
            {"name": name, "max_unavailable": most, "unavailable": unavailable}
            for name, most, unavailable in state.budgets.of(workload)
        ],
        **_health(state, workload),  # type: ignore[typeddict-item]
    }
    if workload.changes_only:
        page, following = listings.page_of(state, workload, question)
        listed["placements"] = [*map(_placement, page)]
        listed["changes_only"] = True
        listed["count"] = len(workload.replicas)
        if following is not None:
            listed["next_replica"] = following
    if older := revisions(state, workload, orjson.loads):
        listed["revisions"] = older
    if fallback := workload.versions.fallback:
        listed["reverts_to"] = fallback.revision
    return listed


def _domains(state: State, head: Answer) -> answers.DomainsAnswer:
    nodes = state.fleet.sorted_nodes()
    domains_of = partial(_domains_of, state, nodes, stranded_gpu(state))
    return {
        **head,
        "providers": domains_of("provider"),
        "regions": domains_of("region"),
        "zones": domains_of("zone"),
        "unlabeled_nodes": sum(all(n.domain(t) is None for t in FAILURE_DOMAINS) for n in nodes),
        "total_nodes": len(nodes),
    }


def _domains_of(
    state: State, nodes: list[Node], stranded: dict[Node, int], topology: str
) -> list[answers.Domain]:
    members: dict[str, list[Node]] = {}
    for node in nodes:
        if (name := node.domain(topology)) is not None:
            members.setdefault(name, []).append(node)
    return [_domain(state, name, members[name], stranded) for name in sorted(members)]


def _domain(
    state: State, name: str, nodes: list[Node], stranded: dict[Node, int]
) -> answers.Domain:
    return {
        "name": name,
        "node_ids": [node.name for node in nodes],
        "nodes": len(nodes),
        "online_nodes": sum(node.online for node in nodes),
        "schedulable_nodes": sum(not node.description.cordoned for node in nodes),
        "replicas": sum(len(state.fleet.replicas_on[node]) for node in nodes),
        "cpu": plain("cpu", sum(node.description.capacity.get("cpu", 0) for node in nodes)),
        "memory": plain(
            "memory", sum(node.description.capacity.get("memory", 0) for node in nodes)
        ),
        "gpu": plain(GPU, sum(node.description.capacity.get(GPU, 0) for node in nodes)),
        "gpu_free": plain(GPU, sum(node.free_gpu for node in nodes)),
        "gpu_stranded": plain(GPU, sum(stranded.get(node, 0) for node in nodes)),
        "disk_free": plain("disk", sum(node.reading.disk_free or 0 for node in nodes)),
        "unverified_nodes": sum(bool(node.unknown(needs_disk=False)) for node in nodes),
    }
