"""The free GPU that the cell's work could not use, under any strategy."""

from collections import Counter

from placerd.core.state import State
from placerd.placement.tight.cost import Cost
from placerd.placement.tight.learning import typical
from placerd.state.demand import Mix, Shape, shape_of
from placerd.state.nodes import Node


def stranded_gpu(state: State) -> dict[Node, int]:
    """In thousandths, for each node with some: the part of `free_gpu` that one more GPU replica
    could not use, averaged over those that the cell holds and the requests that wait."""
    nodes = [node for node in state.fleet.nodes if node.cards and node.free_gpu]
    if not (nodes and (tally := _work(state))):
        return {}
    vacancies = state.rises.vacancies
    numbers = vacancies.refresh()[0][[node.row for node in nodes]]
    _, stranded = Cost(Mix(typical(tally)), vacancies.kinds).of(vacancies.room.take(numbers))
    amounts = zip(nodes, map(round, stranded.tolist()), strict=True)
    return {node: amount for node, amount in amounts if amount}


def _work(state: State) -> Counter[Shape]:
    holders = (state.fleet.replicas_on[node] for node in state.fleet.nodes if node.cards)
    specs = [each.workload.spec.of(each.number) for held in holders for each in held if each.gpus]
    specs += [wait.request.spec.of(0) for wait in state.waits.values()]
    return Counter(filter(None, map(shape_of, specs)))
