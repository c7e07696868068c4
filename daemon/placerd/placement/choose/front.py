"""The few rows of a large fleet among which the highest key must be."""

from array import array

import numpy as np

from placerd.state.columns import Array


class Front:
    """Every row that is not in it has a key below `_floor`."""

    __slots__ = ("_floor", "_most", "_rows")

    def __init__(self, keys: Array, size: int) -> None:
        """It takes about `size` rows, as judged by a sample."""
        stride = size // 32 | 1  # odd, as fleets are often built in pairs
        sample = np.sort(keys[::stride])
        self._floor = max(1, sample.item(max(0, len(sample) - size // stride)))
        self._rows = array("q", np.flatnonzero(keys >= self._floor).tobytes())
        self._most = len(self._rows) + size

    def add(self, changed: list[int]) -> bool:
        """Whether it is still worth keeping."""
        self._rows.extend(changed)
        return len(self._rows) <= self._most

    def best(self, keys: Array) -> int | None:
        """None if it may be another row."""
        if not self._rows:
            return None
        row = self._rows[keys.take(self._rows).argmax()]
        return row if keys.item(row) >= self._floor else None
