"""The scope checks, and the ranks that depend only on how a node is described."""

import numpy as np

from placerd.model.events.commands import Rule
from placerd.model.expressions import Affinity
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.check import STEADY
from placerd.placement.checks.selection import (
    SCOPE_CHECKS,
    by_reserving_pools,
    entry_holds,
    readings_if_measured,
)
from placerd.placement.checks.site import Site
from placerd.state.columns import Array, Derived, Mask, Rows
from placerd.state.domains import Domains
from placerd.state.nodes import Node
from placerd.state.workloads import Workload

_FEW_NODES = 5


class Scope(Derived):
    """The nodes that one kind of workload may use, whatever is booked on them."""

    def __init__(self, site: Site, workload: Workload) -> None:
        self._fleet = fleet = site.fleet
        self._checks = checks.asked(SCOPE_CHECKS, site, workload)
        self._preferred = preferred_entries(workload)
        self._node_rules = site.rules.ties(workload.name).node_rules
        self._open_domains: dict[str, tuple[int, frozenset[str]]] = {}
        self.inputs = checks.inputs_of(self._checks) | readings_if_measured(self._preferred)
        self.has_priority = bool(self._node_rules)
        self.has_set_aside = bool(site.pools.admitting(workload.labels))
        self.has_preferred = bool(self._preferred)
        is_steady = self.inputs <= STEADY
        super().__init__(fleet.nodes, fleet.described if is_steady else fleet.changed)

    @property
    def failed(self) -> Array:
        """The set of checks that each node fails, as bits."""
        return self.refresh()[0]

    @property
    def first_failed(self) -> Array:
        return self.refresh()[1]

    @property
    def priority(self) -> Array:
        """Higher for a higher tier of the node rule, and 0 for an unlisted node."""
        return self.refresh()[2]

    @property
    def set_aside(self) -> Array:
        return self.refresh()[3]

    @property
    def preferred(self) -> Array:
        """The sum of the weights of the preferred node entries that hold."""
        return self.refresh()[4]

    def compute(self, rows: Rows) -> tuple[Array, ...]:
        fleet = self._fleet
        size = len(fleet.load[rows])
        failed = np.zeros(size, np.uint16)
        for check, what in self._checks:
            failed |= check.refuses(fleet, what, rows) * np.uint16(checks.bit(checks.CODES[check]))
        priority = np.zeros(size, np.int32)
        for rule in self._node_rules:
            priority += self._tiers(rule)[rows]
        preferred = np.zeros(size, np.int32)
        for entry in self._preferred:
            preferred += entry_holds(fleet, entry, rows) * entry.weight
        set_aside = np.zeros(size, bool)
        if self.has_set_aside:
            set_aside = by_reserving_pools(fleet, bool, rows)
        return failed, checks.FIRST_IN_SET.take(failed), priority, set_aside, preferred

    def _tiers(self, rule: Rule) -> Array:
        tier_of = {value: tier for tier, value in enumerate(sorted(set(rule.nodes.values())), 1)}
        tiers = np.zeros(len(self._fleet), np.int32)
        for name, priority in rule.nodes.items():
            if node := self._fleet.by_name.get(name):
                tiers[node.row] = tier_of[priority]
        return tiers

    @property
    def selected(self) -> Mask:
        """The nodes that are in scope, their being cordoned or offline aside."""
        nodes: Mask = self.failed & ~np.uint16(checks.CLOSED_BITS) == 0
        return nodes

    def selects(self, node: Node) -> bool:
        return not self.failed.item(node.row) & ~checks.CLOSED_BITS

    def open_domains(self, topology: str) -> frozenset[str]:
        """The labelled domains that have a node in scope; of nodes, a few."""
        if topology == "node":
            rows = np.flatnonzero(self.failed == 0)
            first = rows[self._fleet.name_order()[rows].argsort()[:_FEW_NODES]]
            return frozenset(node.name for node in self.nodes(first))
        position, names = self._open_domains.get(topology, (-1, frozenset()))
        if position != self.log.position:
            domains = Domains(self._fleet, topology)
            numbers = np.flatnonzero(domains.sums(self.failed == 0)).tolist()
            names = frozenset(name for n in numbers if (name := domains.names[n]) is not None)
            self._open_domains[topology] = self.log.position, names
        return names


def preferred_entries(workload: Workload) -> tuple[Affinity, ...]:
    return tuple([entry for entry in workload.spec.template.node_affinity if not entry.required])
