"""A gang is held whole or not at all, and `within` keeps a workload in one domain."""

from tests.support.oracle.plan import Complaint


def whole(plan):
    for name in plan.causes.keys() & plan.after.keys():
        workload = plan.after[name]
        if workload.spec.is_gang and len(workload.replicas) not in (0, workload.asked):
            said = f"the gang {name} holds {len(workload.replicas)} of {workload.asked} replicas"
            yield Complaint("partial_gang", said)


def is_given_up(plan, name):
    """Whether the plan rightly takes all the replicas of a gang that has lost one."""
    if name not in plan.after or not plan.after[name].spec.is_gang or plan.after[name].replicas:
        return False
    return any(
        each.state in ("unhealthy", "failed")
        if "retry" in plan.causes[name]
        else plan.fleet.is_offline(each.node) and plan.is_replacement(each)
        for each in plan.before[name].replicas.values()
    )


def domains_of(fleet, bookings, topology):
    return {fleet.domain(each.node, topology) for each in bookings}


def within(plan):
    for name in sorted({each.spec.name for each in plan.arrived + plan.kept}):
        spec, replicas = plan.after[name].spec, plan.after[name].replicas.values()
        if spec.within is None:
            continue
        arrived = [each for each in plan.arrived if each.spec.name == name]
        if None in domains_of(plan.fleet, arrived, spec.within):
            yield Complaint("within", f"{name} was given a node with no {spec.within}")
        # Those that wait their turn in a rollout answer to an earlier spec.
        judged = [each for each in replicas if each.admitted in (None, each.spec)]
        pins = domains_of(plan.fleet, [each for each in replicas if each.is_pinned], spec.within)
        allowed = 1
        old = plan.baseline.get(name)
        if old and old.spec.within == spec.within and not plan.is_strict:  # it may be split
            allowed = max(1, len(domains_of(plan.fleet, old.replicas.values(), spec.within)))
        found = domains_of(plan.fleet, replicas if plan.is_strict else judged, spec.within)
        outside = pins & {None}  # a pin to a node with no such label chooses no domain for the rest
        if len(found - outside) > max(allowed, len(pins - outside)):
            said = f"{', '.join(map(str, replicas))} are not within one {spec.within}"
            yield Complaint("within", said)
