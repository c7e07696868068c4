"""What has changed since a reader last looked, taken from the undo log."""

from collections.abc import Callable
from typing import Any

from placerd.core.state import Wait
from placerd.model.events.commands import Pool, Quota, Rule, RulePut
from placerd.model.policy import Policy
from placerd.state.nodes import Node, NodeDescription, Reading
from placerd.state.undo import Change, Kind, UndoLog
from placerd.state.workloads import Replica, Status, Workload


class Changes:
    def __init__(self, changes: list[Change]) -> None:
        self.workloads: dict[str, None] = {}  # or their waits
        self.created: set[str] = set()  # those of them that were made where there was none
        self.relabelled: dict[Workload, list[dict[str, str]]] = {}
        self.waits: dict[str, None] = {}
        self.reported: dict[Workload, None] = {}  # a replica's status changed, which no risk reads
        self.flipped: list[Node] = []  # gone offline, come back or given other cards
        self.stopped_or_resumed: list[Replica] = []
        self.evicted: list[Replica] = []
        self.unreserved: set[str] = set()  # nodes on which a waiting request held room
        self.booked: list[Replica] = []
        self.freed: list[Replica] = []
        self.nodes: dict[Node, None] = {}  # added, removed (its row is then -1) or described anew
        self.readings: dict[Node, Reading] = {}  # each with the one before
        self.settings: set[type] = set()  # Policy, and the types of stored commands
        self.rules: dict[str, Rule | None] = {}  # each with the one before
        self.pools: list[Pool] = []  # as they were
        self.pool_names: set[str] = set()
        self.quota_names: set[str] = set()
        self.is_fleet_plan = False
        for kind, key, old, _ in changes:
            if note := _NOTES[kind]:
                note(self, key, old)

    def _policy(self, _: None, old: Policy) -> None:
        self.settings.add(Policy)

    def _setting(self, key: tuple[type, str], old: Any) -> None:
        model, name = key
        self.settings.add(model)
        if model is RulePut:
            self.rules.setdefault(name, old and old.rule)
        elif model is Quota:
            self.quota_names.add(name)
        elif model is Pool:
            self.pools += filter(None, [old])
            self.pool_names.add(name)

    def _node(self, node: Node, old: object) -> None:
        self.nodes[node] = None

    def _description(self, node: Node, old: NodeDescription) -> None:
        self.nodes[node] = None
        if old.differs_for_replicas(node.description):
            self.flipped.append(node)

    def _reading(self, node: Node, old: Reading) -> None:
        self.readings.setdefault(node, old)

    def _existence(self, name: str, old: Workload | None) -> None:
        if old is None and name not in self.workloads:
            self.created.add(name)
        self.workloads[name] = None

    def _workload(self, workload: Workload, old: object) -> None:
        self.workloads[workload.name] = None

    def _definition(self, workload: Workload, old: Workload) -> None:
        self.workloads[workload.name] = None
        if old.labels != workload.labels:
            self.relabelled.setdefault(workload, []).append(old.labels)

    def _status(self, replica: Replica, old: Status) -> None:
        self.reported[replica.workload] = None
        if old.is_stopped != replica.status.is_stopped:
            self.stopped_or_resumed.append(replica)

    def labels_of(self, workload: Workload) -> list[dict[str, str]]:
        """Those that it has now, and any that it had during these changes."""
        return [workload.labels, *self.relabelled.get(workload, ())]

    def _booking(self, replica: Replica, was_booked: bool) -> None:
        (self.freed if was_booked else self.booked).append(replica)

    def _eviction(self, replica: Replica, old: None) -> None:
        self.evicted.append(replica)

    def _fleet_plan(self, key: str, old: object) -> None:
        self.is_fleet_plan = True

    def _wait(self, name: str, old: Wait | None) -> None:
        self.unreserved.update((old and old.reserved) or ())
        self.workloads[name] = self.waits[name] = None


_NOTES: dict[Kind, Callable[[Changes, Any, Any], None] | None] = {
    Kind.POLICY: Changes._policy,
    Kind.SETTING: Changes._setting,
    Kind.MEMBERSHIP: Changes._node,
    Kind.DESCRIPTION: Changes._description,
    Kind.READING: Changes._reading,
    Kind.EXISTENCE: Changes._existence,
    Kind.WORKLOAD: Changes._workload,
    Kind.DEFINITION: Changes._definition,
    Kind.STATUS: Changes._status,
    Kind.BOOKING: Changes._booking,
    Kind.WAIT: Changes._wait,
    Kind.EVICTION: Changes._eviction,
    Kind.FLEET_PLAN: Changes._fleet_plan,
    Kind.DEMAND: None,
    Kind.HISTORY: None,
    Kind.MARK: None,
    Kind.RISK: None,
    Kind.REQUEST_ID: None,
    Kind.OUTPUT: None,
    Kind.SEQ: None,
}
assert _NOTES.keys() == set(Kind), "say what each kind of change means to its readers"


class Feed:
    """One reader's place in the log. Nothing before that place may be undone."""

    __slots__ = ("_changes", "_position")

    def __init__(self, log: UndoLog) -> None:
        self._changes = log.changes
        self._position = len(log.changes)

    def take(self) -> Changes | None:
        if self._position == len(self._changes):
            return None
        unread, self._position = self._changes[self._position :], len(self._changes)
        return Changes(unread)

    def skip_from(self, mark: int) -> None:
        """Leave the changes after `mark` unread, if all before it have been read."""
        if self._position == mark:
            self._position = len(self._changes)

    def rewind(self) -> None:
        """Call when the log has been emptied."""
        self._position = 0
