"""Recomputing the risks of whatever changed, a little at a time."""

from collections.abc import Callable, Iterator

from placerd.core.liveness import is_mass_outage
from placerd.core.risks import kinds
from placerd.core.risks.board import Board
from placerd.core.risks.dirty_set import DirtySet
from placerd.core.state import Risk, State
from placerd.core.timers import Timers
from placerd.core.work.runner import OnFailure
from placerd.model.values import Json
from placerd.placement.plan.breaches import crowded
from placerd.state.nodes import Node
from placerd.state.rules.conflicts import find_conflicts

_DRIFT_AFTER_MS = 300_000
_UNSURVIVABLE = "zone_loss_unsurvivable"


class Assessor:
    def __init__(self, state: State, on_failure: OnFailure) -> None:
        self._state = state
        self._on_failure = on_failure
        self._board = Board(state)
        self.dirty = DirtySet(state)
        self._drifting_since_ms: dict[str, int] = {}
        self._drift_timers: Timers[str] = Timers()
        self._expired: list[str] = []
        self._postponed: set[str] = set()  # draining nodes, while replicas may yet move
        self._is_settled = True
        self._nodes: list[str] = []
        self._workloads: list[str] = []
        self._unsurvivable = {
            zone for zone, risks in state.firing.items() if _UNSURVIVABLE in risks
        }
        self.reported_nodes: set[str] = (
            set()
        )  # that a published risk rests on; the reader empties it

    @property
    def has_survey_risks(self) -> bool:
        return bool(self._unsurvivable)

    def next_timer_ms(self) -> int | None:
        timers = self._drift_timers.next_ms(), self._board.tombstones.next_ms()
        return min((due_ms for due_ms in timers if due_ms is not None), default=None)

    def fire_timers(self) -> None:
        self.dirty.nodes.update(self._drift_timers.pop_due(self._state.now_ms))
        self._expired += self._board.tombstones.pop_due(self._state.now_ms)

    def assess(self, out_of_time: Callable[[], bool], is_settled: bool) -> bool:
        """Whether more is left. Unless the cell `is_settled`, no drain is called blocked."""
        self._is_settled = is_settled
        if is_settled and self._postponed:
            self.dirty.nodes |= self._postponed
            self._postponed.clear()
        for done, (look_at, subject) in enumerate(self._due(), 1):
            mark = self._state.log.mark()
            try:
                look_at(subject)
            except Exception as error:  # one subject must not hide the risks of the rest
                self._state.log.undo_to(mark)
                self._on_failure(f"risks of {subject}", error)
            if not done % 8 and out_of_time():
                return True
        return False

    def _due(self) -> Iterator[tuple[Callable[[str], object], str]]:
        """The widest risks first, so that they can inhibit the alerts of the rest."""
        dirty, nodes, workloads = self.dirty, self._nodes, self._workloads
        if dirty.is_cell:
            dirty.is_cell = False
            yield self._cell, self._state.name
        for zone in sorted(dirty.zones):
            dirty.zones.remove(zone)
            yield self._zone, zone
        while _refill(nodes, dirty.nodes):
            yield self._node, nodes.pop()
        for rule in sorted(dirty.rules):
            if rule in dirty.rules:
                yield self._rules_around, rule
        while dirty.widen():
            yield _nothing, ""
        while _refill(workloads, dirty.workloads):
            yield self._workload, workloads.pop()
        while dirty.sweep:
            yield self._workload, dirty.sweep.pop()
        while self._expired:
            yield self._board.bury, self._expired.pop()

    def _cell(self, name: str) -> None:
        fleet = self._state.fleet
        offline = int(fleet.offline[fleet.all].sum())
        holds = is_mass_outage(offline, len(fleet))
        risks = [kinds.mass_outage(name, offline, len(fleet))] if holds else []
        self._board.show(name, ["mass_outage"], risks)

    def _zone(self, zone: str) -> None:
        members = self.dirty.zone_members.get(zone, ())
        is_dark = members and not any(node.online for node in members)
        risks = [kinds.zone_offline(zone, len(members))] if is_dark else []
        self._board.show(zone, ["zone_offline"], risks)

    def _node(self, name: str) -> None:
        node, seq = self._state.fleet.by_name.get(name), self._state.seq
        if node is None or node.reading.running is None:
            self._drifting_since_ms.pop(name, None)
        self._board.show(name, kinds.OF_NODE, self._of_node(node) if node else ())
        if node and seq != self._state.seq:
            self.reported_nodes.add(name)

    def _of_node(self, node: Node) -> Iterator[Risk]:
        if not node.online:
            yield kinds.node_offline(node)
        if resources := node.overdrawn():
            yield kinds.node_overdrawn(node, resources)
        if node.description.drain and (blocked := self._drain_blocked(node)):
            yield blocked
        if node.reading.running is not None and (drift := self._drift(node)):
            yield drift

    def _firing(self, kind: str, subject: str) -> Risk | None:
        return self._state.firing.get(subject, {}).get(kind)

    def _drain_blocked(self, node: Node) -> Risk | None:
        if self._is_settled:
            return kinds.drain_blocked(self._state, node)
        self._postponed.add(node.name)
        return self._firing("drain_blocked", node.name)

    def _drift(self, node: Node) -> Risk | None:
        absent, extra = kinds.disagreement(node)
        if not (absent or extra):
            self._drifting_since_ms.pop(node.name, None)
            return None
        now_ms = self._state.now_ms
        due_ms = self._drifting_since_ms.setdefault(node.name, now_ms) + _DRIFT_AFTER_MS
        if due_ms <= now_ms or self._firing("drift", node.name):  # as it may since a takeover
            return kinds.drift(node, absent, extra)
        self._drift_timers.set(node.name, due_ms)
        return None

    def _rules_around(self, name: str) -> None:
        state, stored = self._state, self._state.rules.stored.get(name)
        workloads, rules = state.rules.reach(
            stored.rule.workloads if stored else (), lambda _: True
        )
        names = sorted({name, *(rule.name for rule in rules)})
        self.dirty.rules.difference_update(names)
        is_easy = all(state.rules.ties(each).is_easy(len(state.fleet)) for each in workloads)
        conflicts = [] if is_easy else find_conflicts(rules, state.fleet.by_name)
        blamed = {rule: conflict for conflict in conflicts for rule in conflict.rules}
        for rule in names:
            risks = [kinds.rule_conflict(rule, blamed[rule])] if rule in blamed else []
            self._board.show(rule, ["rule_conflict"], risks)

    def _workload(self, name: str) -> None:
        state, workload = self._state, self._state.workloads.get(name)
        domains = crowded(state, workload) if workload else {}
        self.dirty.track(name, workload, bool(domains))
        risks = kinds.of_workload(state, workload, domains) if workload else ()
        seq = state.seq
        self._board.show(name, kinds.OF_WORKLOAD, risks)
        if seq != state.seq and workload and workload.spec.is_measured:
            self.reported_nodes.update(replica.node.name for replica in workload.replicas.values())

    def accept_survey(self, stranded: Json) -> None:
        zones, self._unsurvivable = sorted({*self._unsurvivable, *stranded}), set(stranded)
        for zone in zones:
            risks = (
                [kinds.zone_loss_unsurvivable(zone, *stranded[zone])] if zone in stranded else []
            )
            self._board.show(zone, [_UNSURVIVABLE], risks)

    def as_if_surveyed(self, firing: list[Risk], stranded: Json) -> list[Risk]:
        """What would be firing after `accept_survey`, without publishing anything."""
        risks = [risk for risk in firing if risk.kind != _UNSURVIVABLE]
        for zone, (workload, why) in stranded.items():
            old = self._firing(_UNSURVIVABLE, zone)
            since_ms = old.since_ms if old else self._state.now_ms
            risks.append(
                kinds.zone_loss_unsurvivable(zone, workload, why)._replace(since_ms=since_ms)
            )
        return risks


def _refill(queue: list[str], dirty: set[str]) -> bool:
    """Whether `queue`, which is taken from its end in the order of names, has any."""
    if not queue:
        queue += sorted(dirty, reverse=True)
        dirty.clear()
    return bool(queue)


def _nothing(_: str) -> None:
    pass
