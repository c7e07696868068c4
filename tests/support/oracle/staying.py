"""Which replicas may leave a node at all, and what they must hold while they do."""

from tests.support.oracle import gangs
from tests.support.oracle.bookings import find_old_end, find_on
from tests.support.oracle.jobs import ENDINGS
from tests.support.oracle.plan import Complaint


def moves(plan):
    for booking in plan.moved:
        former = plan.former(booking)
        if not booking.spec.movable:
            yield Complaint("unmovable", f"{plan.tell(booking)}, but is not movable")
        elif former.is_pinned and not plan.is_request and not _is_evicted(plan, former):
            yield Complaint("pinned", f"{plan.tell(booking)}, but is pinned")


def _is_evicted(plan, former):
    """A drain and node loss move a pinned replica like any other, unless it is for a reboot."""
    drain = plan.fleet.nodes[former.node].drain
    return (drain and not drain.get("in_place")) or plan.is_replacement(former)


def stops(plan):
    """A replica is stopped only by a drain in place."""
    for name in plan.causes.keys() & plan.after.keys():
        for booking in plan.after[name].replicas.values():
            former = find_on(plan.before, booking.replica, booking.node)
            drain = plan.fleet.nodes[booking.node].drain or {}
            if booking.is_stopped and not (former and (former.is_stopped or drain.get("in_place"))):
                yield Complaint("stopped", f"{booking} was stopped, with no drain in place")


def removals(plan):
    if plan.is_request:
        return
    for former in plan.removed:
        causes = plan.causes[former.spec.name]
        if not causes.isdisjoint(ENDINGS):
            continue
        is_given_up = "retry" in causes or gangs.is_given_up(plan, former.spec.name)
        if not former.spec.movable:
            yield Complaint("unmovable", f"{former} lost its booking, but is not movable")
        elif former.is_pinned and not (former.spec.is_gang and plan.is_replacement(former)):
            yield Complaint("pinned", f"{former} lost its booking, but is pinned")
        elif not is_given_up and not _may_leave(plan.fleet, former):
            yield Complaint("removed", f"{former} was removed, and nobody asked for that")


def _may_leave(fleet, former):
    is_refused = any(fleet.refusals(former.spec, former.node))
    return former.spec.is_all and (is_refused or fleet.nodes[former.node].drained)


def old_ends(plan):
    for name in plan.causes.keys() & plan.after.keys():
        for end in plan.after[name].old_ends.values():
            if not find_on(plan.before, end.replica, end.node):
                yield Complaint("handover", f"{end} is booked, but the replica was never there")
    for booking in plan.moved:
        if _is_handed_over(plan, booking) and not find_old_end(plan.after, booking.replica):
            yield Complaint("handover", f"{plan.tell(booking)}, and its old end holds no room")


def _is_handed_over(plan, booking):
    origin = find_old_end(plan.before, booking.replica) or plan.former(booking)
    return (
        booking.spec.handover
        and plan.fleet.sees_heartbeats
        and not plan.fleet.is_offline(origin.node)
        and plan.causes[booking.spec.name].isdisjoint({"retry", "preempted"})  # nothing runs on
    )
