"""Rehearsing the loss of each zone. It can take seconds, so the daemon runs it on a snapshot."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace
from itertools import islice

import numpy as np
import orjson

from placerd.core.exchange import OnFailure
from placerd.core.risks.rule import MOST_NAMED
from placerd.core.risks.stranding import would_be_stranded
from placerd.core.state import State
from placerd.core.work.rehearsal import losing, why_stranded
from placerd.core.work.runner import Runner
from placerd.model.quantities import Amounts, in_order
from placerd.model.stored import load_spec
from placerd.model.values import Json
from placerd.placement.applied import PluginError
from placerd.placement.checks.check import Input
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.fit_cache import FitCache
from placerd.placement.plan.movability import can_move
from placerd.placement.sizes import slots
from placerd.state.neighbours import is_depended_on
from placerd.state.nodes import Node
from placerd.state.rules.book import UNTIED
from placerd.state.workloads import Workload

_OF_NODES = {Input.NODE, Input.READINGS, Input.ROOM}
_FEW_SPECS = 64


def finds_nothing(state: State, lost: Collection[Node]) -> bool:
    """True if the survey's result is known to be empty, at a cost that no workload adds to."""
    has_ties = _do_labels_matter(state) or state.rules.stored or state.set_back
    if has_ties or len(state.specs) > _FEW_SPECS:
        return False
    asks = [Workload(load_spec(orjson.loads(text)), name="") for text in state.specs]
    movers = [*filter(can_move, asks)]
    zones = state.domains("zone").names
    return not movers or _surely_survived(state, movers, movers, lost).issuperset(zones[1:])


def survey_zones(state: State, lost: Collection[Node], on_failure: OnFailure) -> Json:
    """For each zone whose loss would strand replicas: some of their workloads, and why."""
    zones: dict[str, list[Node]] = {}
    for node in state.fleet.sorted_nodes():
        if node.zone is not None:
            zones.setdefault(node.zone, []).append(node)
    if len(zones) < 2:
        return {}
    found = {zone: _stranded(state, zone, zones[zone], lost, on_failure) for zone in sorted(zones)}
    return {zone: stranded for zone, stranded in found.items() if stranded}


def _stranded(
    state: State, zone: str, nodes: list[Node], lost: Collection[Node], on_failure: OnFailure
) -> tuple[list[str], str] | None:
    residents = {replica.workload for node in nodes for replica in state.fleet.replicas_on[node]}
    kinds = [alike for alike in _by_kind(state, residents) if can_move(alike[0])]
    may_leave = [alike for alike in kinds if state.scope(alike[0]).open_domains("zone") - {zone}]
    movers = [alike[0] for alike in kinds]
    if not may_leave or zone in _surely_survived(state, movers, [a[0] for a in may_leave], lost):
        return None
    at_stake = {workload.name: workload for alike in may_leave for workload in alike}
    certain: set[str] = set()

    def is_settled(runner: Runner) -> bool:
        """A replica that lacks only room stays stranded: later moves can free none."""
        latest = next(reversed(runner.refusals), None)
        workload = at_stake.get(latest.workload) if latest else None
        if (
            workload
            and workload.name not in certain
            and _needs_only_room(state, workload)
            and would_be_stranded(state, workload, zone)
        ):
            certain.add(workload.name)
        return len(certain) >= MOST_NAMED

    with losing(state, nodes, lost, on_failure, is_settled) as runner:
        if len(certain) < MOST_NAMED:
            stranded = (n for n in sorted(at_stake) if would_be_stranded(state, at_stake[n], zone))
            certain = set(islice(stranded, MOST_NAMED))
        names = sorted(certain)
        return (names, why_stranded(runner, names[0])) if names else None


def _do_labels_matter(state: State) -> bool:
    index = state.index
    is_bound = index.following or index.avoiding or index.spreads.by_selector
    return bool(is_bound or state.pools.any_reserves or state.profiles)


def _by_kind(state: State, workloads: Iterable[Workload]) -> Iterable[list[Workload]]:
    """The workloads, in groups of which each would be judged like the first."""
    labels_matter = _do_labels_matter(state)
    kinds: dict[Hashable, list[Workload]] = defaultdict(list)
    is_alike: dict[bytes, bool] = {}
    for workload in workloads:
        text = workload.spec.text
        is_tied = state.rules.stored and state.rules.ties(workload.name) is not UNTIED
        is_its_own = bool(labels_matter or is_tied or workload.setbacks)
        if not is_its_own and text not in is_alike:
            is_alike[text] = state.inputs(workload) <= _OF_NODES
        kinds[workload if is_its_own or not is_alike[text] else text].append(workload)
    return kinds.values()


def _needs_only_room(state: State, workload: Workload) -> bool:
    try:
        chooser = Chooser(state, workload)
    except PluginError:  # the rehearsal meets it again, and reports it
        return False
    return chooser.is_room_only and not (workload.setbacks or is_depended_on(state, workload))


def _surely_survived(
    state: State, movers: list[Workload], at_stake: Collection[Workload], lost: Collection[Node]
) -> set[str | None]:
    """The zones for whose replicas there would be room even if each were as large as the largest.

    Each move uses at most one such slot, so then no order of moves can strand a replica.
    """
    if any(w.spec.exact for w in movers) or not all(_needs_only_room(state, w) for w in movers):
        return set()
    largest: dict[str, int] = {}
    for name, need in {pair for workload in movers for pair in workload.spec.needs}:
        largest[name] = max(need, largest.get(name, 0))
    needs = tuple((name, largest[name]) for name in in_order(largest))
    fleet, zones = state.fleet, state.domains("zone")
    is_lost = fleet.among(node for node in lost if node.row >= 0)
    load = fleet.load[fleet.all]
    moving = zones.sums(load * ~is_lost) + load[is_lost].sum()
    room = slots(fleet, needs, fleet.replicas)
    is_sure = np.ones(zones.count, bool)
    for workload in {state.scope_key(workload): workload for workload in at_stake}.values():
        reason = FitCache(state, state.scope(workload), _sized(workload, needs)).refresh()[0]
        by_zone = zones.sums(room * (reason == 0))
        is_sure &= by_zone.sum() - by_zone >= moving
    return {zones.names[number] for number in np.flatnonzero(is_sure).tolist()}


def _sized(workload: Workload, needs: Amounts) -> Workload:
    return replace(workload, spec=workload.spec.with_needs(needs, b""))
