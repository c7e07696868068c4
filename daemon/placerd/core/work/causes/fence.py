"""Letting a fenced replica start once the node that it left is lost, and so has stopped it."""

from collections.abc import Callable, Sequence

from placerd.core import decisions
from placerd.core.state import State
from placerd.core.work.reconciler import Need, Reconciler, Task, Work
from placerd.model.words import Cause
from placerd.placement.plan.verify import Step
from placerd.state.workloads import Replica, Workload


def let_start(state: State, node: str, has_stopped: Callable[[Replica], bool], why: str) -> None:
    """Those that await this node, and have stopped there."""
    steps: dict[Workload, list[Step]] = {}
    awaiting = filter(has_stopped, state.awaiting.get(node, ()))
    for replica in sorted(awaiting, key=lambda each: (each.workload.name, each.number)):
        awaits = tuple([name for name in replica.status.awaits if name != node])
        state.set_status(replica, replica.status._replace(awaits=awaits))
        steps.setdefault(replica.workload, []).append(Step.in_place(replica))
    for workload, own in steps.items():
        decisions.announce(state, workload, decisions.News(Cause.FENCE, why), own)


def _is_gone(work: Work, name: str) -> bool:
    node = work.state.fleet.by_name.get(name)
    return node is not None and node in work.lost and not node.online


def _needs(work: Work, name: str, workload: Workload | None) -> Sequence[Need]:
    if not (work.lost and work.state.awaiting and workload):
        return ()
    awaited = {node for replica in workload.replicas.values() for node in replica.status.awaits}
    return [Need(workload, node) for node in sorted(awaited) if _is_gone(work, node)]


def _release(work: Work, task: Task) -> None:
    if _is_gone(work, task.node):
        let_start(work.state, task.node, lambda _: True, f"{task.node} is lost, so has stopped it")


RECONCILER = Reconciler(Cause.FENCE, _needs, _release, spares_newcomers=True)
