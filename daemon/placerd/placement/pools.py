"""Which pools a node is in, and which of them let a workload in."""

from placerd.model.events import Pool
from placerd.model.patterns import glob_matcher, regex_matcher
from placerd.model.policy import Policy, overridden
from placerd.model.spec import Selection
from placerd.placement.hosts import Host
from placerd.placement.undo import put


class Pools:
    def __init__(self) -> None:
        self.by_name: dict[str, Pool] = {}
        self._listed: dict[str, tuple[frozenset[str] | None, frozenset[str]]] = {}
        # The pools that set nodes aside, each under the values of one label that it asks for.
        self._reserving: dict[tuple[str, str], dict[str, Pool]] = {}

    @property
    def any_reserves(self) -> bool:
        return bool(self._reserving)

    def put(self, name: str, pool: Pool | None) -> None:
        for label in _asked_for(self.by_name.get(name)):
            del self._reserving[label][name]
            if not self._reserving[label]:
                del self._reserving[label]
        put(self.by_name, name, pool)
        put(self._listed, name, _lists(pool.selection) if pool else None)
        for label in _asked_for(pool):
            self._reserving.setdefault(label, {})[name] = self.by_name[name]

    def selects(self, pool: Pool, host: Host) -> bool:
        """Pools pick by heartbeat labels, so that one pool's labels cannot change another."""
        selection, labels = pool.selection, host.node.labels
        allowed, denied = self._listed[pool.name]
        return bool(
            (allowed is None or host.name in allowed)
            and host.name not in denied
            and all(labels.get(key) == value for key, value in selection.selector)
            and (selection.pattern is None or glob_matcher(selection.pattern)(host.name))
            and (selection.regex is None or regex_matcher(selection.regex)(host.name))
        )

    def describe(self, host: Host, policy: Policy) -> None:
        """Lay the labels and policy of its pools over a node's own."""
        selecting = (pool for pool in self.by_name.values() if self.selects(pool, host))
        pools = tuple(sorted(selecting, key=lambda pool: pool.name))
        labels = host.node.labels
        for pool in pools:
            labels = labels | pool.labels
        if pools:
            policy = overridden(policy, (pool.policy for pool in pools))
        host.describe(labels, pools, policy)

    def admitting(self, labels: dict[str, str]) -> tuple[str, ...]:
        """The names of the pools that set nodes aside for a workload with these labels."""
        if not self._reserving:
            return ()
        found = (
            pool for label in labels.items() for pool in self._reserving.get(label, {}).values()
        )
        return tuple(sorted(pool.name for pool in found if pool.admits(labels)))


def _lists(selection: Selection) -> tuple[frozenset[str] | None, frozenset[str]]:
    allowed = None if selection.nodes is None else frozenset(selection.nodes)
    return allowed, frozenset(selection.exclude)


def _asked_for(pool: Pool | None) -> list[tuple[str, str]]:
    if pool is None or not pool.only_for:
        return []
    key = min(pool.only_for)
    return [(key, value) for value in pool.only_for[key]]
