"""One deadline for each key, earliest first."""

from collections.abc import Callable
from heapq import heapify, heappop, heappush


class Timers:
    def __init__(self) -> None:
        self.due_ms: dict[str, int] = {}
        self._heap: list[tuple[int, str]] = []  # also holds deadlines that were since replaced

    def set(self, key: str, due_ms: int | None) -> None:
        if due_ms is None:
            self.due_ms.pop(key, None)
        elif self.due_ms.get(key) != due_ms:
            self.due_ms[key] = due_ms
            heappush(self._heap, (due_ms, key))
            if len(self._heap) > 2 * len(self.due_ms) + 64:
                self._heap = [(due, key) for key, due in self.due_ms.items()]
                heapify(self._heap)

    def copy(self) -> "Timers":
        other = Timers()
        other.due_ms = self.due_ms.copy()
        other._heap = self._heap.copy()
        return other

    def set_by(self, key: str, due_ms: int) -> None:
        """Set the deadline, unless it already has an earlier one."""
        if due_ms < self.due_ms.get(key, due_ms + 1):
            self.set(key, due_ms)

    def next_ms(self) -> int | None:
        heap = self._heap
        while heap and self.due_ms.get(heap[0][1]) != heap[0][0]:
            heappop(heap)
        return heap[0][0] if heap else None

    def pop_due(self, now_ms: int) -> list[str]:
        keys = []
        while (due_ms := self.next_ms()) is not None and due_ms <= now_ms:
            keys.append(key := heappop(self._heap)[1])
            del self.due_ms[key]
        return keys


class Alarms:
    """All timers on the cell's clock. Silence is measured on another; see `liveness`."""

    def __init__(self) -> None:
        self._ringing: list[tuple[Timers, Callable[[list[str]], None]]] = []

    def add(self, ring: Callable[[list[str]], None]) -> Timers:
        """Timers whose keys are given to `ring` when they are due."""
        self._ringing.append((timers := Timers(), ring))
        return timers

    def next_ms(self) -> int | None:
        dues = (timers.next_ms() for timers, _ in self._ringing)
        return min((due_ms for due_ms in dues if due_ms is not None), default=None)

    def fire(self, now_ms: int) -> None:
        for timers, ring in self._ringing:
            if due := timers.pop_due(now_ms):
                ring(due)
