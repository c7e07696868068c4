"""Making workloads what published decisions say. Nothing is decided here."""

from dataclasses import replace

from placerd.core import history, marks
from placerd.core.decisions import placements
from placerd.core.state import State
from placerd.model import limits
from placerd.model.decode import read_spec, rescaled
from placerd.model.events.requests import Place, Scale
from placerd.model.outputs.changes import applied
from placerd.model.quantities import WHOLE, plain_amounts
from placerd.model.values import Json, encoded
from placerd.model.words import Cause, RolloutState
from placerd.placement.plan.draft import as_old_end
from placerd.recovery.losses import Loss, Losses
from placerd.recovery.pairing import is_verdict
from placerd.recovery.published import time_of
from placerd.state.cards import Holding
from placerd.state.nodes import Node, NodeDescription
from placerd.state.workloads import (
    FRESH,
    Content,
    End,
    Phase,
    Replica,
    Rollout,
    Status,
    Tenure,
    Versions,
    Workload,
)


def _versions_in(decision: Json, old: Workload | None) -> Versions:
    """No output says who has started since, so a rollout halts until a person has looked.

    Nor does any say which spec was the last to be wholly rolled out.
    """
    before = old.versions if old else Versions()
    revision = decision.get("revision", 1)
    older = {
        int(number): Content(
            read_spec({"needs": content["needs"]}).needs,
            encoded(content["data"], sort_keys=True) if "data" in content else None,
        )
        for number, content in decision.get("revisions", {}).items()
    }
    is_same_spec = decision["request"] is None and "reverted" not in decision
    kept = before if is_same_spec and revision == before.revision else Versions()
    rollout = None
    if (progress := decision.get("rollout")) and progress["updated"] < progress["replicas"]:
        why = "the cell was recovered while it was under way"
        rollout = Rollout(RolloutState.HALTED, None, 0, time_of(decision), why=why)
    highest = max(before.highest, revision, *older)
    return Versions(revision, highest, older, kept.fallback, rollout, kept.reverted)


def _tenure_in(decision: Json, old: Workload | None) -> Tenure:
    placed_ms, completed, was_evicted = old.tenure if old else FRESH
    if old and decision.get("revision", 1) != old.versions.revision:
        completed = {}
    if decision["cause"] == Cause.COMPLETED:
        is_of_all = old and old.spec.replicas == "all"
        ended = {each["replica"]: each["node"] if is_of_all else "" for each in decision["removed"]}
        completed = {**completed, **ended}
    is_held = bool(decision.get("placements") or decision.get("count"))
    is_evicted = decision["cause"] == Cause.PREEMPTED
    if "run_s" not in decision or (is_evicted and not is_held):
        placed_ms = None
    elif placed_ms is None and is_held:
        placed_ms = time_of(decision)
    return Tenure(placed_ms, completed, is_evicted or (was_evicted and decision["request"] is None))


def _holding(placed: Json, replica: Replica) -> Holding | None:
    if not (cards := placed.get("gpus")):
        return None
    want = replica.want
    memory = want.ask.memory or 0 if want and not want.thousandths else 0
    return Holding(
        tuple([card["name"] for card in cards]), round(cards[0]["share"] * WHOLE), memory
    )


