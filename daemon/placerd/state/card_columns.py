"""Every node's cards as rows of NumPy matrices."""

from collections.abc import Sequence

import numpy as np

from placerd.model.cards import CardAsk
from placerd.model.quantities import WHOLE
from placerd.state.cards import ANY_CARD, Want
from placerd.state.columns import Array, ChangeLog, Derived, Mask, Rows
from placerd.state.nodes import Node


class CardColumns(Derived):
    """For each node and card: what is free, its memory and its model's code.

    A card that is unhealthy, or that the node does not have, has -1 free.
    """

    def __init__(self, nodes: Sequence[Node], log: ChangeLog) -> None:
        super().__init__(nodes, log)
        self.models: dict[str | None, int] = {}

    def catch_up(self, changed: list[int] | None) -> None:
        size = len(self._nodes)
        if changed is None:
            self.models.clear()
            self.columns = tuple(np.zeros((0, 1), np.int64) for _ in range(3))
        nodes = self._nodes if changed is None else [self._nodes[row] for row in set(changed)]
        rows, width = self.columns[0].shape
        widest = max((len(node.cards.listed) for node in nodes if node.cards), default=0)
        if size > rows or widest > width:
            more = (0, size - rows), (0, max(0, widest - width))
            blanks = zip(self.columns, (-1, 0, 0), strict=True)
            self.columns = tuple(
                np.pad(each, more, constant_values=blank) for each, blank in blanks
            )
        free, memory, model = self.columns
        for node in nodes:
            if cards := node.cards:
                count, listed, healthy = len(cards.listed), cards.listed, cards.healthy
                free[node.row, count:] = -1
                free[node.row, :count] = [max(healthy.get(c.name, -1), -1) for c in listed]
                memory[node.row, :count] = [card.memory or 0 for card in listed]
                model[node.row, :count] = [self._code(card.model) for card in listed]

    def _code(self, model: str | None) -> int:
        return self.models.setdefault(model, len(self.models))

    def most_for_one(self, room: Array, ask: CardAsk | None) -> Array:
        """Of each node's room, the thousandths that one replica could have."""
        rows = slice(0, len(room))
        free, memory, _ = (each[rows] for each in self.refresh())
        rests = free // np.maximum(memory, 1) * self.fitting(Want(1, ask or ANY_CARD), rows)
        most = np.maximum(rests.max(axis=1), (rests == WHOLE).sum(axis=1) * WHOLE)
        has_cards = np.array([bool(node.cards and node.cards.listed) for node in self._nodes], bool)
        usable: Array = np.where(has_cards, np.minimum(room, most), room - room % WHOLE)
        return usable

    def fitting(self, want: Want, rows: Rows) -> Mask:
        """For each of some nodes' cards, whether it could take its part of one replica."""
        free, memory, model = (each[rows] for each in self.refresh())
        part: Array | int = (want.ask.memory or 0) * WHOLE
        if want.thousandths:
            part = min(want.thousandths, WHOLE) * np.maximum(memory, 1)
        fits: Mask = free >= part
        if want.ask.memory:
            fits &= memory >= want.ask.memory
        if want.ask.models:
            is_allowed = np.zeros(len(self.models) + 2, bool)  # the last is for unknown ones
            is_allowed[[self.models.get(name, -1) for name in want.ask.models]] = True
            fits &= is_allowed[model]
        return fits
