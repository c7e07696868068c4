"""A run of requests for new workloads of one replica, the commonest kind, taken in stages.

The outputs are byte for byte those of `handle_place`. All are booked first and then all answered,
because the interpreter runs two short loops much faster than one long one.
"""

from collections.abc import Callable, Iterable
from typing import TypeGuard

from placerd.core import decisions
from placerd.core.exchange import Input
from placerd.core.request_ids import digest
from placerd.core.state import Origin, State
from placerd.core.work.queue import Queue
from placerd.model.events import Event, Place
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.explanation import Win
from placerd.placement.plan.request import unverified_warnings
from placerd.state.workloads import Workload


def place_newcomers(
    state: State, queue: Queue, records: Iterable[Input], out_of_time: Callable[[], bool]
) -> int:
    """Place and answer records up to the first that needs more care. How many that was."""
    booked: dict[str, tuple[Place, Input, Workload, Win]] = {}
    for record in records:
        request = record.event
        if not _is_newcomer(request, state) or request.id in booked:
            break
        generation = state.seq + len(booked) + 1
        workload = Workload(
            request.workload, request.spec, request.labels, request.data, generation
        )
        if queue.depends_on_arrival(workload) or not (win := _book(state, workload)):
            break
        booked[request.id] = request, record, workload, win
        if out_of_time():
            break
    explanations = [win.told() for _, _, _, win in booked.values()]
    may_warn = explanations and state.fleet.traits().lacks_any
    for (request, record, workload, _), (why, fields) in zip(
        booked.values(), explanations, strict=True
    ):
        body = decisions.decision(state, workload.name, request.id, "request", "placed")
        body["why"] = why
        body |= fields
        if may_warn:
            body["warnings"] = list(unverified_warnings(workload, {}).values())
        decisions.publish(
            state, body, Origin(min(record.time_ms, state.now_ms), record.traceparent)
        )
    for request, _, workload, _ in booked.values():
        state.ids.remember(request.id, workload.generation, digest(request.body), "placed")
    return len(booked)


def _is_newcomer(event: Event | None, state: State) -> TypeGuard[Place]:
    return (
        type(event) is Place
        and event.spec.is_simple
        and event.explain == 1
        and not (event.dry_run or event.if_generation)
        and event.workload not in state.workloads
        and event.workload not in state.waits
        and event.id not in state.ids
        and "default" not in state.profiles  # a plugin may raise, which would undo the whole run
        and len(state.workloads) < state.limits.workloads
        and state.fleet.replicas < state.limits.replicas
    )


def _book(state: State, workload: Workload) -> Win | None:
    """None, with nothing changed, if no node is eligible."""
    chooser = Chooser(state, workload)
    choice = chooser.choose()
    if choice.node is None:
        return None
    win = Win(chooser.fit, choice)
    replica = workload.new_replica(0, choice.node, state.now_ms)
    replica.generation = workload.generation
    state.put_workload(workload.name, workload)
    state.book(replica)
    return win
