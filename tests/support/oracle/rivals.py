"""Who keeps whom out: `exact`, `apart` and anti-affinity. Both ends of a handover count."""

from tests.support.oracle.bookings import find_on
from tests.support.oracle.plan import Complaint


def rivals(plan):
    for booking in plan.arrived + plan.kept:
        found = list(clashes(plan.fleet, plan.after, booking))
        if not found:
            continue
        former = find_on(plan.before, booking.replica, booking.node) or plan.former(booking)
        known = set()
        if former and not plan.is_strict and "preempted" not in plan.causes[booking.spec.name]:
            known = {key for key, _ in clashes(plan.fleet, plan.before, former)}
        for key, other in found:
            kind, terms, *_ = key
            if key not in known and not _is_beyond_help(plan, booking, other):
                yield Complaint(kind, f"{plan.tell(booking)}, beside {other}, against {terms}")


def _is_beyond_help(plan, booking, other):
    """A replica that an update keeps cannot avoid that update's own pins and old ends."""
    is_own_old_end = other.is_old_end and other.spec.name == booking.spec.name
    return booking in plan.kept and (is_own_old_end or other in plan.pinned)


def clashes(fleet, layout, booking):
    """Each booking that may not be this near, with a key that names the breach."""
    spec = booking.spec
    apart = fleet.rivals(spec.name)
    for name, workload in layout.items():
        terms = [(spec.name, term) for term in spec.away if term.matches(workload.spec)]
        terms += [(name, term) for term in workload.spec.away if term.matches(spec)]
        for other in workload.ends():
            if (name, other.number) == (spec.name, booking.number):
                continue
            if other.node == booking.node and (booking.exact or other.exact):
                yield ("exact", "a node that is taken whole", other.replica, other.node), other
            if other.node == booking.node and name in apart:
                yield ("apart", "an apart rule", other.replica, other.node), other
            for owner, term in terms:
                domain = fleet.domain(booking.node, term.topology)
                if domain is not None and domain == fleet.domain(other.node, term.topology):
                    said = f"{owner}'s anti-affinity {term}"
                    yield ("anti_affinity", said, other.replica, domain), other
