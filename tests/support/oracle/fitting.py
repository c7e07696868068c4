"""Exhaustive searches for room, and for victims. What they find proves that it could be done."""

from collections import Counter
from itertools import chain, combinations
from typing import NamedTuple

from tests.support.oracle import budgets, quotas
from tests.support.oracle.bookings import Booking, Workload, ends_in, replicas_in, with_replica
from tests.support.oracle.evictions import without
from tests.support.oracle.fleet import BASIC
from tests.support.oracle.gangs import domains_of
from tests.support.oracle.rights import Rights, price_of, units_of
from tests.support.oracle.rivals import clashes
from tests.support.oracle.spec import Spec

MOST_STEPS = 2000
MOST_UNITS = 10


class Want(NamedTuple):
    """The fewest replicas that would be of use to a request or a short workload."""

    spec: Spec
    numbers: list
    adds: Counter  # to its tenant's use, if it got all that it asks for
    seq: float  # its place among equals
    is_asked: bool = False  # just now, so that it may strand followers
    is_wary: bool = False  # it was evicted itself


class Way(NamedTuple):
    nodes: list
    victims: list = ()

    def __str__(self):
        evicting = f" by evicting {', '.join(map(str, self.victims))}" if self.victims else ""
        return f"on {', '.join(self.nodes)}{evicting}"


def is_searchable(fleet, spec):
    is_tied = spec.near or spec.limits or fleet.group(spec.name) or fleet.rivals(spec.name)
    return not (is_tied or spec.is_all or spec.exact or spec.request.keys() & {"pin", "target"})


class Fitting:
    """`held` has the amounts that the want may not use, by node. `spared` may not be evicted."""

    def __init__(self, fleet, layout, want, held, spared):
        self._fleet = fleet
        self._want = want
        self._spec = spec = want.spec
        self._held = held
        self._spared = spared
        self._ceilings = list(quotas.ceilings(fleet, layout, spec))
        self._rights = Rights(fleet, layout, spec, quotas.is_within(fleet, layout, spec, want.adds))
        old = layout.get(spec.name, Workload(spec, {}, {}))
        self._layout = layout | {spec.name: old._replace(spec=spec)}
        self._steps = 0

    def find(self):
        """A way that evicts nobody, or else for one replica the cheapest, or else any."""
        if any(quotas.priorities(self._fleet, self._spec)):
            return None
        if nodes := self._room_in(self._layout):
            return Way(nodes)
        if not (units := self._units()):
            return None
        if len(self._want.numbers) == 1:
            return self._cheapest(units)
        plain = [each for each in chain(*units) if self._goes_regardless(each)]
        nodes = plain and self._room_in(without(self._layout, plain))
        return Way(nodes, plain) if nodes else None

    def _bookings(self, layout, number):
        """One for each node that only room or a rival could keep it from."""
        fleet, spec = self._fleet, self._spec.of(number)
        own = layout[spec.name].replicas.values()
        for node in fleet.nodes:
            if fleet.could_take(spec, node) and not fleet.is_unverified_and_refused(spec, node):
                booking = Booking(spec, number, node, spec.needs, False)
                domains = spec.within and domains_of(fleet, [*own, booking], spec.within)
                if not domains or (len(domains) == 1 and None not in domains):
                    yield booking

    def _lacking(self, layout, booking):
        node = self._fleet.nodes[booking.node]
        use = quotas.usage([booking, *(e for e in ends_in(layout) if e.node == booking.node)])
        held = self._held.get(booking.node, {})
        use.update({name: held.get(name, 0) for name in booking.needs})
        names = {*BASIC, *booking.needs}
        return +Counter({name: use[name] - node.allocatable.get(name, 0) for name in names})

    def _excesses(self, layout):
        more = quotas.usage(map(self._spec.of, self._want.numbers))
        for quota, name, most in self._ceilings:
            if (over := quotas.used(self._fleet, layout, quota)[name] + more[name] - most) > 0:
                yield quota, name, over

    def _room_in(self, layout):
        return None if any(self._excesses(layout)) else self._descend(layout, self._want.numbers)

    def _descend(self, layout, numbers, last=None):
        if not numbers:
            return []
        for booking in self._bookings(layout, numbers[0]):
            self._steps += 1
            is_reordering = last and last.spec is booking.spec and booking.node < last.node
            if self._steps > MOST_STEPS or is_reordering or self._lacking(layout, booking):
                continue
            if not any(clashes(self._fleet, layout, booking)):
                booked = with_replica(layout, booking.replica, booking)
                if (rest := self._descend(booked, numbers[1:], booking)) is not None:
                    return [booking.node, *rest]
        return None

    def _units(self):
        if not (self._spec.preempts or self._fleet.quotas):
            return []
        followed = [term for each in self._layout.values() for term in each.spec.near]

        def may_go(victim):
            is_anchor = any(term.matches(victim.spec) for term in followed)
            is_spared = (is_anchor or victim.replica in self._spared) and not self._want.is_asked
            return not (is_spared or self._rights.protection(victim))

        return [unit for unit in units_of(replicas_in(self._layout)) if all(map(may_go, unit))]

    def _goes_regardless(self, victim):
        is_budgeted = budgets.covers(self._fleet, self._layout, victim)
        return not (is_budgeted or self._rights.guarded(victim))

    def _cheapest(self, units):
        excesses = list(self._excesses(self._layout))
        best = None
        for booking in self._bookings(self._layout, self._want.numbers[0]):
            for chosen in self._sets_for(booking, units, excesses):
                victims = list(chain(*chosen))
                if (not best or price_of(victims) < price_of(best.victims)) and self._allows(
                    booking, chosen
                ):
                    best = Way([booking.node], victims)
        return best

    def _sets_for(self, booking, units, excesses):
        """Each set of units that would make way for it."""
        lacking = self._lacking(self._layout, booking)
        rivals = {other.replica for _, other in clashes(self._fleet, self._layout, booking)}

        def helps(victim):
            is_counted = any(quota.covers(victim.spec) for quota, _, _ in excesses)
            return victim.node == booking.node or victim.replica in rivals or is_counted

        def is_enough(victims):
            freed = quotas.usage(each for each in victims if each.node == booking.node)
            return (
                rivals <= {each.replica for each in victims}
                and not lacking - freed
                and all(
                    quotas.usage(each for each in victims if quota.covers(each.spec))[name] >= over
                    for quota, name, over in excesses
                )
            )

        useful = [unit for unit in units if any(map(helps, unit))][:MOST_UNITS]
        for size in range(1, len(useful) + 1) if is_enough(list(chain(*useful))) else ():
            yield from (
                each for each in combinations(useful, size) if is_enough(list(chain(*each)))
            )

    def _allows(self, booking, units):
        victims = list(chain(*units))
        after = with_replica(without(self._layout, victims), booking.replica, booking)
        is_guarded = any(self._rights.overdrawn(units, self._want.is_wary))
        return not (is_guarded or any(budgets.stopping(self._fleet, after, victims)))
