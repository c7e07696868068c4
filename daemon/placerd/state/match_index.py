"""From a workload's labels to the matches that hold for it, without trying every match."""

from collections.abc import Iterable, Mapping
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
        self._by_key_or_none = 0  # how many matches are filed under no value

    def __len__(self) -> int:
        return len(self.entries)

    def get(self, match: Match) -> V | None:
        entry = self.entries.get(match)
        return None if entry is None else entry[0]

    def add(self, match: Match, value: V) -> V:
        anchors = self._anchors(match)
        self.entries[match] = value, anchors
        self._by_key_or_none += anchors[0][1] is None
        for anchor in anchors:
            self._filed.setdefault(anchor, {})[match] = value
        return value

    def remove(self, match: Match) -> None:
        anchors = self.entries.pop(match)[1]
        self._by_key_or_none -= anchors[0][1] is None
        for anchor in anchors:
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
        found = []
        anchors: Iterable[_Anchor] = labels.items()
        if self._by_key_or_none:
            anchors = *anchors, (None, None), *zip(labels, repeat(None))
        for anchor in anchors:
            if filed := self._filed.get(anchor):
                for match, value in filed.items():
                    if matches(match, labels):
                        found.append(value)
        return found

    def _anchors(self, match: Match) -> list[_Anchor]:
        """The least crowded place for `match`, so a label that all share does not gather all."""
        if len(match) == 1 and match[0].is_one_label:
            return [(match[0].key, match[0].values[0])]
        by_value: list[list[_Anchor]] = [
            [(test.key, value) for value in dict.fromkeys(test.values)]
            for test in match
            if test.op in ("In", "HasAll")
        ]
        by_key: list[list[_Anchor]] = [[(t.key, None)] for t in match if not t.is_negative]
        options = by_value or by_key or [[(None, None)]]
        return min(options, key=lambda anchors: sum(len(self._filed.get(a, ())) for a in anchors))
