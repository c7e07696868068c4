"""Where the replicas with certain labels are, and whose required affinity concerns a workload."""

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import chain

from placerd.model.expressions import Affinity, Expression, Match, matches
from placerd.state.domains import Tally
from placerd.state.match_index import MatchIndex
from placerd.state.spread_index import SpreadIndex
from placerd.state.workloads import Replica, Workload

_CHEAP = 48  # a count that visits more than this is kept, and updated from then on
_MOST_KEPT = 512
_MOST_OWN = 64
_LARGE = 1024  # the tally of a workload with this many replicas is too dear to make again
_NOBODY = Tally()
_FEW_ALIKE = 8

_Alike = tuple[Workload, ...] | set[Workload]
"""Most values of a label are on few workloads, and a tuple takes a fifth of a set's memory."""

Holders = dict[str, tuple[Affinity, Tally]]
"""By topology, an entry with some match, and the replicas that have one like it."""


class LabelIndex:
    """Label indexes in both directions, so that no request scans all workloads."""

    def __init__(self, everyone: Callable[[], Iterable[Workload]]) -> None:
        self._labelled: dict[str, dict[str, _Alike]] = {}
        self._kept: MatchIndex[Tally] = MatchIndex()
        self._all = everyone
        self._everyone: Tally | None = None  # until it is asked for
        self.spreads = SpreadIndex()
        self._own: dict[Workload, Tally] = {}
        self._most_own = _MOST_OWN
        self.following: MatchIndex[Holders] = MatchIndex()  # required `workload` entries
        self.avoiding: MatchIndex[Holders] = MatchIndex()  # required `workload-anti` entries

    def enrol(self, workload: Workload) -> None:
        if workload.spec.spread:
            self.spreads.enrol(workload)
        for key, value in workload.labels.items():
            by_value = self._labelled.get(key) or self._labelled.setdefault(key, {})
            alike = by_value.get(value, ())
            if isinstance(alike, set):
                alike.add(workload)
            else:
                alike += (workload,)
                by_value[value] = alike if len(alike) <= _FEW_ALIKE else set(alike)

    def strike(self, workload: Workload) -> None:
        self._own.pop(workload, None)
        if workload.spec.spread:
            self.spreads.strike(workload)
        for key, value in workload.labels.items():
            by_value = self._labelled[key]
            if isinstance(alike := by_value[value], set):
                alike.remove(workload)
            else:
                by_value[value] = tuple([each for each in alike if each is not workload])
            if not by_value[value]:
                del by_value[value]
                if not by_value:
                    del self._labelled[key]

    def by_value(self, key: str) -> Mapping[str, Collection[Workload]]:
        """The workloads that have this label, by its value."""
        return self._labelled.get(key, {})

    def rows_of_few(self, key: str | None, value: str) -> list[int] | None:
        """The row of each replica with this label, unless they are many."""
        by_value = self._labelled.get(key or "")
        workloads = by_value and by_value.get(value)
        if workloads and len(workloads) > _CHEAP:
            return None
        rows: list[int] = []
        for workload in workloads or ():
            if len(rows) + len(workload.replicas) > _CHEAP:
                return None
            for replica in workload.replicas.values():
                rows.append(replica.node.row)
        return rows

    def count(self, replica: Replica, sign: int) -> None:
        """Add a replica, or with a `sign` of -1 take it away."""
        workload = replica.workload
        if self._everyone:
            self._everyone.add(replica.node, sign)
        if workload in self._own:
            self._own[workload].add(replica.node, sign)
        if self._kept.entries:
            for tally in self._kept.matching(workload.labels):
                tally.add(replica.node, sign)
        for entry in replica.template.follows:
            _count_holder(self.following, entry, replica, sign)
        for entry in replica.template.avoids:
            _count_holder(self.avoiding, entry, replica, sign)

    def attracting(self, labels: dict[str, str]) -> list[tuple[Affinity, Tally]]:
        """Each required `workload` entry that matches, with its holders."""
        return [*chain.from_iterable(map(dict.values, self.following.matching(labels)))]

    def repelling(self, labels: dict[str, str]) -> list[tuple[Affinity, Tally]]:
        """Each required `workload-anti` entry that matches, with its holders."""
        return [*chain.from_iterable(map(dict.values, self.avoiding.matching(labels)))]

    def matching(self, match: Match, among: Collection[Workload]) -> list[Workload]:
        """Those of some workloads that match, found from whichever side is the smaller."""
        candidates: Iterable[Workload] = among
        if positive := tuple([test for test in match if not test.is_negative]):
            sets = self._candidates(positive)
            if len(sets) < len(among) and sum(map(len, sets)) < len(among):
                candidates = (each for each in chain.from_iterable(sets) if each in among)
        return [workload for workload in candidates if matches(match, workload.labels)]

    def own(self, workload: Workload) -> Tally:
        """A workload's replicas. Valid until they next change."""
        if not workload.replicas:
            return _NOBODY
        if workload not in self._own:
            if len(self._own) >= self._most_own:
                self._own = {w: own for w, own in self._own.items() if len(w.replicas) >= _LARGE}
                self._most_own = len(self._own) + _MOST_OWN
            self._own[workload] = _tally([workload], ())[0]
        return self._own[workload]

    def tallies(self, match: Match) -> tuple[Tally, Tally | None]:
        """The replicas that match, as one tally less another.

        "Any group but mine" differs for each group, yet matches nearly everything. It is counted
        as "any group", which is kept, less the few that the negative expressions rule out.
        """
        if len(match) == 1 and not match[0].is_negative:
            return self._positive(match), None
        positive = tuple([test for test in match if not test.is_negative])
        if len(positive) == len(match):
            return self._positive(match), None
        if kept := self._kept.get(match):
            return kept, None
        whole = self._positive(positive)
        barred = [self._carrying(test) for test in match if test.is_negative]
        ruled_out, visited = _tally(set(chain.from_iterable(chain.from_iterable(barred))), positive)
        if visited <= _CHEAP:
            return whole, ruled_out
        rest = Tally()
        for node, count in whole.by_node.items():
            rest.add(node, count - ruled_out.by_node.get(node, 0))
        return self._keep(match, rest), None

    def _positive(self, match: Match) -> Tally:
        if not match:
            self._everyone = self._everyone or _tally(self._all(), ())[0]
            return self._everyone
        if self._kept.entries and (kept := self._kept.get(match)):
            return kept
        test = match[0]
        if len(match) == 1 and test.is_one_label:
            tally, visited = _tally(
                self._labelled.get(test.key or "", {}).get(test.values[0], ()), ()
            )
        else:
            tally, visited = _tally(chain.from_iterable(self._candidates(match)), match)
        return tally if visited <= _CHEAP else self._keep(match, tally)

    def _candidates(self, match: Match) -> Collection[_Alike]:
        """The fewest workloads among which are all that match."""
        by_value = [test for test in match if test.op in ("In", "HasAll")]
        if len(by_value) < 2:
            return self._carrying((by_value or match)[0])
        return min(map(self._carrying, by_value), key=lambda sets: sum(map(len, sets)))

    def _carrying(self, test: Expression) -> Collection[_Alike]:
        """The workloads with the label that `test` names and, if it lists values, one of those."""
        by_value = self._labelled.get(test.key or "", {})
        if test.op not in ("In", "NotIn", "HasAll"):
            return by_value.values()
        return [by_value[value] for value in dict.fromkeys(test.values) if value in by_value]

    def _keep(self, match: Match, tally: Tally) -> Tally:
        if len(self._kept) >= _MOST_KEPT:
            self._kept.remove(self._kept.oldest())
        return self._kept.add(match, tally)


def _count_holder(index: MatchIndex[Holders], entry: Affinity, replica: Replica, sign: int) -> None:
    holders = index.get(entry.match) or index.add(entry.match, {})
    _, tally = holders.get(entry.topology) or holders.setdefault(entry.topology, (entry, Tally()))
    tally.add(replica.node, sign)
    if not tally.by_node:
        del holders[entry.topology]
        if not holders:
            index.remove(entry.match)


def _tally(candidates: Iterable[Workload], match: Match) -> tuple[Tally, int]:
    """The replicas of the candidates that match, and how many things were visited to find them."""
    tally, visited = Tally(), 0
    for workload in candidates:
        visited += 1
        if not match or matches(match, workload.labels):
            visited += len(workload.replicas)
            for replica in workload.replicas.values():
                tally.add(replica.node, 1)
    return tally, visited
