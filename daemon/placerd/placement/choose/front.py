"""Finding the highest key of a large fleet among a few rows."""

from array import array
from functools import lru_cache

import numpy as np

from placerd.state.columns import Array, ChangeLog

LEAST_NODES = 16_000  # with fewer, it is quicker to look at every key
_SIZE = 512
_SIFT_AFTER = 128  # changes, most of which take a row below the floor
_ONE_IN = 32
_GOLDEN = 0.6180339887


@lru_cache(maxsize=2)
def _sampled_rows(nodes: int) -> Array:
    """Scattered, as any stride would see one model alone of some fleet that is built in sets."""
    blocks = np.arange(nodes // _ONE_IN + 1)
    rows: Array = ((blocks + blocks * _GOLDEN % 1) * _ONE_IN).astype(np.intp) % nodes
    return rows


class Front:
    """The rows whose keys reached a floor, and all that have changed since. No other does."""

    __slots__ = ("_floor", "_log", "_most", "_position", "_rows", "_sifted")

    def __init__(self, keys: Array, log: ChangeLog) -> None:
        sample = np.sort(keys.take(_sampled_rows(len(keys))))
        self._floor = max(1, sample.item(max(0, len(sample) - 1 - _SIZE // _ONE_IN)))
        self._rows = array("q", np.flatnonzero(keys >= self._floor).tobytes())
        self._most = len(self._rows) + _SIZE
        self._log = log
        self._position = self._sifted = log.position

    def best(self, keys: Array) -> int | None:
        """None once it is of no more use."""
        changed = self._log.since(self._position)
        self._position = self._log.position
        if changed is None or not 0 < len(self._rows) + len(changed) <= self._most:
            return None
        self._rows.extend(changed)
        found = keys.take(self._rows)
        row = self._rows[found.argmax()]
        if self._position - self._sifted > _SIFT_AFTER:
            self._sifted = self._position
            self._rows = array("q", np.compress(found >= self._floor, self._rows).tobytes())
        return row if keys.item(row) >= self._floor else None
