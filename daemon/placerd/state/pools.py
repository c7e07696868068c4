"""Which pools a node is in, and which of them let a workload in."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from placerd.model.events.commands import Pool
from placerd.model.patterns import Matcher, glob_matcher, regex_matcher
from placerd.model.policy import Policy, overridden
from placerd.model.spec import Selection
from placerd.state.columns import Coded
from placerd.state.fleet import Fleet
from placerd.state.nodes import Node
from placerd.state.undo import put


class _ByName(NamedTuple):
    """What a pool asks of a node's name. Kept compiled, as pools can outnumber any cache."""

    allowed: frozenset[str] | None
    denied: frozenset[str]
    glob: Matcher | None
    regex: Matcher | None


class Pools:
    def __init__(self) -> None:
        self.by_name: dict[str, Pool] = {}
        self._listed: dict[str, _ByName] = {}
        # The pools that set nodes aside, each under the values of one label that it asks for.
        self._reserving: dict[tuple[str, str], dict[str, Pool]] = {}
        self._by_selector: dict[tuple[str, str] | None, dict[str, Pool]] = {}  # its first label
        self.any_reserves = False

    def put(self, name: str, pool: Pool | None) -> None:
        for label in _asked_for(self.by_name.get(name)):
            del self._reserving[label][name]
            if not self._reserving[label]:
                del self._reserving[label]
        if old := self.by_name.get(name):
            alike = self._by_selector[_first_label(old)]
            del alike[name]
            put(self._by_selector, _first_label(old), alike or None)
        if pool:
            self._by_selector.setdefault(_first_label(pool), {})[name] = pool
        put(self.by_name, name, pool)
        put(self._listed, name, _by_name(pool.selection) if pool else None)
        for label in _asked_for(pool):
            self._reserving.setdefault(label, {})[name] = self.by_name[name]
        self.any_reserves = bool(self._reserving)

    def selects(self, pool: Pool, node: Node) -> bool:
        """Pools pick by heartbeat labels, so that one pool's labels cannot change another."""
        selection, labels = pool.selection, node.description.labels
        allowed, denied, glob, regex = self._listed[pool.name]
        return bool(
            (allowed is None or node.name in allowed)
            and node.name not in denied
            and all(labels.get(key) == value for key, value in selection.selector)
            and (glob is None or glob(node.name))
            and (regex is None or regex(node.name))
        )

    def describe(self, node: Node, policy: Policy) -> None:
        labels = (None, *node.description.labels.items()) if self.by_name else ()
        likely = (pool for label in labels for pool in self._by_selector.get(label, {}).values())
        lay_over(node, (pool for pool in likely if self.selects(pool, node)), policy)

    def admitting(self, labels: dict[str, str]) -> tuple[str, ...]:
        """The names of the pools that set nodes aside for a workload with these labels."""
        if not self._reserving:
            return ()
        found = (
            pool for label in labels.items() for pool in self._reserving.get(label, {}).values()
        )
        return tuple(sorted(pool.name for pool in found if pool.admits(labels)))


def may_select(fleet: Fleet, *pools: Pool | None) -> list[Node]:
    """Some nodes, among which are all that any of these pools selects."""
    found = np.zeros(len(fleet), bool)
    for pool in filter(None, pools):
        if pool.selection.nodes is not None:
            found |= fleet.named(pool.selection.nodes)
        elif label := _first_label(pool):
            found |= _own_label(fleet, label[0]).among(label[1:], fleet.all)
        else:
            return fleet.nodes
    return [fleet.nodes[row] for row in np.flatnonzero(found).tolist()]


def _own_label(fleet: Fleet, key: str) -> Coded:
    return fleet.coded(("own label", key), lambda node: node.description.labels.get(key))


def _first_label(pool: Pool) -> tuple[str, str] | None:
    return next(iter(pool.selection.selector), None)


def lay_over(node: Node, selecting: Iterable[Pool], policy: Policy) -> None:
    """Lay the labels and policy of its pools over a node's own."""
    pools, labels = tuple(sorted(selecting, key=lambda pool: pool.name)), node.description.labels
    if pools:
        labels = labels.copy()
        for pool in pools:
            labels.update(pool.labels)
        policy = overridden(policy, (pool.policy for pool in pools))
    node.describe(labels, pools, policy)


def _by_name(selection: Selection) -> _ByName:
    return _ByName(
        None if selection.nodes is None else frozenset(selection.nodes),
        frozenset(selection.exclude),
        None if selection.pattern is None else glob_matcher(selection.pattern),
        None if selection.regex is None else regex_matcher(selection.regex),
    )


def _asked_for(pool: Pool | None) -> list[tuple[str, str]]:
    if pool is None or not pool.only_for:
        return []
    key = min(pool.only_for)
    return [(key, value) for value in pool.only_for[key]]
