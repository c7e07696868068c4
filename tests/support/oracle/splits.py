"""Ties that a failed handover broke, which the engine must report and then mend."""

from typing import NamedTuple

from tests.support.oracle import ties
from tests.support.oracle.bookings import find
from tests.support.oracle.spec import Term


class Split(NamedTuple):
    replicas: frozenset  # all that were together
    follower: tuple | None = None  # None for a `together` group
    term: Term | None = None

    @property
    def workloads(self):
        return sorted({name for name, _ in self.replicas})

    def is_open(self, fleet, layout):
        bookings = [find(layout, replica) for replica in self.replicas]
        if not all(bookings):
            return False
        if self.follower is None:
            return len({booking.node for booking in bookings}) > 1
        return not ties.holds(fleet, layout, find(layout, self.follower), self.term)


def made_by(plan):
    for group in {plan.fleet.group(booking.spec.name) for booking in plan.returned}:
        earlier = ties.members(plan.before, group)
        if len({booking.node for booking in earlier}) == 1:
            yield Split(frozenset(booking.replica for booking in earlier))
    if plan.returned:
        for booking, term, had in ties.stranded(plan.fleet, plan.before, plan.after):
            yield Split(frozenset(each.replica for each in [booking, *had]), booking.replica, term)
