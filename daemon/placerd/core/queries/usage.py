"""Who uses what, and who waits for what."""

from collections import Counter, defaultdict
from typing import cast

from placerd.core.state import State, Wait
from placerd.model.events.questions import QueryUsage
from placerd.model.outputs.answers import Answer, Group, QuotaUse, UsageAnswer, Waiting
from placerd.model.quantities import plain_amounts
from placerd.model.times import rfc3339
from placerd.placement.checks.reserved import place_in_queue
from placerd.placement.plan.ceilings import refusing
from placerd.state.quotas import REPLICAS, Account, held_by
from placerd.state.workloads import Workload


def order_of(state: State, wait: Wait) -> object:
    ask = Workload.asked_by(wait.request)
    return ask.spec.replicas != "all", place_in_queue(state, ask, wait.seq)


def waiting(state: State, wait: Wait) -> Waiting:
    request, ask = wait.request, Workload.asked_by(wait.request)
    tenant, adds = state.quotas.tenant(ask), state.added_by(ask)
    listed: Waiting = {
        "workload": request.workload,
        "request": request.id,
        "priority": request.priority,
        "since": rfc3339(wait.since_ms),
        "until": rfc3339(wait.deadline_ms),
        "needs": plain_amounts(request.spec.needs),
        "total": plain_amounts(adds.items()),
        "tenant": tenant.name or None,
        "within_guarantee": tenant.is_within(adds),
    }
    if request.owner is not None:
        listed["owner"] = request.owner
    if excess := refusing(state, ask):
        listed["quota"] = excess.account.name
    if request.reserve:
        listed["reserved"] = sorted(wait.reserved or ())
    reservation = state.reservations.get(request.workload)
    if reservation and (start_ms := reservation.start_ms(state.now_ms)):
        listed["starts"] = rfc3339(start_ms)
    return listed


def answer(state: State, question: QueryUsage, head: Answer) -> UsageAnswer:
    quotas = state.quotas
    asks = (Workload.asked_by(wait.request) for wait in state.waits.values())
    waits = Counter(account for ask in asks for account in quotas.covering(ask))
    accounts = map(quotas.accounts.__getitem__, sorted(quotas.accounts))
    uses = [_use(state, each, waits[each]) for each in accounts]
    if question.by is None:
        return cast(UsageAnswer, {**head, "quotas": uses})
    return {**head, "quotas": uses, "groups": _groups(state, question.by)}


def _use(state: State, account: Account, waits: int) -> QuotaUse:
    quota = state.quotas.stored[account.name]
    named = dict.fromkeys((*quota.limit, *quota.guarantee, REPLICAS), 0)
    return {
        "name": quota.name,
        "used": plain_amounts(
            (named | {n: held for n, held in account.used.items() if held}).items()
        ),
        "limit": plain_amounts(quota.limit.items()),
        "guarantee": plain_amounts(quota.guarantee.items()),
        "weight": quota.weight,
        "share": state.quotas.share(account),
        "borrowing": account.is_borrowing(),
        "waiting": waits,
    }


def _groups(state: State, key: str) -> list[Group]:
    used = defaultdict[str | None, Counter[str]](Counter)
    for workload in state.workloads.values():
        used[workload.labels.get(key)].update(held_by(workload))
    groups: list[Group] = []
    for value in sorted(used, key=lambda value: (value is None, value)):
        replicas = used[value].pop(REPLICAS, 0)
        groups.append(
            {"value": value, "used": plain_amounts(used[value].items()), "replicas": replicas}
        )
    return groups
