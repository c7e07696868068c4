"""Of some workloads, those that another replica's coming or going could concern."""

from collections.abc import Iterable, Iterator

from placerd.core.changes import Changes
from placerd.model.expressions import Match, match_of
from placerd.model.template import Template
from placerd.state.inventory import Inventory
from placerd.state.match_index import MatchIndex
from placerd.state.neighbours import own_matches
from placerd.state.rules.book import UNTIED
from placerd.state.workloads import Workload


class Entanglements:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self.workloads: dict[Workload, set[Match]] = {}  # each with what its own entries count
        self._by_match: MatchIndex[set[Workload]] = MatchIndex()

    def add(self, workload: Workload) -> None:
        self.discard(workload)
        self.workloads[workload] = own_matches(workload.spec.affinity, workload.spec.spread)
        for match in self.workloads[workload]:
            self._by_match.add_to(match, workload)

    def discard(self, workload: Workload) -> None:
        for match in self.workloads.pop(workload, ()):
            self._by_match.remove_from(match, workload)

    def concerned_by(self, changes: Changes) -> set[Workload]:
        if not self.workloads:
            return set()
        booked = {(r.workload, r.template.key): r for r in (*changes.booked, *changes.freed)}
        return {
            other
            for replica in booked.values()
            for labels in changes.labels_of(replica.workload)
            for other in self.concerned(replica.workload.name, labels, replica.template)
        }

    def concerned(
        self, name: str, labels: dict[str, str], template: Template
    ) -> Iterator[Workload]:
        """Those that count such a replica, that it counts, or that a third counts with it."""
        inventory = self._inventory
        index = inventory.index
        for counting in self._by_match.matching(labels):
            yield from counting
        related: Iterable[Match] = {
            *own_matches(template.affinity, template.spread),
            *(entry.match for entry, _ in index.attracting(labels)),
            *(match_of(selector) for selector, _ in index.spreads.counting(labels)),
        }
        for match in related:
            yield from index.matching(match, self.workloads)
        if inventory.rules.ties(name) is not UNTIED:
            yield from (w for w in self.workloads if inventory.rules.ties(w.name) is not UNTIED)
