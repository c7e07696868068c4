"""Booking a workload's replicas one after another."""

from placerd.placement.account import Account
from placerd.placement.chooser import Chooser
from placerd.placement.columns import Mask
from placerd.placement.hosts import Host
from placerd.placement.search import can_dead_end, search
from placerd.placement.workloads import Replica


class Filler:
    """Keeps the accounts of the first replica placed and of the first that found no node.

    With an `explain` of None it keeps none, which is quicker.
    """

    __slots__ = ("_explain", "chooser", "first_placed", "first_stuck", "fitted")

    def __init__(self, chooser: Chooser, explain: int | None) -> None:
        self.chooser = chooser
        self._explain = explain
        self.first_placed: Account | None = None
        self.first_stuck: Account | None = None
        self.fitted = 0  # how many replicas the workload held when one found no node

    def place(self, number: int, allowed: Mask | None = None) -> Replica | None:
        """Book one replica on the best eligible node."""
        chooser = self.chooser
        choice = chooser.choose(allowed)
        if choice.host is None:
            self.fitted = len(chooser.workload.replicas)
            if self.first_stuck is None and self._explain is not None:
                self.first_stuck = Account(chooser, choice, self._explain)
            return None
        if self.first_placed is None and self._explain is not None:
            self.first_placed = Account(chooser, choice, self._explain)
        return self._book(number, choice.host)

    def _book(self, number: int, host: Host) -> Replica:
        chooser = self.chooser
        replica = chooser.workload.new_replica(number, host, chooser.inventory.now_ms)
        chooser.book(replica)
        return replica

    def fill(self, numbers: list[int], fewest: int = 0) -> int:
        """Book as many of these replicas as fit, in order. Fewer than `fewest` are of no use."""
        booked = []
        for number in numbers:
            if (replica := self.place(number)) is None:
                break
            booked.append(replica)
        if 0 < len(booked) < len(numbers) and can_dead_end(self.chooser):
            return self._refill(booked, numbers, fewest)
        return len(booked)

    def _refill(self, booked: list[Replica], numbers: list[int], fewest: int) -> int:
        """Search for a larger set than the best node each time gave."""
        for replica in booked:
            self.chooser.unbook(replica)
        hosts = [replica.host for replica in booked]
        least, most = max(len(booked) + 1, fewest), len(numbers)
        count = most
        while least <= most:
            if found := search(self.chooser, numbers[:count]):
                hosts, least = found, count + 1
            else:
                most = count - 1
            count = (least + most + 1) // 2
        if self.first_placed and len(hosts) > len(booked):
            self.first_placed.why = (
                f"the best node for each replica in turn left room for only {len(booked):,}, "
                "so a search chose these"
            )
        for number, host in zip(numbers, hosts, strict=False):
            self._book(number, host)
        return len(hosts)
