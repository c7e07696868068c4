"""Who must be near whom: `together` and `workload` affinity. An old end anchors nobody."""

from tests.support.oracle.bookings import find, replicas_in
from tests.support.oracle.gangs import is_given_up
from tests.support.oracle.jobs import ENDINGS
from tests.support.oracle.plan import Complaint


def are_tied(fleet, one, other):
    """Of two specs, which may be the same."""
    return (
        other.name in fleet.group(one.name)
        or any(term.matches(other) for term in one.near)
        or any(term.matches(one) for term in other.near)
    )


def tied_to(fleet, spec, specs):
    """The names of this spec and of those among `specs` that a chain of ties leads to."""
    found = [spec]
    for reached in found:
        found += [each for each in specs if each not in found and are_tied(fleet, reached, each)]
    return {each.name for each in found}


def members(layout, group):
    return replicas_in({name: layout[name] for name in sorted(group) if name in layout})


def together(plan):
    for group in {plan.fleet.group(booking.spec.name) for booking in plan.arrived}:
        replicas = members(plan.after, group)
        pins = {booking.node for booking in plan.pinned}
        nodes = {booking.node for booking in replicas}
        earlier = {booking.node for booking in members(plan.baseline, group)}
        allowed = 1 if plan.is_strict else max(len(earlier), 0 if pins else 1)
        if len(nodes - pins) > allowed:
            moves = "; ".join(plan.tell(each) for each in plan.arrived if each.spec.name in group)
            yield Complaint("together", f"{moves}, which leaves {', '.join(map(str, replicas))}")


def _matching(fleet, layout, booking, term):
    return [
        other
        for workload in layout.values()
        if term.matches(workload.spec)
        for other in workload.replicas.values()
        if other.replica != booking.replica and fleet.domain(other.node, term.topology) is not None
    ]


def anchors(fleet, layout, booking, term):
    domain = fleet.domain(booking.node, term.topology)
    matching = _matching(fleet, layout, booking, term)
    return [other for other in matching if fleet.domain(other.node, term.topology) == domain]


def holds(fleet, layout, booking, term):
    if fleet.domain(booking.node, term.topology) is None:
        return False
    if anchors(fleet, layout, booking, term):
        return True
    return term.matches(booking.spec) and not _matching(fleet, layout, booking, term)


def affinity(plan):
    """A replica's own, where it arrives or where an update gives it a new entry."""
    for booking in plan.arrived + plan.kept:
        for term in booking.spec.near:
            if not holds(plan.fleet, plan.after, booking, term) and _is_news(plan, booking, term):
                yield Complaint("affinity", f"{plan.tell(booking)}, with no anchor for {term}")


def _is_news(plan, booking, term):
    former = plan.former(booking)
    if plan.is_rolled and term.matches(booking.spec) and _has_siblings_to_come(plan, booking):
        return False  # it is the first in a domain that they are still to join
    if plan.is_strict or former is None or term not in former.spec.near:
        return True
    if booking in plan.kept:  # then removals or pins took its anchor
        return False
    domains = {plan.fleet.domain(each.node, term.topology) for each in (former, booking)}
    return len(domains) > 1 or holds(plan.fleet, plan.before, former, term)


def _has_siblings_to_come(plan, booking):
    siblings = plan.after[booking.spec.name].replicas.values()
    return any(each.admitted is not each.spec for each in siblings)


def stranded(fleet, before, after):
    """Each replica that has lost its anchors, with the entry and those that it had."""
    for workload in after.values():
        for term in workload.spec.near:
            for booking in workload.replicas.values():
                former = find(before, booking.replica)
                had = anchors(fleet, before, former, term) if former else []
                if had and not holds(fleet, after, booking, term):
                    yield booking, term, had


def followers(plan):
    """A request may strand a follower, as may node loss and work that ends. Nothing else may.

    An eviction is judged as a whole, elsewhere.
    """
    if plan.is_request or not (plan.moved or plan.removed):
        return
    if any(
        each & {*ENDINGS, "preempted"} or is_given_up(plan, n) for n, each in plan.causes.items()
    ):
        return
    for booking, term, had in stranded(plan.fleet, plan.baseline, plan.after):
        reported = plan.fleet.reported_offline
        lost = [each for each in had if plan.fleet.is_offline(each.node) or each.node in reported]
        if booking in plan.arrived or any(map(plan.is_replacement, lost)):
            continue
        is_due_to_go = booking.spec.is_all and plan.fleet.nodes[booking.node].drained
        if plan.is_strict or not is_due_to_go:
            now = [find(plan.after, anchor.replica) for anchor in had]
            went = [
                plan.tell(b) if b else f"{a} was removed" for a, b in zip(had, now, strict=True)
            ]
            yield Complaint("stranded", f"{'; '.join(went)}, and left {booking} without {term}")
