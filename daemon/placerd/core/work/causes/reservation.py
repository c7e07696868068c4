"""Keeping the room that a waiting request holds on nodes where it could start."""

from collections.abc import Iterable, Sequence

from placerd.core.changes import Changes
from placerd.core.state import State
from placerd.core.work.reconciler import Adds, Need, Pending, Reconciler, Task, Until, Work
from placerd.model.words import Cause
from placerd.placement.plan.ceilings import refusing
from placerd.placement.plan.reserving import pick, still_holds
from placerd.state.reservations import Reservation
from placerd.state.workloads import Workload


def _is_sound(state: State, reservation: Reservation, are_nodes_as_before: bool = False) -> bool:
    is_held = are_nodes_as_before or still_holds(state, reservation)
    return is_held and not refusing(state, reservation.wanted)


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need]:
    state = work.state
    if (wait := state.waits.get(name)) is None or not wait.request.reserve:
        return ()
    ask = Workload.asked_by(wait.request)
    need = Need(ask, rank=wait.seq, adds=Adds(state.added_by(ask)))
    if reservation := state.reservations.get(name):
        return () if _is_sound(state, reservation) else [need]
    like = None if workload else (Cause.RESERVATION, ask.spec.text, frozenset(ask.labels.items()))
    return [need._replace(like=like)]


def _concerned(work: Work, changes: Changes) -> Iterable[str]:
    state = work.state
    are_nodes_as_before = not (changes.nodes or changes.settings)
    if are_nodes_as_before and not state.quotas.stored:
        return ()
    held = state.reservations.items()
    return [name for name, each in held if not _is_sound(state, each, are_nodes_as_before)]


def _reserve(work: Work, task: Task) -> Pending | None:
    state = work.state
    wait = state.waits[task.workload]
    ask = Workload.asked_by(wait.request)
    holds = None if refusing(state, ask) else pick(state, ask) or None
    if holds != wait.reserved:
        state.put_wait(task.workload, wait._replace(reserved=holds))
    return Pending(None, Until.NODES_CHANGE)


RECONCILER = Reconciler(
    Cause.RESERVATION, _needs, _reserve, spares_newcomers=True, concerned=_concerned
)
