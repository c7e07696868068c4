"""What each kind of workload sees of the fleet, cached."""

from collections.abc import Hashable
from typing import Any

from placerd.model.events.commands import FilterUse, Quota
from placerd.model.template import Template
from placerd.model.values import encoded
from placerd.placement.applied import Applied, Kind, cache_key
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.check import Inputs
from placerd.placement.checks.peers import PEER_CHECKS
from placerd.placement.checks.selection import (
    SCOPE_CHECKS,
)
from placerd.placement.checks.site import Site
from placerd.placement.choose.fit_cache import FitCache
from placerd.placement.choose.scope import Scope
from placerd.placement.plugins import Plugins
from placerd.placement.tight.rises import Rises, ask_of
from placerd.state.cards import Holding, Want
from placerd.state.columns import Derived, Mask, Recent
from placerd.state.domains import Domains
from placerd.state.nodes import Node
from placerd.state.quotas import Account
from placerd.state.workloads import Workload

_SCOPE_BY_TEMPLATE = [check.asks for check in SCOPE_CHECKS if check.follows_template]
_SCOPE_BY_WORKLOAD = [check.asks for check in SCOPE_CHECKS if not check.follows_template]
_FIT_BY_TEMPLATE = [check.asks for check in checks.FIT_CHECKS if check.follows_template]
_FIT_BY_WORKLOAD = _SCOPE_BY_WORKLOAD + [
    c.asks for c in checks.FIT_CHECKS if not c.follows_template
]


class CachedInventory(Site):
    def __init__(self, plugins: Plugins) -> None:
        super().__init__()
        self.plugins = plugins
        self.settings_changed = 0
        self._scopes: Recent[Scope] = Recent(96)
        self._fits: Recent[FitCache] = Recent(96)
        self._applied: Recent[Applied] = Recent(96)
        self.of_victims: Recent[Derived] = Recent(96)
        self.priced_borrowers: set[Account] = set()  # as `of_victims` has them
        self.rises = Rises(self.fleet, self.demand)

    @property
    def ranks_tightly(self) -> bool:
        """Until a GPU has been asked for, `tight` is `pack`."""
        return bool(self.demand.mix.shapes) and self.fleet.traits().is_tight

    def pick_cards(self, node: Node, template: Template, want: Want) -> Holding | None:
        """Those that a replica would get on arriving."""
        if node.cards is None:
            return None
        is_tight = node.policy.strategy == "tight" and self.ranks_tightly
        best = self.rises.pick(ask_of(template, want), node) if is_tight else None
        return best or node.cards.pick(want)

    def _set_setting(self, key: tuple[type, str], command: Any) -> None:
        super()._set_setting(key, command)
        self.settings_changed += 1
        self._scopes.clear()  # a key may hold only a setting's name
        self._fits.clear()
        if key[0] is Quota:  # workloads may have other tenants now
            self.of_victims.clear()

    def _shared_key(self, workload: Workload) -> bytes:
        """What the workload's constraints add to the key of its scope."""
        constraints = workload.spec.template.constraints
        if not constraints.scope_key:
            asked = [asks(self, workload) for asks in _SCOPE_BY_TEMPLATE]
            constraints.scope_key = encoded([asked, constraints.node_affinity])  # which also ranks
        return constraints.scope_key

    def scope_key(self, workload: Workload) -> Hashable:
        """Equal for workloads that have the same scope."""
        asked = [asks(self, workload) for asks in _SCOPE_BY_WORKLOAD]
        return self._shared_key(workload), self.rules.ties(workload.name).node_rule_names, *asked

    def fit_key(self, workload: Workload) -> Hashable:
        """Equal for workloads whose replicas would fit on the same nodes."""
        template = workload.spec.template
        if template.fit_key is None:
            asked = [asks(self, workload) for asks in _FIT_BY_TEMPLATE]
            template.fit_key = self._shared_key(workload), *asked
        key = [template.fit_key, self.rules.ties(workload.name).node_rule_names]
        for asks in _FIT_BY_WORKLOAD:
            key.append(asks(self, workload))
        return tuple(key)

    def scope(self, workload: Workload) -> Scope:
        key = self.scope_key(workload)
        return self._scopes.get(key) or self._scopes.add(key, Scope(self, workload))

    def fit(self, workload: Workload) -> FitCache:
        key = self.fit_key(workload)
        return self._fits.get(key) or self._fits.add(
            key, FitCache(self, self.scope(workload), workload)
        )

    def inputs(self, workload: Workload) -> Inputs:
        """All that the checks read for this workload."""
        of_peers = checks.asked(PEER_CHECKS, self, workload)
        inputs = self.fit(workload).inputs
        return inputs | checks.inputs_of(of_peers) if of_peers else inputs

    def viable(self, workload: Workload, domains: Domains) -> Mask:
        return self.fit(workload).viable(domains)

    def filters(self, workload: Workload) -> tuple[Applied, ...]:
        uses = self._uses(workload.spec.profile)
        return tuple([self._apply("filter", use, workload) for use in uses])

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
