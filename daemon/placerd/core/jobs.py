"""Work that ends: replicas that complete, and jobs whose time is over."""

from placerd.core import decisions, history, publishing
from placerd.core.state import State
from placerd.model.words import Cause, Outcome
from placerd.placement.plan.counts import missing
from placerd.placement.plan.draft import Draft
from placerd.state.workloads import Replica, Workload


def is_done(state: State, workload: Workload) -> bool:
    return bool(workload.tenure.completed) and not (workload.replicas or missing(state, workload))


def complete(state: State, replica: Replica, message: str | None) -> None:
    """Either end of a handover may say so."""
    workload = replica.workload
    why = f"replica {replica.number} completed on {replica.node.name}"
    with Draft(state, Cause.COMPLETED) as draft:
        draft.remove(replica)
        state.note_completion(replica)
        if not is_done(state, workload):
            news = decisions.News(Cause.COMPLETED, why, message=message)
            decisions.announce(state, workload, news, draft.commit().steps)
            return
    end(state, workload, Cause.COMPLETED, f"{why}, and was its last", message)


def end(
    state: State, workload: Workload, cause: Cause, why: str, message: str | None = None
) -> None:
    with Draft(state, cause) as draft:
        draft.release(workload)
        steps = draft.commit().steps
    history.forget_released(state, workload.name)
    body = decisions.decision(state, workload.name, None, cause, Outcome.RELEASED, why)
    decisions.add_steps(body, steps, workload.spec.needs)
    decisions.add_spec(body, workload)
    if message is not None:
        body["message"] = message
    publishing.publish_trimmed(state, body, None)
