"""A change from one layout to the next, sorted by who answers for each part of it."""

from functools import cached_property
from typing import NamedTuple

from tests.support.oracle.bookings import find, find_old_end, find_on, with_replica

ASKED = ("request", "wait", "rollout")


class Complaint(NamedTuple):
    kind: str
    detail: str

    def __str__(self):
        return f"{self.kind}: {self.detail}"


class Plan:
    """`causes` has the set of causes for each workload that changed. A request is a plan by itself.

    So is a step of a rollout, the first included, which has the cause "rollout" here.

    Where the contract can be read in two ways a plan passes by either, unless it `is_strict`.
    """

    def __init__(self, fleet, before, after, causes, is_strict=False):
        self.fleet = fleet
        self.before = before
        self.after = after
        self.causes = causes
        self.is_strict = is_strict
        self.is_request = any(not each.isdisjoint(ASKED) for each in causes.values())
        self.is_rolled = any("rollout" in each for each in causes.values())
        self.pinned = []  # by this request, which overrides every check
        self.returned = []  # to the old end of a handover, which is always allowed
        self.arrived = []  # on a node that the engine chose
        self.kept = []  # in place by a request, which admits them again
        for name in causes:
            for booking in after[name].replicas.values() if name in after else ():
                self._sort(booking)

    def _sort(self, booking):
        former = find_on(self.before, booking.replica, booking.node)
        if self.is_request and booking.is_pinned:
            self.pinned.append(booking)
        elif former is None:
            self.arrived.append(booking)
        elif self.is_request and not (self.is_rolled and former.revision == booking.revision):
            self.kept.append(booking)
        elif former.is_old_end:
            self.returned.append(booking)

    def former(self, booking):
        """The same replica before the plan, or None for a new one."""
        former = find(self.before, booking.replica)
        return former if former and self._are_one(former, booking) else None

    def _is_still_held(self, former):
        now = find(self.after, former.replica)
        return now is not None and self._are_one(former, now)

    def _are_one(self, former, now):
        """A replica of an "all" workload starts no move. Its number is only given out again."""
        is_in_handover = find_old_end(self.before, former.replica) is not None
        return not now.spec.is_all or now.node == former.node or is_in_handover

    @cached_property
    def removed(self):
        return [
            booking
            for name in self.causes
            if name in self.before
            for booking in self.before[name].replicas.values()
            if not self._is_still_held(booking)
        ]

    @cached_property
    def moved(self):
        return [booking for booking in self.arrived if self.former(booking)]

    @cached_property
    def baseline(self):
        """`before`, with the changes made that may break a tie or a skew.

        A failed handover goes back whatever has happened since, and an "all" workload leaves a
        node whoever is near it.
        """
        layout = self.before
        for booking in self.returned:
            layout = with_replica(layout, booking.replica, booking)
        for booking in self.removed:
            if booking.spec.is_all and self.causes[booking.spec.name] & {"drain", "fleet"}:
                layout = with_replica(layout, booking.replica, None)
        return layout

    def is_replacement(self, former):
        """Whether this replica leaves its node because that is lost."""
        is_lost = "node_loss" in self.causes.get(former.spec.name, ())
        return former.spec.is_replaced and (is_lost or self.fleet.is_overdue(former.node))

    def tell(self, booking):
        """What happened to a replica, for a complaint."""
        name = f"{booking.spec.name}/{booking.number}"
        former = self.former(booking)
        if former is None:
            return f"{name} was placed on {booking.node}"
        if former.node == booking.node:
            return f"{name} was kept on {booking.node}"
        old_end = find_old_end(self.before, booking.replica)
        verb = "went back" if old_end and old_end.node == booking.node else "moved"
        return f"{name} {verb} from {former.node} to {booking.node}"
