"""Giving each group a node of its choices, so that no two groups of one clique share a node.

A set of nodes is the bits of an integer, which keeps matching quick for a thousand groups.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

Choices = dict[str, int]
"""The nodes that each group may take."""
Cliques = Sequence[Sequence[str]]

_SEARCH_STEPS = 200_000
_MOST_SEARCHED_GROUPS = 400  # also bounds the depth of recursion


class StepLimit:
    """Steps left for searching. When they run out, what is undecided counts as possible."""

    def __init__(self) -> None:
        self.steps = _SEARCH_STEPS


class Assignment(NamedTuple):
    stuck: frozenset[str] = frozenset()  # groups that cannot all have a node
    nodes: Choices | None = None  # or, if one was found, an assignment


def bits(nodes: int) -> Iterator[int]:
    while nodes:
        yield (lowest := nodes & -nodes)
        nodes ^= lowest


def contested(counts: Mapping[str, float], cliques: Cliques, spare: int = 0) -> list[list[str]]:
    """The cliques without the groups that have more choices than rivals, and so can go last.

    With `spare`, a group must have that many choices more to be left out.
    """
    members = [set(clique) for clique in cliques]
    cliques_of: dict[str, list[set[str]]] = {}
    for clique in members:
        for group in clique:
            cliques_of.setdefault(group, []).append(clique)
    unsure = set(cliques_of)
    while unsure:
        easy = [g for g in unsure if counts[g] - spare > sum(len(c) - 1 for c in cliques_of[g])]
        shrunk = {id(clique): clique for group in easy for clique in cliques_of[group]}
        for group in easy:
            for clique in cliques_of[group]:
                clique.remove(group)
        unsure = set().union(*shrunk.values())
    return [sorted(clique) for clique in members if clique]


def parts(cliques: Cliques) -> list[list[Sequence[str]]]:
    """The cliques, gathered into sets that share no group."""
    holding: dict[str, list[int]] = {}
    for number, clique in enumerate(cliques):
        for group in clique:
            holding.setdefault(group, []).append(number)
    found, seen = [], set()
    for first in range(len(cliques)):
        if first not in seen:
            seen.add(first)
            part = [first]
            for number in part:
                for other in (n for group in cliques[number] for n in holding.pop(group, ())):
                    if other not in seen:
                        seen.add(other)
                        part.append(other)
            found.append([cliques[number] for number in part])
    return found


def assign(choices: Choices, cliques: Cliques, limit: StepLimit) -> Assignment:
    """Exact for one clique, by matching. Across several it is a search within `limit`."""
    found = Assignment(nodes={})
    for clique in cliques:
        if (found := _match(choices, clique)).stuck:
            return found
    groups = sorted({group for clique in cliques for group in clique})
    if len(cliques) <= 1:
        return found
    if len(groups) > _MOST_SEARCHED_GROUPS:
        return Assignment()
    nodes = _Search(choices, cliques, groups, limit).extend({g: choices[g] for g in groups}, 0)
    return (
        Assignment(frozenset(groups))
        if nodes is None and limit.steps > 0
        else Assignment(nodes=nodes)
    )


def _match(choices: Choices, clique: Sequence[str]) -> Assignment:
    node_of: Choices = {}
    owner: dict[int, str] = {}
    taken = 0
    for newcomer in clique:
        displaced_by: dict[str, str] = {}
        reached, seen = [newcomer], 0
        for group in reached:
            if free := choices[group] & ~taken:
                break
            for node in bits(choices[group] & ~seen):
                displaced_by[owner[node]] = group
                reached.append(owner[node])
            seen |= choices[group]
        else:  # Hall's condition fails: these groups share fewer nodes than there are of them
            return Assignment(frozenset(reached))
        node = next(bits(free))
        taken |= node
        while True:
            owner[node] = group
            node_of[group], node = node, node_of.get(group, 0)
            if group == newcomer:
                break
            group = displaced_by[group]
    return Assignment(nodes=node_of)


def indispensable(choices: Choices, node_of: Choices) -> int:
    """The nodes that every assignment of one clique uses, given one such assignment."""
    needed = sum(node_of.values())
    bound = dict(node_of)
    while movable := [group for group in bound if choices[group] & ~needed]:
        for group in movable:
            needed ^= bound.pop(group)
    return needed


class _Search:
    """Backtracking, always from the group with the fewest choices left."""

    def __init__(
        self, choices: Choices, cliques: Cliques, groups: Collection[str], limit: StepLimit
    ) -> None:
        self._budget = limit
        self._rivals: dict[str, set[str]] = {group: set() for group in groups}
        for clique in cliques:
            for group in clique:
                self._rivals[group].update(clique)
        self._distinct_choices = list({choices[group] for group in groups})

    def extend(self, left: Choices, used: int) -> Choices | None:
        if not left:
            return {}
        group = min(left, key=lambda name: left[name].bit_count())
        rivals, tried = self._rivals[group], set()
        for node in bits(left[group]):
            self._budget.steps -= len(left) + len(self._distinct_choices)
            if self._budget.steps <= 0:
                return None
            if not node & used:  # unused nodes that the same groups may take are interchangeable
                kind = tuple([bool(node & nodes) for nodes in self._distinct_choices])
                if kind in tried:
                    continue
                tried.add(kind)
            rest = {g: n & ~node if g in rivals else n for g, n in left.items() if g != group}
            if (found := self.extend(rest, used | node)) is not None:
                return found | {group: node}
        return None
