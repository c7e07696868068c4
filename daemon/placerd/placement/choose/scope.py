"""Checks 1 to 9, and the ranks that depend only on how a node is described."""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import and_, or_

import numpy as np

from placerd.model.events.commands import Pool, Rule
from placerd.model.expressions import Affinity, Expression
from placerd.model.patterns import glob_matcher, regex_matcher
from placerd.model.spec import Selection
from placerd.placement.checks import catalogue as checks
from placerd.state.columns import Array, Derived, Mask, Rows
from placerd.state.domains import Domains
from placerd.state.fleet import Fleet
from placerd.state.nodes import Node

_FEW_NODES = 5


class Scope(Derived):
    """The nodes that one kind of workload may use, whatever is booked on them.

    `pools` are those that set nodes aside for it, or None if no pool sets any aside.
    """

    def __init__(
        self,
        fleet: Fleet,
        selection: Selection,
        affinity: tuple[Affinity, ...] = (),
        pools: tuple[Pool, ...] | None = None,
        node_rules: tuple[Rule, ...] = (),
    ) -> None:
        is_measured = any(test.is_measured for entry in affinity for test in entry.match)
        super().__init__(fleet.nodes, fleet.changed if is_measured else fleet.described)
        self._fleet = fleet
        self._selection = selection
        self._required = [entry for entry in affinity if entry.required]
        self._preferred = [entry for entry in affinity if not entry.required]
        self._pools = pools
        self._node_rules = node_rules
        self._open_domains: dict[str, tuple[int, frozenset[str]]] = {}
        self.has_priority = bool(node_rules)
        self.has_set_aside = bool(pools)
        self.has_preferred = bool(self._preferred)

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
        failed = self._fleet.cordoned[rows] * np.uint16(checks.bit(checks.CORDONED))
        failed |= self._fleet.offline[rows] * np.uint16(checks.bit(checks.OFFLINE))
        for check, passes in self._passes(rows):
            failed |= ~passes * np.uint16(checks.bit(check))
        priority, preferred = np.zeros(len(failed), np.int32), np.zeros(len(failed), np.int32)
        for rule in self._node_rules:
            priority += self._tiers(rule)[rows]
        for entry in self._preferred:
            preferred += self._entry_holds(entry, rows) * entry.weight
        set_aside = self._by_pools(bool, rows) if self._pools else np.zeros(len(failed), bool)
        return failed, checks.FIRST_IN_SET.take(failed), priority, set_aside, preferred

    def _passes(self, rows: Rows) -> Iterator[tuple[int, Mask]]:
        fleet, selection = self._fleet, self._selection
        if selection.exclude:
            yield checks.EXCLUDED, ~fleet.named(selection.exclude)[rows]
        if selection.nodes is not None:
            yield checks.NODES, fleet.named(selection.nodes)[rows]
        if (glob := selection.pattern) is not None:
            yield checks.PATTERN, fleet.name_passes(("glob", glob), glob_matcher(glob), rows)
        if (regex := selection.regex) is not None:
            yield checks.PATTERN, fleet.name_passes(("regex", regex), regex_matcher(regex), rows)
        for key, value in selection.selector:
            yield checks.SELECTOR, fleet.label(key).among([value], rows)
        if self._required:
            alternatives = (self._entry_holds(entry, rows) for entry in self._required)
            yield checks.NODE_AFFINITY, reduce(or_, alternatives)
        if self._pools is not None:
            yield checks.POOL, self._pools_allow(self._pools, rows)
        for rule in self._node_rules:
            if rule.strict:
                yield checks.NODE_RULE, fleet.named(rule.nodes)[rows]

    def _entry_holds(self, entry: Affinity, rows: Rows) -> Mask:
        return reduce(and_, (self._holds(test, rows) for test in entry.match))

    def _holds(self, test: Expression, rows: Rows) -> Mask:
        path = test.field
        if path is None:
            values = self._fleet.label(test.key or "")
        else:
            values = self._fleet.coded(("field", path), lambda h: h.field(path), test.is_measured)
        if path in (None, "node") and test.op in ("In", "NotIn"):  # strings: no need to try each
            return values.among(test.values, rows) ^ test.is_negative
        return values.where(test.test, rows)

    def _pools_allow(self, pools: tuple[Pool, ...], rows: Rows) -> Mask:
        admitting = {pool.name for pool in pools}
        confining = {pool.name for pool in pools if pool.confine}

        def allow(reserving: list[str]) -> bool:
            is_confined_elsewhere = confining and confining.isdisjoint(reserving)
            return admitting.issuperset(reserving) and not is_confined_elsewhere

        return self._by_pools(allow, rows)

    def _by_pools(self, test: Callable[[list[str]], bool], rows: Rows) -> Mask:
        reserving = self._fleet.coded("reserving pools", _reserving_pools)
        return reserving.where(lambda names: test(names or []), rows)

    def _tiers(self, rule: Rule) -> Array:
        tier_of = {value: tier for tier, value in enumerate(sorted(set(rule.nodes.values())), 1)}
        tiers = np.zeros(len(self._fleet), np.int32)
        for name, priority in rule.nodes.items():
            if node := self._fleet.by_name.get(name):
                tiers[node.row] = tier_of[priority]
        return tiers

    def selects(self, node: Node) -> bool:
        """Whether the node passes checks 1 to 9, its being cordoned or offline aside."""
        return not self.failed.item(node.row) & ~checks.CLOSED_BITS

    def open_domains(self, topology: str) -> frozenset[str]:
        """The labelled domains that have a node which passes checks 1 to 9; of nodes, a few."""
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


def _reserving_pools(node: Node) -> list[str] | None:
    return [pool.name for pool in node.pools if pool.only_for] or None
