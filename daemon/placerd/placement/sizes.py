"""How much room replicas of some size would leave, and how many of them a node has room for."""

from functools import lru_cache

import numpy as np

from placerd.model.quantities import BASIC, Amounts
from placerd.state.columns import Array, Rows
from placerd.state.fleet import BOUNDLESS, Fleet

NO_HEADROOM = 1001
"""Stands for a headroom of null."""

_NO_NEEDS = dict.fromkeys(BASIC, 0)
# As arrays, since NumPy would convert a Python number at each use.
_PERMILLE, _NO_HEADROOM = np.array(1000), np.array(NO_HEADROOM)


@lru_cache(maxsize=1024)
def checked_needs(needs: Amounts) -> Amounts:
    """With the basic resources: even with no need, an overdrawn node takes nothing."""
    return tuple((_NO_NEEDS | dict(needs)).items())


def ranked_needs(needs: Amounts) -> Amounts:
    """Those that have a part in headroom."""
    return tuple([pair for pair in checked_needs(needs) if pair[1] or pair[0] != "disk"])


class Size:
    """One size of replica, ready for arithmetic on columns."""

    __slots__ = ("exact", "ranked")

    def __init__(self, needs: Amounts, exact: bool) -> None:
        self.exact = exact
        self.ranked = [(name, np.array(need)) for name, need in ranked_needs(needs)]

    def headroom(self, fleet: Fleet, rows: Rows) -> Array:
        """The permille left of each node's tightest resource; negative where it does not fit."""
        least = _NO_HEADROOM
        for name, need in self.ranked:
            resource = fleet.resource(name)
            if self.exact:  # the node is empty, and all of its capacity counts
                capacity = resource.capacity[rows]
                counts = (capacity > 0) & (capacity != BOUNDLESS)
                left = np.where(counts, (capacity - need) * 1000 // np.maximum(capacity, 1), least)
            else:
                left = (resource.free[rows] - need) * _PERMILLE // resource.allocatable[rows]
            least = np.minimum(left, least)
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
