"""Taking a rollout's later steps, and ending or halting it."""

from collections.abc import Sequence

from placerd.core import rollouts
from placerd.core.state import State
from placerd.core.work.reconciler import Later, Need, Pending, Reconciler, Task, Until, Work
from placerd.model.times import milliseconds
from placerd.model.words import Cause, RolloutState
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.rolled_update import progress
from placerd.placement.plan.rollout import Stepper, is_finished, pace_of
from placerd.state.workloads import Workload

_MOST_DECISIONS = 100  # in one rollout, unless its budget forces more
_LULL_MS = 1000


def _gathers_until_ms(state: State, workload: Workload) -> int | None:
    """Each decision repeats the whole set, so a large one waits briefly for a step worth that."""
    rollout = workload.versions.rollout
    worth = len(workload.replicas) // _MOST_DECISIONS
    if workload.changes_only or worth < 2 or rollout is None:
        return None
    allowances = state.budgets.of(workload)
    surge = pace_of(workload).max_surge
    window = surge + min((each.most for each in allowances), default=0)
    spare = surge - len(workload.old_ends)
    spare += min((each.most - each.unavailable for each in allowances), default=0)
    until_ms = rollout.progress_ms + _LULL_MS
    return until_ms if spare < min(worth, window) and state.now_ms < until_ms else None


def _deadline_ms(workload: Workload) -> int | None:
    rollout = workload.versions.rollout
    if rollout is None or rollout.state is not RolloutState.ROLLING:
        return None
    return rollout.progress_ms + milliseconds(pace_of(workload).deadline_s)


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need | Later]:
    if not (workload and workload.versions.rollout):
        return ()
    dues = _gathers_until_ms(work.state, workload), _deadline_ms(workload)
    return [Need(workload), *(Later(due_ms) for due_ms in dues if due_ms is not None)]


def _advance(work: Work, task: Task) -> Pending | None:
    state = work.state
    workload = state.workloads[task.workload]
    rollout = workload.versions.rollout
    assert rollout
    stepper = Stepper(state, workload, work.spared)
    due_ms = _deadline_ms(workload)
    if is_finished(state, workload):
        state.set_versions(workload, workload.versions._replace(older={}, rollout=None))
        return None
    if due_ms is not None and due_ms <= state.now_ms:
        with state.log.trial():
            stepper.advance()
        why = f"no replica of it started for {pace_of(workload).deadline_s:g} s"
        hindrance = stepper.held or stepper.refusal
        rollouts.halt(state, workload, f"{why}; {hindrance}" if hindrance else why)
        rollouts.revert_if_asked(state, workload)
        return None
    if _gathers_until_ms(state, workload):
        return None
    with Draft(state, Cause.ROLLOUT) as draft:
        stepper.advance()
        plan = draft.commit()
    explanations = {workload: stepper.explanation} if stepper.explanation else {}
    work.publish(plan, progress(state, workload), explanations, rollout.author)
    return Pending(None, Until.ANYTHING_IS_FREED if stepper.refusal else Until.ROOM, stepper.held)


RECONCILER = Reconciler(Cause.ROLLOUT, _needs, _advance, spares_newcomers=True)
