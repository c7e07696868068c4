"""Calling off handovers that cannot end, and gathering tied replicas that handovers parted."""

from collections.abc import Sequence

from placerd.core import rollouts
from placerd.core.state import State
from placerd.core.work.reconciler import Later, Need, Pending, Reconciler, Task, Until, Work
from placerd.model.times import milliseconds
from placerd.model.words import Cause
from placerd.placement.plan.disruptions import OverBudget
from placerd.placement.plan.draft import Draft, Plan
from placerd.placement.plan.movability import Warrant, why_fixed
from placerd.placement.plan.mover import Mover, Wishes
from placerd.placement.plan.ties import Bond, bundle_of, own_company, parted_from
from placerd.state.workloads import End, Replica, Workload

_GATHER = Warrant(Cause.HANDOVER)
_MOST_HOMES_TRIED = 4


def call_off(state: State, replica: Replica) -> Plan:
    """End a handover as failed."""
    workload = replica.workload
    failed_on = (*replica.failed_on, replica.node.name)
    with Draft(state, Cause.HANDOVER) as draft:
        setback = workload.setback(replica.number)._replace(failed_on=failed_on)
        state.set_setback(workload, replica.number, setback)
        draft.send_back(replica)
        return draft.commit()


def _deadline_ms(replica: Replica) -> int | None:
    timeout_s = replica.workload.spec.handover_timeout_s
    return None if timeout_s is None else replica.since_ms + milliseconds(timeout_s)


def _why_over(state: State, replica: Replica) -> str | None:
    node = replica.node
    if node.description.drain and not node.online:
        return f"{node.name} is offline and is being drained"
    if (deadline_ms := _deadline_ms(replica)) is not None and deadline_ms <= state.now_ms:
        return (
            f"it did not start on {node.name} within {replica.workload.spec.handover_timeout_s:g} s"
        )
    return None


def _arriving(workload: Workload) -> list[Replica]:
    return [workload.replicas[n] for n in sorted(workload.old_ends) if n in workload.replicas]


def _parted(workload: Workload) -> list[int]:
    return sorted(number for number, setback in workload.setbacks.items() if setback.parted_at)


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need | Later]:
    if not (workload and (workload.old_ends or workload.setbacks)):
        return ()
    arriving = _arriving(workload)
    needs: list[Need | Later] = [Later(ms) for ms in map(_deadline_ms, arriving) if ms is not None]
    if _parted(workload) or any(_why_over(work.state, replica) for replica in arriving):
        needs.append(Need(workload))
    return needs


def _end(work: Work, task: Task) -> Pending | None:
    state = work.state
    workload = state.workloads[task.workload]
    for replica in _arriving(workload):
        if why := _why_over(state, replica):
            _go_back(work, replica, f"replica {replica.number} goes back: {why}")
    held = None
    for number in _parted(workload):
        if number in workload.replicas:
            held = _gather(work, workload.replicas[number]) or held
        if number not in workload.replicas or _is_reunited(state, workload.replicas[number]):
            state.set_setback(workload, number, workload.setback(number)._replace(parted_at=None))
    return Pending(None, Until.ANYTHING_IS_FREED, held) if _parted(workload) else None


def _go_back(work: Work, replica: Replica, why: str) -> None:
    """A timeout counts as a failure of the replica, and a lost node does not."""
    state, workload = work.state, replica.workload
    if workload.replicas.get(replica.number) is not replica:  # a revert has called it off
        return
    if halts := rollouts.is_its_own(replica) and replica.node.online:
        rollouts.halt(state, workload, why)
    work.publish(call_off(state, replica), why)
    if halts:
        rollouts.revert_if_asked(state, workload)


def _is_reunited(state: State, replica: Replica) -> bool:
    return not parted_from(state, replica)


def _gather(work: Work, returned: Replica) -> OverBudget | None:
    state = work.state
    broken = parted_from(state, returned)
    parted = {replica for bond in broken for replica in bond.replicas}
    if not parted or any(replica.end is End.NEW for replica in parted):
        return None
    workload = returned.workload
    tied = bundle_of(state, parted, lambda replica: not why_fixed(replica, _GATHER))
    setbacks = [replica.workload.setback(replica.number) for replica in tied.replicas]
    avoid = {name for s in setbacks for name in (*s.failed_on, s.parted_at) if name}
    wishes = Wishes(
        [*broken, *tied.bonds],
        avoid=avoid,
        is_met=lambda: _is_reunited(state, workload.replicas[returned.number]),
    )
    mover = Mover(state, _GATHER)
    with Draft(state, Cause.HANDOVER) as draft:
        for movers in _choices_of_movers(returned, broken, tied.replicas):
            if not any(why_fixed(r, _GATHER) for r in movers) and mover.move_all(movers, wishes):
                break
        else:
            if not _gather_followers(mover, [r for r in tied.replicas if r in parted], wishes):
                _gather_followers(mover, tied.replicas, wishes)
        plan = draft.commit()
    why = f"a failed handover parted replica {returned.number} of {workload.name} from its ties"
    work.publish(plan, why, mover.explanations)
    return mover.held


def _gather_followers(mover: Mover, tied: list[Replica], wishes: Wishes) -> bool:
    """Where an anchor cannot come along, its followers may still be each other's."""
    followers = [r for r in tied if r.template.follows and not why_fixed(r, _GATHER)]
    bonds = own_company(followers)
    return bool(bonds) and mover.move_all(followers, wishes._replace(bonds=bonds))


def _choices_of_movers(
    returned: Replica, broken: list[Bond], tied: list[Replica]
) -> list[list[Replica]]:
    """Those away from one side or from another, fewest first; then the one alone; then all."""
    topologies = {bond.topology for bond in broken}

    def place_of(replica: Replica) -> list[str | None]:
        return [replica.node.domain(topology) for topology in sorted(topologies)]

    homes = {tuple(place_of(replica)): None for replica in (returned, *tied)}
    sides = [[r for r in tied if tuple(place_of(r)) != home] for home in homes]
    choices = [*sorted(filter(None, sides), key=len)[:_MOST_HOMES_TRIED], [returned], tied]
    return [movers for place, movers in enumerate(choices) if movers not in choices[:place]]


RECONCILER = Reconciler(Cause.HANDOVER, _needs, _end, spares_newcomers=True)
