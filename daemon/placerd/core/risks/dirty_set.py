"""From what changed to the subjects whose risks may have changed with it."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence

from placerd.core.changes import Changes
from placerd.core.risks.kinds.nodes import OF_NODE
from placerd.core.risks.kinds.workloads import OF_WORKLOAD
from placerd.core.risks.watchers import Watchers
from placerd.core.state import State
from placerd.model.events.commands import Pool, Quota
from placerd.model.policy import Policy
from placerd.model.values import LabelPairs
from placerd.state.neighbours import bound_near
from placerd.state.nodes import Node
from placerd.state.pools import may_select
from placerd.state.rules.book import UNTIED, is_between_workloads, is_together
from placerd.state.spread_index import Alike
from placerd.state.workloads import Replica, Workload

_MOST_VIEWS = 1024
_SPARE_NEWCOMERS = all(rule.spares_newcomers for rules in (OF_WORKLOAD, OF_NODE) for rule in rules)


def conflicting_rules(state: State) -> set[str]:
    """All whose risk is firing, and any that only shares its name with such a subject."""
    return state.rules.stored.keys() & state.firing.keys()


class DirtySet:
    """Each set holds the names still to be looked at. The assessor empties them."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.nodes: set[str] = set()
        self.zones: set[str] = set()
        self.rules: set[str] = set()
        self.quotas: set[str] = set(state.quotas.stored)
        self.workloads: set[str] = set(state.waits)
        self.sweep: list[str] = []  # more workloads, when it may be any of them
        self.is_cell = False
        self.is_survey_due = False
        self.zone_members: dict[str, set[Node]] = {}
        self._labels: dict[Node, tuple[dict[str, str], str | None]] = {}  # and zone, as last seen
        self._residences: dict[Node, bool] = {}  # whether the node's labels changed too
        self._watchers = Watchers(state, (w for rule in OF_WORKLOAD for w in rule.watches))
        self._measured: set[str] = set()
        self._untracked: set[str] = set()  # sound newcomers that would have watched the fleet
        self._sees_all: dict[Hashable, bool] = {}  # by scope, size and topology; see _skews_none
        self._mark_all()
        self.add_subjects(state.firing)  # which may be gone
        self.rules.update(state.rules.stored)

    def add_subjects(self, names: Collection[str]) -> None:
        """Look at whatever has one of these names."""
        state = self._state
        self.workloads.update(names)
        for dirty, known in (
            (self.nodes, state.fleet.by_name),
            (self.zones, self.zone_members),
            (self.rules, state.rules.stored),
            (self.quotas, state.quotas.stored),
        ):
            dirty.update([name for name in names if name in known or name in state.firing])
        self.is_cell |= state.name in names

    def _mark_all(self) -> None:
        for node in self._state.fleet.nodes:
            self._redescribed(node)
        self._residences.clear()
        self.sweep = sorted(self._state.workloads, reverse=True)  # taken from the end
        self.is_cell = self.is_survey_due = True

    def notice(self, changes: Changes) -> None:
        sound = self._sound(changes)
        self._notice_quotas()
        self.workloads.update(changes.workloads.keys() - sound)
        self._notice_bookings(changes, sound)
        self.workloads.update(self._watchers.entangled_with(changes))
        if changes.workloads or changes.nodes or changes.settings:
            self.is_survey_due = True
        if changes.nodes:
            self._notice_nodes(changes.nodes)
        if changes.readings:
            self._notice_readings(changes)
        if changes.settings:
            self._notice_settings(changes)

    def _notice_quotas(self) -> None:
        state = self._state
        touched = state.quotas.touched
        self.quotas.update(a.name for a in touched if a.name in state.firing or a.over_limit())
        touched.clear()

    def _notice_bookings(self, changes: Changes, sound: set[str]) -> None:
        index = self._state.index
        booked = [replica for replica in changes.booked if replica.workload.name not in sound]
        replicas = booked + changes.freed
        self.nodes.update([replica.node.name for replica in replicas])
        self.is_cell |= any(replica.node.description.cordoned for replica in replicas)
        if (
            index.following
            or index.avoiding
            or index.spreads.by_selector
            or self._state.rules.stored
        ):
            self._mark_peers(replicas, changes.labels_of)
        if changes.booked or changes.freed:
            self._watchers.room_changed()

    def _notice_settings(self, changes: Changes) -> None:
        state = self._state
        self._fleet_changed()
        for pool in (
            *changes.pools,
            *filter(None, map(state.pools.by_name.get, changes.pool_names)),
        ):
            self._notice_pool(pool)
        if Quota in changes.settings:
            self.quotas.update(changes.quota_names)
            self.workloads.update(state.waits, state.firing.keys() & state.workloads.keys())
        if Policy in changes.settings:
            self.nodes.update(state.fleet.by_name)
            self.is_cell = True
        for name, old in changes.rules.items():
            new = state.rules.stored.get(name)
            both = [*filter(None, (old, new.rule if new else None))]
            named = [workload for rule in both for workload in rule.workloads]
            # A group's members inherit each other's rivals, whose breaches change with them.
            is_group = any(map(is_together, both))
            self.workloads.update(
                state.rules.reach(named, is_between_workloads if is_group else is_together)[0]
            )
            self.rules.update([name], conflicting_rules(state))

    def _notice_pool(self, pool: Pool) -> None:
        """One that was there, or is now."""
        state = self._state
        for node in may_select(state.fleet, pool):
            self._redescribed(node)
        self.is_cell = True
        if pool.only_for:
            key = min(pool.only_for)
            by_value = state.index.by_value(key)
            self.workloads.update(w.name for v in pool.only_for[key] for w in by_value.get(v, ()))

    def _sound(self, changes: Changes) -> set[str]:
        """New workloads whose one replica has just passed every check, and so changes no risk.

        Most requests are such. Whatever harms one later is a change of its own.
        """
        unmoved = changes.created.difference([replica.workload.name for replica in changes.freed])
        newcomers = [replica for replica in changes.booked if replica.workload.name in unmoved]
        return set(self._sound_among(newcomers, bool(changes.nodes or changes.settings)))

    def pass_over(self, newcomers: Sequence[Replica]) -> bool:
        """Notice that these have come, if all are sound. Their changes need then not be read."""
        if self._watchers.has_entangled or len(self._sound_among(newcomers)) < len(newcomers):
            return False
        self._notice_quotas()
        self._watchers.room_changed()
        self.is_survey_due = True
        return True

    def _sound_among(self, newcomers: Iterable[Replica], has_changed: bool = False) -> list[str]:
        """`has_changed` says that the nodes or settings may have, since they were placed."""
        state = self._state
        if state.index.following or not _SPARE_NEWCOMERS:  # a newcomer can mend another's breach
            return []
        sound = []
        rules, spreads = state.rules, state.index.spreads
        for replica in newcomers:
            workload = replica.workload
            template = replica.template
            if (
                workload.spec.replicas == 1
                and not (replica.pinned or template.exact or template.node_affinity)
                and replica.node.reading.running is None
                and (not rules.stored or rules.ties(workload.name) is UNTIED)
                and (not spreads.by_selector or self._skews_none(workload, has_changed))
            ):
                sound.append(workload.name)
                if template.spread:
                    self._untracked.add(workload.name)
        return sound

    def _skews_none(self, workload: Workload, has_changed: bool) -> bool:
        """Having passed its own spreads it passes others just like them, unless it has no node in
        a domain that they count as the emptiest."""
        state = self._state
        if not state.index.spreads.counts_only_as_it_does(workload):
            return False
        spec = workload.spec
        for spread in spec.spread:
            if has_changed or state.pools.any_reserves:
                return False
            scope = spec.selector if spec.is_usual else spec.template.constraints.key
            key = scope, spec.needs, spread.topology
            if (sees_all := self._sees_all.get(key)) is None:
                fleet = state.fleet
                domains = state.domains(spread.topology)
                is_open = domains.sums(~(fleet.cordoned | fleet.offline)[fleet.all]) > 0
                sees_all = bool((is_open == state.viable(workload, domains))[1:].all())
                if len(self._sees_all) > _MOST_VIEWS:
                    self._sees_all.clear()
                self._sees_all[key] = sees_all
            if not sees_all:
                return False
        return True

    def _fleet_changed(self) -> None:
        self._watchers.nodes_changed()
        self._sees_all.clear()
        self.workloads |= self._untracked
        self._untracked.clear()

    def _notice_nodes(self, nodes: Iterable[Node]) -> None:
        state = self._state
        for node in nodes:
            if node.row < 0:
                self.rules.update(state.rules.stored)
            elif node not in self._labels:  # a new node can only end a conflict
                self.rules.update(conflicting_rules(state))
            self._redescribed(node)
        self.is_cell = True
        self._fleet_changed()

    def _redescribed(self, node: Node) -> None:
        labels, zone = self._labels.pop(node, (None, None))
        if zone is not None:
            self.zones.add(zone)
            self.zone_members[zone].remove(node)
            if not self.zone_members[zone]:
                del self.zone_members[zone]
        self.nodes.add(node.name)
        if node.row >= 0:
            self._labels[node] = node.labels, node.zone
            self._residences[node] = self._residences.get(node, False) or labels != node.labels
            if node.zone is not None:
                self.zones.add(node.zone)
                self.zone_members.setdefault(node.zone, set()).add(node)

    def _notice_readings(self, changes: Changes) -> None:
        firing = self._state.firing
        overdrawn = self._state.fleet.disk.overdrawn
        for node, old in changes.readings.items():
            is_remeasured = old.differs_from(new := node.reading)
            if is_remeasured or (old.disk_free is not None and "disk" in node.used):
                if old.running != new.running or node in overdrawn or node.name in firing:
                    self.nodes.add(node.name)
                self.is_survey_due |= old.disk_free is not None or new.disk_free is not None
            if is_remeasured and self._measured:
                self.workloads.update(
                    self._measured & {r.workload.name for r in self._state.fleet.replicas_on[node]}
                )
            if is_remeasured and (self._measured or self._state.profiles):
                self.is_survey_due = True
        if self._measured:
            self._fleet_changed()
        self._watchers.room_changed()

    def _mark_peers(
        self,
        replicas: Iterable[Replica],
        labels_of: Callable[[Workload], list[dict[str, str]]],
        is_anywhere: bool = False,
    ) -> None:
        """The workloads whose rules, required affinity or spread concern these replicas."""
        state = self._state
        nodes_of: dict[Workload, set[Node]] = {}
        for replica in replicas:
            nodes_of.setdefault(replica.workload, set()).add(replica.node)
        counting: dict[LabelPairs, dict[Hashable, Alike]] = {}
        for workload, nodes in nodes_of.items():
            for labels in labels_of(workload):
                bound = [*bound_near(state, workload.name, labels, nodes)]
                if is_anywhere or workload.setbacks:  # what it was parted from is elsewhere
                    bound += bound_near(state, workload.name, labels, None)
                self.workloads.update(replica.workload.name for replica in bound)
                counting.update(state.index.spreads.counting(labels))
        for by_template in counting.values():
            self.workloads.update(owner.name for alike in by_template.values() for owner in alike)

    @property
    def can_widen(self) -> bool:
        return bool(self._residences or self._watchers.stale)

    def widen(self) -> None:
        """Turn one changed node or view into dirty workloads."""
        if self._residences:
            node, is_relabelled = self._residences.popitem()
            bookings = self._state.fleet.bookings_on(node)
            self.workloads.update([replica.workload.name for replica in bookings])
            if is_relabelled:
                self._mark_peers(bookings, lambda workload: [workload.labels], is_anywhere=True)
        else:
            self.workloads.update(self._watchers.compare_one())

    def track(self, name: str, workload: Workload | None) -> None:
        """Note which changes to the fleet concern a workload that is being looked at."""
        if workload and workload.spec.template.node_affinity and workload.spec.template.is_measured:
            self._measured.add(name)
        else:
            self._measured.discard(name)
        self._untracked.discard(name)
        self._watchers.track(name, workload)
