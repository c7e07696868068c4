"""The replicas that are not what their workload now asks for, in the order of a rollout."""

from collections import Counter
from collections.abc import Generator
from heapq import heappop, heappush

from placerd.state.workloads import End, Replica


class Numbers:
    """A set whose lowest members are found at a cost that does not follow its size."""

    def __init__(self) -> None:
        self._members: set[int] = set()
        self._heap: list[int] = []  # also holds former members
        self._in_heap: set[int] = set()

    def __len__(self) -> int:
        return len(self._members)

    def put(self, number: int, is_member: bool) -> None:
        if not is_member:
            self._members.remove(number)
            return
        self._members.add(number)
        if number not in self._in_heap:
            self._in_heap.add(number)
            heappush(self._heap, number)

    def ascending(self) -> Generator[int, None, None]:
        """Members may come and go meanwhile. Close it before the next call."""
        passed = []
        try:
            while self._heap:
                passed.append(number := heappop(self._heap))
                if number in self._members:
                    yield number
        finally:
            self._in_heap.difference_update(passed)
            for number in self._members.intersection(passed):
                self.put(number, True)


class Behind:
    """Of one workload."""

    def __init__(self) -> None:
        self.idle = Numbers()  # and new ends, of which the old end decides
        self.starting = Numbers()
        self.serving = Numbers()
        self.revisions = Counter[int]()  # of both ends
        self.old_ends = 0
        self.due = 0

    @property
    def replicas(self) -> int:
        return len(self.idle) + len(self.starting) + len(self.serving)

    def count(self, replica: Replica, sign: int) -> None:
        self.revisions[replica.revision] += sign
        if not self.revisions[replica.revision]:
            del self.revisions[replica.revision]
        self.due += sign * (replica.is_due and replica.end is not End.OLD)
        if replica.end is End.OLD:
            self.old_ends += sign
        elif replica.end is End.NEW or replica.is_idle:
            self.idle.put(replica.number, sign > 0)
        else:
            (self.serving if replica.serves else self.starting).put(replica.number, sign > 0)
