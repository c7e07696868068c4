"""Where other replicas are, as one workload's entries count them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from placerd.model.expressions import Match, Spread, matches
from placerd.placement.checks.site import Site
from placerd.state.columns import Array, Rows
from placerd.state.domains import Domains
from placerd.state.workloads import Replica, Workload


class Counts(NamedTuple):
    """The replicas that one affinity or spread entry counts."""

    domains: Domains
    by_domain: Array
    counts_own: bool  # whether a new replica of the workload would be counted too


class Peers:
    """Valid while no node is added, removed or described anew."""

    def __init__(self, site: Site, workload: Workload) -> None:
        self.site = site
        self.fleet = site.fleet
        self.workload = workload
        self.is_staying = False  # it takes nothing from those to come, and its skew is judged later
        self._domains: dict[str, Domains] = {}

    def domains(self, topology: str) -> Domains:
        if topology not in self._domains:
            self._domains[topology] = Domains(self.fleet, topology)
        return self._domains[topology]

    def counts(self, topology: str, match: Match | None = None) -> Counts:
        """The replicas that match or, without a match, the workload's own."""
        domains = self.domains(topology)
        if match is None:
            own = self.site.index.own(self.workload)
            return Counts(domains, own.in_domains(self.fleet, domains), True)
        tally, but = self.site.index.tallies(match)
        by_domain = tally.in_domains(self.fleet, domains, but)
        return Counts(domains, by_domain, matches(match, self.workload.labels))

    def most(self, spread: Spread, by_domain: Array, with_skew: bool = True) -> float:
        """The most replicas that a domain may hold, given how many each holds."""
        most = spread.max or np.inf
        if with_skew and (skew := spread.skew):
            viable = by_domain[self.site.viable(self.workload, self.domains(spread.topology))]
            most = min(most, viable.item(viable.argmin()) + skew) if len(viable) else most
        return most

    def preferred(self, rows: Rows) -> Array | int:
        """The sum of the weights of the preferred workload entries that hold."""
        total: Array | int = 0
        for entry in self.workload.spec.template.peer_affinity:
            if not entry.required:
                domains, by_domain, _ = self.counts(entry.topology, entry.match)
                is_near = by_domain > 0
                is_near[0] = False
                holds = is_near if entry.kind == "workload" else ~is_near
                total = total + domains.to_nodes(holds * entry.weight, rows)
        return total

    def own_in(self, topology: str, rows: Rows) -> Array:
        """How many of the workload's replicas share each row's domain."""
        domains, by_domain, _ = self.counts(topology)
        return domains.to_nodes(by_domain, rows).astype(np.int64, copy=False)


def rows_of(replicas: Sequence[Replica]) -> Array:
    return np.array([replica.node.row for replica in replicas], np.intp)
