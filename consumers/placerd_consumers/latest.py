"""Which record counts for a risk whose key has been in more than one partition.

Adding partitions moves keys, and the old partition keeps what it had. Partitions are read in any
order, so an old record can arrive after the one that replaced or ended it.
"""

from typing import NamedTuple

from placerd_consumers.tail import Received


class _Mark(NamedTuple):
    seq: int | None  # None for a tombstone that does not say what it ends
    partition: int
    time_ms: int


class Latest:
    def __init__(self) -> None:
        self._marks: dict[bytes | None, _Mark] = {}
        self._ended: set[bytes | None] = set()

    def admits(self, record: Received, seq: int | None = None) -> bool:
        """Whether a risk with this seq, or else a tombstone, is now the last word on its key."""
        is_tombstone = seq is None
        new = _Mark(record.ends_seq if is_tombstone else seq, record.partition, record.time_ms)
        old = self._marks.get(record.key)
        if old and not _follows(old, new, is_tombstone):
            return False
        self._marks[record.key] = new
        (self._ended.add if is_tombstone else self._ended.discard)(record.key)
        return True

    def forget_ended(self) -> None:
        """Safe once the backlog has been read, as a tombstone comes a day after what it ends."""
        while self._ended:
            del self._marks[self._ended.pop()]


def _follows(old: _Mark, new: _Mark, is_tombstone: bool) -> bool:
    if old.seq is not None and new.seq is not None:
        return new.seq >= old.seq if is_tombstone else new.seq > old.seq
    if old.partition == new.partition:
        return True
    return new.time_ms >= old.time_ms if is_tombstone else new.time_ms > old.time_ms
