"""Keeping a fenced replica that moves from starting before it has stopped where it was."""

from collections.abc import Iterable
from math import inf

from placerd.core.state import State
from placerd.model.policy import Policy
from placerd.model.times import milliseconds
from placerd.model.wording import listed
from placerd.placement.plan.verify import Step
from placerd.state.workloads import End


def await_stops(state: State, steps: Iterable[Step]) -> None:
    """Only an agent that confirms its stops is waited for, and a handover is meant to overlap."""
    for step in steps:
        former, replica = step.former, step.arrival
        if former is None or replica is None or replica.end is End.NEW or former.end is End.NEW:
            continue
        left = {*former.status.awaits, *replica.status.awaits}
        has_fenced = former.node in state.lost and not former.node.online
        if former.node.reading.confirms_stops and not has_fenced:
            left.add(former.node.name)
        if awaits := tuple(sorted(left - {replica.node.name})):
            state.set_status(replica, replica.status._replace(awaits=awaits))


def promises_cut_short(state: State, before: Policy) -> str | None:
    """What to say if the policy's delays were just lowered under agents that may not hear of it."""
    policy = state.policy
    timeout_s = policy.heartbeat_timeout_s
    is_sooner = (timeout_s or inf) < (before.heartbeat_timeout_s or inf)
    if not (is_sooner or policy.replace_after_s < before.replace_after_s):
        return None
    overdue_ms = state.now_ms - milliseconds(timeout_s) if timeout_s else -inf
    silent = [
        node.name
        for node in state.fleet.sorted_nodes()
        if (not node.online or node.reading.seen_ms < overdue_ms)
        and (
            node.name in state.awaiting
            or any(end.workload.spec.is_fenced for end in state.fleet.bookings_on(node))
        )
    ]
    if not silent:
        return None
    return (
        f"this cuts short the safe_for_s that was promised to {listed(silent)}, now silent: "
        "a fenced replica that still runs there may start elsewhere before it stops"
    )
