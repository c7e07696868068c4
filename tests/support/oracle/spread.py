"""Spread limits. Old ends count for `max`, and not for `max_skew`."""

from collections import Counter

from tests.support.oracle.plan import Complaint


def _counts(fleet, layout, owner, limit, with_old_ends):
    """By domain. A replica with both ends in one domain counts once there."""
    held = {
        (fleet.domain(end.node, limit.topology), end.replica)
        for workload in layout.values()
        if limit.counts(owner, workload.spec)
        for end in (workload.ends() if with_old_ends else workload.replicas.values())
    }
    return Counter(domain for domain, _ in held if domain is not None)


class Tally:
    """How one workload's limit stands in a layout."""

    def __init__(self, fleet, layout, name, limit, with_old_ends=True):
        owner = layout[name].spec
        self.counts = _counts(fleet, layout, owner, limit, with_old_ends and limit.kind == "max")
        self.own = {fleet.domain(b.node, limit.topology) for b in layout[name].replicas.values()}
        self._fleet, self._limit = fleet, limit
        self.most = self._most_for(owner)

    def _most_for(self, spec):
        fleet, limit = self._fleet, self._limit
        if limit.kind != "max_skew" or not self.counts:
            return limit.most
        nodes = [node for node in fleet.nodes if fleet.could_take(spec, node)]
        domains = {fleet.domain(node, limit.topology) for node in nodes} - {None}
        self.counts.update(dict.fromkeys(domains, 0))
        return limit.most + min((self.counts[e] for e in domains), default=self.counts.total())

    def excess_for_roles(self, bookings):
        """By domain. Any of them may have come last, and it answers to the domains open to it."""
        most = {}
        for each in bookings:
            domain = self._fleet.domain(each.node, self._limit.topology)
            own = self._most_for(each.spec) if each.spec.roles else self.most
            most[domain] = max(most.get(domain, 0), own)
        return {domain: max(0, self.counts[domain] - top) for domain, top in most.items()}

    def excess(self, domains):
        """The worst and the total."""
        over = [max(0, self.counts[domain] - self.most) for domain in domains]
        return max(over, default=0), sum(over)

    def is_over(self, domain):
        return self.counts[domain] > self.most

    def __str__(self):
        return str(dict(sorted(self.counts.items())))


def _has_grown(before, after):
    return after[0] > before[0] or after[1] > before[1]


def new_replicas(plan):
    """They answer to their own workload's limits, and only in the domain that they join."""
    for booking in plan.arrived:
        if plan.former(booking):
            continue
        for limit in booking.spec.limits:
            tally = Tally(plan.fleet, plan.after, booking.spec.name, limit)
            arrived = [each for each in plan.arrived if each.spec.name == booking.spec.name]
            if tally.excess_for_roles(arrived)[plan.fleet.domain(booking.node, limit.topology)]:
                yield Complaint(limit.kind, f"{plan.tell(booking)}, making {tally} under {limit}")


def moves(plan):
    """No spread that counts a moved replica may end further from its limit."""
    if plan.is_request or not plan.moved:
        return
    for name, workload in plan.after.items():
        for limit in workload.spec.limits if workload.replicas else ():
            movers = [
                booking
                for booking in plan.moved
                if booking.spec.name == name or limit.counts(workload.spec, booking.spec)
            ]
            if movers:
                yield from _judge_moves(plan, name, limit, movers)


def _judge_moves(plan, name, limit, movers):
    before = Tally(plan.fleet, plan.baseline, name, limit)
    after = Tally(plan.fleet, plan.after, name, limit)
    # The contract does not say whether a domain counts that holds only others' replicas.
    readings = [
        _has_grown(before.excess(before.counts), after.excess(after.counts)),
        _has_grown(before.excess(before.own), after.excess(after.own)),
    ]
    if any(readings) if plan.is_strict else all(readings):
        told = "; ".join(map(plan.tell, movers))
        yield Complaint(limit.kind, f"{told}, so {name}'s {limit} went from {before} to {after}")


def updates(plan):
    """The set that an update leaves is within each limit, or no further from it than it was."""
    if not plan.is_request or plan.is_rolled or plan.pinned:
        return
    (name,) = plan.causes
    if name not in plan.before or name not in plan.after:
        return
    spec = plan.after[name].spec
    for limit in spec.limits:
        if spec.is_all and limit.kind == "max_skew":  # it never leaves a node to even the count
            continue
        after = Tally(plan.fleet, plan.after, name, limit, with_old_ends=False)
        worst = 0
        if limit in plan.before[name].spec.limits:
            before = Tally(plan.fleet, plan.before, name, limit, with_old_ends=False)
            worst, _ = before.excess(before.own)
        over = after.excess_for_roles(plan.after[name].replicas.values())
        if max(over.values(), default=0) > worst:
            yield Complaint(limit.kind, f"the update of {name} leaves {after} under {limit}")
        elif limit.kind == "max" and not worst:
            yield from _beside_old_ends(plan, name, limit)


def _beside_old_ends(plan, name, limit):
    tally = Tally(plan.fleet, plan.after, name, limit)
    for booking in plan.moved:
        domain = plan.fleet.domain(booking.node, limit.topology)
        origin = plan.fleet.domain(plan.former(booking).node, limit.topology)
        if domain != origin and tally.is_over(domain):
            yield Complaint(limit.kind, f"{plan.tell(booking)}, making {tally} under {limit}")
