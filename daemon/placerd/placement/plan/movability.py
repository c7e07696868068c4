"""Whether a replica may move."""

from typing import NamedTuple

from placerd.model.wording import counted
from placerd.model.words import Cause
from placerd.state.workloads import MOST_FAILURES, End, Phase, Replica, Workload


class Warrant(NamedTuple):
    """What a cause of moves may do."""

    cause: Cause
    empties_node: bool = False  # so it also takes what is pinned there, or failed there
    is_urgent: bool = False  # the replica is not running, so no handover or failure holds it back
    hands_over: bool = True
    surges: bool = False  # it hands over, whatever the workload says
    renews: bool = False  # the replica gets the workload's revision, and does not keep its own
    heeds_budgets: bool = True  # not when only asking what would help


def can_move(workload: Workload) -> bool:
    return workload.spec.movable and workload.spec.replicas != "all"


def why_fixed(replica: Replica, warrant: Warrant) -> str | None:
    """Why the replica may not move, if it may not."""
    workload = replica.workload
    if not can_move(workload):
        return "it belongs to its node" if workload.spec.movable else "it is not movable"
    drain = replica.node.description.drain
    if replica.pinned and (not warrant.empties_node or (drain and drain.in_place)):
        return "it is pinned"
    if replica.status.phase is Phase.FAILED and not warrant.empties_node:
        return "it failed, and waits for the next request"
    if warrant.is_urgent:
        return None
    if replica.end is End.NEW:
        return "it is being handed over"
    if (failures := len(replica.failed_on)) >= MOST_FAILURES:
        return f"it failed to start {counted(failures, 'time')}"
    return None


def in_drain_order(replica: Replica) -> tuple[int, str, int]:
    workload = replica.workload
    return -workload.spec.template.need("memory"), workload.name, replica.number
