"""The handler of each type of event. If one raises, what it changed must be undone."""

from collections.abc import Callable
from typing import Any, TypeVar

from placerd.core import requests
from placerd.core.handlers import acks, replica_status, reports
from placerd.core.handlers.commands import APPLIERS
from placerd.core.request_ids import digest
from placerd.core.scheduler import Scheduler
from placerd.core.state import Origin
from placerd.model.catalogue import TYPES_BY_TOPIC
from placerd.model.events.base import Event, Request
from placerd.model.events.reports import Heartbeat, ReplicaStatus
from placerd.model.events.requests import Place, Release, Scale, WorkloadRequest
from placerd.model.words import Outcome

R = TypeVar("R", bound=Request)
Handler = Callable[[Scheduler, Any, Origin], None]


def _once(answer: Callable[[Scheduler, R, Origin], Outcome]) -> Handler:
    """A request whose id was seen before changes nothing."""

    def handle(scheduler: Scheduler, request: R, origin: Origin) -> None:
        state = scheduler.state
        content = digest(request.body)
        seen = state.ids.seen_before(request.id, content)
        if seen is None:
            outcome = answer(scheduler, request, origin)
            if not request.dry_run:
                state.ids.remember(request.id, state.seq, content, outcome)
        elif isinstance(request, WorkloadRequest):
            requests.answer_again(state, request, seen.outcome, origin)
        else:
            acks.acknowledge_again(state, request, seen.outcome, origin)

    return handle


def _heartbeat(scheduler: Scheduler, beat: Heartbeat, origin: Origin) -> None:
    state = scheduler.state
    by_offset = not scheduler.is_replay
    if node := reports.take_heartbeat(state, beat, origin.time_ms, origin.partition, by_offset):
        scheduler.liveness.hear(node)
        state.unsaved_readings[node.name] = None
        if node.name in state.awaiting:
            reports.confirm_stops(state, beat)


def _status(scheduler: Scheduler, status: ReplicaStatus, origin: Origin) -> None:
    replica_status.take_status(scheduler.state, status)


def _place(scheduler: Scheduler, request: Place, origin: Origin) -> Outcome:
    state = scheduler.state
    return requests.answer(state, requests.decide(state, request, origin), scheduler.runner.foresee)


def _scale(scheduler: Scheduler, request: Scale, origin: Origin) -> Outcome:
    return requests.scale(scheduler.state, request, origin, scheduler.runner.foresee)


def _release(scheduler: Scheduler, request: Release, origin: Origin) -> Outcome:
    return requests.release(scheduler.state, request, origin)


HANDLERS: dict[type[Event], Handler] = {
    Heartbeat: _heartbeat,
    ReplicaStatus: _status,
    Place: _once(_place),
    Scale: _once(_scale),
    Release: _once(_release),
    **dict.fromkeys(APPLIERS, _once(acks.take_command)),
}
assert all(
    model in HANDLERS for carried in TYPES_BY_TOPIC.values() for model in carried.values()
), "an event has no handler"
