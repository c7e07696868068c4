"""How much of each budget is spent."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from placerd.model.budgets import as_count
from placerd.model.events.commands import Budget
from placerd.model.expressions import match_of
from placerd.state.match_index import MatchIndex
from placerd.state.workloads import Workload


class Allowance(NamedTuple):
    """One budget as it stands."""

    name: str | None  # None is a workload's own
    most: int
    unavailable: int


@dataclass(slots=True, eq=False)
class _Sum:
    budget: Budget
    asked: int = 0
    available: int = 0
    short: set[Workload] = field(default_factory=set)  # those with an unavailable replica

    @property
    def allowance(self) -> Allowance:
        most = as_count(self.budget.max_unavailable, self.asked)
        return Allowance(self.budget.name, most, self.asked - self.available)


@dataclass(slots=True)
class _Share:
    """What one workload adds to the sums that cover it."""

    sums: list[_Sum]
    asked: int = 0
    available: int = 0


class Budgets:
    """The named ones are summed as their workloads change, since one may cover thousands."""

    def __init__(self) -> None:
        self.stored: dict[str, Budget] = {}
        self._sums: dict[str, _Sum] = {}
        self._by_match: MatchIndex[set[_Sum]] = MatchIndex()
        self._shares: dict[Workload, _Share] = {}

    def put(self, name: str, budget: Budget | None, concerned: Iterable[Workload]) -> None:
        """`concerned` has every workload that it covered, or will."""
        if old := self._sums.pop(name, None):
            del self.stored[name]
            self._by_match.remove_from(match_of(old.budget.selector), old)
        if budget:
            self.stored[name] = budget
            self._sums[name] = _Sum(budget)
            self._by_match.add_to(match_of(budget.selector), self._sums[name])
        for workload in concerned:
            self.strike(workload)
            self.enrol(workload)

    def _covering(self, workload: Workload) -> list[_Sum]:
        sums = (each for found in self._by_match.matching(workload.labels) for each in found)
        return sorted(sums, key=lambda each: each.budget.name)

    def enrol(self, workload: Workload) -> None:
        if sums := self._covering(workload):
            self._shares[workload] = _Share(sums)
            self.recount(workload)

    def strike(self, workload: Workload) -> None:
        if share := self._shares.pop(workload, None):
            _set_share(workload, share, 0, 0)

    def recount(self, workload: Workload) -> None:
        if share := self._shares.get(workload):
            _set_share(workload, share, workload.asked, workload.available)

    def named(self, name: str) -> Allowance:
        return self._sums[name].allowance

    def short_in(self, name: str) -> Iterable[Workload]:
        return self._sums[name].short

    def names_over(self, workload: Workload) -> list[str]:
        """By its labels, so it may be one that was released or is only asked for."""
        return [each.budget.name for each in self._covering(workload)]

    def of(self, workload: Workload) -> list[Allowance]:
        """Every budget that covers a workload of the cell, its own first."""
        share = self._shares.get(workload)
        found = [each.allowance for each in share.sums] if share else []
        own = own_limit(workload)
        if own is None and workload.spec.rollout and not found:
            own = 1
        if own is not None:
            found.insert(0, Allowance(None, own, workload.asked - workload.available))
        return found


def own_limit(workload: Workload) -> int | None:
    """Its own `max_unavailable`, as a count."""
    given = workload.spec.max_unavailable
    return None if given is None else as_count(given, workload.asked)


def _set_share(workload: Workload, share: _Share, asked: int, available: int) -> None:
    for each in share.sums:
        each.asked += asked - share.asked
        each.available += available - share.available
        (each.short.add if available < asked else each.short.discard)(workload)
    share.asked = asked
    share.available = available
