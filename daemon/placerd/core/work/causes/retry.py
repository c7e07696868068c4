"""Forgetting the failures of a replica that has since run for a while."""

from collections.abc import Sequence

from placerd.core.work.reconciler import Later, Need, Reconciler, Task, Work
from placerd.model.words import Cause
from placerd.state.workloads import Workload

_FORGET_AFTER_MS = 600_000


def _forget_at_ms(workload: Workload) -> dict[int, int]:
    failed = (workload.replicas.get(n) for n, s in workload.setbacks.items() if s.failed_on)
    running = (replica for replica in failed if replica and replica.status.state == "started")
    return {replica.number: replica.status.since_ms + _FORGET_AFTER_MS for replica in running}


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need | Later]:
    if not (workload and workload.setbacks and (dues := _forget_at_ms(workload))):
        return ()
    first_ms = min(dues.values())
    return [Need(workload) if first_ms <= work.state.now_ms else Later(first_ms)]


def _forget(work: Work, task: Task) -> None:
    state = work.state
    workload = state.workloads[task.workload]
    for number, due_ms in _forget_at_ms(workload).items():
        if due_ms <= state.now_ms:
            state.set_setback(workload, number, workload.setback(number)._replace(failed_on=()))


RECONCILER = Reconciler(Cause.RETRY, _needs, _forget, spares_newcomers=True)
