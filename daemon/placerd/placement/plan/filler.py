"""Booking a workload's replicas one after another."""

from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.explanation import Explanation
from placerd.placement.choose.search import can_dead_end, search
from placerd.state.columns import Mask
from placerd.state.nodes import Node
from placerd.state.workloads import Replica, new_replica


class Filler:
    """Keeps the explanations of the first replica placed and of the first that found no node.

    With an `explain` of None it keeps none, which is quicker.
    """

    __slots__ = ("_explain", "chooser", "first_placed", "first_stuck", "fitted")

    def __init__(self, chooser: Chooser, explain: int | None) -> None:
        self.chooser = chooser
        self._explain = explain
        self.first_placed: Explanation | None = None
        self.first_stuck: Explanation | None = None
        self.fitted = 0  # how many replicas the workload held when one found no node

    def place(self, number: int, allowed: Mask | None = None) -> Replica | None:
        """Book one replica on the best eligible node."""
        chooser = self.chooser
        choice = chooser.choose(allowed)
        if choice.node is None:
            self.fitted = len(chooser.workload.replicas)
            if self.first_stuck is None and self._explain is not None:
                self.first_stuck = Explanation(chooser, choice, self._explain)
            return None
        if self.first_placed is None and self._explain is not None:
            self.first_placed = Explanation(chooser, choice, self._explain)
        return self._book(number, choice.node)

    def _book(self, number: int, node: Node) -> Replica:
        chooser = self.chooser
        replica = new_replica(chooser.workload, number, node, chooser.inventory.now_ms)
        chooser.inventory.book(replica)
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
            self.chooser.inventory.unbook(replica)
        nodes = [replica.node for replica in booked]
        least, most = max(len(booked) + 1, fewest), len(numbers)
        count = most
        while least <= most:
            if found := search(self.chooser, numbers[:count]):
                nodes, least = found, count + 1
            else:
                most = count - 1
            count = (least + most + 1) // 2
        if self.first_placed and len(nodes) > len(booked):
            self.first_placed.say(
                f"the best node for each replica in turn left room for only {len(booked):,}, "
                "so a search chose these"
            )
        for number, node in zip(numbers, nodes, strict=False):
            self._book(number, node)
        return len(nodes)
