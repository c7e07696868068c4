"""The cheapest set of items that makes up several shortfalls at once."""

from collections.abc import Callable, Hashable, Sequence
from math import ceil
from operator import ge, sub
from typing import NamedTuple

from placerd.state.workloads import Replica

_MOST_STEPS = 4000
_DEEPEST = 32


class Item(NamedTuple):
    gives: tuple[int, ...]  # towards each shortfall
    replicas: Sequence[Replica]  # their number is its cost
    group: Hashable = None  # items that give and cost the same are alike only within one


Allows = Callable[[list[Item]], bool]
"""Whether a set may be taken. If not, no larger one may."""


class _GaveUp(Exception):
    pass


def cheapest(
    lacking: tuple[int, ...], items: Sequence[Item], allows: Allows | None = None
) -> list[Item] | None:
    """Of equal sets, that with the earliest items. Past a bound, any that has none to spare."""
    short = [place for place, amount in enumerate(lacking) if amount > 0]
    if not short:
        return []
    for item in items:  # one replica is often enough
        is_enough = len(item.replicas) == 1 and all(map(ge, item.gives, lacking))
        if is_enough and (allows is None or allows([item])):
            return [item]
    items = [item for item in items if any(item.gives[place] for place in short)]
    if any(sum(item.gives[place] for item in items) < lacking[place] for place in short):
        return None
    try:
        return _Search(items, allows).run(lacking)
    except _GaveUp:
        return _greedy(lacking, items, allows)


class _Search:
    def __init__(self, items: list[Item], allows: Allows | None) -> None:
        self._items = items
        self._allows = allows
        self._steps = 0
        self._best_from: list[tuple[float, ...]] = []  # the most for a unit of cost, from each on
        best: tuple[float, ...] = (0,) * len(items[0].gives)
        for gives, replicas, _ in reversed(items):
            best = tuple(
                [max(top, each / len(replicas)) for top, each in zip(best, gives, strict=True)]
            )
            self._best_from.append(best)
        self._best_from.reverse()

    def run(self, lacking: tuple[int, ...]) -> list[Item] | None:
        pairs = zip(lacking, self._best_from[0], strict=True)
        least = max(ceil(amount / best - 1e-9) for amount, best in pairs if amount > 0)
        for cost in range(least, sum(len(item.replicas) for item in self._items) + 1):
            if found := self._descend(0, lacking, [], cost):
                return found
        return None

    def _descend(
        self, start: int, lacking: tuple[int, ...], taken: list[Item], cost: int
    ) -> list[Item] | None:
        if max(lacking) <= 0:
            return taken
        if len(taken) == _DEEPEST:
            raise _GaveUp
        tried = set()
        for place in range(start, len(self._items)):
            pairs = zip(lacking, self._best_from[place], strict=True)
            if any(amount > best * cost * (1 + 1e-9) for amount, best in pairs):
                break
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise _GaveUp
            item = self._items[place]
            size = len(item.replicas)
            if size > cost or (kind := (item.gives, size, item.group)) in tried:
                continue
            tried.add(kind)
            more = [*taken, item]
            if self._allows is None or self._allows(more):
                rest = tuple(map(sub, lacking, item.gives))
                if found := self._descend(place + 1, rest, more, cost - size):
                    return found
        return None


def _greedy(
    lacking: tuple[int, ...], items: list[Item], allows: Allows | None
) -> list[Item] | None:
    def worth(item: Item) -> float:
        pairs = zip(item.gives, lacking, strict=True)
        return sum(min(each / amount, 1) for each, amount in pairs if amount > 0) / len(
            item.replicas
        )

    taken: list[Item] = []
    rest = lacking
    for item in sorted(items, key=worth, reverse=True):
        helps = any(each and amount > 0 for each, amount in zip(item.gives, rest, strict=True))
        if helps and (allows is None or allows([*taken, item])):
            taken.append(item)
            rest = tuple(map(sub, rest, item.gives))
    if max(rest) > 0:
        return None
    needed = []
    for item in reversed(taken):
        without = tuple([amount + each for amount, each in zip(rest, item.gives, strict=True)])
        if max(without) <= 0:
            rest = without
        else:
            needed.append(item)
    return needed[::-1]
