"""The free GPU that the cell's work could not use, under any strategy."""

from collections import Counter

import numpy as np

from placerd.core.state import State
from placerd.placement.tight.cost import Cost
from placerd.placement.tight.learning import typical
from placerd.state.demand import Mix, Shape, shape_of
from placerd.state.nodes import Node


def stranded_gpu(state: State) -> dict[Node, int]:
    """In thousandths, for each node with some: the part of `free_gpu` that one more GPU replica
    could not use, averaged over those that the cell holds and the requests that wait."""
    with_cards = [node for node in state.fleet.nodes if node.cards]
    if not (with_cards and (tally := _work(state, with_cards))):
        return {}
    nodes = [node for node in with_cards if node.steady and not node.description.cordoned]
    vacancies = state.rises.vacancies
    rows = np.array([node.row for node in nodes], np.intp)
    numbers, places = np.unique(vacancies.refresh()[0][rows], return_inverse=True)
    _, stranded = Cost(Mix(typical(tally)), vacancies.kinds).of(vacancies.room.take(numbers))
    amounts = zip(nodes, map(round, stranded[places].tolist()), strict=True)
    return {node: amount for node, amount in amounts if amount}


def _work(state: State, nodes: list[Node]) -> Counter[Shape]:
    holders = (each for node in nodes for each in state.fleet.replicas_on[node] if each.gpus)
    specs = [each.workload.spec.of(each.number) for each in holders]
    specs += [wait.request.spec.of(0) for wait in state.waits.values()]
    asks = [(spec.template, spec.gpu) for spec in specs]  # far quicker to count than shapes
    examples, tally = dict(zip(asks, specs, strict=True)), Counter[Shape]()
    for ask, count in Counter(asks).items():
        if shape := shape_of(examples[ask]):
            tally[shape] += count
    return tally
