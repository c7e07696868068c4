"""Picking the nodes on which a waiting request holds room."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from placerd.model.quantities import Amounts
from placerd.model.words import Cause
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.reserved import ahead_of, held
from placerd.placement.checks.room import fits_when_empty
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.counts import free_numbers
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.roles import by_role
from placerd.state.columns import Array, Mask
from placerd.state.fleet import BOUNDLESS
from placerd.state.nodes import Node
from placerd.state.reservations import Holds, Reservation, free_at_ms
from placerd.state.workloads import Workload

_UNKNOWN_MS = np.iinfo(np.int64).max
_MOST_DOMAINS_TRIED = 8
_Outlook = tuple[int, float]  # when it could start, and how much is left to free


def pick(inventory: CachedInventory, ask: Workload) -> Holds:
    """Nothing, if it would not fit even once all that is not held by others had come free."""
    if ask.spec.replicas == "all" or ask.spec.pin is not None:
        return {}
    with inventory.log.trial():
        if workload := inventory.workloads.get(ask.name):
            inventory.redefine(workload, ask)
        else:
            inventory.put_workload(ask.name, workload := ask.as_ask())
        numbers = free_numbers(workload, workload.fewest - len(workload.replicas))
        tries = [
            _Picker(inventory, workload, home).pick(numbers) for home in _homes(inventory, workload)
        ]
    return min(filter(None, tries), key=lambda found: found[0], default=(None, {}))[1]


def still_holds(inventory: CachedInventory, reservation: Reservation) -> bool:
    """Whether each of its nodes is still in its scope, and large enough."""
    wanted, rows = reservation.wanted, reservation.rows()
    if (rows < 0).any():
        return False
    specs = wanted.spec.lineup.specs if wanted.spec.lineup else [wanted.spec]
    in_scope = [inventory.scope(replace(wanted, spec=spec)).failed[rows] == 0 for spec in specs]
    nodes = (
        (inventory.fleet.by_name[name], amounts) for name, amounts in reservation.holds.items()
    )
    is_large = all(
        node.allocatable.get(n, held) >= held for node, each in nodes for n, held in each
    )
    return is_large and bool(np.logical_or.reduce(in_scope).all())


def _homes(inventory: CachedInventory, workload: Workload) -> Sequence[Mask | None]:
    """With `within`, the domains that have the most room, and those whose jobs end first."""
    if not workload.spec.within or workload.replicas:
        return [None]
    fleet, domains = inventory.fleet, inventory.domains(workload.spec.within)
    picker = _Picker(inventory, workload, None)
    could_take = np.ones(domains.count, bool)
    starts = np.zeros(domains.count, np.int64)
    left = np.zeros(domains.count)
    by_node = domains.to_nodes(np.arange(domains.count), fleet.all)
    for group in by_role(Chooser(inventory, workload), range(workload.fewest)):
        ask = workload.ask_for(group[0])
        could_take &= domains.sums(picker.slots(ask, len(group))) >= len(group)
        times, lacking = picker.outlooks(ask.spec.needs)
        rows = np.flatnonzero(picker.slots(ask, 1))
        rows = rows[np.lexsort([lacking[rows], times[rows], by_node[rows]])]
        firsts = np.searchsorted(by_node[rows], by_node[rows])
        best = rows[np.arange(len(rows)) - firsts < len(group)]
        np.maximum.at(starts, by_node[best], times[best])
        np.add.at(left, by_node[best], lacking[best])
    first_name = np.full(domains.count, len(fleet))
    np.minimum.at(first_name, by_node, fleet.name_order())
    order = [each for each in np.lexsort([first_name, left, starts]) if each and could_take[each]]
    return [by_node == each for each in order[:_MOST_DOMAINS_TRIED]]


class _Picker:
    def __init__(self, inventory: CachedInventory, workload: Workload, home: Mask | None) -> None:
        self._inventory = inventory
        self._fleet = inventory.fleet
        self._workload = workload
        self._home = home
        self._ahead = ahead_of(inventory, workload)
        self._own: dict[Node, Counter[str]] = {}
        self._taken: dict[str, Array] = {}  # by the reservations ahead, and by this one

    def _taken_of(self, name: str) -> Array:
        if name not in self._taken:
            self._taken[name] = held(len(self._fleet), self._ahead, name)
        return self._taken[name]

    def slots(self, ask: Workload, most: int) -> Array:
        """How many replicas each node could take if it held nothing but what is reserved."""
        fleet, spec = self._fleet, ask.spec
        is_open = self._inventory.scope(ask).failed == 0
        is_open &= fits_when_empty(fleet, spec.needs, spec.exact, fleet.all)
        count = np.full(len(fleet), 1 if spec.exact else most)
        for name, need in spec.needs:
            resource, taken = fleet.resource(name), self._taken_of(name)
            fitting = (
                taken == 0 if spec.exact else (resource.allocatable[fleet.all] - taken) // need
            )
            np.minimum(count, fitting, out=count, where=resource.capacity[fleet.all] != BOUNDLESS)
        each: Array = np.maximum(count, 0) * is_open
        return each

    def _outlook(self, node: Node, needs: Amounts) -> _Outlook:
        wanted = tuple([(n, need + self._taken_of(n).item(node.row)) for n, need in needs])
        at_ms = free_at_ms(self._fleet, node, wanted, self._inventory.now_ms)
        free = (self._fleet.resource(name).free.item(node.row) for name, _ in needs)
        parts = zip(needs, wanted, free, strict=True)
        lacking = sum(max(0, amount - has) / need for (_, need), (_, amount), has in parts)
        return _UNKNOWN_MS if at_ms is None else at_ms, lacking

    def outlooks(self, needs: Amounts) -> tuple[Array, Array]:
        """Of one more replica on each node."""
        fleet = self._fleet
        lacking = np.zeros(len(fleet))
        for name, need in needs:
            free = fleet.resource(name).free[fleet.all]
            lacking += np.maximum(need + self._taken_of(name) - free, 0) / need
        times = np.where(lacking > 0, _UNKNOWN_MS, 0)
        with_jobs = {each.node for job in self._inventory.jobs for each in job.replicas.values()}
        for node in with_jobs:
            if lacking[node.row]:
                times[node.row] = self._outlook(node, needs)[0]
        return times, lacking

    def pick(self, numbers: Sequence[int]) -> tuple[_Outlook, Holds] | None:
        groups = by_role(Chooser(self._inventory, self._workload), numbers)
        asks = [(self._workload.ask_for(group[0]), group) for group in groups]
        asks.sort(key=lambda pair: self.slots(pair[0], len(numbers)).sum() / len(pair[1]))
        start_ms, left = 0, 0.0
        with Draft(self._inventory, Cause.RESERVATION) as draft:
            for ask, group in asks:
                if (outlook := self._pick_for(draft, ask, group)) is None:
                    return None
                start_ms, left = max(start_ms, outlook[0]), left + outlook[1]
        own = sorted(self._own.items(), key=lambda pair: pair[0].name)
        return (start_ms, left), {node.name: tuple(amounts.items()) for node, amounts in own}

    def _pick_for(self, draft: Draft, ask: Workload, numbers: Sequence[int]) -> _Outlook | None:
        """Replicas are booked with no size, so that spreads and affinity count them."""
        workload, fleet, needs = self._workload, self._fleet, ask.spec.needs
        chooser = Chooser(self._inventory, workload, workload.spec.target, sized=ask)
        chooser.peers.barring = ()
        room = self.slots(ask, len(numbers)) * (True if self._home is None else self._home)
        for code, fails in chooser.fit.failures(fleet.all):
            if not (code in (checks.EXACT, checks.CARDS) or checks.is_resource(code)):
                room *= ~fails
        if want := chooser.fit.want:
            for row in np.flatnonzero(room).tolist():
                cards = fleet.nodes[row].cards
                is_listed = cards is not None and bool(cards.listed)
                room[row] *= (
                    len(cards.suitable(want)) >= want.cards
                    if cards and is_listed
                    else want.is_plain
                )
        times, lacking = self.outlooks(needs)
        start_ms, left = 0, 0.0
        for number in numbers:
            is_open = room > 0
            for _, fails in chooser.refusals(fleet.all):
                is_open &= ~fails
            rows = np.flatnonzero(is_open)
            if not len(rows):
                return None
            for rank in times, lacking, fleet.name_order():
                rows = rows[rank[rows] == rank[rows].min()]
            node = fleet.nodes[row := rows.item(0)]
            start_ms, left = max(start_ms, times.item(row)), left + lacking.item(row)
            sizeless = ask.spec.template.sized((), False)
            draft.change(draft.add(workload, number, node), template=sizeless, gpus=None)
            for name, need in needs:
                amount = node.allocatable.get(name, need) if ask.spec.exact else need
                self._own.setdefault(node, Counter())[name] += amount
                self._taken_of(name)[row] += amount
            self._own.setdefault(node, Counter())
            room[row] -= 1
            times[row], lacking[row] = self._outlook(node, needs)
        return start_ms, left
