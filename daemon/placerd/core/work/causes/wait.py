"""Ending the wait of a request, when it fits or its time has run out."""

from collections.abc import Sequence

from placerd.core.requests import reject_wait, retry_wait
from placerd.core.work.reconciler import Later, Need, Reconciler, Task, Work
from placerd.model.words import Cause, Reason
from placerd.placement.plan.verdict import refusal
from placerd.state.workloads import Workload


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need | Later]:
    if (wait := work.state.waits.get(name)) is None:
        return ()
    return Need(Workload.asked_by(wait.request), rank=wait.seq), Later(wait.deadline_ms)


def _retry(work: Work, task: Task) -> None:
    retry_wait(work.state, work.state.waits[task.workload], work.foresee)


def _reject(work: Work, task: Task, error: Exception) -> None:
    wait = work.state.waits[task.workload]
    reject_wait(work.state, wait, refusal(Reason.ERROR, str(error)), work.foresee)


RECONCILER = Reconciler(Cause.WAIT, _needs, _retry, on_error=_reject, spares_newcomers=True)
