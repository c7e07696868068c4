"""Who is available, what a disruption is, and whether the budgets allow it."""

from tests.support.oracle.bookings import find, find_old_end, find_on
from tests.support.oracle.gangs import is_given_up
from tests.support.oracle.plan import Complaint
from tests.support.oracle.values import labels_of


def serving_end(layout, replica):
    return find_old_end(layout, replica) or find(layout, replica)


def is_available(fleet, end):
    return end.state == "started" and not end.is_stopped and not fleet.is_offline(end.node)


def available(fleet, workload):
    ends = workload.replicas | workload.old_ends
    return sum(is_available(fleet, end) for end in ends.values())


def _resolve(limit, asked):
    if isinstance(limit, int):
        return limit
    percent = float(limit.removesuffix("%"))
    return max(int(asked * percent // 100), 1 if percent else 0)


def _covering(fleet, layout, name):
    """Each of a workload's budgets: what to call it, its limit, and the workloads in it."""
    spec = layout[name].spec
    found = []
    for budget in fleet.budgets.values():
        wanted = labels_of(budget["selector"]).items()
        if wanted <= spec.labels.items():
            members = [each for each in layout.values() if wanted <= each.spec.labels.items()]
            found.append((f"the budget {budget['name']}", budget["max_unavailable"], members))
    own = spec.request.get("max_unavailable", None if found or spec.rollout is None else 1)
    if own is not None:
        found.append((f"{name}'s own budget", own, [layout[name]]))
    return found


def covers(fleet, layout, end):
    return bool(_covering(fleet, layout, end.spec.name))


def is_free(fleet, end):
    """Whether stopping this end costs nothing."""
    return end.state in ("unhealthy", "failed") or end.is_stopped or fleet.is_offline(end.node)


def leaves_free(fleet, end):
    """Whether a drain or a replacement of this end ignores its budgets."""
    node = fleet.nodes[end.node]
    is_forced = node.drained and node.drain.get("force")
    return is_forced or (fleet.is_flapping(end.node) and end.spec.is_replaced)


def _is_excused(plan, end):
    causes = plan.causes[end.spec.name]
    return bool(causes & {"drain", "node_loss"}) and leaves_free(plan.fleet, end)


def _is_disrupted(plan, booking):
    if plan.former(booking) is None:
        return False
    end = serving_end(plan.before, booking.replica)
    if is_free(plan.fleet, end) or _is_excused(plan, end):
        return False
    now = find_on(plan.after, end.replica, end.node)
    if now is None:
        return booking.state != "started"  # else a handover has ended well
    return now.is_stopped or now.revision != end.revision


def disruptions(plan):
    for name in plan.causes.keys() & plan.after.keys():
        replicas = plan.after[name].replicas.values()
        if hit := [plan.former(each) for each in replicas if _is_disrupted(plan, each)]:
            yield from _exceeded(plan.fleet, plan.after, name, hit)
        if is_given_up(plan, name):
            yield from stopping(plan.fleet, plan.after, plan.before[name].replicas.values())


def stopping(fleet, after, ends):
    """Of replicas that were evicted, or given up with their gang."""
    costly = [end for end in ends if not is_free(fleet, end)]
    for name in sorted({end.spec.name for end in costly}):
        yield from _exceeded(fleet, after, name, [end for end in costly if end.spec.name == name])


def _exceeded(fleet, after, name, hit):
    for called, limit, members in _covering(fleet, after, name):
        asked = sum(each.asked for each in members)
        down = asked - sum(available(fleet, each) for each in members)
        if down > (most := _resolve(limit, asked)):
            said = f"which leaves {down} unavailable, and {called} allows {most}"
            yield Complaint("budget", f"{', '.join(map(str, hit))} was disrupted, {said}")
