"""One deadline for each key, earliest first."""

from collections.abc import Callable
from heapq import heappop, heappush


class Timers:
    """A fleet's nodes share a few deadlines, so the heap holds each time once."""

    def __init__(self) -> None:
        self.due_ms: dict[str, int] = {}
        self._heap: list[int] = []
        self._keys_at: dict[int, list[str]] = {}  # also keys whose deadline was since replaced
        self._filed = 0  # how many keys that holds

    def set(self, key: str, due_ms: int | None) -> None:
        if due_ms is None:
            self.due_ms.pop(key, None)
        elif self.due_ms.get(key) != due_ms:
            self.due_ms[key] = due_ms
            self._file(key, due_ms)
            if self._filed > 2 * len(self.due_ms) + 64:
                self._file_anew()

    def _file(self, key: str, due_ms: int) -> None:
        self._filed += 1
        if keys := self._keys_at.get(due_ms):
            keys.append(key)
        else:
            self._keys_at[due_ms] = [key]
            heappush(self._heap, due_ms)

    def _file_anew(self) -> None:
        self._heap, self._keys_at, self._filed = [], {}, 0
        for key, due_ms in self.due_ms.items():
            self._file(key, due_ms)

    def copy(self) -> "Timers":
        other = Timers()
        other.due_ms, other._heap, other._filed = self.due_ms.copy(), self._heap.copy(), self._filed
        other._keys_at = {due_ms: keys.copy() for due_ms, keys in self._keys_at.items()}
        return other

    def set_by(self, key: str, due_ms: int) -> None:
        """Set the deadline, unless it already has an earlier one."""
        if due_ms < self.due_ms.get(key, due_ms + 1):
            self.set(key, due_ms)

    def next_ms(self) -> int | None:
        while self._heap:
            keys = self._keys_at[due_ms := self._heap[0]]
            while keys:
                if self.due_ms.get(keys[-1]) == due_ms:
                    return due_ms
                keys.pop()
                self._filed -= 1
            del self._keys_at[heappop(self._heap)]
        return None

    def pop_due(self, now_ms: int) -> list[str]:
        """By deadline, and then by key."""
        due = []
        while self._heap and self._heap[0] <= now_ms:
            keys = self._keys_at.pop(due_ms := heappop(self._heap))
            self._filed -= len(keys)
            due += sorted({key for key in keys if self.due_ms.get(key) == due_ms})
        for key in due:
            del self.due_ms[key]
        return due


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
