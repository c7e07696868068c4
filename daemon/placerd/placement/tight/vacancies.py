"""What is free on each node with idle GPU. Nodes in the same state share one vacancy."""

from typing import NamedTuple

import numpy as np

from placerd.model.cards import Card
from placerd.state.cards import Cards
from placerd.state.columns import Array, Derived
from placerd.state.fleet import BOUNDLESS, Fleet
from placerd.state.nodes import Node

_SPARE = 4096  # vacancies that no node has now are kept, as another may soon come to them
_BLANK = Card(name="")

Rests = list[tuple[float, Card]]


class Room(NamedTuple):
    """Some vacancies. The last axis of each array runs over them, and the first over cards."""

    cpu: Array
    memory: Array
    free: Array  # in thousandths, fullest card first; then 0
    kind: Array  # places in `Vacancies.kinds`

    def take(self, places: Array) -> "Room":
        cpu, memory, free, kind = self
        return Room(cpu[places], memory[places], free.take(places, 1), kind.take(places, 1))


def _open_cards(cards: Cards) -> Rests:
    """Each with the thousandths that are free, in an order that is the same on like nodes."""
    rests = [
        (free / ((card := cards.by_name[name]).memory or 1), card)
        for name, free in cards.healthy.items()
        if free > 0
    ]
    rests.sort(key=lambda each: (each[0], each[1].model or "", each[1].memory or 0))
    return rests


class Vacancies(Derived):
    """The number of each node's vacancy. Number 0 has no idle GPU."""

    def __init__(self, fleet: Fleet) -> None:
        super().__init__(fleet.nodes, fleet.changed)
        self._start_again()

    def _start_again(self) -> None:
        self.kinds = [_BLANK]  # a card of each model and memory; a new list when numbers change
        self._kind_numbers: dict[tuple[str | None, int | None], int] = {}
        self.rests: dict[int, Rests] = {}  # by row
        self._numbers: dict[tuple[object, ...], int] = {(): 0}
        self.room = Room(np.zeros(64), np.zeros(64), np.zeros((1, 64)), np.zeros((1, 64), np.intp))

    def catch_up(self, changed: list[int] | None) -> None:
        nodes = self._nodes
        if len(self._numbers) > 2 * len(nodes) + _SPARE:
            self._start_again()
            changed = None
        if changed is None:
            self.columns = (np.fromiter(map(self._number, nodes), np.intp),)
            return
        if more := len(nodes) - len(self.columns[0]):
            self.columns = (np.pad(self.columns[0], (0, more)),)
        for row in set(changed):
            self.columns[0][row] = self._number(nodes[row])

    def _number(self, node: Node) -> int:
        rests = self.rests[node.row] = _open_cards(node.cards) if node.cards else []
        if not rests:
            return 0
        free = tuple([rest for rest, _ in rests])
        kind = tuple([self._kind(card) for _, card in rests])
        cpu, memory = _free(node, "cpu"), _free(node, "memory")
        known = len(self._numbers)
        number = self._numbers.setdefault((cpu, memory, free, kind), known)
        if number == known:
            room = self._room_for(number, len(free))
            room.cpu[number], room.memory[number] = cpu, memory
            room.free[: len(free), number], room.kind[: len(free), number] = free, kind
        return number

    def _kind(self, card: Card) -> int:
        number = self._kind_numbers.setdefault((card.model, card.memory), len(self.kinds))
        if number == len(self.kinds):
            self.kinds.append(card)
        return number

    def _room_for(self, number: int, cards: int) -> Room:
        width, length = self.room.free.shape
        if cards > width or number == length:
            more = (0, max(0, cards - width)), (0, length if number == length else 0)
            self.room = Room(*[np.pad(each, more[-each.ndim :]) for each in self.room])
        return self.room


def _free(node: Node, resource: str) -> int:
    free = node.free(resource)
    return BOUNDLESS if free is None else max(0, free)
