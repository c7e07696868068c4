"""The one loop that does what nobody asked for: for the leader, dry runs, hints and rehearsals."""

from collections.abc import Callable, Collection, Iterable

from placerd.core.changes import Changes, Feed
from placerd.core.exchange import OnFailure
from placerd.core.liveness import Outlook
from placerd.core.state import State, TooLarge
from placerd.core.timers import Alarms
from placerd.core.work.causes import all_reconcilers
from placerd.core.work.queue import Queue
from placerd.core.work.reconciler import Later, Need, Options, Pending, Task, Until, Work
from placerd.placement.plan.disruptions import OverBudget
from placerd.state.nodes import Node
from placerd.state.undo import put
from placerd.state.workloads import Workload

_RECONCILERS = {reconciler.cause: reconciler for reconciler in all_reconcilers()}
_SPARE_NEWCOMERS = all(reconciler.spares_newcomers for reconciler in _RECONCILERS.values())
_UNSPARED = [each.but for each in _RECONCILERS.values() if each.but]
_SORTED_TOGETHER = 256
_MOST_FORESEEN = 64


class Runner:
    """It follows the undo log from where that ends now. Nothing that it has read may be undone
    while it is in use."""

    def __init__(
        self,
        state: State,
        liveness: Outlook,
        on_failure: OnFailure,
        options: Options = Options(),  # noqa: B008 (it is immutable)
        alarms: Alarms | None = None,
    ) -> None:
        self._state = state
        self._liveness = liveness
        self._on_failure = on_failure
        self._is_live = alarms is not None
        draining = {node for node in state.fleet.nodes if node.description.drain}
        # What the last leader found of a drain stands until that moves.
        self.moved_ms = {
            node: 0 if "drain_blocked" in state.firing.get(node.name, ()) else state.now_ms
            for node in draining
        }
        self._work = Work(state, options, liveness.lost, draining, self.foresee, self.moved_ms)
        self._causes = [(c, _RECONCILERS[c].needs) for c in _RECONCILERS if c in options.causes]
        chosen = (_RECONCILERS[cause] for cause, _ in self._causes)
        self._concerned = [each.concerned for each in chosen if each.concerned]
        self._timers = (alarms or Alarms()).add(self.review)
        self._unsorted: list[str] = []  # workloads whose tasks are not known yet
        self.feed = Feed(state.log)
        self.queue = Queue(state)
        self.refusals: dict[Task, str] = {}  # why each task's last try left something undone
        self._refused: dict[str, set[Task]] = {}  # those tasks, by workload
        self.reported: set[str] = set()  # nodes with a task whose refusal changed; for the reader
        self.has_lost_or_found = False  # for the reader

    def fork(self, liveness: Outlook | None = None) -> "Runner":
        """One with the same tasks, all asleep, to use up inside an undo."""
        other = Runner(self._state, liveness or self._liveness.fork(), self._on_failure)
        for name in self.queue.tasks:
            other._sort(name, wake=False)
        other.queue.has_spared = self.queue.has_spared
        for task, until in self.queue.until.items():
            other.queue.sleep(task, until)
        for task, budget in self.queue.held.items():
            other.queue.hold(task, budget)
        return other

    def foresee(self, change: Callable[[], None]) -> bool:
        """Inside an undo: make a change and what it sets off, unless that is too much to try."""
        if not self.queue.tasks:
            change()
            return True
        if not self._is_live or len(self.queue.tasks) > _MOST_FORESEEN:
            return False
        other = self.fork(Outlook(self._liveness.lost))
        change()
        other.settle()
        return True

    @property
    def is_busy(self) -> bool:
        return bool(self._unsorted) or self.queue.is_awake

    @property
    def is_held_by_pause(self) -> bool:
        counts = self.queue.counts
        return self._work.is_paused and any(
            counts[cause] for cause, reconciler in _RECONCILERS.items() if reconciler.heeds_pause
        )

    def depends_on_arrival(self, workload: Workload) -> bool:
        """Whether a new workload, placed whole by the checks, could give any cause work."""
        for is_unspared in _UNSPARED:
            if is_unspared(workload):
                return True
        return not _SPARE_NEWCOMERS or self.queue.depends_on_arrival(workload)

    def first_held(self, nodes: Collection[str]) -> str | None:
        """The refusal of a budget that holds back the drain of one of these nodes."""
        held = (task for task, why in self.refusals.items() if isinstance(why, OverBudget))
        wanted = set(nodes)
        first = min((task for task in held if task.node in wanted), default=None)
        return first and self.refusals[first]

    def review(self, workloads: Iterable[str]) -> None:
        """Find out, before any task is done, what these workloads need."""
        self._unsorted += workloads

    def review_residents(self, nodes: Iterable[Node]) -> None:
        on = self._state.fleet.replicas_on
        self.review({replica.workload.name for node in nodes for replica in on[node]})

    def settle(self, is_enough: Callable[[], bool] = lambda: False) -> None:
        """Do what is due, and at least one step of it, until `is_enough`."""
        self.catch_up()
        while self.is_busy:
            self._step()
            self.catch_up()
            if is_enough():
                break
        if self._work.spared and not self.is_busy:
            self._work.spared.clear()
            self.queue.has_spared = True

    def catch_up(self) -> None:
        liveness = self._liveness
        while True:
            while changes := self.feed.take():
                liveness.notice(changes)
                self._notice(changes)
            if not liveness.catch_up():
                break
        if liveness.lost_or_found:
            self.review_residents(liveness.lost_or_found)
            awaiting = (self._state.awaiting.get(node.name, ()) for node in liveness.lost_or_found)
            self.review({replica.workload.name for replicas in awaiting for replica in replicas})
            liveness.lost_or_found.clear()
            self.has_lost_or_found = True

    def _notice(self, changes: Changes) -> None:
        draining = self._work.draining
        for node in changes.nodes:
            is_draining = bool(node.description.drain) and node.row >= 0
            if is_draining != (node in draining):
                draining ^= {node}
                put(self.moved_ms, node, self._state.now_ms if is_draining else None)
                self.review_residents([node])
            elif is_draining:  # its going offline calls off the handovers to it
                self.review_residents([node])
        if changes.settings:
            self.review(self.queue.tasks)
            self.queue = Queue(self._state)
        for name in changes.workloads:
            self._sort(name)
        for workload in changes.reported:
            is_concerned = workload.setbacks or workload.name in self.queue.tasks
            if is_concerned and workload.name not in changes.workloads:
                self._sort(workload.name)
        if self.queue.tasks:  # what is available has changed, and what is free of charge
            on = self._state.fleet.bookings_on
            residents = {replica.workload.name for node in changes.flipped for replica in on(node)}
            self.review(residents & self.queue.tasks.keys())
        self._work.spared.update((each.workload.name, each.number) for each in changes.evicted)
        for concerned in self._concerned:
            self.review(concerned(self._work, changes))
        self.queue.notice(changes)

    def _sort(self, name: str, wake: bool = True) -> None:
        work = self._work
        workload = self._state.workloads.get(name)
        needs: dict[Task, Need] = {}
        due_ms = None
        for cause, needs_of in self._causes:
            for need in needs_of(work, name, workload):
                if not isinstance(need, Later):
                    needs[Task(cause, name, need.node)] = need
                elif due_ms is None or need.at_ms < due_ms:
                    due_ms = need.at_ms
        if due_ms is not None and due_ms > self._state.now_ms:
            self._timers.set(name, due_ms)
        elif name in self._timers.due_ms:
            self._timers.set(name, None)
        if needs or name in self.queue.tasks:
            self.queue.replace(name, needs, wake)
        if self.refusals:
            for task in self._refused.get(name, set()) - needs.keys():
                self._note(task, None)

    def _step(self) -> None:
        if self._unsorted:
            for _ in range(min(len(self._unsorted), _SORTED_TOGETHER)):
                self._sort(self._unsorted.pop())
        elif task := self.queue.pop():
            pending = self._do(task)
            self._note(task, pending.refusal if pending else None)
            self.queue.hold(task, pending.held.allowance.name if pending and pending.held else None)
            if pending:
                self.queue.sleep(task, pending.until)

    def _do(self, task: Task) -> Pending | None:
        reconciler = _RECONCILERS[task.cause]
        mark = self._state.log.mark()
        try:
            return reconciler.do(self._work, task)
        except Exception as error:  # a plugin's, say: it must cost this task alone
            self._state.log.undo_to(mark)
            self._on_failure(f"{task.cause} of {task.workload}", error)
            reconciler.on_error(self._work, task, error)
            # Room does not make a record smaller.
            until = Until.NODES_CHANGE if isinstance(error, TooLarge) else Until.ROOM
            return Pending(str(error), until)

    def _note(self, task: Task, refusal: str | None) -> None:
        if refusal == self.refusals.get(task):
            return
        put(self.refusals, task, refusal)
        refused = self._refused.get(task.workload, set())
        put(
            self._refused,
            task.workload,
            (refused | {task} if refusal else refused - {task}) or None,
        )
        if task.node:
            self.reported.add(task.node)
