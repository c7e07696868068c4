"""The cost of a node: its idle GPU that the likely work could not use.

Sums are of whole numbers, which floats hold exactly. So a cost does not depend on the order of
adding, or on which other nodes are costed with it.
"""

from collections.abc import Sequence

import numpy as np

from placerd.model.cards import Card
from placerd.model.quantities import WHOLE
from placerd.placement.tight.vacancies import Room
from placerd.placement.tight.worth import worth_of_rests
from placerd.state.cards import Want
from placerd.state.columns import Array
from placerd.state.demand import Mix

# The weights of the terms, in tenths.
RESTS, ONE_MORE, FILL, BALANCE, SCARCITY = 100, 10, 3, 20, 6
NEVER = 2 * WHOLE  # more than any card has free
# As arrays, since NumPy would convert a Python number at each use.
_ONE_MORE, _FILL, _BALANCE, _HALF = (np.array(n, float) for n in (ONE_MORE, FILL, BALANCE, 0.5))
_sum = np.add.reduce  # over cards
_MOST_CELLS = 1 << 12  # cards that are costed at once, which bounds the memory taken


def part_of(want: Want, card: Card) -> float:
    """The thousandths that a replica would take of such a card."""
    return want.part_of(card) / (card.memory or 1) if want.ask.allows(card) else NEVER


class Cost:
    """For one mix, and the kinds of card that there are."""

    def __init__(self, mix: Mix, kinds: Sequence[Card]) -> None:
        shapes = [shape for shape, _ in mix.shapes]
        wants = list(dict.fromkeys(shape.want for shape in shapes))
        parts = np.array([[part_of(want, card) for want in wants] for card in kinds])
        self._parts = np.clip(np.floor(parts), 1, NEVER).astype(np.float32)
        self._parts[0] = NEVER  # no card
        self._cards = np.array([want.cards for want in wants], np.float32)
        is_by_share = all(want.thousandths for want in wants)  # so alike on every card
        each = [shape.want.thousandths for shape in shapes]
        self._each = np.array(each, float) if is_by_share else None
        self._want_of = np.array([wants.index(shape.want) for shape in shapes])
        self._weights = np.array([weight for _, weight in mix.shapes], float)
        self._total = np.array(self._weights.sum())
        # A need of 0 counts as a speck, so that it can divide.
        self._cpu = np.array([shape.cpu or 1e-9 for shape in shapes])
        self._memory = np.array([shape.memory or 1e-9 for shape in shapes])
        # What is asked for by memory is no known share of a card.
        gpu = sum(weight * shape.want.thousandths for shape, weight in mix.shapes)
        sized = [(shape, weight) for shape, weight in mix.shapes if shape.want.thousandths]
        cpu = sum(weight * shape.cpu for shape, weight in sized)
        memory = sum(weight * shape.memory for shape, weight in sized)
        self._per_gpu = [np.array(need / gpu) if need else None for need in (cpu, memory)]
        self._wasted = RESTS * (np.arange(WHOLE + 1) - worth_of_rests(mix.worths))  # by rest
        self._wasted[WHOLE] = 0
        prices: dict[str | None, int] = dict(mix.prices)
        self._prices = np.array([prices.get(card.model, 0) for card in kinds], float)
        self._has_prices = bool(prices)

    def of(self, room: Room) -> tuple[Array, Array]:
        """Each one's cost, and the thousandths that one more typical replica could not use."""
        width, count = room.free.shape
        step = _MOST_CELLS // width
        if count <= step:
            return self._of(room)
        pieces = (np.arange(start, min(start + step, count)) for start in range(0, count, step))
        cost, stranded = np.hstack([self._of(room.take(piece)) for piece in pieces])
        return cost, stranded

    def _of(self, room: Room) -> tuple[Array, Array]:
        """Wants and shapes are on the last axis, as there are usually few vacancies."""
        rests = room.free.astype(np.intp)
        idle, free = _sum(rests, dtype=float), rests.astype(np.float32)[..., None]
        parts = self._parts.take(room.kind, 0)  # by card, vacancy and want
        on_card = np.floor(free / parts)
        by_cards = np.floor(_sum(on_card) / self._cards).take(self._want_of, 1)
        usable = _sum(np.sign(on_card) * free).take(self._want_of, 1)
        each = self._each
        if each is None:
            each = (parts.min(0) * self._cards).take(self._want_of, 1)

        # With half a unit more, a node that has none left still feeds a need of 0.
        cpu, memory = (room.cpu + _HALF)[:, None], (room.memory + _HALF)[:, None]
        count = np.minimum(by_cards, np.floor(np.minimum(cpu / self._cpu, memory / self._memory)))
        stranded = idle - np.vecdot(np.sign(count) * usable, self._weights) / self._total
        left = idle - np.vecdot(count * each, self._weights) / self._total

        feedable = idle
        for has, per_gpu in zip(room, self._per_gpu, strict=False):
            if per_gpu is not None:
                feedable = np.minimum(feedable, has / per_gpu)
        cost = _ONE_MORE * stranded + _FILL * left + _BALANCE * (idle - feedable)
        cost += _sum(self._wasted.take(rests))
        if self._has_prices:
            cost -= _sum(self._prices.take(room.kind) * rests) * (SCARCITY / WHOLE)
        return cost, stranded
