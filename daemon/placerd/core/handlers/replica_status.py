"""What an agent says of a replica: that it serves, does not, failed to start, or is done."""

from placerd.core import decisions, jobs, rollouts
from placerd.core.state import State
from placerd.core.work.causes.handover import call_off
from placerd.model.events.reports import ReplicaStatus
from placerd.model.words import Cause
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.gangs import give_up
from placerd.placement.plan.movability import Warrant, why_fixed
from placerd.placement.plan.mover import Mover
from placerd.placement.plan.replacing import move_by_evicting, move_gang
from placerd.placement.plan.verify import Step
from placerd.state.workloads import End, Phase, Replica, Status

_RETRY = Warrant(Cause.RETRY, hands_over=False)


def take_status(state: State, report: ReplicaStatus) -> None:
    end = _end_meant(state, report)
    if end is None or end.status.is_stopped:
        return
    generation = max(end.generation, end.status.generation)
    if report.generation is not None and report.generation < generation:
        return
    if report.state == "completed":
        jobs.complete(state, end, report.message)
    elif report.state == "started":
        _started(state, end, report)
    elif report.state == "unhealthy" or end.end is End.OLD or end.status.phase is Phase.FAILED:
        _set(state, end, end.status._replace(is_unhealthy=True, message=report.message))
    else:
        _failed(state, end, report)


def changes_only_a_state(state: State, report: ReplicaStatus) -> bool:
    """Whether it is sure to move nothing and publish nothing by itself."""
    workload = state.workloads.get(report.workload)
    is_plain = not (workload and (workload.old_ends or workload in state.failed))
    return is_plain and report.state in ("started", "unhealthy")


def _end_meant(state: State, report: ReplicaStatus) -> Replica | None:
    if workload := state.workloads.get(report.workload):
        for held in (workload.replicas, workload.old_ends):
            if (end := held.get(report.replica)) and end.node.name == report.node:
                return end
    return None


def _set(state: State, replica: Replica, status: Status) -> None:
    if status != replica.status:
        state.set_status(replica, status)


def _enter(state: State, replica: Replica, phase: Phase, report: ReplicaStatus) -> None:
    old = replica.status
    is_new = old.phase is not phase or old.is_unhealthy
    since_ms = state.now_ms if is_new else old.since_ms
    status = Status(phase, since_ms, old.generation, message=report.message, awaits=old.awaits)
    _set(state, replica, status)


def _started(state: State, replica: Replica, report: ReplicaStatus) -> None:
    workload = replica.workload
    phase = replica.status.phase
    _enter(state, replica, Phase.STARTED, report)
    if phase is not Phase.STARTED and rollouts.is_its_own(replica):
        rollouts.note_start(state, workload)
    if replica.end is End.NEW:
        old_node = workload.old_ends[replica.number].node.name
        why = f"replica {replica.number} started on {replica.node.name}, and left {old_node}"
        with Draft(state, Cause.HANDOVER) as draft:
            draft.finish_handover(replica)
            steps = draft.commit().steps
        decisions.announce(state, workload, _news(Cause.HANDOVER, why, replica, report), steps)
    elif phase is Phase.FAILED:
        why = f"replica {replica.number} started on {replica.node.name} after all"
        news = _news(Cause.RETRY, why, replica, report)
        decisions.announce(state, workload, news, [Step.in_place(replica)])


def _news(cause: Cause, why: str, replica: Replica, report: ReplicaStatus) -> decisions.News:
    rollout = replica.workload.versions.rollout
    author = rollout.author if rollout and rollouts.is_its_own(replica) else None
    return decisions.News(cause, why, author, report.message)


def _failed(state: State, replica: Replica, report: ReplicaStatus) -> None:
    workload = replica.workload
    why = f"replica {replica.number} failed to start on {replica.node.name}"
    if halts := rollouts.is_its_own(replica):
        rollouts.halt(state, workload, f"{why}: {report.message}" if report.message else why)
    if replica.end is End.NEW:
        news = _news(Cause.HANDOVER, f"{why}, so goes back", replica, report)
        decisions.announce(state, workload, news, call_off(state, replica).steps)
    elif kept_as := _why_kept(state, replica, why, report):
        _enter(state, replica, Phase.FAILED, report)
        why += f"; it keeps its place until the next request, as {kept_as}"
        news = _news(Cause.ROLLOUT if halts else Cause.RETRY, why, replica, report)
        decisions.announce(state, workload, news, [Step.in_place(replica)])
    if halts:
        rollouts.revert_if_asked(state, workload)


def _why_kept(state: State, replica: Replica, why: str, report: ReplicaStatus) -> str | None:
    """None once it has been moved or given up."""
    if rollouts.is_its_own(replica):
        return "the release is at fault, and its rollout halts"
    if replica.pinned or not replica.workload.spec.movable:
        return "its disks are there"
    if replica.status.phase is Phase.RESTARTING:
        return "the node is not what changed"
    is_gone = _moves_or_is_given_up(state, replica, why, report)
    return None if is_gone else "other replicas depend on it"


def _moves_or_is_given_up(state: State, replica: Replica, why: str, report: ReplicaStatus) -> bool:
    workload = replica.workload
    number = replica.number
    setback = workload.setback(number)._replace(failed_on=(*replica.failed_on, replica.node.name))
    mover = Mover(state, _RETRY)
    with Draft(state, Cause.RETRY) as draft:
        state.set_setback(workload, number, setback)
        is_fixed = why_fixed(replica, _RETRY)
        is_stuck = is_fixed or (
            not mover.move_all([replica]) and move_by_evicting(mover, [replica], ())
        )
        if is_stuck and workload.spec.gang:
            state.set_status(replica, replica.status._replace(is_unhealthy=True))
            if is_fixed or move_gang(mover, workload, ()):
                if give_up(state, workload):
                    return False
                state.set_setback(workload, number, setback._replace(is_given_up=bool(is_fixed)))
                why += ", so its gang gives up all its replicas"
        elif is_stuck:
            draft.remove(replica)
            if draft.verify():
                return False
            state.set_setback(workload, number, setback._replace(is_given_up=True, parted_at=None))
            why += ", and is given up until the next request"
        plan = draft.commit()
    explanation = mover.explanations.get(workload) or mover.stuck
    news = decisions.News(Cause.RETRY, why, message=report.message, evicted=plan.evicted)
    decisions.announce(state, workload, news, plan.steps, explanation)
    return True
