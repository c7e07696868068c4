"""What nodes say about themselves and their replicas."""

from placerd.core import decisions
from placerd.core.state import State
from placerd.model.errors import Invalid
from placerd.model.events.reports import Heartbeat, ReplicaStatus
from placerd.model.wording import counted
from placerd.model.words import Cause
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.filler import Filler
from placerd.placement.plan.handover import send_back
from placerd.placement.plan.mover import Moved
from placerd.state.nodes import Node, NodeDescription, Reading
from placerd.state.workloads import MOST_FAILURES, Replica, Setback

_NEW_NODE = NodeDescription({}, {})


def take_heartbeat(state: State, beat: Heartbeat, time_ms: int, partition: int) -> Node | None:
    """The node, unless the heartbeat is older than its last and is ignored."""
    node = state.fleet.by_name.get(beat.node)
    if node is None:
        if len(state.fleet) >= state.limits.nodes:
            most = counted(state.limits.nodes, "node")
            raise Invalid(f"the cell already has its limit of {most}", "node")
        node = state.add_node(beat.node, _described(_NEW_NODE, beat))
    elif time_ms < node.reading.seen_ms:
        return None
    elif beat.describes or not (beat.ready and node.online):
        state.describe_node(node, _described(node.description, beat))
    state.set_reading(node, _measured(node.reading, beat, time_ms, partition))
    return node


def _described(old: NodeDescription, beat: Heartbeat) -> NodeDescription:
    return NodeDescription(
        old.labels if beat.labels is None else beat.labels,
        old.capacity if beat.capacity is None else beat.capacity,
        old.facts if beat.facts is None else beat.facts,
        beat.ready,
        False,
        old.cordoned,
        old.drain,
    )


def _measured(old: Reading, beat: Heartbeat, time_ms: int, partition: int) -> Reading:
    disk_free: int | None
    if beat.disk_free is not None:
        disk_free, disk_free_ms = beat.disk_free, time_ms
    else:
        disk_free, disk_free_ms = old.disk_free if beat.capacity is None else None, old.disk_free_ms
    metrics = old.metrics if beat.metrics is None else beat.metrics
    running = old.running if beat.running is None else beat.running
    return Reading(time_ms, partition, disk_free, disk_free_ms, metrics, running)


def take_status(state: State, status: ReplicaStatus) -> None:
    workload = state.workloads.get(status.workload)
    replica = workload.replicas.get(status.replica) if workload else None
    if replica is None or replica.node.name != status.node:
        return
    if status.generation is not None and status.generation < replica.generation:
        return
    if status.state == "failed":
        _failed(state, replica)
    elif old_end := replica.workload.old_ends.get(replica.number):
        state.unbook(old_end)
        why = f"replica {replica.number} started on {status.node}, and left {old_end.node.name}"
        moved = Moved(replica.workload, dict(replica.workload.replicas), None)
        decisions.announce(state, moved, Cause.HANDOVER, why)


def _failed(state: State, replica: Replica) -> None:
    workload, number, spec = replica.workload, replica.number, replica.workload.spec
    before = dict(workload.replicas)
    failed_on = (*replica.failed_on, replica.node.name)
    state.set_setback(workload, number, Setback(failed_on))
    why = f"replica {number} failed to start on {replica.node.name}"
    if number in workload.old_ends:
        send_back(state, replica)
        decisions.announce(
            state, Moved(workload, before, None), Cause.HANDOVER, f"{why}, so goes back"
        )
        return
    state.unbook(replica)
    filler = Filler(Chooser(state, workload, avoid=failed_on), explain=1)
    is_fixed = replica.pinned or not spec.movable or spec.replicas == "all"
    if is_fixed or len(failed_on) >= MOST_FAILURES or not filler.place(number):
        state.set_setback(workload, number, Setback(failed_on, is_given_up=True))
        why += ", and is given up until the next request"
    explanation = filler.first_placed or filler.first_stuck
    decisions.announce(state, Moved(workload, before, explanation), Cause.RETRY, why)
