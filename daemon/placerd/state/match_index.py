"""From a workload's labels to the matches that hold for it, without trying every match."""

from collections.abc import Mapping
from itertools import repeat
from typing import Generic, TypeVar

from placerd.model.expressions import Match, matches

T = TypeVar("T")
V = TypeVar("V")
_Anchor = tuple[str | None, str | None]  # a label and its value; a label alone; or neither


class MatchIndex(Generic[V]):
    """A dict keyed by matches. Each is filed under a label without which it cannot hold."""

    def __init__(self) -> None:
        self.entries: dict[Match, tuple[V, list[_Anchor]]] = {}
        self._filed: dict[_Anchor, dict[Match, V]] = {}

    def __len__(self) -> int:
        return len(self.entries)

    def get(self, match: Match) -> V | None:
        entry = self.entries.get(match)
        return None if entry is None else entry[0]

    def add(self, match: Match, value: V) -> V:
        anchors = self._anchors(match)
        self.entries[match] = value, anchors
        for anchor in anchors:
            self._filed.setdefault(anchor, {})[match] = value
        return value

    def remove(self, match: Match) -> None:
        for anchor in self.entries.pop(match)[1]:
            del self._filed[anchor][match]
            if not self._filed[anchor]:
                del self._filed[anchor]

    def add_to(self: "MatchIndex[set[T]]", match: Match, item: T) -> None:
        (self.get(match) or self.add(match, set())).add(item)

    def remove_from(self: "MatchIndex[set[T]]", match: Match, item: T) -> None:
        items = self.entries[match][0]
        items.remove(item)
        if not items:
            self.remove(match)

    def oldest(self) -> Match:
        return next(iter(self.entries))

    def matching(self, labels: Mapping[str, str]) -> list[V]:
        """The value of each match that holds for `labels`."""
        if not self.entries:
            return []
        anchors: list[_Anchor] = [(None, None), *labels.items(), *zip(labels, repeat(None))]
        found = []
        for filed in filter(None, map(self._filed.get, anchors)):
            found += [value for match, value in filed.items() if matches(match, labels)]
        return found

    def _anchors(self, match: Match) -> list[_Anchor]:
        """The least crowded place for `match`, so a label that all share does not gather all."""
        by_value: list[list[_Anchor]] = [
            [(test.key, value) for value in dict.fromkeys(test.values)]
            for test in match
            if test.op in ("In", "HasAll")
        ]
        by_key: list[list[_Anchor]] = [[(t.key, None)] for t in match if not t.is_negative]
        options = by_value or by_key or [[(None, None)]]
        return min(options, key=lambda anchors: sum(len(self._filed.get(a, ())) for a in anchors))
