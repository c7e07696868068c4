"""What nodes say about themselves."""

from placerd.core import cards
from placerd.core.flapping import returned
from placerd.core.state import State
from placerd.core.work.causes.fence import let_start
from placerd.model.errors import Invalid
from placerd.model.events.commands import NodeRemove
from placerd.model.events.reports import Heartbeat
from placerd.model.wording import counted
from placerd.state.nodes import Node, NodeDescription, Reading
from placerd.state.workloads import Replica

_NEW_NODE = NodeDescription({}, {})


def take_heartbeat(
    state: State, beat: Heartbeat, time_ms: int, partition: int, by_offset: bool = False
) -> Node | None:
    """The node, unless the heartbeat is older than its last and is ignored.

    With `by_offset`, times are compared only between partitions, as any clock can step back.
    """
    node = state.fleet.by_name.get(beat.node)
    was_online = node is not None and node.online
    if node is None:
        if len(state.fleet) >= state.limits.nodes:
            most = counted(state.limits.nodes, "node")
            raise Invalid(f"the cell already has its limit of {most}", "node")
        if beat.slip:
            name, known = beat.slip
            raise Invalid(f"unknown field in a node's first heartbeat; is it {known!r}?", name)
        if is_retired := beat.node in state.settings(NodeRemove):
            state.put_setting(NodeRemove, beat.node, None)
        description = _described(_NEW_NODE._replace(cordoned=is_retired), beat)
        node = state.add_node(
            beat.node, cards.with_cards(_NEW_NODE, description, None, state.now_ms)
        )
    elif time_ms < node.reading.seen_ms and not (by_offset and partition == node.reading.partition):
        return None
    elif beat.describes or not (beat.ready and node.online):
        old = node.description
        description = cards.with_cards(old, _described(old, beat), node, state.now_ms)
        if beat.ready and not was_online:
            description = returned(description, state.now_ms, state.policy)
        state.describe_node(node, description)
        if description.cards != old.cards or (old.gpus is None) != (description.gpus is None):
            cards.seat(state, node, old)
    if beat.ready and not was_online:
        state.give_another_try(node)
    state.set_reading(node, _measured(node.reading, beat, time_ms, partition))
    return node


def confirm_stops(state: State, beat: Heartbeat) -> None:
    """An agent that has not seen a move yet may be about to start what it does not run."""
    if beat.running is None:
        return
    running = set(beat.running)

    def has_stopped(replica: Replica) -> bool:
        has_seen = beat.as_of is None or beat.as_of >= replica.generation
        return has_seen and replica.name not in running

    let_start(state, beat.node, has_stopped, f"{beat.node} has stopped it")


def _described(old: NodeDescription, beat: Heartbeat) -> NodeDescription:
    return NodeDescription(
        old.labels if beat.labels is None else beat.labels,
        old.capacity if beat.capacity is None else beat.capacity,
        old.facts if beat.facts is None else beat.facts,
        beat.ready,
        False,
        old.cordoned,
        old.drain,
        old.returns_ms,
        old.flapping,
        old.gpus if beat.gpus is None else beat.gpus,
        old.bad_since_ms,
    )


def _measured(old: Reading, beat: Heartbeat, time_ms: int, partition: int) -> Reading:
    disk_free: int | None
    if beat.disk_free is not None:
        disk_free, disk_free_ms = beat.disk_free, time_ms
    else:
        disk_free, disk_free_ms = old.disk_free if beat.capacity is None else None, old.disk_free_ms
    metrics = old.metrics if beat.metrics is None else beat.metrics
    running = old.running if beat.running is None else beat.running
    ignored = beat.unknown if beat.unknown or beat.describes else old.ignored
    confirms = old.confirms_stops if beat.running is None else beat.as_of is not None
    return Reading(time_ms, partition, disk_free, disk_free_ms, metrics, running, ignored, confirms)
