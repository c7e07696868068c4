"""Booking a workload's replicas one after another."""

from collections.abc import Iterator, Sequence

from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.explanation import Explanation
from placerd.placement.choose.shortlist import shortlist_for
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.search import Effort, can_dead_end, crossing_skews, search
from placerd.state.columns import Mask
from placerd.state.workloads import Replica

_MOST_TRIED_IN_TURN = 4


class Filler:
    """Keeps the explanations of the first replica placed and of the first that found no node.

    With an `explain` of None it keeps none, which is quicker.
    """

    __slots__ = ("_explain", "chooser", "draft", "first_placed", "first_stuck", "fitted")

    def __init__(self, draft: Draft, chooser: Chooser, explain: int | None) -> None:
        self.draft = draft
        self.chooser = chooser
        self._explain = explain
        self.first_placed: Explanation | None = None
        self.first_stuck: Explanation | None = None
        self.fitted = 0  # how many replicas the workload held when one found no node

    def place(self, number: int, full: Mask | None = None) -> Replica | None:
        """Book one replica on the best eligible node."""
        chooser = self.chooser
        workload = chooser.workload
        if workload.old_ends:
            chooser.peers.number = number
        choice = chooser.choose(None, full)
        if choice.node is None:
            self.fitted = len(workload.replicas)
            if self.first_stuck is None and self._explain is not None:
                self.first_stuck = Explanation(chooser, choice, self._explain)
            return None
        if self.first_placed is None and self._explain is not None:
            self.first_placed = Explanation(chooser, choice, self._explain)
        return self.draft.add(workload, number, choice.node)

    def place_each(self, numbers: Sequence[int], full: Mask | None = None) -> Iterator[Replica]:
        """Book these in turn, until one finds no node. Between them, `full` may gain nodes."""
        shortlist = None
        for booked, number in enumerate(numbers):
            if booked and not (shortlist and shortlist.turns):
                shortlist = shortlist_for(self.chooser, len(numbers) - booked, full)
            if shortlist and (node := shortlist.take(full)):
                yield self.draft.add(self.chooser.workload, number, node)
            elif replica := self.place(number, full):
                assert not shortlist, "a shortlist has every node that can win"
                yield replica
            else:
                return

    def fill(self, numbers: Sequence[int], fewest: int = 0) -> None:
        """Book as many of these replicas as fit, in order. Fewer than `fewest` are of no use."""
        mark = len(self.draft.inventory.log.changes)
        if len(numbers) == 1:
            booked = int(self.place(numbers[0]) is not None)
        else:
            booked = sum(1 for _ in self.place_each(numbers))
        chooser = self.chooser
        if booked < len(numbers) and (can_dead_end(chooser) if booked else crossing_skews(chooser)):
            self._refill(mark, booked, numbers, fewest)

    def _refill(self, mark: int, booked: int, numbers: Sequence[int], fewest: int) -> None:
        """Search for a larger set than the best node each time gave."""
        workload = self.chooser.workload
        nodes = [workload.replicas[number].node for number in numbers[:booked]]
        self.chooser.inventory.log.undo_to(mark)
        least = max(booked + 1, fewest)
        count = most = len(numbers)
        is_monotonic = not crossing_skews(self.chooser)  # or a set may fit where a smaller does not
        effort = Effort(len(self.chooser.fleet))
        while least <= most:
            if found := search(self.draft, self.chooser, numbers[:count], effort):
                nodes = found
                least = count + 1
            else:
                most = count - 1
            is_near_top = len(numbers) - most < _MOST_TRIED_IN_TURN
            count = most if not is_monotonic and is_near_top else (least + most + 1) // 2
        if len(nodes) > booked:
            self.first_placed = self.first_placed or self.first_stuck
            if self.first_placed:
                self.first_placed.say(
                    f"the best node for each replica in turn left room for only {booked:,}, "
                    "so a search chose these"
                )
        elif effort.is_spent and self.first_stuck:
            self.first_stuck.say(
                f"{self.first_stuck.why}; a search for another arrangement reached its limit of "
                f"{effort.most:,} steps, so ask for fewer replicas at a time"
            )
        for number, node in zip(numbers, nodes, strict=False):
            self.draft.add(workload, number, node)
