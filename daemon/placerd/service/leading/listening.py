"""The listening clock: time counts as silence only once the heartbeats sent in it were read."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

LONGEST_STEP_MS = 2000


class _Mark(NamedTuple):
    end_offset: int
    at_ms: int


class ListeningClock:
    """Keeps a partition's oldest unreached mark, so that a busy one still makes progress."""

    def __init__(self) -> None:
        self._marks: dict[int, _Mark] = {}
        self._reached_ms: dict[int, int] = {}

    @property
    def caught_up(self) -> bool:
        """Whether every partition has been read to its end at least once."""
        return bool(self._reached_ms) and self._marks.keys() <= self._reached_ms.keys()

    def mark(self, end_offsets: Mapping[int, int], asked_at_ms: int) -> None:
        """Note where each partition ended no earlier than this monotonic time."""
        for partition, end_offset in end_offsets.items():
            self._marks.setdefault(partition, _Mark(end_offset, asked_at_ms))

    def behind_ms(self, partitions: Iterable[int], now_ms: int) -> int:
        """The most that these clocks can still gain of the past: two steps, at the worst."""
        return min(now_ms - min(self._reached_ms[each] for each in partitions), 2 * LONGEST_STEP_MS)

    def is_due(self, positions: Mapping[int, tuple[int, int | None]]) -> bool:
        return any(positions[each][0] >= mark.end_offset for each, mark in self._marks.items())

    def advance(self, positions: Mapping[int, tuple[int, int | None]]) -> dict[int, int]:
        """The milliseconds gained by each partition that has now been handled up to its mark."""
        elapsed_ms = {}
        for partition, mark in list(self._marks.items()):
            if positions[partition][0] >= mark.end_offset:
                since_ms = self._reached_ms.get(partition, mark.at_ms)
                elapsed_ms[partition] = min(mark.at_ms - since_ms, LONGEST_STEP_MS)
                self._reached_ms[partition] = mark.at_ms
                del self._marks[partition]
        return elapsed_ms
