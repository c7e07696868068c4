"""Keeping a fenced replica that moves from starting before it has stopped where it was."""

from collections.abc import Iterable

from placerd.core.state import State
from placerd.model.words import Cause
from placerd.placement.plan.verify import Step
from placerd.state.workloads import End


def await_stops(state: State, steps: Iterable[Step], cause: Cause) -> None:
    """Only an agent that confirms its stops is waited for, and a handover is meant to overlap."""
    for step in steps:
        former, replica = step.former, step.arrival
        if former is None or replica is None or replica.end is End.NEW or former.end is End.NEW:
            continue
        left = {*former.status.awaits, *replica.status.awaits}
        has_fenced = cause is Cause.NODE_LOSS and not former.node.online
        if former.node.reading.confirms_stops and not has_fenced:
            left.add(former.node.name)
        if awaits := tuple(sorted(left - {replica.node.name})):
            state.set_status(replica, replica.status._replace(awaits=awaits))
