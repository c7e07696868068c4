"""Judges one eviction: the victims' decisions, and then that of the workload they made way for."""

from typing import NamedTuple

from tests.support.oracle import budgets, quotas, ties
from tests.support.oracle.bookings import with_replica
from tests.support.oracle.plan import Complaint, Plan
from tests.support.oracle.rights import Rights, units_of
from tests.support.oracle.safety import complaints_about


class Eviction(NamedTuple):
    before: dict
    victims: list  # as they were booked
    step: Plan  # the evictor's, with the victims gone before it and after it
    after: dict  # once those that found another node are there

    @property
    def spec(self):
        (name,) = self.step.causes
        return self.after[name].spec


def victims_in(layout, decisions):
    for decision in decisions:
        now = {each["replica"]: each["node"] for each in decision["placements"]}
        for number, former in layout[decision["workload"]].replicas.items():
            if now.get(number) != former.node:
                yield former


def with_all(layout, bookings):
    for booking in bookings:
        layout = with_replica(layout, booking.replica, booking)
    return layout


def without(layout, bookings):
    for booking in bookings:
        layout = with_replica(layout, booking.replica, None)
    return layout


def listing(eviction, decision):
    listed = {tuple(each.values()) for each in decision.get("victims", ())}
    evicted = {(*each.replica, each.node) for each in eviction.victims}
    if listed != evicted and not decision.get("more_victims"):
        yield Complaint("victims", f"it lists {sorted(listed)}, but {sorted(evicted)} were evicted")


def protections(fleet, eviction):
    spec = eviction.spec
    named = quotas.usage(spec.each())
    reclaims = quotas.is_within(fleet, eviction.step.after, spec, dict.fromkeys(named, 0))
    rights = Rights(fleet, eviction.before, spec, reclaims)
    for victim in eviction.victims:
        if why := rights.protection(victim):
            yield Complaint("protected", f"{victim} was evicted, but {why}")
    # A quota that covers the evictor too may come to borrow by its first replicas.
    meanwhile = Rights(fleet, with_all(eviction.step.after, eviction.victims), spec, reclaims)
    units = units_of(eviction.victims)
    for tenant in sorted({*rights.overdrawn(units)} & {*meanwhile.overdrawn(units)}):
        yield Complaint("protected", f"{spec.name} took more from {tenant} than that had borrowed")
    yield from budgets.stopping(fleet, eviction.after, eviction.victims)


def followers(fleet, eviction):
    """Only a request may take a follower's anchor."""
    gone = {each.replica for each in eviction.victims}
    for booking, term, had in ties.stranded(fleet, eviction.before, eviction.after):
        if booking.replica not in gone and all(each.replica in gone for each in had):
            yield Complaint("stranded", f"an eviction left {booking} without {term}")


def needless(fleet, eviction):
    """A victim is, if the evictor could be just where it is with that one still in its place."""
    step = eviction.step
    for unit in units_of(eviction.victims):
        if any(each.node in fleet.reserved for each in unit):  # its room may be another's
            continue
        before, after = with_all(step.before, unit), with_all(step.after, unit)
        plan = Plan(fleet, before, after, step.causes, is_strict=True)
        plan.kept += plan.pinned
        is_needed = any(complaints_about(plan)) or any(budgets.disruptions(plan))
        if not (is_needed or any(quotas.limits(fleet, eviction.before, after, eviction.spec))):
            said = f"{', '.join(map(str, unit))} need not have gone for {eviction.spec.name}"
            yield Complaint("needless_victim", said)
