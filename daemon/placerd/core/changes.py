"""What has changed, read from the undo log. So what was undone is never changes."""

from functools import cached_property

from placerd.model.events import Rule
from placerd.state.nodes import Node, Reading
from placerd.state.undo import Change, UndoLog
from placerd.state.workloads import Replica


class Changes:
    def __init__(self, changes: list[Change]) -> None:
        self.workloads: dict[str, None] = {}  # or their waits
        self.created: set[str] = set()  # those of them that were made where there was none
        self.waits: dict[str, None] = {}
        self.booked: list[Replica] = []
        self.freed: list[Replica] = []
        self.nodes: dict[Node, None] = {}  # added, removed (its row is then -1) or described anew
        self.readings: dict[Node, Reading] = {}  # each with the one before
        self.settings: set[str] = set()  # of "policy", "pools", "rules" and "profiles"
        self.rules: dict[str, Rule | None] = {}  # each with the one before
        for kind, key, old, _ in changes:
            if kind in ("output", "ids"):
                continue
            if kind == "booking":
                (self.freed if old else self.booked).append(key)
            elif kind == "workloads":
                if old is None and key not in self.workloads:
                    self.created.add(key)
                self.workloads[key] = None
            elif kind == "waits":
                self.workloads[key] = self.waits[key] = None
            elif kind == "workload":
                self.workloads[key.name] = None
            elif kind == "reading":
                self.readings.setdefault(key, old)
            elif kind in ("known", "node"):
                self.nodes[key] = None
            elif kind in ("policy", "pools", "rules", "profiles"):
                self.settings.add(kind)
                if kind == "rules":
                    self.rules.setdefault(key, old and old.rule)

    @cached_property
    def roomier_disks(self) -> dict[Node, bool]:
        """The nodes whose reading freed some disk, and whether they had been overdrawn."""
        found = {}
        for node, old in self.readings.items():
            if old.disk_free is not None and (used := node.disk_in_use_at(old)) > node.in_use(
                "disk"
            ):
                found[node] = used > node.allocatable.get("disk", used)
        return found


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

    def rewind(self) -> None:
        """Call when the log has been emptied."""
        self._position = 0
