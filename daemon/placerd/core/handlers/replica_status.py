"""What an agent says of a replica: that it started, or failed to."""

from placerd.core import decisions
from placerd.core.state import State
from placerd.core.work.causes.handover import call_off
from placerd.model.events.reports import ReplicaStatus
from placerd.model.words import Cause
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.movability import Warrant, why_fixed
from placerd.placement.plan.mover import Mover
from placerd.placement.plan.verify import Step
from placerd.state.workloads import End, Phase, Replica, Status

_RETRY = Warrant(Cause.RETRY, hands_over=False)


def take_status(state: State, report: ReplicaStatus) -> None:
    workload = state.workloads.get(report.workload)
    replica = workload.replicas.get(report.replica) if workload else None
    if replica is None or replica.node.name != report.node:
        return
    if report.generation is not None and report.generation < replica.generation:
        return
    is_current = report.generation is None or report.generation >= replica.status.generation
    if report.state == "started":
        _started(state, replica, is_current)
    elif replica.end is End.NEW:
        why = f"replica {replica.number} failed to start on {report.node}"
        decisions.announce_plan(state, call_off(state, replica), f"{why}, so goes back")
    elif is_current and replica.status.phase is not Phase.FAILED:
        _failed(state, replica)


def _enter(state: State, replica: Replica, phase: Phase) -> None:
    state.set_status(replica, Status(phase, state.now_ms, replica.status.generation))


def _started(state: State, replica: Replica, is_current: bool) -> None:
    workload = replica.workload
    phase = replica.status.phase
    why = f"replica {replica.number} started on {replica.node.name}"
    if is_current and phase is not Phase.STARTED:
        _enter(state, replica, Phase.STARTED)
    if replica.end is End.NEW:
        why += f", and left {workload.old_ends[replica.number].node.name}"
        with Draft(state, Cause.HANDOVER) as draft:
            draft.finish_handover(replica)
            plan = draft.commit()
        decisions.announce_plan(state, plan, why)
    elif is_current and phase is Phase.FAILED:
        decisions.announce(
            state, workload, Cause.RETRY, f"{why} after all", [Step.in_place(replica)]
        )


def _failed(state: State, replica: Replica) -> None:
    workload = replica.workload
    why = f"replica {replica.number} failed to start on {replica.node.name}"
    if replica.pinned or not workload.spec.movable:
        kept_as = "its disks are there"
    elif replica.status.phase is Phase.RESTARTING:
        kept_as = "the node is not what changed"
    elif _moves_or_is_given_up(state, replica, why):
        return
    else:
        kept_as = "other replicas must be near it"
    _enter(state, replica, Phase.FAILED)
    why += f"; it keeps its place until the next request, as {kept_as}"
    decisions.announce(state, workload, Cause.RETRY, why, [Step.in_place(replica)])


def _moves_or_is_given_up(state: State, replica: Replica, why: str) -> bool:
    workload = replica.workload
    number = replica.number
    setback = workload.setback(number)._replace(failed_on=(*replica.failed_on, replica.node.name))
    mover = Mover(state, _RETRY)
    with Draft(state, Cause.RETRY) as draft:
        state.set_setback(workload, number, setback)
        if why_fixed(replica, _RETRY) or not mover.move_all([replica]):
            draft.remove(replica)
            if draft.verify():
                return False
            state.set_setback(workload, number, setback._replace(is_given_up=True, parted_at=None))
            why += ", and is given up until the next request"
        plan = draft.commit()
    explanation = mover.explanations.get(workload) or mover.stuck
    decisions.announce(state, workload, Cause.RETRY, why, plan.steps, explanation)
    return True
