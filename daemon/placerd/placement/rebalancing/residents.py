"""What stands between a node and its being empty, and the tightest place for each."""

from collections.abc import Iterator, Sequence

import numpy as np

from placerd.placement.choose.caches import CachedInventory
from placerd.placement.plan.mover import Wishes
from placerd.placement.plan.ties import Bundle, bundle_of
from placerd.placement.rebalancing.rehearsal import Rehearsal, Score
from placerd.state.columns import Array, Mask
from placerd.state.fleet import BOUNDLESS
from placerd.state.nodes import Node
from placerd.state.workloads import Replica


def lodgers(inventory: CachedInventory, node: Node) -> list[Replica]:
    """Its replicas but those of "all" workloads, in no order."""
    return [r for r in inventory.fleet.replicas_on[node] if r.workload.spec.replicas != "all"]


def share_of(replica: Replica) -> float:
    """The largest part that it takes of any of its node's resources."""
    whole = replica.node.allocatable
    parts = (need / whole[name] for name, need in replica.template.needs if whole.get(name))
    return max(parts, default=0)


def largest_first(replicas: Sequence[Replica]) -> list[Replica]:
    return sorted(replicas, key=lambda r: (-share_of(r), r.workload.name, r.number))


def bundles(inventory: CachedInventory, replicas: Sequence[Replica]) -> Iterator[Bundle]:
    """In order, each with those of the others that are tied to it."""
    left = set(replicas)
    for replica in replicas:
        if replica in left:
            bundle = bundle_of(inventory, [replica], left.__contains__)
            left.difference_update(bundle.replicas)
            yield bundle


def tightest(inventory: CachedInventory, replica: Replica) -> Score:
    """The share of a node that would stay free, summed over what the replica needs."""

    def score(rows: Array) -> Array:
        total = np.zeros(len(rows))
        for name, need in replica.template.needs:
            resource = inventory.fleet.resource(name)
            free = resource.free[rows]
            total += np.where(free == BOUNDLESS, 1, (free - need) / resource.allocatable[rows])
        return total

    return score


def rehouse(rehearsal: Rehearsal, bundle: Bundle, targets: Mask) -> bool:
    first, *others = bundle.replicas
    if others:
        return rehearsal.move_all(bundle.replicas, Wishes(bundle.bonds, lambda *_: targets))
    return rehearsal.may_move([first]) and rehearsal.move_best(
        first, targets, tightest(rehearsal.inventory, first)
    )
