"""The old ends of handovers, by what they keep out and what counts them."""

from collections.abc import Iterator

from placerd.model.expressions import Match, matches
from placerd.state.match_index import MatchIndex
from placerd.state.workloads import Replica, Workload


class OldEnds:
    def __init__(self) -> None:
        self.workloads: dict[Workload, int] = {}  # each with how many it has
        self._avoiding: MatchIndex[set[tuple[str, Replica]]] = MatchIndex()

    def count(self, old_end: Replica, sign: int) -> None:
        workload = old_end.workload
        self.workloads[workload] = total = self.workloads.get(workload, 0) + sign
        if not total:
            del self.workloads[workload]
        for match, topology in {(entry.match, entry.topology) for entry in old_end.template.avoids}:
            if sign > 0:
                self._avoiding.add_to(match, (topology, old_end))
            else:
                self._avoiding.remove_from(match, (topology, old_end))

    def matching(self, match: Match) -> Iterator[Replica]:
        """Few workloads are in a handover at once, so these are searched for."""
        for workload in self.workloads:
            if matches(match, workload.labels):
                yield from workload.old_ends.values()

    def repelling(self, labels: dict[str, str]) -> list[tuple[str, Replica]]:
        """Those with a required `workload-anti` entry that matches, each with its topology."""
        return [pair for pairs in self._avoiding.matching(labels) for pair in pairs]
