"""Rehearsing the loss of each zone. It can take seconds, so the daemon runs it on a snapshot."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace

from placerd.core.state import State
from placerd.core.work.rehearsal import Rehearsal, losing
from placerd.core.work.runner import can_move
from placerd.model.quantities import Amounts, in_order
from placerd.model.values import Json
from placerd.placement.applied import PluginError
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.fit_cache import FitCache
from placerd.placement.sizes import slots
from placerd.state.nodes import Node
from placerd.state.rules.book import UNTIED
from placerd.state.workloads import Workload


def survey_zones(state: State, lost: Collection[Node]) -> Json:
    """For each zone whose loss would strand replicas: one of their workloads, and why."""
    zones: dict[str, list[Node]] = {}
    for node in state.fleet.sorted_nodes():
        if node.zone is not None:
            zones.setdefault(node.zone, []).append(node)
    if len(zones) < 2:
        return {}
    found = {zone: _stranded(state, zone, zones[zone], lost) for zone in sorted(zones)}
    return {zone: stranded for zone, stranded in found.items() if stranded}


def _stranded(
    state: State, zone: str, nodes: list[Node], lost: Collection[Node]
) -> list[str] | None:
    residents = {replica.workload for node in nodes for replica in state.fleet.replicas_on[node]}
    kinds = [alike for alike in _by_kind(state, residents) if can_move(alike[0])]
    may_leave = [alike for alike in kinds if state.scope(alike[0]).open_domains("zone") - {zone}]
    movers, leavers = [alike[0] for alike in kinds], [alike[0] for alike in may_leave]
    if not may_leave or _surely_fit(state, nodes, movers, leavers, lost):
        return None
    at_stake = {workload.name: workload for alike in may_leave for workload in alike}
    seen = 0

    def is_settled(rehearsal: Rehearsal) -> bool:
        """One replica that lacks only room is proof enough: later moves can free none."""
        nonlocal seen
        if len(rehearsal.stuck) == seen:
            return False
        seen, latest = len(rehearsal.stuck), at_stake.get(next(reversed(rehearsal.stuck)))
        return latest is not None and _needs_only_room(state, latest) and _is_in(latest, zone)

    with losing(state, nodes, lost, is_settled) as rehearsal:
        for name in (*reversed(rehearsal.stuck), *sorted(at_stake)):
            if name in at_stake and _is_in(at_stake[name], zone):
                return [name, rehearsal.stuck.get(name, "its group cannot move as one")]
    return None


def _by_kind(state: State, workloads: Iterable[Workload]) -> Iterable[list[Workload]]:
    """The workloads, in groups of which each would be judged like the first."""
    labels_matter = state.pools.any_reserves or state.index.required or state.profiles
    kinds: dict[Hashable, list[Workload]] = defaultdict(list)
    for workload in workloads:
        is_tied = state.rules.stored and state.rules.ties(workload.name) is not UNTIED
        is_its_own = labels_matter or is_tied or workload.setbacks
        kinds[workload if is_its_own else workload.spec.text].append(workload)
    return kinds.values()


def _is_in(workload: Workload, zone: str) -> bool:
    return any(replica.node.zone == zone for replica in workload.replicas.values())


def _needs_only_room(state: State, workload: Workload) -> bool:
    try:
        chooser = Chooser(state, workload)
    except PluginError:
        return False
    is_matched = state.index.holders_against(workload.labels)
    return chooser.is_room_only and not (is_matched or workload.setbacks)


def _surely_fit(
    state: State,
    nodes: list[Node],
    movers: list[Workload],
    at_stake: Collection[Workload],
    lost: Collection[Node],
) -> bool:
    """Whether there would be room even if every replica were as large as the largest.

    Each move uses at most one such slot, so then no order of moves can strand a replica.
    """
    if any(w.spec.exact for w in movers) or not all(_needs_only_room(state, w) for w in movers):
        return False
    largest: dict[str, int] = {}
    for name, need in {pair for workload in movers for pair in workload.spec.needs}:
        largest[name] = max(need, largest.get(name, 0))
    needs = tuple((name, largest[name]) for name in in_order(largest))
    count = sum(node.load for node in {*nodes, *lost})
    room = slots(state.fleet, needs, count) * ~state.fleet.among(nodes)
    for workload in {state.scope_key(workload): workload for workload in at_stake}.values():
        reason = FitCache(state, state.scope(workload), _sized(workload, needs)).refresh()[0]
        if room[reason == 0].sum() < count:
            return False
    return True


def _sized(workload: Workload, needs: Amounts) -> Workload:
    return replace(workload, spec=replace(workload.spec, needs=needs))
