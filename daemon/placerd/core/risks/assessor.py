"""Recomputing the risks of whatever changed, a little at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from placerd.core.exchange import OnFailure
from placerd.core.risks.board import Board
from placerd.core.risks.dirty_set import DirtySet, conflicting_rules
from placerd.core.risks.kinds.cell import OF_CELL, OF_RULE, Blamed
from placerd.core.risks.kinds.nodes import OF_NODE
from placerd.core.risks.kinds.sharing import OF_QUOTA, OF_WAIT
from placerd.core.risks.kinds.workloads import OF_WORKLOAD
from placerd.core.risks.kinds.zones import OF_SURVEY, OF_ZONE, Stranded, Zone
from placerd.core.risks.rule import Finding, RiskRule, Scene
from placerd.core.state import Risk
from placerd.core.timers import Alarms
from placerd.model.limits import LABELS
from placerd.model.values import Json
from placerd.model.words import Level
from placerd.state.nodes import Node
from placerd.state.rules.conflicts import find_conflicts

S = TypeVar("S")

_SURVEYED = {rule.kind for rule in OF_SURVEY}


class Assessor:
    def __init__(self, scene: Scene, alarms: Alarms, on_failure: OnFailure) -> None:
        self._scene = scene
        self._state = state = scene.state
        self._on_failure = on_failure
        self._board = Board(state, alarms)
        self.dirty = DirtySet(state)
        self._look_again = alarms.add(self.dirty.add_subjects)
        self._holding_since_ms: dict[tuple[str, str], int] = {}  # by kind and subject
        self._postponed: set[str] = set()  # subjects, while replicas may yet move
        self._is_settled = True
        self._nodes: list[str] = []
        self._workloads: list[str] = []
        self.surveyed = {zone for zone, risks in state.firing.items() if _SURVEYED & risks.keys()}
        # Those whose reading a published risk rests on. The reader empties it.
        self.reported_nodes: set[str] = set()

    def assess(self, out_of_time: Callable[[], bool], is_settled: bool) -> bool:
        """Whether more is left."""
        self._is_settled = is_settled
        if is_settled and self._postponed:
            self.dirty.add_subjects(self._postponed)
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
        dirty = self.dirty
        if dirty.is_cell:
            dirty.is_cell = False
            yield self._cell, self._state.name
        for zone in sorted(dirty.zones):
            dirty.zones.remove(zone)
            yield self._zone, zone
        while _refill(self._nodes, dirty.nodes):
            yield self._node, self._nodes.pop()
        for rule in sorted(dirty.rules):
            if rule in dirty.rules:
                yield self._rules_around, rule
        for quota in sorted(dirty.quotas):
            dirty.quotas.remove(quota)
            yield self._quota, quota
        while dirty.can_widen:
            yield lambda _: dirty.widen(), "the fleet"
        while _refill(self._workloads, dirty.workloads):
            yield self._workload, self._workloads.pop()
        while dirty.sweep:
            yield self._workload, dirty.sweep.pop()
        while self._board.due:
            yield self._board.revisit, self._board.due.pop()

    def _judge(
        self,
        rules: Sequence[RiskRule[S]],
        name: str,
        subject: S | None,
        labels: dict[str, str],
        highest: Level = Level.CRITICAL,
    ) -> None:
        """Publish what has changed of these kinds of risk. A subject of None has none."""
        for rule in rules:
            if rule.needs_rest and not self._is_settled and subject is not None:
                self._postponed.add(name)
                continue
            finding = None if subject is None else rule.find(self._scene, subject)
            if subject is not None:
                for due_ms in rule.due_ms(self._scene, subject):
                    if due_ms > self._state.now_ms:
                        self._look_again.set_by(name, due_ms)
            if rule.after_ms and not self._has_lasted(rule, name, finding is not None):
                finding = None
            if finding:
                risk = _risk(rule, name, labels, finding)
                self._board.fire(risk._replace(level=risk.level.at_most(highest)))
            elif name in self._state.firing:
                self._board.resolve(rule.kind, name)

    def _has_lasted(self, rule: RiskRule[S], name: str, holds: bool) -> bool:
        if not holds:
            self._holding_since_ms.pop((rule.kind, name), None)
            return False
        now_ms = self._state.now_ms
        due_ms = self._holding_since_ms.setdefault((rule.kind, name), now_ms) + rule.after_ms
        is_firing = rule.kind in self._state.firing.get(name, ())  # as it may since a takeover
        if due_ms <= now_ms or is_firing:
            return True
        self._look_again.set_by(name, due_ms)
        return False

    def _cell(self, name: str) -> None:
        self._judge(OF_CELL, name, name, {})

    def _zone(self, name: str) -> None:
        members = self.dirty.zone_members.get(name)
        self._judge(OF_ZONE, name, Zone(name, members) if members else None, {})

    def _node(self, name: str) -> None:
        node = self._state.fleet.by_name.get(name)
        seq = self._state.seq
        self._judge(OF_NODE, name, node, _labels_of(node) if node else {})
        if node and seq != self._state.seq:
            self.reported_nodes.add(name)

    def _quota(self, name: str) -> None:
        account = self._state.quotas.accounts.get(name)
        labels = dict(account.quota.selector) if account and account.quota else {}
        self._judge(OF_QUOTA, name, account, labels)

    def _rules_around(self, name: str) -> None:
        state = self._state
        stored = state.rules.stored.get(name)
        named = stored.rule.workloads if stored else ()

        def are_easy(workloads: Iterable[str]) -> bool:
            return all(state.rules.ties(each).is_easy(len(state.fleet)) for each in workloads)

        if are_easy(named) and name not in state.firing and not conflicting_rules(state):
            self.dirty.rules.discard(name)
            return
        workloads, rules = state.rules.reach(named, lambda _: True)
        names = sorted({name, *(rule.name for rule in rules)})
        self.dirty.rules.difference_update(names)
        conflicts = [] if are_easy(workloads) else find_conflicts(rules, state.fleet.by_name)
        blamed = {rule: Blamed(rule, each) for each in conflicts for rule in each.rules}
        for rule in names:
            self._judge(OF_RULE, rule, blamed.get(rule), {})

    def _workload(self, name: str) -> None:
        state = self._state
        workload = state.workloads.get(name)
        seq = state.seq
        self.dirty.track(name, workload)
        if workload:
            self._judge(
                OF_WORKLOAD, name, workload, workload.labels, Level(workload.spec.highest_alert)
            )
        else:
            self._judge(OF_WORKLOAD, name, None, {})
        if wait := state.waits.get(name):
            self._judge(
                OF_WAIT, name, wait, wait.request.labels, Level(wait.request.spec.highest_alert)
            )
        elif name in state.firing:
            self._judge(OF_WAIT, name, None, {})
        if seq != state.seq and workload and workload.spec.template.is_measured:
            self.reported_nodes.update(replica.node.name for replica in workload.replicas.values())

    def accept_survey(self, survey: Json) -> None:
        for zone in sorted({*self.surveyed, *survey}):
            stranded = Stranded(zone, *survey[zone]) if zone in survey else None
            self._judge(OF_SURVEY, zone, stranded, {})
        self.surveyed = set(survey)

    def as_if_surveyed(self, firing: list[Risk], survey: Json) -> list[Risk]:
        """What would be firing after `accept_survey`, without publishing anything."""
        risks = [risk for risk in firing if risk.kind not in _SURVEYED]
        for zone, found in survey.items():
            for rule in OF_SURVEY:
                if finding := rule.find(self._scene, Stranded(zone, *found)):
                    risks.append(self._board.dated(_risk(rule, zone, {}, finding)))
        return risks


def _risk(rule: RiskRule[S], subject: str, labels: dict[str, str], finding: Finding) -> Risk:
    level = finding.level or rule.levels[0]
    return Risk(rule.kind, subject, level, finding.message, labels, finding.details)


def _labels_of(node: Node) -> dict[str, str]:
    """With those of its pools, they may be too many to publish."""
    if len(node.labels) <= LABELS:
        return node.labels
    return dict(sorted(node.labels.items(), key=lambda pair: (len("".join(pair)), pair))[:LABELS])


def _refill(queue: list[str], dirty: set[str]) -> bool:
    """Whether `queue`, which is taken from its end in the order of names, has any."""
    if not queue:
        queue += sorted(dirty, reverse=True)
        dirty.clear()
    return bool(queue)
