"""The loss of some nodes, under an undo."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from placerd.core.changes import Feed
from placerd.core.state import State
from placerd.core.work.queue import Phase, Task
from placerd.core.work.runner import Runner, can_move
from placerd.model.words import Cause
from placerd.placement.plan.mover import Result
from placerd.state.nodes import Node
from placerd.state.workloads import Workload


class Rehearsal(Runner):
    """Replaces every movable replica on `nodes`, and publishes nothing."""

    def __init__(self, state: State, nodes: set[Node], already_lost: Collection[Node]) -> None:
        super().__init__(state, nodes.union(already_lost), lambda what, error: None)
        self._nodes = nodes
        self.stuck: dict[str, str] = {}  # why each workload's last try left replicas behind

    def _tasks_of(self, name: str) -> dict[Task, Workload]:
        tasks = super()._tasks_of(name).items()
        return {task: wanted for task, wanted in tasks if task.phase == Phase.NODE_LOSS}

    def _is_replaced(self, workload: Workload) -> bool:
        return can_move(workload)

    def _lost_to(self, workload: Workload) -> Collection[Node]:
        """What is kept on a node that was lost before would stay there, and take no room."""
        return self._lost if workload.spec.on_node_loss == "replace" else self._nodes

    def _is_paused(self) -> bool:
        return False

    def _failed(self, task: Task, error: Exception) -> None:
        self.stuck[task.workload] = str(error)

    def _report(self, workload: Workload, outcome: Result, cause: Cause, why: str) -> None:
        for moved in outcome.moved:
            self._state.set_generation(moved.workload, self._state.seq)  # which makes it changes
        if outcome.stuck:
            self.stuck[workload.name] = outcome.stuck.why


@contextmanager
def losing(
    state: State,
    nodes: Collection[Node],
    already_lost: Collection[Node],
    is_enough: Callable[[Rehearsal], bool] = lambda _: False,
) -> Iterator[Rehearsal]:
    """Inside, the nodes are lost and their replicas have been replaced as far as they can be."""
    with state.log.trial():
        for node in nodes:
            state.describe_node(node, node.description._replace(ready=False))
        rehearsal = Rehearsal(state, set(nodes), already_lost)
        rehearsal.review_residents(nodes)
        rehearsal.finish(Feed(state.log), lambda: is_enough(rehearsal))
        yield rehearsal
