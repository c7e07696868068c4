"""Follows each workload's rollouts: what a revert goes back to, and when one may stand still.

A rollout ends, pauses and misses its deadline without a decision. So the oracle learns of those
from answers to `query.workloads`, and checks that each has a reason.
"""

from dataclasses import dataclass

from tests.support.oracle import budgets
from tests.support.oracle.bookings import find_on
from tests.support.oracle.plan import Complaint
from tests.support.oracle.spec import Spec
from tests.support.oracle.ties import are_tied


@dataclass
class Course:
    state: str | None = None  # of the rollout, as last published or listed
    earlier: Spec | None = None  # the last earlier one that was wholly rolled out
    is_revert: bool = False
    is_promoted: bool | None = False  # past its canary; None if a promotion only ended a halt
    has_failed: bool = False
    progress_s: float = 0  # its deadline cannot run from any earlier time


class Rollouts:
    def __init__(self, fleet):
        self._fleet = fleet
        self.courses = {}

    def reverted(self, spec):
        """The spec that a revert brings back."""
        return Spec((self.courses[spec.name].earlier or spec).request)

    def promote(self, name):
        course = self.courses[name]
        course.is_promoted = course.is_promoted or course.state == "paused" or None
        course.state, course.has_failed = "rolling", False
        course.progress_s = self._fleet.now_s

    def hear_failure(self, booking, present):
        if booking.revision == present:
            self.courses[booking.spec.name].has_failed = True

    def follow(self, plan, decision, change):
        (name,) = plan.causes
        course = self.courses.setdefault(name, Course())
        spec = plan.after[name].spec
        old = plan.before[name].spec if name in plan.before else None
        if change in ("workload.restart", "workload.revert") or not (old and spec.is_like(old)):
            self._begin(course, old, spec, change)
        elif course.earlier and spec.count != old.count and not course.earlier.is_all:
            course.earlier = course.earlier.scaled(spec.count)
        for booking in plan.returned:  # a handover that is called off counts as `failed`
            self.hear_failure(plan.former(booking) or booking, decision.get("revision"))
        if plan.is_rolled:
            yield from self._check_step(plan, course, spec)
        course.state = _state_in(decision)

    def _begin(self, course, old, spec, change):
        if course.state is None or course.is_revert:
            course.earlier = old
        course.is_revert = change == "workload.revert"
        if (
            course.is_revert
            or change == "workload.restart"
            or not old
            or old.content != spec.content
        ):
            course.is_promoted = course.is_revert
        elif course.state is None:
            course.is_promoted = True  # there is no new revision to try
        course.state, course.has_failed = "rolling", False
        course.progress_s = self._fleet.now_s

    def _check_step(self, plan, course, spec):
        renewed = [
            booking
            for booking in plan.arrived + plan.kept
            if (former := plan.former(booking)) and former.revision != booking.revision
        ]
        if renewed and course.state in ("paused", "halted"):
            yield Complaint("step", f"{plan.tell(renewed[0])}, but the rollout is {course.state}")
        canary = spec.setting("canary")
        # Replicas that are tied to each other go as one, however small the canary is.
        is_one_move = are_tied(plan.fleet, spec, spec) and len(plan.moved) > 1
        if renewed and canary and not is_one_move and course.is_promoted is False:
            replicas = plan.after[spec.name].replicas.values()
            if sum(each.revision == renewed[0].revision for each in replicas) > canary:
                yield Complaint("step", f"{plan.tell(renewed[0])}, past a canary of {canary}")
        for booking in plan.moved:
            former = plan.former(booking)
            if former.revision == booking.revision and _had_no_reason_to_go(plan, former, spec):
                yield Complaint("needless", f"{plan.tell(booking)}, though it was up to date")

    def check_listing(self, layout, entry):
        workload = layout[entry["workload"]]
        course = self.courses[workload.spec.name]
        course.state = _state_in(entry)
        yield from _compare_states(self._fleet, layout, entry)
        behind = [each for each in workload.replicas.values() if each.revision != entry["revision"]]
        if behind and course.state is None:
            yield Complaint("abandoned", f"{behind[0]} is behind, and no rollout runs")
        if not self._may_stand_still(course, workload.spec):
            yield Complaint("stalled", f"{workload.spec.name} is {course.state} for no reason")

    def _may_stand_still(self, course, spec):
        if course.state == "paused":
            return spec.setting("canary") and not course.is_promoted
        is_late = self._fleet.now_s - course.progress_s >= spec.setting("deadline_s")
        return course.state != "halted" or course.has_failed or is_late


def _state_in(holder):
    return (holder.get("rollout") or {}).get("state")


def is_unconstrained(fleet, layout, spec):
    """Whether no other replica has a say in where this workload's may be."""
    repelled = any(term.matches(spec) for each in layout.values() for term in each.spec.away)
    is_ruled = fleet.group(spec.name) or fleet.rivals(spec.name)
    is_fixed = spec.exact or spec.within or "pin" in spec.request
    return not (spec.near or spec.away or spec.limits or repelled or is_ruled or is_fixed)


def _had_no_reason_to_go(plan, former, spec):
    is_refused = any(plan.fleet.refusals(spec.of(former.number), former.node))
    return not is_refused and is_unconstrained(plan.fleet, plan.after, spec)


def _compare_states(fleet, layout, entry):
    """A replica that is restarted without need shows here, as `starting`."""
    name = entry["workload"]
    for placed in entry["placements"]:
        booking = find_on(layout, (name, placed["replica"]), placed["node"])
        if booking is None:
            yield Complaint("state", f"no decision put {name} on {placed['node']}")
        elif (placed["state"] == "started") != (booking.state == "started"):
            yield Complaint("state", f"{booking} is listed as {placed['state']}: {booking.state}")
    if entry["available"] != (counted := budgets.available(fleet, layout[name])):
        yield Complaint("state", f"{name} lists {entry['available']} available, not {counted}")
