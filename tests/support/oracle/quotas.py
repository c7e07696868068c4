"""What each quota's workloads use, and what its limit and its guarantee mean for them."""

from collections import Counter
from fractions import Fraction

from tests.support.oracle.bookings import replicas_in
from tests.support.oracle.plan import Complaint


def usage(sized):
    """Of bookings or specs, each of which is one replica."""
    total = Counter()
    for each in sized:
        total.update(each.needs | {"replicas": 1})
    return total


def covering(fleet, spec):
    """Its tenant is the first."""
    found = [each for each in fleet.quotas.values() if each.covers(spec)]
    return sorted(found, key=lambda quota: (-len(quota.selector), quota.name))


def tenant(fleet, spec):
    return next(iter(covering(fleet, spec)), None)


def used(fleet, layout, quota):
    """With None, by the work under no quota."""
    members = {
        name: each
        for name, each in layout.items()
        if (quota.covers(each.spec) if quota else not covering(fleet, each.spec))
    }
    return usage(replicas_in(members))


def is_over_guarantee(quota, use):
    return any(use[name] > most for name, most in quota.guarantee.items())


def is_within(fleet, layout, spec, adds):
    quota = tenant(fleet, spec)
    if quota is None or quota.guarantee.keys().isdisjoint(adds):
        return False
    return not is_over_guarantee(quota, used(fleet, layout, quota) + Counter(adds))


def standing(fleet, layout, spec, adds):
    """Within one priority, the lowest comes first."""
    if not fleet.quotas:
        return True, 0
    quota = tenant(fleet, spec)
    online = [node for name, node in fleet.nodes.items() if not fleet.is_down(name)]
    share = 0
    for name, amount in used(fleet, layout, quota).items():
        if total := sum(node.allocatable[name] for node in online if name in node.capacity):
            share = max(share, Fraction(amount, total))
    weight = Fraction(quota.weight if quota else 1)
    return not is_within(fleet, layout, spec, adds), share / weight


def ceilings(fleet, layout, spec):
    """Each quota and resource, with the most that this workload may bring its use to."""
    for place, quota in enumerate(covering(fleet, spec)):
        use = used(fleet, layout, quota)
        for name, most in quota.limit.items():
            yield quota, name, max(most, use[name])  # one that is over may stay so
        if place == 0 and not spec.is_preemptible:
            old = layout[spec.name].spec if spec.name in layout else None
            was_so = old and not old.is_preemptible and tenant(fleet, old) is quota
            for name, most in quota.guarantee.items():
                yield quota, name, max(most, use[name]) if was_so else most


def limits(fleet, before, after, spec):
    for quota, name, most in ceilings(fleet, before, spec):
        if (use := used(fleet, after, quota)[name]) > most:
            said = f"{spec.name} brings the quota {quota.name} to {use} {name}, past {most}"
            yield Complaint("quota", said)


def priorities(fleet, spec):
    for quota in covering(fleet, spec):
        if spec.priority > quota.max_priority:
            yield Complaint("quota", f"{spec.name} is above the max_priority of {quota.name}")
