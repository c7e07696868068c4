"""Finding the highest key of a large fleet among a few rows."""

from array import array

import numpy as np

from placerd.state.columns import Array, ChangeLog

LEAST_NODES = 16_000  # with fewer, it is quicker to look at every key
_SIZE = 1024


class Front:
    """The rows whose keys reached a floor, and all that have changed since. No other does."""

    __slots__ = ("_floor", "_log", "_most", "_position", "_rows")

    def __init__(self, keys: Array, log: ChangeLog) -> None:
        stride = _SIZE // 32 | 1  # odd, as fleets are often built in pairs
        sample = np.sort(keys[::stride])
        self._floor = max(1, sample.item(max(0, len(sample) - _SIZE // stride)))
        self._rows = array("q", np.flatnonzero(keys >= self._floor).tobytes())
        self._most = len(self._rows) + _SIZE
        self._log = log
        self._position = log.position

    def best(self, keys: Array) -> int | None:
        """None once it is of no more use."""
        changed = self._log.since(self._position)
        self._position = self._log.position
        if changed is None or not 0 < len(self._rows) + len(changed) <= self._most:
            return None
        self._rows.extend(changed)
        row = self._rows[keys.take(self._rows).argmax()]
        return row if keys.item(row) >= self._floor else None
