"""The loss of some nodes, under an undo."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from placerd.core.exchange import OnFailure
from placerd.core.liveness import Outlook
from placerd.core.state import State
from placerd.core.work.reconciler import Options, Task
from placerd.core.work.runner import Runner
from placerd.model.words import Cause
from placerd.state.nodes import Node


@contextmanager
def losing(
    state: State,
    nodes: Collection[Node],
    already_lost: Collection[Node],
    on_failure: OnFailure,
    is_enough: Callable[[Runner], bool] = lambda _: False,
) -> Iterator[Runner]:
    """Inside, the nodes are lost and their replicas have been replaced as far as they can be."""
    with state.log.trial():
        for node in nodes:
            state.describe_node(node, node.description._replace(ready=False))
        options = Options({Cause.NODE_LOSS}, doomed=set(nodes), publishes=False)
        runner = Runner(state, Outlook({*nodes, *already_lost}), on_failure, options)
        runner.review_residents(nodes)
        runner.settle(lambda: is_enough(runner))
        yield runner


def why_stranded(runner: Runner, workload: str) -> str:
    return runner.refusals.get(Task(Cause.NODE_LOSS, workload, ""), "it is not movable")
