"""Showing without a rehearsal that the loss of a zone strands nothing.

Room is counted in slots for the largest replica, of which a move uses at most one. Anti-affinity
and spread can close a domain only if a replica that they count is in it, so each of those is taken
to close one of the roomiest. If enough slots are left, no order of moves can strand a replica.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from placerd.core.state import State
from placerd.model.expressions import Match, match_of
from placerd.model.quantities import BASIC, Amounts, in_order
from placerd.model.values import LabelPairs
from placerd.placement.applied import PluginError
from placerd.placement.checks import catalogue as checks
from placerd.placement.choose.fit_cache import FitCache
from placerd.placement.choose.overlay import asked_of
from placerd.placement.sizes import slots
from placerd.state.columns import Array, Mask
from placerd.state.nodes import Node
from placerd.state.workloads import Workload

_COUNTING = {checks.ANTI_AFFINITY, checks.SPREAD}
# Any other domain may outlive the zone, and leaving it could then worsen a skew.
_LOST_WITH_THE_ZONE = {"zone", "node"}


class _Closed(NamedTuple):
    """What other replicas can close to one."""

    domains: frozenset[tuple[str, int]] = frozenset()  # how many, of each topology
    spares_emptiest: bool = False  # whether one zone in its scope is open all the same


_NOTHING = _Closed()


class Survival:
    """Valid until the cell changes."""

    def __init__(self, state: State, lost: Collection[Node]) -> None:
        self._state = state
        self._zones = zones = state.domains("zone")
        fleet = state.fleet
        is_lost = fleet.among(node for node in lost if node.row >= 0)
        load = fleet.load[fleet.all]
        self._moving = zones.sums(load * ~is_lost) + load[is_lost].sum()
        self._count = cache(partial(_count_matching, state))
        self._spreads = cache(partial(_spreads_by, state))

    def zones_for(self, movers: Iterable[Workload]) -> set[str | None]:
        """The zones whose loss is survived, if these are all that move."""
        try:
            is_sure = self._judge(movers)
        except PluginError:  # the rehearsal meets it again, and reports it
            return set()
        return {self._zones.names[number] for number in np.flatnonzero(is_sure).tolist()}

    def _judge(self, movers: Iterable[Workload]) -> Mask:
        state = self._state
        is_sure = np.zeros(self._zones.count, bool)
        kinds: dict[Hashable, tuple[Workload, set[_Closed]]] = {}
        sizes = set()
        for workload in movers:
            if (closed := self._closed_to(workload)) is None:
                return is_sure
            behind = workload.replicas.values() if workload in state.behind else ()
            for ask in workload, *(replica.as_ask() for replica in behind):
                sizes.add(ask.spec.needs)
                kinds.setdefault(self._kind_of(ask), (ask, set()))[1].add(closed)
        if any(ask.spec.exact or not state.fit(ask).is_room_only for ask, _ in kinds.values()):
            return is_sure
        needs = _largest(sizes)
        room = slots(state.fleet, needs, state.fleet.replicas)
        scopes: dict[Hashable, tuple[Workload, set[_Closed]]] = {}
        for ask, cases in kinds.values():
            scopes.setdefault(state.scope_key(ask), (ask, set()))[1].update(cases)
        is_sure[:] = True
        for ask, cases in scopes.values():
            scope = state.scope(ask)
            sized = replace(ask, spec=ask.spec.with_needs(needs, b""))
            usable = room * (FitCache(state, scope, sized).refresh()[0] == 0)
            is_open = self._zones.sums(scope.failed == 0) > 0
            is_open[0] = False
            is_bound_to = is_open.sum() == is_open  # no room elsewhere would help, so it is no risk
            for closed in cases:
                is_sure &= is_bound_to | (self._left(usable, is_open, closed) >= self._moving)
        return is_sure

    def _kind_of(self, ask: Workload) -> Hashable:
        """Equal for those that are checked alike, whatever their amounts."""
        state, spec = self._state, ask.spec
        if spec.is_usual and not state.profiles and all(name in BASIC for name, _ in spec.needs):
            return state.scope_key(ask)
        return state.fit_key(ask)

    def _left(self, room: Array, is_open: Mask, closed: _Closed) -> Array:
        """For the loss of each zone, the slots that cannot be closed."""
        counts = dict(closed.domains)
        by_zone = self._zones.sums(room)
        left: Array = by_zone.sum() - by_zone
        if (zones := counts.pop("zone", None)) is not None:
            labelled = by_zone[1:]
            gone = np.minimum(_roomiest(labelled, zones) + by_zone, _roomiest(labelled, zones + 1))
            left = labelled.sum() - gone
            if closed.spares_emptiest and is_open.any():
                left = np.maximum(left, by_zone[is_open].min())
        for topology, count in counts.items():
            left = left - _roomiest(self._state.domains(topology).sums(room), count)
        return left

    def _closed_to(self, workload: Workload) -> _Closed | None:
        """None if more than room and such counts decide where it can go."""
        state, spec, labels = self._state, workload.spec, workload.labels
        index = state.index
        if workload.setbacks or spec.roles or index.attracting(labels):
            return None
        asked = asked_of(state, workload)
        counting = index.spreads.counting(labels)
        if not (asked or counting):
            return _NOTHING
        if state.old_ends.workloads or any(code not in _COUNTING for _, _, code in asked):
            return None
        spreads = {(spread.topology, spread.selector) for spread in spec.spread}
        spreads.update(*[self._spreads(selector) for selector, _ in counting])
        counts = Counter[str]()
        for topology, selector in spreads:
            if topology not in _LOST_WITH_THE_ZONE:
                return None
            is_own = selector is None or any(selector == each for each, _ in counting)
            held = len(workload.replicas) if selector is None else self._count(match_of(selector))
            counts[topology] += held - is_own
        for entry in spec.template.avoids:
            counts[entry.topology] += self._count(entry.match)
        for entry, holders in index.repelling(labels):
            counts[entry.topology] += sum(holders.by_node.values())
        by_zone = [spread for spread in spec.spread if spread.topology == "zone"]
        is_only_own_skew = (
            len(by_zone) == 1
            and not (by_zone[0].max or by_zone[0].selector is not None or counting)
            and counts["zone"] == len(workload.replicas) - 1
        )
        return _Closed(frozenset(counts.items()), is_only_own_skew)


def _count_matching(state: State, match: Match) -> int:
    return sum(state.index.tallies(match)[0].by_node.values())


def _spreads_by(state: State, selector: LabelPairs) -> set[tuple[str, LabelPairs]]:
    owners = (next(iter(alike)) for alike in state.index.spreads.by_selector[selector].values())
    spreads = (spread for owner in owners for spread in owner.spec.spread)
    return {(spread.topology, selector) for spread in spreads if spread.selector == selector}


def _largest(sizes: Iterable[Amounts]) -> Amounts:
    largest: dict[str, int] = {}
    for name, need in {pair for needs in sizes for pair in needs}:
        largest[name] = max(need, largest.get(name, 0))
    return tuple((name, largest[name]) for name in in_order(largest))


def _roomiest(by_domain: Array, count: int) -> int:
    return int(np.sort(by_domain)[::-1][:count].sum())
