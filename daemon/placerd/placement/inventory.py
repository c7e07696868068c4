"""The nodes, the workloads and all that binds them. Every change goes through the undo log."""

from collections.abc import Hashable
from functools import reduce
from operator import or_

from placerd.model.events import FilterUse, Pool, Profile, RulePut
from placerd.model.policy import Policy
from placerd.placement.census import Census
from placerd.placement.columns import Recent
from placerd.placement.fleet import Fleet
from placerd.placement.hosts import Host, Node, Reading
from placerd.placement.plugin_views import Reads
from placerd.placement.plugins import Applied, Kind, Plugins, cache_key
from placerd.placement.pools import Pools, lay_over
from placerd.placement.rules.book import RuleBook
from placerd.placement.scope import Scope
from placerd.placement.standings import Standings
from placerd.placement.undo import UndoLog, put
from placerd.placement.workloads import Failures, Replica, Workload


class Inventory:
    def __init__(self, plugins: Plugins) -> None:
        self.log = UndoLog()
        self.now_ms = 0
        self.policy = Policy()
        self.fleet = Fleet()
        self.census = Census()
        self.pools = Pools()
        self.rules = RuleBook()
        self.profiles: dict[str, Profile] = {}
        self.plugins = plugins
        self.workloads: dict[str, Workload] = {}
        self._scopes: Recent[Scope] = Recent(96)
        self._standings: Recent[Standings] = Recent(96)
        self._applied: Recent[Applied] = Recent(96)

    # Changes

    def set_policy(self, policy: Policy) -> None:
        self.log.change("policy", None, self.policy, policy, self._set_policy)

    def add_host(self, name: str, node: Node) -> Host:
        host = Host(name, node)
        self.log.change("host", host, False, True, self._set_known)
        return host

    def remove_host(self, host: Host) -> None:
        self.log.change("host", host, True, False, self._set_known)

    def set_node(self, host: Host, node: Node) -> None:
        if node != host.node:
            self.log.change("node", host, host.node, node, self._set_node)

    def set_reading(self, host: Host, reading: Reading) -> None:
        self.log.change("reading", host, host.reading, reading, self._set_reading)

    def put_pool(self, name: str, pool: Pool | None) -> None:
        self.log.change("pools", name, self.pools.by_name.get(name), pool, self._set_pool)

    def put_rule(self, name: str, rule: RulePut | None) -> None:
        self.log.change("rules", name, self.rules.stored.get(name), rule, self._set_rule)

    def put_profile(self, name: str, profile: Profile | None) -> None:
        self.log.change("profiles", name, self.profiles.get(name), profile, self._set_profile)

    def put_workload(self, name: str, workload: Workload | None) -> None:
        """Put `workload`, which has no replicas yet, in place of any other of that name."""
        old = self.workloads.get(name)
        if old is not None:
            for replica in (*old.replicas.values(), *old.leaving.values()):
                self.unbook(replica)
        self.log.change("workloads", name, old, workload, self._set_workload)

    def set_generation(self, workload: Workload, generation: int) -> None:
        self.log.change("workload", workload, workload.generation, generation, _set_generation)

    def set_failures(self, workload: Workload, failures: Failures) -> None:
        self.log.change("workload", workload, workload.failures, failures, _set_failures)

    def book(self, replica: Replica) -> None:
        self.log.change("booking", replica, False, True, self._set_booked)

    def unbook(self, replica: Replica) -> None:
        self.log.change("booking", replica, True, False, self._set_booked)

    def _set_policy(self, _: None, policy: Policy) -> None:
        self.policy = policy
        for host in self.fleet.hosts:
            lay_over(host, host.pools, policy)
            self.fleet.redescribe(host)

    def _set_known(self, host: Host, is_known: bool) -> None:
        if is_known:
            self.pools.describe(host, self.policy)
            self.fleet.add(host)
        else:
            self.fleet.remove(host)

    def _set_node(self, host: Host, node: Node) -> None:
        host.node = node
        self.pools.describe(host, self.policy)
        self.fleet.redescribe(host)

    def _set_reading(self, host: Host, reading: Reading) -> None:
        old, unwritten = host.reading, host.unwritten_disk
        host.take_reading(reading)
        if unwritten != host.unwritten_disk or reading.differs_from(old):
            self.fleet.remeasure(host)

    def _set_pool(self, name: str, pool: Pool | None) -> None:
        self.pools.put(name, pool)
        for host in self.fleet.hosts:
            others = [member for member in host.pools if member.name != name]
            joined = [pool] if pool and self.pools.selects(pool, host) else []
            if joined or len(others) < len(host.pools):
                lay_over(host, others + joined, self.policy)
                self.fleet.redescribe(host)
        self._scopes.clear()

    def _set_rule(self, name: str, rule: RulePut | None) -> None:
        self.rules.put(name, rule)
        self._scopes.clear()

    def _set_profile(self, name: str, profile: Profile | None) -> None:
        put(self.profiles, name, profile)

    def _set_workload(self, name: str, workload: Workload | None) -> None:
        if old := self.workloads.get(name):
            self.census.strike(old)
        put(self.workloads, name, workload)
        if workload:
            self.census.enrol(workload)

    def _set_booked(self, replica: Replica, is_booked: bool) -> None:
        workload, sign = replica.workload, 1 if is_booked else -1
        held = workload.leaving if replica.is_leaving else workload.replicas
        put(held, replica.number, replica if is_booked else None)
        self.fleet.count(replica, sign)
        if not replica.is_leaving:
            self.census.count(replica, sign)

    # What a workload sees of the fleet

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

    def standings(self, workload: Workload) -> Standings:
        spec, scope = workload.spec, self.scope(workload)
        filters = self.filters(workload) if self.profiles else []
        key = (scope, spec.needs, spec.exact, *filters)
        return self._standings.get(key) or self._standings.add(
            key, Standings(self.fleet, scope, spec.needs, spec.exact, filters)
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

    def hosts_of(self, names: frozenset[str]) -> set[Host]:
        """The nodes that hold a replica of any of these workloads."""
        placed = (workload for name in names if (workload := self.workloads.get(name)))
        return {replica.host for workload in placed for replica in workload.replicas.values()}


def _set_generation(workload: Workload, generation: int) -> None:
    workload.generation = generation


def _set_failures(workload: Workload, failures: Failures) -> None:
    workload.failures = failures
