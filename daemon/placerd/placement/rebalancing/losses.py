"""What a rebalance may not cost a workload: a zone, a preference, or a new risk."""

from collections.abc import Iterable

import numpy as np

from placerd.model.expressions import matches
from placerd.placement.checks.peer_view import Peers
from placerd.placement.choose.caches import CachedInventory
from placerd.state.budgets import own_limit
from placerd.state.columns import Mask
from placerd.state.fleet_plan import Footing
from placerd.state.workloads import Replica, Workload


def _held(inventory: CachedInventory, workload: Workload, topology: str) -> list[int]:
    """Its replicas in each domain, by number. The first is for nodes without the label."""
    own = inventory.index.own(workload)
    counts: list[int] = own.in_domains(inventory.fleet, inventory.domains(topology)).tolist()
    return counts


def _occupied(held: list[int]) -> int:
    return len(held) - 1 - held[1:].count(0)


def footing(inventory: CachedInventory, workload: Workload) -> Footing:
    by_zone = _held(inventory, workload, "zone")
    most = own_limit(workload)
    return Footing(
        _occupied(by_zone),
        min(2, _occupied(_held(inventory, workload, "provider"))),
        min(2, len(inventory.index.own(workload).by_node)),
        min(0, most - max(by_zone[1:], default=0)) if most else 0,
    )


def lowest(first: Footing, second: Footing) -> Footing:
    return Footing(*map(min, first, second))


def keeping(inventory: CachedInventory, replica: Replica, floor: Footing) -> Mask:
    """The nodes to which it could go alone, and leave its workload on at least that footing."""
    workload, fleet = replica.workload, inventory.fleet
    nodes = np.ones(len(fleet), bool)
    for topology, fewest in ("zone", floor.zones), ("provider", floor.providers):
        if not fewest:
            continue
        domains = inventory.domains(topology)
        held = _held(inventory, workload, topology)
        held[domains.number(replica.node)] -= 1
        is_open = [_occupied(held) >= fewest] * len(held)
        is_open[1:] = [is_open[0] or not count for count in held[1:]]
        if topology == "zone" and (most := own_limit(workload)):
            for zone, count in enumerate(held[1:], 1):
                is_open[zone] &= count < most - floor.quorum
        if not all(is_open):
            nodes &= domains.nodes_in(np.array(is_open), fleet.all)
    by_node = inventory.index.own(workload).by_node
    if floor.nodes == len(by_node) == 2 and by_node[replica.node] == 1:
        nodes &= ~fleet.among(by_node)
    return nodes


def no_less_preferred(inventory: CachedInventory, replica: Replica, by_every_rank: bool) -> Mask:
    """By its preferred node affinity, and perhaps by the ranks that come before that."""
    scope, row = inventory.scope(replica.as_ask()), replica.node.row
    is_where_asked = by_every_rank and replica.workload.spec.prefer == replica.node.name
    nodes = np.full(len(inventory.fleet), not is_where_asked)
    if scope.has_preferred:
        nodes &= scope.preferred >= scope.preferred[row]
    if by_every_rank and scope.has_priority:
        nodes &= scope.priority >= scope.priority[row]
    if by_every_rank and scope.has_set_aside:
        nodes &= scope.set_aside >= scope.set_aside[row]
    return nodes


def minding(inventory: CachedInventory, moved: Iterable[Workload]) -> set[Workload]:
    """The workloads whose preferred workload affinity could change when these move."""
    found: set[Workload] = set()
    for workload in moved:
        found.update(*inventory.preferring.matching(workload.labels))
        if workload.spec.template.constraints.wishes:
            found.add(workload)
    return found


def company(inventory: CachedInventory, workload: Workload) -> int:
    """The weights of its preferred workload entries that hold, summed over its replicas."""
    peers, total = Peers(inventory, workload), 0
    for entry in workload.spec.template.constraints.wishes:
        is_near = peers.counts(entry.topology, entry.match).by_domain > matches(
            entry.match, workload.labels
        )
        is_near[0] = False
        holds = is_near if entry.kind == "workload" else ~is_near
        total += entry.weight * int(peers.counts(entry.topology).by_domain[holds].sum())
    return total
