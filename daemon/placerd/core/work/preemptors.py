"""Queued tasks that may preempt, in groups for which one look at the nodes' prices speaks."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from placerd.core.work.lines import Line
from placerd.core.work.reconciler import Task
from placerd.model.words import Cause
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.plan.prices import NEVER, Reach, prices
from placerd.state.workloads import Workload


@dataclass(slots=True, eq=False)
class _Group:
    line: Line | None  # None for those of which only a try can tell
    priority: int
    tasks: set[Task] = field(default_factory=set)
    hopeless_at: object = None


class Preemptors:
    def __init__(self, inventory: CachedInventory) -> None:
        self._inventory = inventory
        self._groups: dict[tuple[Line | None, int], _Group] = {}
        self._group_of: dict[Task, _Group] = {}
        self._untried: set[Task] = set()  # a try may end these, with or without room

    def __bool__(self) -> bool:
        return bool(self._groups)

    def add(self, task: Task, wanted: Workload, line: Line) -> None:
        spec = wanted.spec
        is_new = task.cause is Cause.WAIT and task.workload not in self._inventory.workloads
        is_plain = is_new and spec.replicas != "all" and spec.pin is None and not spec.roles
        key = line if is_plain else None, wanted.priority
        group = self._group_of[task] = self._groups.setdefault(key, _Group(*key))
        group.tasks.add(task)
        self._untried.add(task)

    def discard(self, task: Task) -> None:
        if group := self._group_of.pop(task, None):
            self._untried.discard(task)
            group.tasks.remove(task)
            if not group.tasks:
                del self._groups[group.line, group.priority]

    def hopeful(self) -> Iterator[set[Task]]:
        for group in self._groups.values():
            if self._inventory.has_priority_below(group.priority) and not self._is_hopeless(group):
                yield group.tasks

    def is_worth_trying(self, task: Task) -> bool:
        if task in self._untried:
            self._untried.remove(task)
            return True
        return task not in self._group_of or not self._is_hopeless(self._group_of[task])

    def _is_hopeless(self, group: _Group) -> bool:
        """Whether no node would have room for one replica, even without all that could go."""
        if group.line is None or len(group.tasks) < 2:
            return False
        inventory = self._inventory
        if group.hopeless_at != (inventory.fleet.changed.position, inventory.quotas.version):
            fit = inventory.fit(group.line.like)
            reach = Reach(group.priority, bool(inventory.quotas.guaranteed))
            levels = prices(inventory, reach, fit.needs, fit.exact).refresh()[0]
            if ((levels < NEVER) & (inventory.scope(group.line.like).failed == 0)).any():
                return False
            group.hopeless_at = inventory.fleet.changed.position, inventory.quotas.version
        return True
