"""A set of `apart` rules as a question of assignment."""

import math
from collections.abc import Collection, Mapping, Sequence

from placerd.state.rules.assignment import Choices, Cliques, contested, parts
from placerd.state.rules.book import Allowed

_Kind = tuple[Allowed, frozenset[str]]
_NONE = frozenset[str]()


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
        barred: Mapping[str, frozenset[str]] = {},
        spare: int = 0,
    ) -> None:
        self._known = known
        self._options: dict[_Kind, frozenset[str]] = {}
        # A thousand groups often have the same choices, which are then worked out once.
        kinds = {group: (nodes, barred.get(group, _NONE)) for group, nodes in allowed.items()}
        sizes = {kind: self._count(kind) for kind in set(kinds.values())}
        hard = contested({group: sizes[kind] for group, kind in kinds.items()}, cliques, spare)
        self.parts: list[list[Sequence[str]]] = parts(hard)
        kinds = {group: kinds[group] for clique in hard for group in clique}
        options = {kind: self._options_of(kind) for kind in set(kinds.values())}
        self.nodes = sorted(_NONE.union(*options.values()))
        bit_of = {name: 1 << place for place, name in enumerate(self.nodes)}
        masks = {kind: sum(map(bit_of.__getitem__, nodes)) for kind, nodes in options.items()}
        self.choices: Choices = {group: masks[kind] for group, kind in kinds.items()}

    def _count(self, kind: _Kind) -> float:
        allowed, barred = kind
        if allowed is not None:
            return len(self._options_of(kind))
        return math.inf if self._known is None else len(self._known) - len(barred)

    def _options_of(self, kind: _Kind) -> frozenset[str]:
        if kind not in self._options:
            (allowed, barred), known = kind, self._known
            if known is not None:
                allowed = frozenset(
                    known if allowed is None else filter(known.__contains__, allowed)
                )
            self._options[kind] = (allowed or _NONE) - barred
        return self._options[kind]

    def names(self, nodes: int) -> set[str]:
        return {name for place, name in enumerate(self.nodes) if nodes >> place & 1}