class Workloads:
    def __init__(self, state: State, losses: Losses) -> None:
        self._state = state
        self._losses = losses

    def freeze(self, name: str) -> None:
        """Keep a workload whose spec cannot be trusted from moving, growing or shrinking."""
        self._losses.add(Loss.SPEC, name)
        marks.forget_workload(self._state, name)  # so that the next sync sends it
        if old := self._state.workloads.get(name):
            fields: Json = {
                "replicas": len(old.replicas),
                "movable": False,
                "exact": old.spec.exact,
            }
            if len(old.replicas) > limits.REPLICAS:  # too many to count; this adds none either
                fields |= {"replicas": "all", "nodes": []}
            spec = read_spec(fields | {"needs": plain_amounts(old.spec.needs)})
            self._state.redefine(old, replace(old, spec=spec))

    def follow(self, decision: Json, request: Place | Scale | None) -> None:
        """Take them in order: only an earlier one has the size of a handover's old end."""
        name, outcome = decision["workload"], decision["outcome"]
        old = self._state.workloads.get(name)
        is_change = outcome == "placed" and is_verdict(decision)
        if not decision["generation"]:
            self._state.put_workload(name, None)
            history.forget_released(self._state, name)
            self._losses.discard(Loss.SPEC, name)
        elif (
            is_change
            and isinstance(request, Place)
            and plain_amounts(request.spec.needs) == decision["needs"]
        ):
            self._adopt(decision, Workload.asked_by(request), old)
            marks.note(self._state, request)
            self._losses.discard(Loss.SPEC, name)
        elif old is None or old.generation != decision["generation"]:
            # A refusal states the needs that were asked for, not those that are booked.
            is_refusal = is_verdict(decision) and not is_change
            needs = plain_amounts(old.spec.needs) if old and is_refusal else decision["needs"]
            is_unasked = decision["request"] is None and "reverted" not in decision
            is_known = is_change and (is_unasked or isinstance(request, Scale))
            is_trusted = is_known and name not in self._losses.get(Loss.SPEC, ())
            if old and is_trusted and needs == plain_amounts(old.spec.needs):
                spec = (
                    rescaled(old.spec, request.replicas) if isinstance(request, Scale) else old.spec
                )
                self._adopt(decision, replace(old, spec=spec), old)
                return
            ask = Workload(read_spec({"needs": needs}), old.labels if old else {}, name=name)
            ask.changes_only = decision["type"] == "change"
            ask.data = encoded(decision["data"], sort_keys=True) if "data" in decision else None
            self._adopt(decision, ask, old)
            self.freeze(name)

    def _adopt(self, decision: Json, workload: Workload, old: Workload | None) -> None:
        ends = [*old.old_ends.values(), *old.replicas.values()] if old else []
        formers = {(end.number, end.node.name): end for end in ends}
        spec = workload.spec
        pins = dict(enumerate(spec.pinned_nodes))
        workload.generation = decision["generation"]
        placed_now = decision.get("placements")
        if placed_now is None:
            placed_now = applied(placements(old), decision)  # type: ignore[arg-type]
        workload.versions = _versions_in(decision, old)
        workload.owner = decision.get("owner")
        workload.tenure = _tenure_in(decision, old)
        history.forget(self._state, workload.name)  # it would have a gap
        self._state.put_workload(workload.name, workload)
        for placed in placed_now:
            number, node = placed["replica"], self._node(placed["node"])
            replica = Replica(workload, number, node, spec.template, time_of(decision))
            replica.generation = workload.generation
            replica.revision, replica.role = placed.get("revision", 1), placed.get("role")
            if (former := formers.get((number, node.name))) and former.end is not End.OLD:
                replica.since_ms, replica.generation = former.since_ms, former.generation
            replica.pinned = pins.get(number) == node.name
            if "needs" in placed:
                needs = read_spec({"needs": placed["needs"]}).needs
                replica.template = spec.of(number).template.sized(needs, spec.exact)
            replica.gpus = _holding(placed, replica)
            if "failed" in placed:
                replica.status = Status(Phase.FAILED, time_of(decision))
            if "stopped" in placed:
                replica.status = Status(Phase.RESTARTING, time_of(decision), is_stopped=True)
            if "awaits" in placed:
                replica.status = replica.status._replace(awaits=tuple(placed["awaits"]))
            if "from" in placed:
                replica.end = End.NEW
                left = formers.get((number, placed["from"]), replica)
                left = replace(left, workload=workload, node=self._node(placed["from"]))
                if left.revision not in workload.versions.older:
                    left.revision = workload.versions.revision
                self._state.book(as_old_end(left))
            self._state.book(replica)

    def _node(self, name: str) -> Node:
        if node := self._state.fleet.by_name.get(name):
            return node
        self._losses.add(Loss.NODE, name)
        return self._state.add_node(name, NodeDescription({}, {}, ready=False))
