"""Turning points of a rollout: halting it, resuming it, and rolling back."""

from dataclasses import replace

from placerd.core import decisions
from placerd.core.requests import past_limits
from placerd.core.state import State, TooLarge
from placerd.model.events.base import Author
from placerd.model.words import Cause, RolloutState
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.request import place
from placerd.placement.plan.revisions import Intent
from placerd.placement.plan.rolled_update import progress, revive
from placerd.placement.plan.rollout import Stepper, pace_of, updated
from placerd.placement.plan.update import forgive
from placerd.state.workloads import Replica, Reverted, Workload


def is_its_own(replica: Replica) -> bool:
    """Whether a rollout that is under way gave the replica what it runs."""
    rollout = replica.workload.versions.rollout
    return bool(rollout and not replica.is_behind and replica.generation >= rollout.generation)


def note_start(state: State, workload: Workload) -> None:
    if (rollout := workload.versions.rollout) and rollout.state is RolloutState.ROLLING:
        state.set_rollout(workload, rollout._replace(progress_ms=state.now_ms))


def halt(state: State, workload: Workload, why: str) -> None:
    rollout = workload.versions.rollout
    if rollout and rollout.state is not RolloutState.HALTED:
        state.set_rollout(workload, rollout._replace(state=RolloutState.HALTED, why=why))


def revert_if_asked(state: State, workload: Workload) -> None:
    """After a halt. A revert that halts stays so, or two bad specs would take turns for ever."""
    rollout = workload.versions.rollout
    if rollout and pace_of(workload).auto_revert and not rollout.is_revert:
        given_up = Reverted(workload.versions.revision, rollout.why or "")
        why = f"revision {given_up.revision} is reverted, as {given_up.why}"
        if refused := revert(state, workload, rollout.author, why):
            why = f"{rollout.why}; it could not be reverted, as {refused}"
            state.set_rollout(workload, rollout._replace(why=why))
        else:
            state.set_reverted(workload, given_up)


def revert(state: State, workload: Workload, author: Author | None, why: str) -> str | None:
    """Why not, if it cannot be."""
    if (fallback := workload.versions.fallback) is None:
        return f"{workload.name} has no earlier spec that was wholly rolled out"
    # Its agents and readers would miss the change, were it published in the earlier form.
    ask = replace(fallback.definition, changes_only=workload.changes_only)
    return _update(state, workload, ask, Intent(author, is_revert=True), why)


def restart(state: State, workload: Workload, author: Author) -> str | None:
    """Why not, if it cannot be."""
    intent = Intent(author, is_restart=True)
    return _update(state, workload, workload.as_ask(), intent, f"{workload.name} is restarted")


def _update(
    state: State, workload: Workload, ask: Workload, intent: Intent, why: str
) -> str | None:
    mark = state.log.mark()
    needs_before, held = workload.spec.needs, len(workload.replicas)
    verdict = place(state, ask, 1, intent)
    verdict = (verdict.placed and past_limits(state, workload.name, False, held)) or verdict
    refused = verdict.why
    if verdict.placed:
        if workload.versions.rollout:
            why += f"; {progress(state, workload)}"
        news = decisions.News(
            Cause.ROLLOUT, why, intent.author, None, needs_before, intent.is_revert, verdict.evicted
        )
        try:
            decisions.announce(state, workload, news, verdict.steps, verdict.explanation)
            return None
        except TooLarge as error:
            refused = str(error)
    state.log.undo_to(mark)
    return refused


def promote(state: State, workload: Workload, author: Author) -> str | None:
    """Why not, if it cannot be."""
    rollout = workload.versions.rollout
    if rollout is None or rollout.state is RolloutState.ROLLING:
        return f"{workload.name} has no rollout that is paused or halted"
    is_past_canary = updated(state, workload) >= pace_of(workload).canary
    is_past_canary |= rollout.is_past_canary or rollout.state is RolloutState.PAUSED
    resumed = rollout._replace(
        state=RolloutState.ROLLING,
        author=author,
        progress_ms=state.now_ms,
        is_past_canary=is_past_canary,
        why=None,
    )
    with Draft(state, Cause.ROLLOUT) as draft:
        state.set_rollout(workload, resumed)
        state.set_reverted(workload, None)
        forgive(state, workload)
        stepper = Stepper(state, workload)
        stepper.advance()
        revive(draft, workload)
        steps = draft.commit().steps
    news = decisions.News(Cause.ROLLOUT, f"it is promoted; {progress(state, workload)}", author)
    decisions.announce(state, workload, news, steps, stepper.explanation)
    return None
