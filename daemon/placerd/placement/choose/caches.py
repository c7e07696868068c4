"""What each kind of workload sees of the fleet, cached."""

from collections.abc import Hashable
from functools import reduce
from operator import or_
from typing import Any

from placerd.model.events.commands import FilterUse
from placerd.placement.choose.fit_cache import FitCache
from placerd.placement.choose.scope import Scope
from placerd.placement.plugin_views import Reads
from placerd.placement.plugins import Applied, Kind, Plugins, cache_key
from placerd.state.columns import Recent
from placerd.state.inventory import Inventory
from placerd.state.workloads import Workload


class CachedInventory(Inventory):
    def __init__(self, plugins: Plugins) -> None:
        super().__init__()
        self.plugins = plugins
        self._scopes: Recent[Scope] = Recent(96)
        self._fit: Recent[FitCache] = Recent(96)
        self._applied: Recent[Applied] = Recent(96)

    def _set_setting(self, key: tuple[type, str], command: Any) -> None:
        super()._set_setting(key, command)
        self._scopes.clear()  # a key holds only a setting's name

    def scope_key(self, workload: Workload) -> Hashable:
        """Equal for workloads to which checks 1 to 9 are the same."""
        pools = self.pools.admitting(workload.labels)
        return workload.spec.scope_key, pools, self.rules.ties(workload.name).node_rule_names

    def scope(self, workload: Workload) -> Scope:
        key = self.scope_key(workload)
        return self._scopes.get(key) or self._scopes.add(key, self._new_scope(workload))

    def _new_scope(self, workload: Workload) -> Scope:
        spec, pools = workload.spec, None
        if self.pools.any_reserves:
            pools = tuple(
                self.pools.by_name[name] for name in self.pools.admitting(workload.labels)
            )
        node_rules = self.rules.ties(workload.name).node_rules
        return Scope(self.fleet, spec, spec.node_affinity, pools, node_rules)

    def fit(self, workload: Workload) -> FitCache:
        spec, scope = workload.spec, self.scope(workload)
        filters = self.filters(workload) if self.profiles else []
        key = (scope, spec.needs, spec.exact, *filters)
        return self._fit.get(key) or self._fit.add(
            key, FitCache(self.fleet, scope, spec.needs, spec.exact, filters)
        )

    def filters(self, workload: Workload) -> list[Applied]:
        return [self._apply("filter", use, workload) for use in self._uses(workload.spec.profile)]

    def filters_read(self, profile: str) -> Reads:
        reads = (self.plugins.reads(use.name) for use in self._uses(profile))
        return reduce(or_, reads, Reads.NOTHING_ELSE)

    def _uses(self, profile: str) -> list[FilterUse]:
        names = [name for name in dict.fromkeys(("default", profile)) if name in self.profiles]
        return [use for name in names for use in self.profiles[name].filters]

    def weighers(self, workload: Workload) -> list[tuple[float, Applied]]:
        profile = self.profiles.get(workload.spec.profile) or self.profiles.get("default")
        uses = profile.weighers if profile else ()
        return [(use.multiplier, self._apply("weigher", use, workload)) for use in uses]

    def _apply(self, kind: Kind, use: FilterUse, workload: Workload) -> Applied:
        plugin = self.plugins.find(kind, use.name)
        return self._applied.obtain(
            cache_key(plugin, use, workload),
            lambda: Applied(self.fleet, plugin, use, workload, self.plugins.watch),
        )
