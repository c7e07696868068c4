"""Taking a run of the usual requests: each books one replica of a new workload, or releases one.

`requests` takes every request that this does not.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from placerd.core import history
from placerd.core.exchange import Input
from placerd.core.express_answers import Freed, answer
from placerd.core.scheduler import Scheduler
from placerd.core.state import State
from placerd.model.events.requests import Place, Release
from placerd.model.values import has_only
from placerd.model.words import Cause
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.express import Booked
from placerd.placement.plan.verify import Step
from placerd.state.workloads import Replica, Workload

MOST_REPLICAS_IN_A_RUN = 64  # of a workload, so that no answer can be too large to publish

_OF_ANY = "id", "workload", "owner", "actor", "reason"
_has_usual_fields = has_only(
    Place, {*_OF_ANY, "spec", "labels", "data", "priority", "wait_s", "reserve"}
)
_is_usual_release = has_only(Release, _OF_ANY)
_REQUEST = Cause.REQUEST  # looking up a member is slow

_FEWEST_UNCONCERNED = 4
_MOST_UNCONCERNED = 64  # between two looks at the clock


class Run(NamedTuple):
    newcomers: list[Replica]
    released: int = 0
    is_quiet: bool = True  # it is known to set nothing off


def may_take(state: State, event: object) -> bool:
    return (
        type(event) is Place
        and event.spec.is_usual
        and _has_usual_fields(event)
        and event.workload not in state.workloads
        and event.workload not in state.waits
        and event.id not in state.ids.known
    )


def take(scheduler: Scheduler, records: Sequence[Input], out_of_time: Callable[[], bool]) -> Run:
    """Take the first of these, if any. After an exception the caller undoes what has changed."""
    state = scheduler.state
    limits = state.limits
    room = min(limits.workloads - len(state.workloads), limits.replicas - state.fleet.replicas)
    if room <= 0 or not state.express.is_open():
        return Run([])
    start, reach = state.log.mark(), state.express.reach
    booked: list[Booked] = []
    freed: list[Freed] = []
    is_quiet = True
    with Draft(state, _REQUEST) as draft:
        if reach >= _FEWEST_UNCONCERNED:
            quiet = _quiet_asks(scheduler, records[: min(room, reach)])
            booked = state.express.book_unconcerned(draft, quiet)
        if not booked:
            booked, freed, is_quiet = _take_in_turn(scheduler, draft, records[:room], out_of_time)
        draft.keep()
    # What was sized beyond a release, or a request that does not fit, was sized in vain.
    went = max(reach, len(booked)) if len(booked) == len(records) else len(booked)
    state.express.reach = 0 if freed else min(2 * went, _MOST_UNCONCERNED)
    if booked:
        answer(state, records[: len(booked) + len(freed)], booked, freed, start)
    for workload, _ in freed:
        history.forget_released(state, workload.name)
    return Run([each[0] for each in booked], len(freed), is_quiet)


def _quiet_asks(scheduler: Scheduler, records: Sequence[Input]) -> Iterator[Workload]:
    """The first of them that set nothing off, and of which none repeats an id or a name."""
    state, depends_on_arrival = scheduler.state, scheduler.runner.depends_on_arrival
    ids, names = set(), set()
    for record in records:
        request: Any = record.event
        if not may_take(state, request) or request.id in ids or request.workload in names:
            return
        ask = Workload.asked_by(request)
        if depends_on_arrival(ask):
            return
        ids.add(request.id)
        names.add(request.workload)
        yield ask


def _take_in_turn(
    scheduler: Scheduler, draft: Draft, records: Sequence[Input], out_of_time: Callable[[], bool]
) -> tuple[list[Booked], list[Freed], bool]:
    """The first is a booking. Also says whether they are known to set nothing off."""
    state = scheduler.state
    changes = state.log.changes
    book, depends_on_arrival = state.express.book, scheduler.runner.depends_on_arrival
    may_free = not scheduler.runner.queue.tasks  # or they would be offered the room first
    booked: list[Booked] = []
    freed: list[Freed] = []
    ids, names = set(), set()
    for record in records:
        request: Any = record.event
        is_release = may_free and _may_release(state, request)
        if booked and not (is_release or may_take(state, request)):
            break
        if booked and (request.id in ids or request.workload in names or out_of_time()):
            break
        ids.add(request.id)
        names.add(request.workload)
        if is_release:
            old = state.workloads[request.workload]
            freed.append((old, [Step(old, *held, None) for held in old.replicas.items()]))
            draft.release(old)
            continue
        if freed and not state.express.is_open():
            break
        mark = len(changes)
        workload = Workload.asked_by(request)
        if (booking := book(draft, workload)) is None:
            state.log.undo_to(mark)
            break
        booked.append(booking)
        if depends_on_arrival(workload):
            return booked, freed, False
    return booked, freed, True


def _may_release(state: State, event: object) -> bool:
    if type(event) is not Release or not (old := state.workloads.get(event.workload)):
        return False
    return (
        _is_usual_release(event)
        and event.owner == old.owner
        and len(old.replicas) <= MOST_REPLICAS_IN_A_RUN
        and not old.changes_only
        and event.workload not in state.waits
        and event.id not in state.ids.known
    )
