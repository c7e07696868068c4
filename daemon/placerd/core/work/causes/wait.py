"""Ending the wait of a request, when it fits or its time has run out."""

from collections.abc import Sequence

from placerd.core.requests import is_ordinary, reject_wait, retry_wait
from placerd.core.work.reconciler import Adds, Later, Need, Reconciler, Task, Work
from placerd.model.words import Cause, Reason
from placerd.placement.plan.verdict import refusal
from placerd.state.rules.book import UNTIED
from placerd.state.workloads import Workload


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need | Later]:
    if (wait := work.state.waits.get(name)) is None:
        return ()
    need = Need(ask := Workload.asked_by(wait.request), rank=wait.seq)
    if work.state.quotas.stored:
        is_known = workload is None and ask.spec.pin is None and ask.spec.gpu is None
        at_least = work.state.added_by(ask, fewest=True) if is_known else {}
        need = need._replace(adds=Adds(work.state.added_by(ask), at_least))
    if work.state.now_ms < wait.deadline_ms and is_ordinary(work.state, need.wanted):
        need = _narrowed(work, need, workload)
    return need, Later(wait.deadline_ms)


def _narrowed(work: Work, need: Need, workload: Workload | None) -> Need:
    """Say when trying would be in vain."""
    ask = need.wanted
    fewest = ask.spec.fewest_replicas
    if workload is None:
        is_tied = work.state.rules.ties(ask.name) is not UNTIED
        is_its_own = is_tied or work.state.waits[ask.name].reserved
        like = None if is_its_own else (ask.spec.text, frozenset(ask.labels.items()))
        return need._replace(least=fewest, like=like)
    is_same_size = (workload.spec.needs, workload.spec.exact) == (ask.spec.needs, ask.spec.exact)
    if is_same_size and not (workload.old_ends or ask.spec.exact):
        return need._replace(
            least=max(1, fewest - len(workload.replicas) - len(workload.tenure.completed))
        )
    return need


def _retry(work: Work, task: Task) -> None:
    retry_wait(work.state, work.state.waits[task.workload], work.foresee, work.spared)


def _reject(work: Work, task: Task, error: Exception) -> None:
    wait = work.state.waits[task.workload]
    reject_wait(work.state, wait, refusal(Reason.ERROR, str(error)), work.foresee)


RECONCILER = Reconciler(Cause.WAIT, _needs, _retry, on_error=_reject, spares_newcomers=True)
