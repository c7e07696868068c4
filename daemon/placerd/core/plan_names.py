"""Names for what a change does, so that `if_plan` can insist on what a dry run showed."""

from collections.abc import Iterable
from hashlib import blake2b

import orjson

from placerd.core.state import State
from placerd.placement.plan.verify import Step
from placerd.state.workloads import Workload


def of_steps(steps: Iterable[Step], cancels: str | None = None) -> str:
    """The same for any steps that take the same replicas from and to the same nodes."""
    ends = (
        (workload.name, number, former and former.node.name, replica and replica.node.name)
        for workload, number, former, replica in steps
    )
    return of_changes(ends, cancels)


def of_changes(ends: Iterable[tuple[str, int, object, object]], cancels: str | None = None) -> str:
    """Each is a workload, a replica, and the nodes that it is on before and after."""
    changes = sorted((end[:] for end in ends if end[2] != end[3]), key=lambda end: end[:2])
    return blake2b(orjson.dumps([changes, cancels]), digest_size=12).hexdigest()


def of_request(
    state: State, workload: Workload, steps: Iterable[Step] | None, evicted: Iterable[Step]
) -> str:
    """For a request that is booked, and has cancelled no wait yet. A new one has no `steps`."""
    if steps is None:
        steps = (Step(workload, number, None, each) for number, each in workload.replicas.items())
    wait = state.waits.get(workload.name)
    return of_steps([*steps, *evicted], wait.request.id if wait else None)


def why_not(wanted: str, found: str) -> str:
    return f"its plan is now {found}, not {wanted}; a dry run shows what it would do"
