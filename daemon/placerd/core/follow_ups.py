"""The decisions that nobody asked for: drains, replacement, growth and the end of waits."""

from collections.abc import Callable, Collection, Iterable

from placerd.core import decisions
from placerd.core.backlog import Backlog, Chore, Phase
from placerd.core.news import Feed, News
from placerd.core.requests import ask_of, reject_wait, retry_wait
from placerd.core.state import State
from placerd.placement.chooser import Chooser
from placerd.placement.counts import top_up
from placerd.placement.filler import Filler
from placerd.placement.handover import remove, send_back
from placerd.placement.hosts import Host
from placerd.placement.moves import Moved, Outcome, group_of, in_drain_order, move, move_as_one
from placerd.placement.plan import refusal
from placerd.placement.wording import listed
from placerd.placement.workloads import MOST_FAILURES, Replica, Workload

OnFailure = Callable[[str, Exception], None]

_MOST_FORESEEN = 64


class FollowUps:
    """`lost` holds the nodes whose `replace` workloads are due to move; its owner changes it."""

    def __init__(self, state: State, lost: Collection[Host], on_failure: OnFailure) -> None:
        self._state = state
        self._lost = lost
        self._on_failure = on_failure
        self._draining = {host for host in state.fleet.hosts if host.node.drain}
        self._unsorted: list[str] = []  # workloads whose chores are not known yet
        self._is_foreseeing = False
        self.backlog = Backlog(state)

    def understudy(self) -> "FollowUps":
        """One with the same chores, all asleep, for a dry run to use up."""
        other = FollowUps(self._state, self._lost, self._on_failure)
        for name in self.backlog.chores:
            other.backlog.replace(name, self._chores_of(name), wake=False)
        return other

    def foresee(self, change: Callable[[], None]) -> bool:
        """Inside an undo: make a change and what it sets off, unless that is too much to try."""
        if not self.backlog.chores:
            change()
            return True
        if self._is_foreseeing or len(self.backlog.chores) > _MOST_FORESEEN:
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
        return bool(self._unsorted) or self.backlog.is_awake

    def review(self, workloads: Iterable[str]) -> None:
        """Find out, before any chore is done, what these workloads need."""
        self._unsorted += workloads

    def review_residents(self, hosts: Iterable[Host]) -> None:
        self.review({replica.workload.name for host in hosts for replica in host.replicas})

    def notice(self, news: News) -> None:
        for host in news.hosts:
            if bool(host.node.drain and host.row >= 0) != (host in self._draining):
                self._draining ^= {host}
                self.review_residents([host])
        if news.settings:
            self.review(self.backlog.chores)
            self.backlog = Backlog(self._state)
        for name in news.workloads:
            self._sort(name)
        self.backlog.notice(news)

    def _sort(self, name: str) -> None:
        chores = self._chores_of(name)
        if chores or name in self.backlog.chores:
            self.backlog.replace(name, chores)

    def _chores_of(self, name: str) -> dict[Chore, Workload]:
        chores = {}
        if wait := self._state.waits.get(name):
            chore = Chore(Phase.WAIT, "", (-wait.request.priority, wait.seq), name)
            chores[chore] = Workload(*ask_of(wait.request))
        if (workload := self._state.workloads.get(name)) is None:
            return chores
        spec = workload.spec
        if spec.replicas == "all":
            chores[Chore(Phase.EVERY_NODE, "", (), name)] = workload
        elif len(workload.replicas) < spec.replicas - len(workload.given_up()):
            chores[Chore(Phase.SHORT, "", (), name)] = workload
        if spec.movable and (self._draining or self._lost):
            chores |= dict.fromkeys(self._moves_of(workload), workload)
        return chores

    def _moves_of(self, workload: Workload) -> Iterable[Chore]:
        is_all = workload.spec.replicas == "all"
        rank = (1 if is_all else in_drain_order(workload)[0],)
        hosts = {replica.host for replica in workload.replicas.values()}
        for host in hosts & self._draining:
            yield Chore(Phase.DRAIN, host.name, rank, workload.name)
        if self._is_replaced(workload) and any(host in self._lost for host in hosts):
            yield Chore(Phase.NODE_LOSS, "", rank, workload.name)

    def _is_replaced(self, workload: Workload) -> bool:
        return workload.spec.on_node_loss == "replace" and can_move(workload)

    def _lost_to(self, workload: Workload) -> Collection[Host]:
        """The lost nodes that a replaced workload is to leave."""
        return self._lost

    def step(self) -> None:
        """Do a little of what is due. What that changes must be noticed before the next step."""
        if self._unsorted:
            for _ in range(min(len(self._unsorted), 256)):
                self._sort(self._unsorted.pop())
        elif chore := self.backlog.pop():
            mark = self._state.log.mark()
            try:
                self._do(chore)
            except Exception as error:  # a plugin's, say: it must cost this chore alone
                self._state.log.undo_to(mark)
                self._failed(chore, error)

    def finish(self, feed: Feed, is_enough: Callable[[], bool] = lambda: False) -> None:
        """Do all that is due, where nobody else needs the news."""
        while not is_enough():
            if news := feed.take():
                self.notice(news)
            if not self.is_busy:
                return
            self.step()

    def _failed(self, chore: Chore, error: Exception) -> None:
        self._on_failure(f"{chore.phase.name.lower()} of {chore.workload}", error)
        if chore.phase == Phase.WAIT:
            reject_wait(
                self._state, self._state.waits[chore.workload], refusal("error", str(error))
            )

    def _do(self, chore: Chore) -> None:
        state = self._state
        if chore.phase == Phase.WAIT:
            retry_wait(state, state.waits[chore.workload])
            return
        workload = state.workloads[chore.workload]
        if chore.phase in (Phase.EVERY_NODE, Phase.SHORT):
            self._follow_fleet(workload)
        elif self._is_paused():
            return
        elif chore.phase == Phase.NODE_LOSS:
            self._replace(workload)
        else:
            self._drain(workload, state.fleet.by_name[chore.node])

    def _is_paused(self) -> bool:
        return self._state.policy.pause_moves

    def _follow_fleet(self, workload: Workload) -> None:
        state, spec, before = self._state, workload.spec, dict(workload.replicas)
        mark = state.log.mark()
        if spec.replicas == "all" and spec.movable:
            scope = state.scope(workload)
            for replica in [r for r in before.values() if not scope.selects(r.host)]:
                remove(state, replica)
        filler = Filler(Chooser(state, workload, spec.target), explain=1)
        top_up(filler)
        if workload.replicas == before:
            state.log.undo_to(mark)
        else:
            moved = Moved(workload, before, filler.first_placed)
            decisions.announce(state, moved, "fleet", "the fleet changed")

    def _drain(self, workload: Workload, host: Host) -> None:
        state, why = self._state, f"{host.name} is being drained"
        if workload.spec.replicas == "all":
            if not host.leaving and all(r.workload.spec.replicas == "all" for r in host.replicas):
                before = dict(workload.replicas)
                for replica in [r for r in host.replicas if r.workload is workload]:
                    remove(state, replica)
                decisions.announce(state, Moved(workload, before, None), "drain", why)
            return
        group = group_of(state, workload)
        movers = _replicas_on({host}, group or [workload])
        ready = [replica for replica in movers if _is_ready_to_leave(replica)]
        if host.online and any(replica.workload.spec.handover for replica in ready):
            places = (host.node.drain or 0) - len(host.leaving)
            ready = ready if group and places > 0 else ready[: max(0, places)]
        if ready and not (group and len(ready) < len(movers)):
            self._report(workload, self._move(ready, bool(group)), "drain", why)

    def _replace(self, workload: Workload) -> None:
        group = group_of(self._state, workload)
        movers = _replicas_on(self._lost_to(workload), group or [workload])
        if not movers or not all(self._is_replaced(replica.workload) for replica in movers):
            return
        nodes = listed(sorted({replica.host.name for replica in movers}))
        why = f"{nodes} stayed offline for {self._state.policy.replace_after_s:g} s"
        outcome = self._send_back(workload, movers) or self._move(movers, bool(group))
        self._report(workload, outcome, "node_loss", why)

    def _send_back(self, workload: Workload, movers: list[Replica]) -> Outcome | None:
        """A replica that was being handed over to a lost node still runs where it came from."""
        before = dict(workload.replicas)
        for replica in movers:
            old_end = workload.leaving.get(replica.number)
            if replica.workload is workload and old_end and old_end.host.online:
                send_back(self._state, replica)
        return None if workload.replicas == before else Outcome([Moved(workload, before, None)])

    def _move(self, movers: list[Replica], is_group: bool) -> Outcome:
        lost = self._lost_to(movers[0].workload)

        def is_vacated(host: Host) -> bool:
            return host in self._draining or host in lost

        return (move_as_one if is_group else move)(self._state, movers, is_vacated, 1)

    def _report(self, workload: Workload, outcome: Outcome, cause: str, why: str) -> None:
        for moved in outcome.moved:
            decisions.announce(self._state, moved, cause, why)


def can_move(workload: Workload) -> bool:
    return workload.spec.movable and workload.spec.replicas != "all"


def _is_ready_to_leave(replica: Replica) -> bool:
    workload = replica.workload
    has_given_up = len(workload.failures.get(replica.number, ())) >= MOST_FAILURES
    return can_move(workload) and replica.number not in workload.leaving and not has_given_up


def _replicas_on(hosts: Collection[Host], workloads: list[Workload]) -> list[Replica]:
    ordered = sorted(workloads, key=in_drain_order)
    return [r for workload in ordered for r in workload.in_order() if r.host in hosts]
