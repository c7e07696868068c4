"""What a share of a card is worth, given the other shares that are asked for.

A share's worth is how many more cards the best packing of the whole mix would need for one more of
it: its dual in the cutting-stock programme (Gilmore and Gomory, 1961). A share that only fills the
gaps beside larger ones is worth nothing, and so should not take a gap that a dearer one needs.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from placerd.model.quantities import WHOLE
from placerd.state.columns import Array

_MOST_SIZES = 32
_MOST_PIVOTS = 128
_SLACK = 1e-6


def worth_of_rests(worths: Iterable[tuple[int, float]]) -> Array:
    """For each number of free thousandths, the most that shares which fit there are worth."""
    best = np.zeros(WHOLE + 1)
    for size, worth in worths:
        while worth > 0 and size <= WHOLE:  # one, two, four… add up to any number of them
            np.maximum(best[size:], best[:-size] + worth, out=best[size:])
            size, worth = 2 * size, 2 * worth
    return best


def worths_of(weights: Mapping[int, int]) -> tuple[tuple[int, int], ...]:
    """Each of the commonest sizes with its worth, both in thousandths of a card."""
    sizes = sorted(sorted(weights, key=lambda size: (-weights[size], size))[:_MOST_SIZES])
    if not sizes:
        return ()
    # The simplex method, starting from cards that each hold one size.
    inverse = np.diag([1 / (WHOLE // size) for size in sizes])
    cards = inverse.diagonal() * [weights[size] for size in sizes]
    for _ in range(_MOST_PIVOTS):
        worths = inverse.sum(axis=0)
        best = worth_of_rests(zip(sizes, worths.tolist(), strict=True))
        if best[WHOLE] <= 1 + _SLACK:
            break
        change = (inverse * _dearest_card(np.array(sizes), worths, best)).sum(axis=1)
        leaving = np.where(change > _SLACK, cards / np.maximum(change, _SLACK), np.inf).argmin()
        row, count = inverse[leaving] / change[leaving], cards[leaving] / change[leaving]
        inverse, cards = inverse - np.outer(change, row), cards - change * count
        inverse[leaving], cards[leaving] = row, count
    scaled = np.rint(np.maximum(worths, 0) * WHOLE / best[WHOLE]).astype(int)
    return tuple(zip(sizes, scaled.tolist(), strict=True))


def _dearest_card(sizes: Array, worths: Array, best: Array) -> Array:
    """How many of each size it holds."""
    counts, rest = np.zeros(len(sizes)), WHOLE
    while best[rest] > 0:
        is_open = (sizes <= rest) & (worths > 0)
        place = np.where(is_open, best.take(rest - sizes, mode="clip") + worths, -1).argmax()
        counts[place] += 1
        rest -= sizes[place]
    return counts
