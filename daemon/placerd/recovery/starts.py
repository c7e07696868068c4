"""How replicas' starts went: their phases and setbacks, which no output states in full."""

from placerd.core.state import State
from placerd.model.events.reports import ReplicaStatus
from placerd.model.values import Json
from placerd.placement.plan.ties import parted_from
from placerd.recovery.published import time_of
from placerd.state.neighbours import is_tied
from placerd.state.workloads import NO_SETBACK, Phase, Replica, Setback, Status, Workload

_FORGET_AFTER_MS = 600_000


class Starts:
    """Give it reports and decisions in the order of their times."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._changed_ms: dict[tuple[str, int], int] = {}
        self._answered_ms: dict[tuple[str, int], int] = {}  # by a decision that left it in place
        self._failing: set[tuple[str, int]] = set()  # reported so, with no decision yet
        self._parted = {name for name, each in state.workloads.items() if _parted(each)}

    def is_news(self, report: ReplicaStatus, time_ms: int) -> bool:
        """Whether a report can be about the replica as it now is, and not an earlier one."""
        key = (report.workload, report.replica)
        if time_ms <= self._answered_ms.get(key, -1):
            return False
        return report.generation is not None or time_ms > self._changed_ms.get(key, -1)

    def hear(self, report: ReplicaStatus, time_ms: int) -> None:
        """Take a `started` that calls for no decision. Other reports show in decisions."""
        key = (report.workload, report.replica)
        workload = self._state.workloads.get(report.workload)
        replica = workload.replicas.get(report.replica) if workload else None
        if not (replica and replica.node.name == report.node and self.is_news(report, time_ms)):
            return
        status = replica.status
        generation = max(replica.generation, status.generation)
        if report.generation is not None and report.generation < generation:
            return
        if report.state == "failed":
            self._failing.add(key)
        elif key not in self._failing and status.phase in (Phase.STARTING, Phase.RESTARTING):
            self._state.set_status(replica, Status(Phase.STARTED, time_ms, status.generation))

    def follow(
        self, decision: Json, placed: Json, replica: Replica, former: Replica | None
    ) -> None:
        """Give a replica that is about to be booked the status that a decision implies."""
        key = (replica.workload.name, replica.number)
        time_ms = time_of(decision)
        status = replica.status
        is_failed = "failed" in placed
        if former is None or former.node is not replica.node:
            self._changed_ms[key] = time_ms
        elif _restarts(former, replica, is_failed, decision):
            self._changed_ms[key] = time_ms
            status = Status(Phase.RESTARTING, time_ms, former.workload.generation + 1)
        elif is_failed != (status.phase is Phase.FAILED):
            self._answered_ms[key] = time_ms
        else:
            return
        if is_failed != (status.phase is Phase.FAILED):
            status = Status(
                Phase.FAILED if is_failed else Phase.STARTED, time_ms, status.generation
            )
        replica.status = status
        self._failing.discard(key)

    def note_setbacks(
        self, decision: Json, workload: Workload, formers: dict[int, Replica], back: list[int]
    ) -> None:
        """Given the replicas before the decision, and those that it sent `back` from a handover."""
        state = self._state
        for number in workload.given_up():
            if number in workload.replicas:  # its node was given another try
                state.set_setback(workload, number, NO_SETBACK)
        cause = decision["cause"]
        for number, former in formers.items():
            replica = workload.replicas.get(number)
            if replica and replica.node is former.node:
                continue
            setback = workload.setback(number)
            if cause == "retry" or (cause == "handover" and number in back):
                setback = setback._replace(failed_on=(*setback.failed_on, former.node.name))
            if cause == "retry" and replica is None:
                setback = Setback(setback.failed_on, is_given_up=True)
            if number in back and is_tied(state, workload):
                setback = setback._replace(parted_at=former.node.name)
                self._parted.add(workload.name)
            if setback != workload.setback(number):
                state.set_setback(workload, number, setback)

    def forget_failures(self, workload: Workload, time_ms: int) -> None:
        for number, setback in workload.setbacks.items():
            status = workload.replicas[number].status if number in workload.replicas else Status()
            if status.phase is Phase.STARTED and status.since_ms + _FORGET_AFTER_MS <= time_ms:
                self._state.set_setback(workload, number, setback._replace(failed_on=()))

    def forget_partings(self) -> None:
        """Of the replicas that are with their ties again."""
        state = self._state
        for workload in filter(None, map(state.workloads.get, self._parted)):
            for number in _parted(workload):
                replica = workload.replicas.get(number)
                if not (replica and parted_from(state, replica)):
                    setback = workload.setback(number)._replace(parted_at=None)
                    state.set_setback(workload, number, setback)
        self._parted = {name for name in self._parted if _parted(state.workloads.get(name))}


def _parted(workload: Workload | None) -> list[int]:
    return [n for n, each in workload.setbacks.items() if each.parted_at] if workload else []


def _restarts(former: Replica, replica: Replica, is_failed: bool, decision: Json) -> bool:
    old = former.workload
    new = replica.workload
    is_new_release = (old.spec.needs, old.data) != (new.spec.needs, new.data)
    is_revived = former.status.phase is Phase.FAILED and not is_failed
    return is_new_release or (is_revived and decision["cause"] != "retry")
