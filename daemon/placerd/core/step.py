"""The step that every input takes. Whatever goes wrong costs that input alone."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from typing import TypeGuard

from placerd.core import express, pulses, requests
from placerd.core.exchange import Input, event_in
from placerd.core.handlers.dead_letters import as_invalid, refuse
from placerd.core.handlers.replica_status import changes_only_a_state
from placerd.core.handlers.table import HANDLERS
from placerd.core.request_ids import digest
from placerd.core.requests import Decided
from placerd.core.scheduler import Scheduler
from placerd.core.state import Origin, State
from placerd.model.decode import parse
from placerd.model.errors import Invalid
from placerd.model.events.base import Event
from placerd.model.events.reports import Heartbeat, ReplicaStatus
from placerd.model.events.requests import Place, Release

_STEPS_AFTER_AN_EVENT = 64


def take(scheduler: Scheduler, records: Sequence[Input], out_of_time: Callable[[], bool]) -> int:
    """Take records in order, at least one, until `out_of_time`. How many were taken."""
    taken = 0
    is_owed = False  # reports in a row are followed up together, so one step serves them all
    was_busy = scheduler.runner.is_busy
    while taken < len(records):
        event = records[taken].event
        if is_owed and type(event) not in (ReplicaStatus, Heartbeat):
            _follow_up(scheduler, was_busy)
            is_owed = False
        if type(event) is ReplicaStatus and changes_only_a_state(scheduler.state, event):
            was_busy = scheduler.runner.is_busy
            _take_one(scheduler, records[taken], follows_up=False)
            is_owed = True
            taken += 1
        elif type(event) is Heartbeat and (heard := pulses.take(scheduler, records, taken)):
            taken += heard
        elif express.may_take(scheduler.state, event) and (
            booked := _take_express(scheduler, records[taken:], out_of_time)
        ):
            taken += booked
        elif _may_join_run(scheduler.state, event):
            taken += _take_run(scheduler, records[taken:], out_of_time)
        else:
            _take_one(scheduler, records[taken])
            taken += 1
        if out_of_time():
            break
    if is_owed:
        _follow_up(scheduler, was_busy)
    return taken


def _origin(state: State, record: Input) -> Origin:
    time_ms = min(record.time_ms, state.now_ms)
    return Origin(time_ms, record.traceparent, record.partition, record.topic != "requests")


def _take_one(scheduler: Scheduler, record: Input, follows_up: bool = True) -> None:
    state = scheduler.state
    mark = state.log.mark()
    was_busy = scheduler.runner.is_busy
    try:
        event = record.event or event_in(record.value, record.topic)
        if isinstance(event, Exception):
            raise event
        is_inert = not follows_up or _is_inert(scheduler, event)
        HANDLERS[type(event)](scheduler, event, _origin(state, record))
        if is_inert:
            return  # its changes can be read later, with those of many others
    except Exception as error:
        state.log.undo_to(mark)
        _refuse(scheduler, record, error)
    _follow_up(scheduler, was_busy)


def _follow_up(scheduler: Scheduler, was_busy: bool) -> None:
    """What one event sets off happens before the next, unless it is a lot or joins a backlog."""
    scheduler.settle_briefly(0 if was_busy else _STEPS_AFTER_AN_EVENT)


def _take_express(
    scheduler: Scheduler, records: Sequence[Input], out_of_time: Callable[[], bool]
) -> int:
    """How many it took. What it fails at is left to the long way, which says why."""
    log = scheduler.state.log
    was_busy = scheduler.runner.is_busy
    scheduler.read_changes()  # so that the run's own can be passed over
    mark = log.mark()
    try:
        newcomers, released, is_quiet = express.take(scheduler, records, out_of_time)
    except Exception as error:
        log.undo_to(mark)
        scheduler.on_failure("a run of usual requests", error)
        return 0
    if not is_quiet:
        _follow_up(scheduler, was_busy)
    elif newcomers and not released:
        scheduler.pass_over(mark, newcomers)
    return len(newcomers) + released


def _take_run(
    scheduler: Scheduler, records: Sequence[Input], out_of_time: Callable[[], bool]
) -> int:
    """Decide requests one after another, and then answer them all.

    The result is that of `_take_one` for each, but the interpreter runs several short loops much
    faster than one long one.
    """
    state = scheduler.state
    mark = state.log.mark()
    was_busy = scheduler.runner.is_busy
    foresee = scheduler.runner.foresee
    run: dict[str, Decided] = {}
    is_quiet = True
    is_left = False
    may_yield = not express.may_take(state, records[0].event)  # or it has just been refused
    place = 0
    try:
        for place, record in enumerate(records):
            request = record.event
            if place and not _may_join_run(state, request):
                break
            if may_yield and express.may_take(state, request):
                break
            assert type(request) is Place
            if request.id in run:
                break
            decided = run[request.id] = requests.decide(
                state, request, _origin(state, record), is_in_run=True
            )
            if not decided.verdict.placed and state.quotas.guaranteed:
                del run[request.id]  # it may reclaim, once those before it are answered
                state.log.undo_to(decided.mark)  # or it would teach `tight` twice
                is_left = True
                break
            is_quiet = _sets_nothing_off(scheduler, decided)
            if not is_quiet or out_of_time():
                break
        for place, decided in enumerate(run.values()):  # noqa: B007 (it names the one that fails)
            if explanation := decided.verdict.explanation:
                explanation.tell()
        answers = []
        for place, decided in enumerate(run.values()):  # noqa: B007
            answers.append((requests.answer(state, decided, foresee), state.seq, decided.request))
        for outcome, seq, request in answers:
            state.ids.remember(request.id, seq, digest(request.body), outcome)
    except Exception as error:
        state.log.undo_to(mark)
        for record in islice(records, place):
            _take_one(scheduler, record)
        _refuse(scheduler, records[place], error)
        return place + 1
    if is_quiet:
        scheduler.runner.feed.skip_from(mark)
    else:
        _follow_up(scheduler, was_busy)
    if is_left:
        _take_one(scheduler, records[len(run)])
    return len(run) + is_left


def _may_join_run(state: State, event: object) -> TypeGuard[Place]:
    """Whether it is a small request that no earlier one in a run, answered or not, concerns."""
    return (
        type(event) is Place
        and event.spec.replicas != "all"
        and event.spec.replicas <= express.MOST_REPLICAS_IN_A_RUN
        and event.spec.pin is None
        and not event.spec.preempt
        and (event.spec.min_replicas is None or not state.quotas.guaranteed)
        and event.explain <= 1
        and not event.dry_run
        and event.workload not in state.workloads
        and event.workload not in state.waits
        and event.id not in state.ids.known
    )


def _sets_nothing_off(scheduler: Scheduler, decided: Decided) -> bool:
    if not decided.verdict.placed:
        return False
    workload = scheduler.state.workloads[decided.request.workload]
    is_whole = len(workload.replicas) == workload.spec.replicas
    return is_whole and not scheduler.runner.depends_on_arrival(workload)


def _is_inert(scheduler: Scheduler, event: Event) -> bool:
    """Whether it is known to set nothing off."""
    queue = scheduler.runner.queue
    if type(event) is Heartbeat:
        node = scheduler.state.fleet.by_name.get(event.node)
        if (
            node is None
            or not (event.ready and node.online)
            or node.name in scheduler.state.awaiting
        ):
            return False
        return not queue.tasks or not (event.describes or queue.depends_on_reading(node))
    return type(event) is Release and not queue.tasks


def _refuse(scheduler: Scheduler, record: Input, error: Exception) -> None:
    state = scheduler.state
    raw = {}
    with suppress(Invalid):  # then `error` says so
        raw = parse(record.value)
    refuse(state, as_invalid(error, scheduler.on_failure), record, raw, _origin(state, record))
    error.__traceback__ = error.__context__ = None  # their frames hold the record, which holds it
