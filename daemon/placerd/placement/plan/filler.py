"""Booking a workload's replicas one after another."""

from collections.abc import Callable, Iterator, Sequence

from placerd.model.quantities import GPU
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.explanation import Explanation
from placerd.placement.choose.shortlist import shortlist_for
from placerd.placement.plan.ceilings import Ceilings, Excess
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.search import Effort, can_dead_end, crossing_skews, search
from placerd.state.columns import Mask
from placerd.state.nodes import Node
from placerd.state.quotas import usage_of
from placerd.state.workloads import Replica

_MOST_TRIED_IN_TURN = 4


MakeRoom = Callable[["Filler", Chooser | None, Mask | None], None]
"""Evicts so that the quotas hold, and the chooser's next replica fits a node that is not full."""


class Filler:
    """Keeps the explanations of the first replica placed and of the first that found no node.

    With an `explain` of None it keeps none, which is quicker.
    """

    __slots__ = (
        "ceilings",
        "chooser",
        "draft",
        "excess",
        "explain",
        "first_placed",
        "first_stuck",
        "fitted",
        "make_room",
    )

    def __init__(
        self,
        draft: Draft,
        chooser: Chooser,
        explain: int | None,
        ceilings: Ceilings | None,
        make_room: MakeRoom | None = None,
    ) -> None:
        self.draft = draft
        self.chooser = chooser
        self.explain = explain
        self.ceilings = ceilings
        self.make_room = make_room
        self.first_placed: Explanation | None = None
        self.first_stuck: Explanation | None = None
        self.excess: Excess | None = None  # if it was a quota that refused a replica
        self.fitted = 0  # how many replicas the workload held when one found no node

    def forget(self) -> None:
        """After what it booked has been undone."""
        self.first_placed = self.first_stuck = self.excess = None

    def _excess_of(self, chooser: Chooser, node: Node | None = None) -> Excess | None:
        """What is asked for by a card's memory has a share only once the card is known."""
        if self.ceilings is None:
            return None
        more, want = usage_of(chooser.fit.needs), chooser.fit.want
        if (
            want
            and not want.thousandths
            and node
            and (held := chooser.inventory.pick_cards(node, chooser.fit.template, want))
        ):
            more[GPU] = held.share
        return self.ceilings.excess(more)

    def place(self, number: int, full: Mask | None = None) -> Replica | None:
        """Book one replica on the best eligible node."""
        chooser = self.chooser.of(number)
        workload = chooser.workload
        if workload.old_ends:
            chooser.peers.number = number
        choice = chooser.choose(None, full)
        excess = self._excess_of(chooser, choice.node) if self.ceilings else None
        if choice.node is None or excess:
            if self.make_room:
                self.make_room(self, chooser, full)
                choice = chooser.choose(None, full)
                excess = self._excess_of(chooser, choice.node)
            if choice.node is None or excess:
                self.fitted = len(workload.replicas)
                self.excess = self.excess or excess
                if self.first_stuck is None and self.explain is not None:
                    self.first_stuck = Explanation(chooser, choice, self.explain)
                    if excess:
                        self.first_stuck.say(excess.why)
                return None
        if self.first_placed is None and self.explain is not None:
            self.first_placed = Explanation(chooser, choice, self.explain)
        return self.draft.add(workload, number, choice.node)

    def place_each(self, numbers: Sequence[int], full: Mask | None = None) -> Iterator[Replica]:
        """Book these of one role in turn, until one finds no node. `full` may gain nodes."""
        shortlist = None
        may_list = True
        for booked, number in enumerate(numbers):
            chooser = self.chooser.of(number)
            may_list = may_list and not (self.ceilings and chooser.workload.spec.of(number).gpu)
            if booked and may_list and not (shortlist and shortlist.turns):
                shortlist = shortlist_for(chooser, len(numbers) - booked, full)
            if shortlist and not self._excess_of(chooser) and (node := shortlist.take(full)):
                yield self.draft.add(chooser.workload, number, node)
            elif replica := self.place(number, full):
                assert self.make_room or not shortlist, "a shortlist has every node that can win"
                may_list = may_list and not shortlist  # an eviction outdates it
                shortlist = None
                yield replica
            else:
                return

    def fill(self, numbers: Sequence[int], fewest: int = 0) -> None:
        """Book as many of these, of one role, as fit. Fewer than `fewest` are of no use."""
        mark = len(self.draft.inventory.log.changes)
        if len(numbers) == 1:
            booked = int(self.place(numbers[0]) is not None)
        else:
            booked = sum(1 for _ in self.place_each(numbers))
        if booked == len(numbers) or self.excess or self.make_room:
            return
        chooser = self.chooser.of(numbers[0])
        if can_dead_end(chooser) if booked else crossing_skews(chooser):
            if self.ceilings:
                more = self.ceilings.allows(usage_of(chooser.fit.needs), len(numbers))
                numbers = numbers[: booked + more]
            self._refill(mark, booked, numbers, fewest)

    def _refill(self, mark: int, booked: int, numbers: Sequence[int], fewest: int) -> None:
        """Search for a larger set than the best node each time gave."""
        chooser = self.chooser.of(numbers[0])
        workload = chooser.workload
        nodes = [workload.replicas[number].node for number in numbers[:booked]]
        self.chooser.inventory.log.undo_to(mark)
        least = max(booked + 1, fewest)
        count = most = len(numbers)
        is_monotonic = not crossing_skews(chooser)  # or a set may fit where a smaller does not
        effort = Effort(len(self.chooser.fleet))
        while least <= most:
            if found := search(self.draft, chooser, numbers[:count], effort):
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
