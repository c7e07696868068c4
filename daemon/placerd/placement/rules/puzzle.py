"""A set of `apart` rules as a question of assignment."""

import math
from collections.abc import Collection, Mapping, Sequence

from placerd.placement.rules.assignment import Choices, Cliques, contested, parts
from placerd.placement.rules.book import Ties

Allowed = frozenset[str] | None
"""The nodes that a group's strict rules allow; None if it has no such rule."""


def allowed_nodes(ties: Ties) -> Allowed:
    strict = [rule.nodes for rule in ties.node_rules if rule.strict]
    return frozenset(strict[0]).intersection(*strict[1:]) if strict else None


class Puzzle:
    """The groups that are hard to assign, and their choices as bits.

    With `known` only those nodes exist; without it, any that is needed could be added.
    `barred` takes nodes from a group's choices.
    """

    def __init__(
        self,
        allowed: Mapping[str, Allowed],
        cliques: Cliques,
        known: Collection[str] | None,
        barred: Mapping[str, set[str]] = {},
        spare: int = 0,
    ) -> None:
        self._known, self._barred = known, barred
        counts = {group: self._count(group, nodes) for group, nodes in allowed.items()}
        hard = contested(counts, cliques, spare)
        self.parts: list[list[Sequence[str]]] = parts(hard)
        options = {g: self._options(g, allowed[g]) for g in {g for clique in hard for g in clique}}
        self.nodes = sorted(set().union(*options.values()))
        bit_of = {name: 1 << place for place, name in enumerate(self.nodes)}
        self.choices: Choices = {g: sum(map(bit_of.__getitem__, n)) for g, n in options.items()}

    def _count(self, group: str, allowed: Allowed) -> float:
        if allowed is not None:
            return len(self._options(group, allowed))
        if self._known is None:
            return math.inf
        return len(self._known) - len(self._barred.get(group, ()))

    def _options(self, group: str, allowed: Allowed) -> set[str]:
        known = self._known
        if allowed is None:
            return set(known or ()).difference(self._barred.get(group, ()))
        options = set(allowed) if known is None else {name for name in allowed if name in known}
        return options.difference(self._barred.get(group, ()))

    def names(self, nodes: int) -> set[str]:
        return {name for place, name in enumerate(self.nodes) if nodes >> place & 1}
