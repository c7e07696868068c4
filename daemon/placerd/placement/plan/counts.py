"""How many replicas a workload should have, and which to add."""

from collections.abc import Collection
from itertools import count, filterfalse, islice

import numpy as np

from placerd.model import limits
from placerd.placement.checks.peer_view import Peers
from placerd.placement.checks.spread import over_limit
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.plan.arranging import arrange
from placerd.placement.plan.filler import Filler
from placerd.state.columns import Array
from placerd.state.workloads import Workload


def free_numbers(workload: Workload, how_many: int, taken: Collection[int] = ()) -> list[int]:
    """The lowest replica numbers that are not held, given up, completed or `taken`."""
    unheld = filterfalse(workload.replicas.__contains__, count())
    used = {*workload.given_up(), *workload.tenure.completed, *taken}
    return list(islice(filterfalse(used.__contains__, unheld), max(0, how_many)))


def most_replicas(workload: Workload) -> int:
    """The most that an "all" workload may have. Each entry is judged again for each replica."""
    if not workload.changes_only:
        return limits.REPLICAS
    entries = len(workload.spec.spread) + len(workload.spec.template.peer_affinity)
    return min(limits.REPLICAS_OF_ALL, limits.REPLICAS_OF_ALL_TIMES_ENTRIES // max(1, entries))


def missing(inventory: CachedInventory, workload: Workload) -> int:
    """The replicas asked for less those held."""
    if workload.spec.replicas == "all":
        return _missing_of_all(inventory, workload)
    return workload.asked - len(workload.replicas)


def _missing_of_all(inventory: CachedInventory, workload: Workload) -> int:
    """It is not missing where its own spread or anti-affinity rules it out."""
    vacant = vacancies(inventory, workload)
    template = workload.spec.template
    if not (template.spread or template.avoids):
        return int(vacant.sum())
    peers = Peers(inventory, workload)
    everywhere = inventory.fleet.all
    for refused in over_limit(peers, template.spread, everywhere):
        vacant *= ~refused
    for entry in template.avoids:
        domains, by_domain, _ = peers.counts(entry.topology, entry.match)
        by_domain += peers.held_back(entry.topology, entry.match)
        by_domain[0] = 0
        vacant *= domains.to_nodes(by_domain == 0, everywhere)
    return peers.within_allowances(vacant)[1]


def vacancies(inventory: CachedInventory, workload: Workload) -> Array:
    """How many more replicas of an "all" workload each node should hold."""
    held = Peers(inventory, workload).own_in("node", inventory.fleet.all)
    if completed := workload.tenure.completed:
        rows = [node.row for node in map(inventory.fleet.by_name.get, completed.values()) if node]
        held = held + np.bincount(np.array(rows, np.intp), minlength=len(held))
    lacking = np.maximum(workload.spec.per_node - held, 0)
    return np.where(inventory.scope(workload).failed == 0, lacking, 0)


def finds_no_room(inventory: CachedInventory, workload: Workload) -> bool:
    """Whether it is known, without a try, that no node takes another of the replicas it wants."""
    spec = workload.spec
    is_plain = spec.replicas not in ("all", 0) and spec.pin is None and not spec.roles
    return is_plain and not (workload.old_ends or inventory.fit(workload).refresh()[1].any())


def top_up(filler: Filler, fewest: int = 0, first: Collection[int] = ()) -> None:
    """Add the missing replicas that were not given up, starting with the numbers `first`."""
    workload = filler.chooser.workload
    if workload.spec.replicas == "all":
        _fill_every_node(filler)
        return
    held = len(workload.replicas)
    given_up = len(workload.given_up()) if workload.setbacks else 0
    new = free_numbers(workload, workload.asked - held - given_up - len(first), first)
    arrange(filler, [*first, *new], fewest - held)


def _fill_every_node(filler: Filler) -> None:
    inventory, workload = filler.chooser.inventory, filler.chooser.workload
    vacant = vacancies(inventory, workload)
    for number in workload.given_up():
        if node := inventory.fleet.by_name.get(workload.setback(number).failed_on[-1]):
            vacant[node.row] = max(0, vacant[node.row] - 1)
    wanted = min(int(vacant.sum()), most_replicas(workload) - len(workload.replicas))
    # With no node to serve, one try still gives the explanation of why not.
    numbers = free_numbers(
        workload, max(wanted, not (workload.replicas or workload.tenure.completed))
    )
    full = vacant <= 0
    for replica in filler.place_each(numbers, full):
        row = replica.node.row
        vacant[row] -= 1
        full[row] = vacant[row] <= 0
