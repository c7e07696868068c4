"""How much room replicas of some size would leave, and how many of them a node has room for."""

import numpy as np

from placerd.model.quantities import Amounts
from placerd.placement.columns import Array, Rows
from placerd.placement.fleet import BOUNDLESS, Fleet

NO_HEADROOM = 1001
"""Stands for a headroom of null."""


def headroom(fleet: Fleet, needs: Amounts, exact: bool, rows: Rows) -> Array:
    """The permille left of each node's tightest resource. Negative where the replica is too big."""
    least: Array | int = NO_HEADROOM
    for name, need in ({"cpu": 0, "memory": 0} | dict(needs)).items():
        resource = fleet.resource(name)
        if exact:  # the node is empty, and all of its capacity counts
            capacity = resource.capacity[rows]
            counts = (capacity > 0) & (capacity != BOUNDLESS)
            left = np.where(counts, (capacity - need) * 1000 // np.maximum(capacity, 1), least)
        else:
            left = (resource.free[rows] - need) * 1000 // resource.allocatable[rows]
        least = np.minimum(left, least)
    assert not isinstance(least, int)
    return least


def slots(fleet: Fleet, needs: Amounts, most: int) -> Array:
    """How many replicas, up to `most`, each node would hold, if it has room for one."""
    count = np.full(len(fleet), most, np.int64)
    if most > 1:
        for name, need in needs:
            resource = fleet.resource(name)
            free = resource.free[fleet.all]
            np.minimum(count, free // need, out=count, where=free != BOUNDLESS)
    return count
