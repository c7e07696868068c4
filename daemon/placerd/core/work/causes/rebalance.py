"""Going on with a plan for the fleet, or with a rebalance that a budget held back."""

from collections.abc import Iterable, Sequence

from placerd.core import fleet_plans
from placerd.core.changes import Changes
from placerd.core.work.reconciler import Need, Pending, Reconciler, Task, Until, Work
from placerd.model.spec import Spec
from placerd.model.words import Cause
from placerd.placement.plan.disruptions import OverBudget
from placerd.placement.plan.rebalance import rebalance
from placerd.state.workloads import Workload


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need]:
    """The task of a plan's step has the node that it leaves, and any other has none."""
    needs = [Need(workload)] if workload and workload.rebalancing else []
    if work.state.route and _is_in_turn(work, name):
        source = fleet_plans.next_step(work.state)[0].source
        needs.append(Need(workload or Workload(Spec(), name=name), source))
    return needs


def _is_in_turn(work: Work, name: str) -> bool:
    return any(hop.workload == name for hop in fleet_plans.next_step(work.state))


def _concerned(work: Work, changes: Changes) -> Iterable[str]:
    """A step that waits is tried again whenever a node or a wait changes."""
    if changes.is_fleet_plan or (work.state.route and (changes.nodes or changes.waits)):
        before, work.in_turn = work.in_turn, [h.workload for h in fleet_plans.next_step(work.state)]
        return *before, *work.in_turn
    return ()


def _take_turn(work: Work, task: Task) -> Pending | None:
    state = work.state
    if work.is_paused or not _is_in_turn(work, task.workload):
        return None
    work.in_turn = [hop.workload for hop in fleet_plans.next_step(state)]
    done = fleet_plans.take_turn(state)
    if isinstance(done, OverBudget):
        return Pending(None, held=done)
    if isinstance(done, str):
        return Pending(None, Until.ANYTHING_IS_FREED) if task.workload in state.workloads else None
    if done and state.progress:
        why = f"the fleet is being rebalanced, with the goal {state.progress.goal}"
        work.publish(done[0], why, done[1].explanations, state.progress.author)
    return None


def _drop(work: Work, task: Task, error: Exception) -> None:
    if task.node and _is_in_turn(work, task.workload):
        fleet_plans.drop(work.state, str(error))


def _go_on(work: Work, task: Task) -> Pending | None:
    if task.node:
        return _take_turn(work, task)
    workload = work.state.workloads[task.workload]
    assert workload.rebalancing
    if work.is_paused:
        return None
    level, author = workload.rebalancing
    plan, mover = rebalance(work.state, workload, level)
    work.publish(plan, f"{workload.name} is being rebalanced", mover.explanations, author)
    if mover.held is None:
        work.state.set_rebalancing(workload, None)
    return Pending(None, held=mover.held)


RECONCILER = Reconciler(
    Cause.REBALANCE,
    _needs,
    _go_on,
    _drop,
    heeds_pause=True,
    spares_newcomers=True,
    concerned=_concerned,
)
