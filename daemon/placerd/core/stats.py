"""The cell at a glance, for metrics."""

from collections import Counter

from placerd.core.exchange import ChangeStats, SharingStats, Stats, ZoneStats
from placerd.core.risks.kinds import LEVELS
from placerd.core.state import State
from placerd.core.stranded import stranded_gpu
from placerd.model.quantities import BASIC, GPU, WHOLE, held_per_unit
from placerd.model.words import RolloutState
from placerd.state.budgets import Allowance
from placerd.state.nodes import Node
from placerd.state.quotas import Account

_RESOURCES = {name: held_per_unit(name) for name in (*BASIC, GPU)}


def _state_of(node: Node) -> str:
    if not node.online:
        return "offline"
    if node.description.drain:
        return "draining"
    return "cordoned" if node.description.cordoned else "online"


def take_stats(state: State) -> Stats:
    by_zone: dict[str | None, list[Node]] = {}
    for node in state.fleet.nodes:
        by_zone.setdefault(node.zone, []).append(node)
    stranded = stranded_gpu(state)
    zones = {zone: _zone_stats(state, nodes, stranded) for zone, nodes in by_zone.items()}
    nodes = dict.fromkeys(("online", "offline", "cordoned", "draining"), 0)
    nodes.update(Counter(map(_state_of, state.fleet.nodes)))
    risks = {(kind, level): 0 for kind, levels in LEVELS.items() for level in levels}
    risks.update(Counter((r.kind, r.level) for of in state.firing.values() for r in of.values()))
    replicas = sum(zone.replicas for zone in zones.values())
    counts = len(state.workloads), replicas, len(state.waits)
    changes, sharing = _change_stats(state), _sharing_stats(state)
    left = state.progress.left if state.progress else 0
    return Stats(nodes, zones, risks, *counts, state.policy.pause_moves, changes, sharing, left)


def _sharing_stats(state: State) -> SharingStats:
    quotas, waits = state.quotas, state.waits.values()
    fullness = dict.fromkeys(("open", "at_limit", "exceeded"), 0)
    fullness.update(Counter(map(_fullness, quotas.accounts.values())))
    holds = [wait.reserved for wait in waits if wait.reserved]
    oldest_ms = min((wait.since_ms for wait in waits), default=state.now_ms)
    return SharingStats(
        fullness,
        borrowing=sum(account.is_borrowing() for account in quotas.guaranteed),
        reservations=len(holds),
        reserved_nodes=len(set[str]().union(*holds)),
        longest_wait_s=(state.now_ms - oldest_ms) / 1000,
    )


def _fullness(account: Account) -> str:
    """A limit of 0 forbids a resource, and is no sign that a team has run out."""
    if account.over_limit():
        return "exceeded"
    limit = account.quota.limit if account.quota else {}
    is_full = any(0 < most == account.used.get(name) for name, most in limit.items())
    return "at_limit" if is_full else "open"


def _change_stats(state: State) -> ChangeStats:
    fleet, budgets = state.fleet, state.budgets
    rollouts = {each.value: 0 for each in RolloutState}
    rollouts.update(Counter(r.state.value for w in state.rolling if (r := w.versions.rollout)))
    limited = [
        workload
        for workload in state.workloads.values()
        if workload.spec.rollout or workload.spec.max_unavailable is not None
    ]
    own = [each for workload in limited for each in budgets.of(workload) if each.name is None]
    standings = dict.fromkeys(("open", "spent", "exceeded"), 0)
    standings.update(Counter(map(_standing, [*own, *map(budgets.named, budgets.stored)])))
    covered = set(limited).union(*map(budgets.short_in, budgets.stored))
    cordoned = (fleet.replicas_on[node] for node in fleet.nodes if node.description.cordoned)
    return ChangeStats(
        rollouts,
        standings,
        unavailable=sum(workload.asked - workload.available for workload in covered),
        stopped=sum(replica.status.is_stopped for held in cordoned for replica in held),
        flapping=sum(node.description.flapping for node in fleet.nodes),
    )


def _standing(budget: Allowance) -> str:
    if budget.unavailable > budget.most:
        return "exceeded"
    return "spent" if budget.unavailable == budget.most else "open"


def _zone_stats(state: State, nodes: list[Node], stranded: dict[Node, int]) -> ZoneStats:
    stats = ZoneStats(
        len(nodes),
        sum(h.online for h in nodes),
        sum(len(state.fleet.replicas_on[h]) for h in nodes),
    )
    for name, unit in _RESOURCES.items():
        if reporting := [node for node in nodes if name in node.allocatable]:
            stats.allocatable[name] = sum(node.allocatable[name] for node in reporting) / unit
            stats.used[name] = sum(node.in_use(name) for node in reporting) / unit
    stats.free_gpus = sum(node.free_gpu for node in nodes if GPU in node.allocatable) / WHOLE
    stats.stranded_gpus = sum(stranded.get(node, 0) for node in nodes) / WHOLE
    for cards in filter(None, (node.cards for node in nodes)):
        stats.unhealthy_gpus += sum(map(cards.is_bad, cards.by_name.keys() | cards.held.keys()))
    return stats
