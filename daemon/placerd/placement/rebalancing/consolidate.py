"""Emptying as many nodes as can be."""

from collections.abc import Mapping
from itertools import groupby

from placerd.placement.rebalancing.packing import Puzzle
from placerd.placement.rebalancing.packing_search import solve
from placerd.placement.rebalancing.rehearsal import Rehearsal
from placerd.placement.rebalancing.residents import bundles, largest_first, lodgers, rehouse
from placerd.state.columns import Mask
from placerd.state.fleet_plan import Hops
from placerd.state.nodes import Node
from placerd.state.workloads import Replica

_MOST_NODES_SEARCHED = 200
_MOST_REPLICAS_SEARCHED = 2000


def emptied(rehearsal: Rehearsal) -> list[Node]:
    inventory = rehearsal.inventory
    sources = sorted({hop.source for hops in rehearsal.steps() for hop in hops})
    return [
        n for n in map(inventory.fleet.by_name.__getitem__, sources) if not lodgers(inventory, n)
    ]


def begin(rehearsal: Rehearsal) -> None:
    """Search a small fleet for the best set of nodes, and take that if it beats a sweep.

    A set can be emptied only if each of its nodes can be. So where a sweep finds nothing there
    is no search, and a plan that ends with a sweep leaves nothing for the next one.
    """
    inventory, nodes = rehearsal.inventory, rehearsal.terms.nodes
    replicas = sum(node.load for node in nodes)
    if len(nodes) > _MOST_NODES_SEARCHED or replicas > _MOST_REPLICAS_SEARCHED:
        return
    with rehearsal.attempt():
        sweep(rehearsal)
        swept = len(emptied(rehearsal))
    if not swept:
        return
    puzzle = Puzzle(rehearsal)
    leaving, targets = solve(puzzle)
    were_in_use = sum(bool(lodgers(inventory, node)) for node in nodes)
    with rehearsal.attempt() as draft:
        staying = rehearsal.selected & ~inventory.fleet.among(leaving)
        for node in leaving:
            _empty(rehearsal, node, staying, targets)
        sweep(rehearsal)
        if were_in_use - sum(bool(lodgers(inventory, node)) for node in nodes) > swept:
            draft.keep()


def sweep(rehearsal: Rehearsal) -> None:
    """Empty one node at a time, the least used first, onto those that are in use."""
    inventory = rehearsal.inventory
    in_use = [node for node in rehearsal.terms.nodes if lodgers(inventory, node)]
    targets = inventory.fleet.among(in_use)
    count = None
    while count != len(in_use):
        count = len(in_use)
        for node in sorted(in_use, key=_bulk):
            if rehearsal.is_over:
                return
            targets[node.row] = False
            targets[node.row] = not _empty(rehearsal, node, targets)
        in_use = [node for node in in_use if targets[node.row]]


def _bulk(node: Node) -> tuple[int, int, int]:
    return node.used.get("cpu", 0), node.used.get("memory", 0), node.load


def _empty(
    rehearsal: Rehearsal, node: Node, targets: Mask, meant: Mapping[Replica, Node] = {}
) -> bool:
    """Wholly or not at all."""
    inventory = rehearsal.inventory
    replicas = lodgers(inventory, node)
    if not rehearsal.has_moves_for(replicas) or not all(rehearsal.may_move([r]) for r in replicas):
        return False
    with rehearsal.attempt() as draft:
        for bundle in bundles(inventory, largest_first(replicas)):
            target = meant.get(bundle.replicas[0])
            is_as_meant = target and rehouse(rehearsal, bundle, inventory.fleet.among([target]))
            if not (is_as_meant or rehouse(rehearsal, bundle, targets)):
                return False
        draft.keep()
    return True


def repeat(rehearsal: Rehearsal, steps: list[Hops]) -> None:
    for _, of_node in groupby(steps, lambda hops: hops[0].source):
        with rehearsal.attempt() as draft:
            if all(map(rehearsal.repeat, of_node)):
                draft.keep()
