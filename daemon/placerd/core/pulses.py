"""Taking a run of bare heartbeats, which say only that a node is still there.

A large fleet sends more of these than requests. A property test holds this equal to `reports`.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from placerd.core.exchange import Input
from placerd.core.scheduler import Scheduler
from placerd.model.events.reports import Heartbeat
from placerd.model.values import has_only
from placerd.state.nodes import Reading

_is_bare = has_only(Heartbeat, {"node"})
_as_reading = partial(tuple.__new__, Reading)  # which enters no Python function


def take(scheduler: Scheduler, records: Sequence[Input], start: int) -> int:
    """How many it took, from `start` on. None of them sets anything off."""
    state, queue = scheduler.state, scheduler.runner.queue
    if scheduler.is_replay:
        return 0
    now_ms, nodes, hear = state.now_ms, state.fleet.by_name, scheduler.liveness.hear
    beat: Any
    for place in range(start, len(records)):
        _, _, partition, _, time_ms, _, _, beat, _ = records[place]
        node = nodes.get(beat.node) if type(beat) is Heartbeat and _is_bare(beat) else None
        if (
            node is None
            or not node.online
            or (reading := node.reading).partition != partition
            or node.name in state.awaiting
            or (queue.tasks and queue.depends_on_reading(node))
        ):
            return place - start
        state.renew_reading(node, _as_reading((min(time_ms, now_ms), *reading[1:])))
        hear(node)
        state.unsaved_readings[node.name] = None
    return len(records) - start
