"""The decisions that nobody asked for: drains, replacement, growth and the end of waits."""

from collections.abc import Callable, Collection, Iterable

from placerd.core import decisions
from placerd.core.changes import Changes, Feed
from placerd.core.exchange import OnFailure
from placerd.core.requests import reject_wait, retry_wait
from placerd.core.state import State
from placerd.core.work.queue import Phase, Queue, Task
from placerd.model.wording import listed
from placerd.model.words import Cause, Reason
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.counts import top_up
from placerd.placement.plan.filler import Filler
from placerd.placement.plan.handover import remove, send_back
from placerd.placement.plan.mover import Moved, Result, group_of, in_drain_order, move, move_as_one
from placerd.placement.plan.request import refusal
from placerd.state.nodes import Node
from placerd.state.workloads import MOST_FAILURES, Replica, Workload

_MOST_FORESEEN = 64


class Runner:
    """`lost` holds the nodes whose `replace` workloads are due to move; its owner changes it."""

    def __init__(self, state: State, lost: Collection[Node], on_failure: OnFailure) -> None:
        self._state = state
        self._lost = lost
        self._on_failure = on_failure
        self._draining = {node for node in state.fleet.nodes if node.description.drain}
        self._unsorted: list[str] = []  # workloads whose tasks are not known yet
        self._is_foreseeing = False
        self._foreseer = self.foresee
        self.queue = Queue(state)

    def understudy(self) -> "Runner":
        """One with the same tasks, all asleep, for a dry run to use up."""
        other = Runner(self._state, self._lost, self._on_failure)
        other._foreseer = self._foreseer
        for name in self.queue.tasks:
            other.queue.replace(name, self._tasks_of(name), wake=False)
        return other

    def foresee(self, change: Callable[[], None]) -> bool:
        """Inside an undo: make a change and what it sets off, unless that is too much to try."""
        if not self.queue.tasks:
            change()
            return True
        if self._is_foreseeing or len(self.queue.tasks) > _MOST_FORESEEN:
            return False
        understudy, feed = self.understudy(), Feed(self._state.log)
        self._is_foreseeing = True  # or a wait that ends in there would foresee for its own hints
        try:
            change()
            understudy.finish(feed)
        finally:
            self._is_foreseeing = False
        return True

    @property
    def is_busy(self) -> bool:
        return bool(self._unsorted) or self.queue.is_awake

    def review(self, workloads: Iterable[str]) -> None:
        """Find out, before any task is done, what these workloads need."""
        self._unsorted += workloads

    def review_residents(self, nodes: Iterable[Node]) -> None:
        self.review(
            {
                replica.workload.name
                for node in nodes
                for replica in self._state.fleet.replicas_on[node]
            }
        )

    def notice(self, changes: Changes) -> None:
        for node in changes.nodes:
            if bool(node.description.drain and node.row >= 0) != (node in self._draining):
                self._draining ^= {node}
                self.review_residents([node])
        if changes.settings:
            self.review(self.queue.tasks)
            self.queue = Queue(self._state)
        for name in changes.workloads:
            self._sort(name)
        self.queue.notice(changes)

    def _sort(self, name: str) -> None:
        tasks = self._tasks_of(name)
        if tasks or name in self.queue.tasks:
            self.queue.replace(name, tasks)

    def _tasks_of(self, name: str) -> dict[Task, Workload]:
        tasks = {}
        if wait := self._state.waits.get(name):
            task = Task(Phase.WAIT, "", (-wait.request.priority, wait.seq), name)
            tasks[task] = Workload.asked_by(wait.request)
        if (workload := self._state.workloads.get(name)) is None:
            return tasks
        spec = workload.spec
        if spec.replicas == "all":
            tasks[Task(Phase.EVERY_NODE, "", (), name)] = workload
        elif len(workload.replicas) < spec.replicas - len(workload.given_up()):
            tasks[Task(Phase.SHORT, "", (), name)] = workload
        if spec.movable and (self._draining or self._lost):
            tasks |= dict.fromkeys(self._moves_of(workload), workload)
        return tasks

    def _moves_of(self, workload: Workload) -> Iterable[Task]:
        is_all = workload.spec.replicas == "all"
        rank = (1 if is_all else in_drain_order(workload)[0],)
        nodes = {replica.node for replica in workload.replicas.values()}
        for node in nodes & self._draining:
            yield Task(Phase.DRAIN, node.name, rank, workload.name)
        if self._is_replaced(workload) and any(node in self._lost for node in nodes):
            yield Task(Phase.NODE_LOSS, "", rank, workload.name)

    def _is_replaced(self, workload: Workload) -> bool:
        return workload.spec.on_node_loss == "replace" and can_move(workload)

    def _lost_to(self, workload: Workload) -> Collection[Node]:
        """The lost nodes that a replaced workload is to leave."""
        return self._lost

    def step(self) -> None:
        """Do a little of what is due. What that changes must be noticed before the next step."""
        if self._unsorted:
            for _ in range(min(len(self._unsorted), 256)):
                self._sort(self._unsorted.pop())
        elif task := self.queue.pop():
            mark = self._state.log.mark()
            try:
                self._do(task)
            except Exception as error:  # a plugin's, say: it must cost this task alone
                self._state.log.undo_to(mark)
                self._failed(task, error)

    def finish(self, feed: Feed, is_enough: Callable[[], bool] = lambda: False) -> None:
        """Do all that is due, where nobody else needs the changes."""
        while not is_enough():
            if changes := feed.take():
                self.notice(changes)
            if not self.is_busy:
                return
            self.step()

    def _failed(self, task: Task, error: Exception) -> None:
        self._on_failure(f"{task.phase.name.lower()} of {task.workload}", error)
        if task.phase == Phase.WAIT:
            reject_wait(
                self._state,
                self._state.waits[task.workload],
                refusal(Reason.ERROR, str(error)),
                self._foreseer,
            )

    def _do(self, task: Task) -> None:
        state = self._state
        if task.phase == Phase.WAIT:
            retry_wait(state, state.waits[task.workload], self._foreseer)
            return
        workload = state.workloads[task.workload]
        if task.phase in (Phase.EVERY_NODE, Phase.SHORT):
            self._follow_fleet(workload)
        elif self._is_paused():
            return
        elif task.phase == Phase.NODE_LOSS:
            self._replace(workload)
        else:
            self._drain(workload, state.fleet.by_name[task.node])

    def _is_paused(self) -> bool:
        return self._state.policy.pause_moves

    def _follow_fleet(self, workload: Workload) -> None:
        state, spec, before = self._state, workload.spec, dict(workload.replicas)
        mark = state.log.mark()
        if spec.replicas == "all" and spec.movable:
            scope = state.scope(workload)
            for replica in [r for r in before.values() if not scope.selects(r.node)]:
                remove(state, replica)
        filler = Filler(Chooser(state, workload, spec.target), explain=1)
        top_up(filler)
        if workload.replicas == before:
            state.log.undo_to(mark)
        else:
            moved = Moved(workload, before, filler.first_placed)
            decisions.announce(state, moved, Cause.FLEET, "the fleet changed")

    def _drain(self, workload: Workload, node: Node) -> None:
        state, why = self._state, f"{node.name} is being drained"
        if workload.spec.replicas == "all":
            if not self._state.fleet.old_ends_on[node] and all(
                r.workload.spec.replicas == "all" for r in self._state.fleet.replicas_on[node]
            ):
                before = dict(workload.replicas)
                for replica in [
                    r for r in self._state.fleet.replicas_on[node] if r.workload is workload
                ]:
                    remove(state, replica)
                decisions.announce(state, Moved(workload, before, None), Cause.DRAIN, why)
            return
        group = group_of(state, workload)
        movers = _replicas_on({node}, group or [workload])
        ready = [replica for replica in movers if _is_ready_to_leave(replica)]
        if node.online and any(replica.workload.spec.handover for replica in ready):
            places = (node.description.drain or 0) - len(self._state.fleet.old_ends_on[node])
            ready = ready if group and places > 0 else ready[: max(0, places)]
        if ready and not (group and len(ready) < len(movers)):
            self._report(workload, self._move(ready, bool(group)), Cause.DRAIN, why)

    def _replace(self, workload: Workload) -> None:
        group = group_of(self._state, workload)
        movers = _replicas_on(self._lost_to(workload), group or [workload])
        if not movers or not all(self._is_replaced(replica.workload) for replica in movers):
            return
        names = listed(sorted({replica.node.name for replica in movers}))
        why = f"{names} stayed offline for {self._state.policy.replace_after_s:g} s"
        outcome = self._send_back(workload, movers) or self._move(movers, bool(group))
        self._report(workload, outcome, Cause.NODE_LOSS, why)

    def _send_back(self, workload: Workload, movers: list[Replica]) -> Result | None:
        """A replica that was being handed over to a lost node still runs where it came from."""
        before = dict(workload.replicas)
        for replica in movers:
            old_end = workload.old_ends.get(replica.number)
            if replica.workload is workload and old_end and old_end.node.online:
                send_back(self._state, replica)
        return None if workload.replicas == before else Result([Moved(workload, before, None)])

    def _move(self, movers: list[Replica], is_group: bool) -> Result:
        lost = self._lost_to(movers[0].workload)

        def is_vacated(node: Node) -> bool:
            return node in self._draining or node in lost

        return (move_as_one if is_group else move)(self._state, movers, is_vacated, 1)

    def _report(self, workload: Workload, outcome: Result, cause: Cause, why: str) -> None:
        for moved in outcome.moved:
            decisions.announce(self._state, moved, cause, why)


def can_move(workload: Workload) -> bool:
    return workload.spec.movable and workload.spec.replicas != "all"


def _is_ready_to_leave(replica: Replica) -> bool:
    workload = replica.workload
    has_given_up = len(replica.failed_on) >= MOST_FAILURES
    return can_move(workload) and replica.number not in workload.old_ends and not has_given_up


def _replicas_on(nodes: Collection[Node], workloads: list[Workload]) -> list[Replica]:
    ordered = sorted(workloads, key=in_drain_order)
    return [r for workload in ordered for r in workload.in_order() if r.node in nodes]
