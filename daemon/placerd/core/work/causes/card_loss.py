"""Placing a `replace` replica again once its card has stayed bad."""

from collections.abc import Iterable, Sequence

from placerd.core.changes import Changes
from placerd.core.state import State
from placerd.core.work.evacuation import evacuate, rank_of
from placerd.core.work.reconciler import Later, Need, Pending, Reconciler, Task, Until, Work
from placerd.model.policy import Policy
from placerd.model.times import milliseconds
from placerd.model.words import Cause
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.movability import Warrant, why_fixed
from placerd.placement.plan.mover import Mover
from placerd.state.workloads import End, Replica, Workload

_WARRANT = Warrant(Cause.NODE_LOSS, hands_over=False)


def _due_ms(state: State, workload: Workload) -> dict[Replica, int]:
    """Those on an offline node are left to its loss."""
    delay_ms = milliseconds(state.policy.replace_after_s)
    found = {}
    for node in state.with_bad_cards:
        since_ms = dict(node.description.bad_since_ms)
        for replica in state.fleet.replicas_on[node] if node.online else ():
            if (
                replica.workload is workload
                and replica.end is End.ONLY
                and (bad := replica.bad_cards)
            ):
                found[replica] = min(since_ms.get(name, 0) for name in bad) + delay_ms
    return found


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need | Later]:
    state = work.state
    if not (state.with_bad_cards and workload and workload.spec.on_node_loss == "replace"):
        return ()
    dues = _due_ms(state, workload).values()
    needs: list[Need | Later] = [Later(due_ms) for due_ms in dues if due_ms > state.now_ms]
    return [*needs, Need(workload, rank=rank_of(workload))] if len(needs) < len(dues) else needs


def _concerned(work: Work, changes: Changes) -> Iterable[str]:
    nodes = work.state.with_bad_cards if Policy in changes.settings else changes.flipped
    on = work.state.fleet.replicas_on
    return {replica.workload.name for node in nodes for replica in on[node] if replica.gpus}


def _replace(work: Work, task: Task) -> Pending | None:
    if work.is_paused:
        return Pending(None)
    state = work.state
    workload = state.workloads[task.workload]
    due = [
        replica for replica, due_ms in _due_ms(state, workload).items() if due_ms <= state.now_ms
    ]
    mover = Mover(state, _WARRANT)
    with Draft(state, Cause.NODE_LOSS) as draft:
        left = [r for r in sorted(due, key=lambda r: r.number) if not _change_cards(state, r)]
        if movers := [replica for replica in left if not why_fixed(replica, _WARRANT)]:
            evacuate(work, mover, movers)
        plan = draft.commit()
    work.publish(
        plan, f"a card stayed bad for {state.policy.replace_after_s:g} s", mover.explanations
    )
    return Pending(None, Until.ANYTHING_IS_FREED, mover.held)


def _change_cards(state: State, replica: Replica) -> bool:
    cards, want = replica.node.cards, replica.want
    with Draft(state, Cause.NODE_LOSS) as draft:
        draft.lift(replica)
        if not (cards and want and replica.gpus and cards.can_take(want)):
            return False
        gpus = cards.pick(want, replica.gpus.cards)
        draft.put_back(replica, gpus=gpus, status=draft.restarting(replica))
        draft.keep()
    return True


RECONCILER = Reconciler(
    Cause.CARD_LOSS, _needs, _replace, heeds_pause=True, spares_newcomers=True, concerned=_concerned
)
