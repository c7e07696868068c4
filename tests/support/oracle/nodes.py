"""What a node itself must offer a replica: admission and room."""

from math import inf

from tests.support.oracle.bookings import ends_in, find_on
from tests.support.oracle.fleet import BASIC
from tests.support.oracle.plan import Complaint


def admission(plan):
    fleet = plan.fleet
    for booking in plan.arrived:
        if not fleet.is_open(booking.node):
            state = "cordoned" if fleet.nodes[booking.node].cordoned else "offline or flapping"
            yield Complaint("closed_node", f"{plan.tell(booking)}, which is {state}")
        if fleet.is_unverified_and_refused(booking.spec.sized_like(booking), booking.node):
            yield Complaint("unverified", f"{plan.tell(booking)}, despite reject_unknown")
    for booking in plan.arrived + plan.kept:
        former = find_on(plan.before, booking.replica, booking.node)
        if former and plan.is_rolled:  # it has waited since before the update
            former = former._replace(spec=former.admitted)
        known = list(_refusals(fleet, former)) if former else []
        for kind, terms in _refusals(fleet, booking):
            if (kind, terms) not in known:
                yield Complaint(kind, f"{plan.tell(booking)}, against {terms}")


def _refusals(fleet, booking):
    spec = booking.spec.sized_like(booking)
    yield from fleet.refusals(spec, booking.node)
    if spec.exact and not fleet.fits_when_empty(spec, booking.node):
        yield "exact", f"its exact needs {spec.needs}"
    for limit in spec.limits:
        if fleet.domain(booking.node, limit.topology) is None:
            yield "spread", f"a spread by {limit.topology}, a label that the node lacks"


def room(plan):
    """Only what grows is judged, since a pin or a smaller capacity may have overdrawn the node."""
    bookings = plan.arrived + plan.kept + plan.returned
    ends = ends_in(plan.after) if bookings else []
    for booking in bookings:
        if booking.exact:  # it answers to the node's capacity, and to being alone there
            continue
        node = plan.fleet.nodes[booking.node]
        for resource in _grown(plan, booking):
            used = sum(end.needs.get(resource, 0) for end in ends if end.node == booking.node)
            most = node.allocatable.get(resource, 0)
            if used > most:
                said = f"which brings it to {used} {resource} of {most}"
                yield Complaint("overbooked", f"{plan.tell(booking)}, {said}")
            elif booking.needs.get(resource, 0) > node.capacity.get(resource, inf):
                said = f"whose whole {resource} is less than it needs"
                yield Complaint("overbooked", f"{plan.tell(booking)}, {said}")


def _grown(plan, booking):
    former = find_on(plan.before, booking.replica, booking.node)
    if former is None:
        return sorted({*BASIC, *booking.needs})  # an overdrawn node takes nothing
    return [key for key, need in booking.needs.items() if need > former.needs.get(key, 0)]
