"""Releasing a job whose time is over, or of which an update has left only completed replicas."""

from collections.abc import Sequence

from placerd.core import jobs
from placerd.core.work.reconciler import Later, Need, Reconciler, Task, Work
from placerd.model.words import Cause
from placerd.state.workloads import FRESH, Workload


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need | Later]:
    if workload is None or workload.tenure is FRESH:
        return ()
    now_ms = work.state.now_ms
    ends_ms = None if workload.tenure.placed_ms is None else workload.ends_ms(now_ms)
    if jobs.is_done(work.state, workload) or (ends_ms is not None and ends_ms <= now_ms):
        return [Need(workload, frees=True)]
    return () if ends_ms is None else [Later(ends_ms)]


def _release(work: Work, task: Task) -> None:
    workload = work.state.workloads[task.workload]
    if jobs.is_done(work.state, workload):
        jobs.end(work.state, workload, Cause.COMPLETED, "all its replicas have completed")
    else:
        why = f"its run_s of {workload.spec.run_s:g} is over"
        jobs.end(work.state, workload, Cause.EXPIRED, why)


def _concerns(workload: Workload) -> bool:
    return workload.spec.run_s is not None


RECONCILER = Reconciler(Cause.EXPIRED, _needs, _release, spares_newcomers=True, but=_concerns)
