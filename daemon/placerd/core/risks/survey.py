"""Rehearsing the loss of each zone. It can take seconds, so the daemon runs it on a snapshot."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import islice

import orjson

from placerd.core.exchange import OnFailure
from placerd.core.risks.rule import MOST_NAMED
from placerd.core.risks.stranding import would_be_stranded
from placerd.core.risks.survival import Survival
from placerd.core.state import State
from placerd.core.work.rehearsal import losing, why_stranded
from placerd.core.work.runner import Runner
from placerd.model.stored import load_spec
from placerd.model.values import Json
from placerd.placement.applied import PluginError
from placerd.placement.checks.check import Input
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.movability import can_move
from placerd.state.neighbours import is_depended_on
from placerd.state.nodes import Node
from placerd.state.rules.book import UNTIED
from placerd.state.workloads import Workload

_OF_NODES = {Input.NODE, Input.READINGS, Input.ROOM}
_FEW_SPECS = 64


def finds_nothing(state: State, lost: Collection[Node]) -> bool:
    """True if the survey's result is known to be empty, at a cost that no workload adds to."""
    has_ties = _do_labels_matter(state) or state.rules.stored or state.set_back or state.behind
    if has_ties or len(state.specs) > _FEW_SPECS:
        return False
    asks = [Workload(load_spec(orjson.loads(text)), name="") for text in state.specs]
    movers = [*filter(can_move, asks)]
    zones = state.domains("zone").names
    if any(ask.spec.spread or ask.spec.template.peer_affinity for ask in movers):
        return False  # those count replicas, which an ask has none of
    return not movers or Survival(state, lost).zones_for(movers).issuperset(zones[1:])


def survey_zones(state: State, lost: Collection[Node], on_failure: OnFailure) -> Json:
    """For each zone whose loss would strand replicas: some of their workloads, and why."""
    zones: dict[str, list[Node]] = {}
    for node in state.fleet.sorted_nodes():
        if node.zone is not None:
            zones.setdefault(node.zone, []).append(node)
    if len(zones) < 2:
        return {}
    survival = Survival(state, lost)
    in_doubt = [z for z in sorted(zones) if z not in survival.zones_for(_movers(state, zones[z]))]
    found = {zone: _stranded(state, zone, zones[zone], lost, on_failure) for zone in in_doubt}
    return {zone: stranded for zone, stranded in found.items() if stranded}


def _movers(state: State, nodes: list[Node]) -> Iterator[Workload]:
    on = state.fleet.replicas_on
    return filter(can_move, {replica.workload for node in nodes for replica in on[node]})


def _stranded(
    state: State, zone: str, nodes: list[Node], lost: Collection[Node], on_failure: OnFailure
) -> tuple[list[str], str] | None:
    kinds = _by_kind(state, _movers(state, nodes))
    may_leave = [alike for alike in kinds if state.scope(alike[0]).open_domains("zone") - {zone}]
    if not may_leave:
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
