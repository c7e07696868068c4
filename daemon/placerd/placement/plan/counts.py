"""How many replicas a workload should have, and which to add or give up."""

from collections import Counter
from collections.abc import Collection, Iterable
from heapq import heapify, heappop, heappush
from itertools import count, islice

import numpy as np

from placerd.model import limits
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.plan.filler import Filler
from placerd.state.columns import Array
from placerd.state.nodes import Node
from placerd.state.workloads import Replica, Workload


def free_numbers(workload: Workload, how_many: int, taken: Collection[int] = ()) -> list[int]:
    """The lowest replica numbers that are not held, given up or `taken`."""
    if not (workload.replicas or workload.setbacks or taken):
        return list(range(how_many))
    used = {*workload.replicas, *workload.setbacks, *taken}
    return list(islice((n for n in count() if n not in used), max(0, how_many)))


def missing(inventory: CachedInventory, workload: Workload) -> int:
    """The replicas asked for less those held."""
    if workload.spec.replicas == "all":
        return int(vacancies(inventory, workload).sum())
    return workload.spec.replicas - len(workload.replicas)


def vacancies(inventory: CachedInventory, workload: Workload) -> Array:
    """How many more replicas of an "all" workload each node should hold."""
    rows = [replica.node.row for replica in workload.replicas.values()]
    held = np.bincount(np.array(rows, np.intp), minlength=len(inventory.fleet))
    lacking = np.maximum(workload.spec.per_node - held, 0)
    return np.where(inventory.scope(workload).failed == 0, lacking, 0)


def top_up(filler: Filler, fewest: int = 0, first: Collection[int] = ()) -> None:
    """Add the missing replicas that were not given up, starting with the numbers `first`."""
    workload = filler.chooser.workload
    if workload.spec.replicas == "all":
        _fill_every_node(filler)
        return
    held = len(workload.replicas)
    given_up = len(workload.given_up()) if workload.setbacks else 0
    new = free_numbers(workload, workload.spec.replicas - held - given_up - len(first), first)
    filler.fill([*first, *new], fewest - held)


def _fill_every_node(filler: Filler) -> None:
    inventory, workload = filler.chooser.inventory, filler.chooser.workload
    vacant = vacancies(inventory, workload)
    for number in workload.given_up():
        if node := inventory.fleet.by_name.get(workload.setback(number).failed_on[-1]):
            vacant[node.row] = max(0, vacant[node.row] - 1)
    wanted = min(int(vacant.sum()), limits.REPLICAS - len(workload.replicas))
    # With no node to serve, one try still gives the explanation of why not.
    for number in free_numbers(workload, max(wanted, not workload.replicas)):
        if (replica := filler.place(number, vacant > 0)) is None:
            break
        vacant[replica.node.row] -= 1


def in_removal_order(workload: Workload, removable: Iterable[Replica]) -> Iterable[Replica]:
    """From offline nodes, then the fullest zone, then the fullest node, then the highest number."""
    in_zone = Counter(replica.node.zone for replica in workload.replicas.values())
    on_node = Counter(replica.node for replica in workload.replicas.values())
    numbers: dict[Node, list[int]] = {}
    for replica in sorted(removable, key=lambda replica: replica.number):
        numbers.setdefault(replica.node, []).append(replica.number)

    def of_node(node: Node) -> tuple[bool, int, int, Node]:
        return node.online, -on_node[node], -numbers[node][-1], node

    def of_zone(zone: str | None) -> tuple[bool, int, int, int, str | None]:
        online, fullness, number, _ = nodes[zone][0]
        return online, -in_zone[zone], fullness, number, zone

    # A removal changes only its own node's and zone's place, so heaps keep this n log n.
    nodes: dict[str | None, list[tuple[bool, int, int, Node]]] = {}
    for node in numbers:
        heappush(nodes.setdefault(node.zone, []), of_node(node))
    zones = [of_zone(zone) for zone in nodes]
    heapify(zones)
    while zones:
        zone = heappop(zones)[-1]
        node = heappop(nodes[zone])[-1]
        yield workload.replicas[numbers[node].pop()]
        in_zone[zone] -= 1
        on_node[node] -= 1
        if numbers[node]:
            heappush(nodes[zone], of_node(node))
        if nodes[zone]:
            heappush(zones, of_zone(zone))
