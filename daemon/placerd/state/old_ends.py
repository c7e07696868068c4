"""The old ends of handovers, by what they keep out and what counts them."""

from collections.abc import Iterator

from placerd.model.expressions import Match, matches
from placerd.state.workloads import Replica, Workload


class OldEnds:
    """Few workloads are in a handover at once, so they are searched rather than indexed."""

    def __init__(self) -> None:
        self.workloads: dict[Workload, int] = {}  # each with how many it has

    def count(self, old_end: Replica, sign: int) -> None:
        workload = old_end.workload
        self.workloads[workload] = total = self.workloads.get(workload, 0) + sign
        if not total:
            del self.workloads[workload]

    def matching(self, match: Match) -> Iterator[Replica]:
        for workload in self.workloads:
            if matches(match, workload.labels):
                yield from workload.old_ends.values()

    def repelling(self, labels: dict[str, str]) -> Iterator[tuple[str, Replica]]:
        """Those with a required `workload-anti` entry that matches, each with its topology."""
        for workload in self.workloads:
            for entry in workload.spec.template.avoids:
                if matches(entry.match, labels):
                    yield from ((entry.topology, end) for end in workload.old_ends.values())
