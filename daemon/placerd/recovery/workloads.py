"""Making workloads and waits what published decisions say. Nothing is decided here."""

from dataclasses import replace

from placerd.core.state import State, Wait
from placerd.model.decode import read_spec
from placerd.model.events.requests import Place, Release, kept_of
from placerd.model.quantities import plain_amounts
from placerd.model.times import read_time_ms
from placerd.model.values import Json, encoded
from placerd.placement.plan.draft import as_old_end
from placerd.recovery.losses import Loss, Losses
from placerd.recovery.nodes import Nodes
from placerd.recovery.published import time_of
from placerd.recovery.starts import Starts
from placerd.state.workloads import End, Phase, Replica, Setback, Status, Workload


class Workloads:
    def __init__(self, state: State, nodes: Nodes, starts: Starts, losses: Losses) -> None:
        self._state = state
        self._nodes = nodes
        self._starts = starts
        self._losses = losses
        self._doubtful: dict[str, Place] = {}  # the last request of each whose answer is gone

    def follow(self, decision: Json, request: Place | None, traceparent: bytes | None) -> None:
        """Take a decision, with the request that it answers if that is known."""
        name, is_first = decision["workload"], "duplicate" not in decision
        if is_first and decision["request"] is not None:
            request = self._follow_wait(decision, request, traceparent)
        old = self._state.workloads.get(name)
        sets_spec = is_first and decision["outcome"] == "placed" and decision["request"] is not None
        if not decision["generation"]:
            self._forget(name)
        elif sets_spec and request:
            self._clear_doubts(name)
            self._adopt(decision, Workload.asked_by(request), is_request=True)
        elif old is None or old.generation != decision["generation"]:
            is_known = old and not sets_spec and self._is_next(old, decision)
            ask = old if old and is_known else self._guess(decision, old)
            self._adopt(decision, ask, is_request=not is_known)
        self._losses.discard(Loss.PLACEMENT, name)

    def _is_next(self, old: Workload, decision: Json) -> bool:
        """Whether no update can have come between."""
        is_follow_up = decision["request"] is None and old.name not in self._doubtful
        return is_follow_up and decision["needs"] == plain_amounts(old.spec.needs)

    def _follow_wait(
        self, decision: Json, request: Place | None, traceparent: bytes | None
    ) -> Place | None:
        state, name, request_id = self._state, decision["workload"], decision["request"]
        if decision["cause"] == "wait":
            wait = state.waits.get(name)
            state.put_wait(name, None)
            state.ids.conclude(request_id, decision["outcome"])
            self._losses.discard(Loss.WAIT, request_id)
            return wait.request if wait and wait.request.id == request_id else request
        if decision["outcome"] != "rejected":
            state.put_wait(name, None)  # if there was one, its cancellation has expired
        if decision["outcome"] == "waiting" and request:
            deadline_ms = read_time_ms(decision["until"])
            state.put_wait(name, Wait(request, decision["seq"], deadline_ms, traceparent))
        elif decision["outcome"] == "waiting":
            self._losses.add(Loss.WAIT, request_id)
        return request

    def presume(self, request: Place | Release) -> None:
        """Take a request whose answer is gone."""
        name, old = request.workload, self._state.workloads.get(request.workload)
        if request.if_generation is None:
            self._state.put_wait(name, None)
        if isinstance(request, Place):
            self._doubtful[name] = request
            self._losses.add(Loss.PLACEMENT, name)
        elif request.if_generation in (None, old and old.generation):
            self._forget(name)

    def _forget(self, name: str) -> None:
        self._state.put_workload(name, None)
        self._clear_doubts(name)

    def _clear_doubts(self, name: str) -> None:
        self._doubtful.pop(name, None)
        self._losses.discard(Loss.SPEC, name)
        self._losses.discard(Loss.PLACEMENT, name)

    def _guess(self, decision: Json, old: Workload | None) -> Workload:
        name, is_placed = decision["workload"], decision["outcome"] == "placed"
        self._losses.add(Loss.SPEC, name)
        likely = self._doubtful.pop(name, None)
        if likely and (not is_placed or plain_amounts(likely.spec.needs) == decision["needs"]):
            return Workload.asked_by(likely)
        # Its constraints are unknown, so it must neither move nor grow.
        fields = {"replicas": len(decision["placements"]), "movable": False}
        spec = read_spec(fields | {"needs": decision["needs"]})
        data = encoded(decision["data"], sort_keys=True) if "data" in decision else None
        labels, priority = (old.labels, old.priority) if old else ({}, 0)
        return Workload(spec, labels, data, priority, name=name)

    def _adopt(self, decision: Json, ask: Workload, is_request: bool) -> None:
        state = self._state
        old = state.workloads.get(ask.name)
        held, leaving = (dict(old.replicas), dict(old.old_ends)) if old else ({}, {})
        is_update = old is None or not _means_the_same(old, ask)
        workload = replace(old if old and not is_update else ask)
        workload.generation = decision["generation"]
        if old:
            self._starts.forget_failures(old, time_of(decision))
            workload.setbacks = _forgiven(old) if is_request else old.setbacks
        state.put_workload(ask.name, workload)
        back = []
        for placed in decision["placements"]:
            number = placed["replica"]
            former = held.get(number)
            old_end = leaving.get(number)
            if old_end and _is_sent_back(decision, placed, old_end):
                back.append(number)
                status = old_end.status._replace(since_ms=time_of(decision))
                replica = replace(old_end, workload=workload, status=status)
                replica.generation = workload.generation
            else:
                replica = self._replica(decision, placed, workload, former)
            replica.end = End.NEW if "from" in placed else End.ONLY
            if is_request and (is_update or workload.spec.pinned_nodes):
                replica.pinned = number < len(workload.spec.pinned_nodes)
            needs = replica.template.needs if "needs" in placed else workload.spec.needs
            exact = workload.spec.exact if is_update else replica.template.exact
            replica.template = workload.spec.template.sized(needs, exact)
            self._starts.follow(decision, placed, replica, former)
            state.book(replica)
            if "from" in placed:
                node = self._nodes.node(placed["from"])
                ends = (end for end in (old_end, former) if end and end.node is node)
                end = next(ends, None) or replace(replica, node=node)
                state.book(as_old_end(replace(end, workload=workload)))
        self._starts.note_setbacks(decision, workload, held, back)

    def _replica(
        self, decision: Json, placed: Json, workload: Workload, former: Replica | None
    ) -> Replica:
        node = self._nodes.node(placed["node"])
        time_ms = time_of(decision)
        if former is None or former.node is not node:
            replica = Replica(workload, placed["replica"], node, workload.spec.template, time_ms)
            replica.generation = workload.generation
            return replica
        replica = replace(former, workload=workload)
        if former.end is End.NEW and "from" not in placed:
            replica.arrived_ms = time_ms
            if former.status.phase is Phase.STARTING:
                replica.status = Status(Phase.STARTED, time_ms)
        return replica


def _means_the_same(old: Workload, ask: Workload) -> bool:
    is_same_spec = old.spec.means_the_same(ask.spec)
    return is_same_spec and kept_of(old) == kept_of(replace(ask, spec=old.spec))


def _forgiven(old: Workload) -> dict[int, Setback]:
    return {n: Setback(parted_at=s.parted_at) for n, s in old.setbacks.items() if s.parted_at}


def _is_sent_back(decision: Json, placed: Json, old_end: Replica) -> bool:
    return decision["cause"] in ("handover", "node_loss") and old_end.node.name == placed["node"]
