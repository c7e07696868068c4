"""Checks 14 to 18 and ranks 5 and 6: all that depends on where other replicas are."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from placerd.model.expressions import Affinity, Match, Spread, matches
from placerd.placement.checks import catalogue as checks
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.fit_cache import FitCache
from placerd.state.columns import Array, Mask, Rows
from placerd.state.domains import Domains, Tally
from placerd.state.nodes import Node
from placerd.state.rules.lookahead import spoken_for
from placerd.state.workloads import Workload


class Counts(NamedTuple):
    """The replicas that one affinity or spread entry counts."""

    domains: Domains
    by_domain: Array
    counts_own: bool  # whether a new replica of the workload would be counted too


class Peers:
    """One workload's view of other replicas. `own` must be told of its replicas' changes."""

    def __init__(
        self, inventory: CachedInventory, workload: Workload, fit: FitCache | None = None
    ) -> None:
        self._inventory, self._fleet = inventory, inventory.fleet
        self.workload, self._fit = workload, fit
        self.ties = inventory.rules.ties(workload.name)
        self._domains: dict[str, Domains] = {}
        self.recount()

    def recount(self) -> None:
        self.own = Tally()
        for replica in self.workload.replicas.values():
            self.own.add(replica.node, 1)

    def domains(self, topology: str) -> Domains:
        if topology not in self._domains:
            self._domains[topology] = Domains(self._fleet, topology)
        return self._domains[topology]

    def counts(self, topology: str, match: Match | None = None) -> Counts:
        """The replicas that match or, without a match, the workload's own."""
        domains = self.domains(topology)
        if match is None:
            return Counts(domains, self.own.in_domains(self._fleet, domains), True)
        tally, but = self._inventory.index.tallies(match)
        by_domain = tally.in_domains(self._fleet, domains, but)
        return Counts(domains, by_domain, matches(match, self.workload.labels))

    def required(self, kind: str) -> list[Affinity]:
        return [e for e in self.workload.spec.peer_affinity if e.required and e.kind == kind]

    def failures(self, rows: Rows, is_staying: bool = False) -> Iterator[tuple[int, Mask]]:
        """Each check that can refuse a node, in order, and the rows that it does.

        A replica that `is_staying` takes nothing from those to come, and its skew is judged later.
        """
        if self.ties.together and (nodes := self._inventory.nodes_of(self.ties.members)):
            yield checks.TOGETHER, ~self._fleet.among(nodes)[rows]
        if self.ties.apart:
            yield checks.APART, self._fleet.named(self._kept_from(is_staying))[rows]
        spec = self.workload.spec
        for entry in spec.peer_affinity and self.required("workload"):
            domains, by_domain, counts_own = self.counts(entry.topology, entry.match)
            refused = by_domain == 0
            if counts_own and refused[1:].all():  # the first replica starts the group
                refused[:] = False
            refused[0] = True
            yield checks.WORKLOAD_AFFINITY, domains.to_nodes(refused, rows)
        if spec.peer_affinity or self._inventory.index.required:
            for repels in self._repelling(rows):
                yield checks.WORKLOAD_ANTI_AFFINITY, repels
        for spread in spec.spread:
            domains, by_domain, counts_own = self.counts(spread.topology, spread.match)
            refused = by_domain > self.most(spread, by_domain, not is_staying) - counts_own
            refused[0] = True
            yield checks.SPREAD, domains.to_nodes(refused, rows)

    def _kept_from(self, is_staying: bool) -> set[str]:
        inventory, name = self._inventory, self.workload.name

        def names_of(workloads: frozenset[str]) -> set[str]:
            return {node.name for node in inventory.nodes_of(workloads)}

        taken = names_of(inventory.rules.rivals(name))
        if is_staying:
            return taken
        return taken | spoken_for(inventory.rules, name, names_of, self._fleet.by_name)

    def _repelling(self, rows: Rows) -> Iterator[Mask]:
        """The rows near replicas that the workload must avoid, or that must avoid it."""
        index, fleet, few_nodes = self._inventory.index, self._fleet, list[Node]()
        counted = [(e.topology, *index.tallies(e.match)) for e in self.required("workload-anti")]
        for kind, topology, holders in index.holders_against(self.workload.labels):
            if kind == "workload-anti":
                counted.append((topology, holders, None))
        for topology, tally, but in counted:
            if topology == "node" and but is None and tally.is_short:
                few_nodes += tally.by_node
            elif tally.by_node:
                domains = self.domains(topology)
                refused = tally.in_domains(fleet, domains, but) > 0
                refused[0] = False
                yield domains.to_nodes(refused, rows)
        if few_nodes:
            yield fleet.among(few_nodes)[rows]

    def most(self, spread: Spread, by_domain: Array, with_skew: bool = True) -> float:
        """The most replicas that a domain may hold, given how many each holds."""
        most = spread.max or np.inf
        if with_skew and (skew := spread.skew):
            fit = self._fit or self._inventory.fit(self.workload)
            viable = by_domain[fit.viable(spread.topology, self.domains(spread.topology))]
            most = min(most, viable.item(viable.argmin()) + skew) if len(viable) else most
        return most

    def preferred(self, rows: Rows) -> Array | int:
        """The sum of the weights of the preferred workload entries that hold."""
        total: Array | int = 0
        for entry in self.workload.spec.peer_affinity:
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
