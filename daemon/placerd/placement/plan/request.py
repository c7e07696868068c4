"""Deciding a request: all of it or nothing, keeping what can stay where it is."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import islice

from placerd.model import limits
from placerd.model.errors import shown
from placerd.model.outputs.parts import (
    Hint,
)
from placerd.model.spec import Spec
from placerd.model.wording import counted, listed
from placerd.model.words import Reason
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.check import OnUpdate
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.explanation import Explanation, explain_check
from placerd.placement.plan.breaches import skewed_replicas
from placerd.placement.plan.counts import in_removal_order, missing, top_up
from placerd.placement.plan.filler import Filler
from placerd.placement.plan.handover import as_old_end, drop_idle_ends, hold_old_end
from placerd.state.nodes import Node
from placerd.state.workloads import NO_SETBACKS, Replica, Workload, new_replica

_MOST_UNKNOWN_NAMES = 32


@dataclass(slots=True)
class Verdict:
    placed: bool
    remark: str  # empty where the explanation says it all
    explanation: Explanation | None = None
    warnings: list[str] = field(default_factory=list)
    reason: str = ""  # of a rejection, for metrics
    fitted: int = 0  # of a rejection, how many replicas had a node
    is_final: bool = False  # no change in the fleet's room would help
    is_update: bool = False
    hints: list[Hint] | None = None  # of a rejection, once they have been worked out

    @property
    def why(self) -> str:
        return self.explanation.why if self.explanation and not self.remark else self.remark


def refusal(reason: Reason, why: str) -> Verdict:
    return Verdict(False, why, reason=reason, is_final=True)


def place(inventory: CachedInventory, ask: Workload, explain: int | None = None) -> Verdict:
    """Make the workload what `ask` says, or change nothing."""
    spec = ask.spec
    if spec.profile != "default" and spec.profile not in inventory.profiles:
        return refusal(Reason.UNKNOWN_PROFILE, f"there is no profile {shown(spec.profile)}")
    pins = spec.pinned_nodes
    if unknown := pins and [name for name in pins if name not in inventory.fleet.by_name]:
        return refusal(
            Reason.UNKNOWN_NODE, f"it is pinned to {shown(unknown[0])}, which is not known"
        )
    mark = inventory.log.mark()
    verdict = _Planner(inventory, ask, explain).run()
    if not verdict.placed:
        inventory.log.undo_to(mark)
    if spec.nodes or spec.target:
        verdict.warnings += _unknown_names(inventory, spec)
    return verdict


def _unknown_names(inventory: CachedInventory, spec: Spec) -> list[str]:
    named = dict.fromkeys((*(spec.nodes or ()), *filter(None, [spec.target])))
    unknown = [name for name in named if name not in inventory.fleet.by_name]
    if len(unknown) > _MOST_UNKNOWN_NAMES:
        return [f"no nodes are named {listed(unknown)}"]
    return [f"no node is named {name}" for name in unknown]


def unverified_warnings(workload: Workload, before: dict[int, Replica]) -> dict[Node, str]:
    """A warning for each node that the workload newly uses without a check of its room."""
    needs_disk = workload.spec.template.need("disk") > 0
    known = {replica.node for replica in before.values()}
    return {
        node: f"{node.name} is unverified: it has not reported its {listed(unknown)}"
        for node in dict.fromkeys(replica.node for replica in workload.in_order())
        if node not in known and (unknown := node.unknown(needs_disk))
    }


class _Planner:
    def __init__(self, inventory: CachedInventory, ask: Workload, explain: int | None) -> None:
        self._inventory = inventory
        old = inventory.workloads.get(ask.name)
        self._before = dict(old.replicas) if old else {}
        self._is_unchanged = old is not None and _is_unchanged(old, ask)
        self._workload = old or replace(ask)
        if old is None:
            inventory.put_workload(ask.name, self._workload)
        elif old.setbacks:
            inventory.set_setbacks(old, NO_SETBACKS)
        if old and not self._is_unchanged:
            old_ends = list(old.old_ends.values())
            for replica in (*old.replicas.values(), *old_ends):
                inventory.unbook(replica)
            inventory.redefine(old, ask)
            for old_end in old_ends:
                inventory.book(as_old_end(old_end))
        self._chooser = Chooser(inventory, self._workload, ask.spec.target)
        self._filler = Filler(self._chooser, explain)
        self._overridden: dict[tuple[Node, int], str] = {}
        self._moving: list[int] = []

    def run(self) -> Verdict:
        workload, spec = self._workload, self._workload.spec
        if spec.pin is not None and not self._is_unchanged:
            self._pin()
        kept = self._keep_what_can_stay() if self._before and not self._is_unchanged else []
        if spec.replicas == "all" and (too_many := self._past_the_limit()):
            return too_many
        top_up(self._filler, spec.fewest_replicas, self._moving)
        if kept and spec.spread and spec.replicas != "all":
            self._mend_skew(kept)
        if workload.old_ends:
            drop_idle_ends(self._inventory, workload)
        if not spec.movable and (moved := self._moved()):
            replica = self._before[moved[0]]
            why = f"replica {replica.number} would have to leave {replica.node.name}"
            return Verdict(
                False, f"{why}, but the workload is not movable", reason=Reason.UNMOVABLE
            )
        return self._placed() if len(workload.replicas) >= spec.fewest_replicas else self._stuck()

    def _past_the_limit(self) -> Verdict | None:
        wanted = len(self._workload.replicas) + missing(self._inventory, self._workload)
        why = f"it would take {wanted:,} replicas, over the limit of {limits.REPLICAS:,}"
        return refusal(Reason.TOO_LARGE, why) if wanted > limits.REPLICAS else None

    def _pin(self) -> None:
        workload, chooser = self._workload, self._chooser
        for number, name in enumerate(workload.spec.pinned_nodes):
            node, former = self._inventory.fleet.by_name[name], self._before.get(number)
            for check in chooser.failed_checks(node):
                warning = f"the pin to {name} overrides {explain_check(chooser, node, check)}"
                self._overridden.setdefault((node, check), warning)
            if former and former.node is node:
                chooser.inventory.book(self._renewed(former, pinned=True))
                continue
            if former:
                hold_old_end(self._inventory, workload, former)
            chooser.inventory.book(
                new_replica(workload, number, node, self._inventory.now_ms, pinned=True)
            )

    def _renewed(self, former: Replica, pinned: bool = False) -> Replica:
        replica = new_replica(self._workload, former.number, former.node, former.since_ms, pinned)
        replica.generation = former.generation
        return replica

    def _keep_what_can_stay(self) -> list[Replica]:
        """Admit the old replicas again, scale down, and note those that must move."""
        workload, spec = self._workload, self._workload.spec
        kept, refused, on_node = [], [], Counter[Node]()
        for number in sorted(self._before.keys() - workload.replicas.keys()):
            former = self._before[number]
            is_surplus = spec.replicas == "all" and on_node[former.node] == spec.per_node
            if spec.replicas == 0 or is_surplus or not self._may_stay(former):
                refused.append(former)
            else:
                on_node[former.node] += 1
                kept.append(self._renewed(former))
                self._chooser.inventory.book(kept[-1])
        if spec.replicas == "all":
            return kept
        room = spec.replicas - len(workload.replicas)
        for replica in islice(in_removal_order(workload, kept), -room) if room < 0 else ():
            self._chooser.inventory.unbook(replica)
        for former in refused[: max(0, room)]:
            self._send_off(former)
        if workload.old_ends:
            self._make_room_for_old_ends(kept)
        self._moving.sort()
        return [replica for replica in kept if replica.number in workload.replicas]

    def _grown(self, former: Replica) -> list[str]:
        before = dict(former.template.needs)
        return [name for name, need in self._workload.spec.needs if need > before.get(name, 0)]

    def _may_stay(self, former: Replica) -> bool:
        grown = self._grown(former)
        for code in self._chooser.failed_checks(former.node, is_staying=True):
            on_update = checks.BY_CODE[code].on_update
            has_grown = self._chooser.fit.check_name(code) in grown
            if on_update is OnUpdate.JUDGED or (on_update is OnUpdate.IF_GROWN and has_grown):
                return False
        return True

    def _send_off(self, former: Replica) -> None:
        hold_old_end(self._inventory, self._workload, former)
        self._moving.append(former.number)

    def _make_room_for_old_ends(self, kept: list[Replica]) -> None:
        """A kept replica may have grown into the room of one that runs on until its handover."""
        shared = {old_end.node for old_end in self._workload.old_ends.values()}
        for replica in reversed(kept):
            former = self._before[replica.number]
            is_in_the_way = replica.node in shared and replica.number in self._workload.replicas
            if is_in_the_way and set(self._grown(former)).intersection(replica.node.overdrawn()):
                self._chooser.inventory.unbook(replica)
                self._send_off(former)

    def _mend_skew(self, kept: list[Replica]) -> None:
        for replica in skewed_replicas(self._chooser.peers, kept):
            self._chooser.inventory.unbook(replica)
            self._send_off(self._before[replica.number])
            self._filler.place(replica.number)

    def _moved(self) -> list[int]:
        """The replicas that are no longer where they were, other than by scaling down."""
        now, moving = self._workload.replicas, set(self._moving)
        return [
            number
            for number, former in sorted(self._before.items())
            if (now[number].node is not former.node if number in now else number in moving)
        ]

    def _placed(self) -> Verdict:
        explanation = self._filler.first_placed or self._filler.first_stuck
        if self._filler.first_placed:
            why = ""
        elif explanation:
            why = f"no more replicas could be added: {explanation.why}"
        elif self._workload.spec.pin is not None and not self._is_unchanged:
            why = "it is pinned"
        else:
            why = "no replica needed a new node"
        warnings = list(self._overridden.values())
        if self._chooser.fit.any_unverified:
            unverified = unverified_warnings(self._workload, self._before).items()
            warnings += [w for h, w in unverified if (h, checks.UNVERIFIED) not in self._overridden]
        return Verdict(True, why, explanation, warnings, is_update=not self._is_unchanged)

    def _stuck(self) -> Verdict:
        explanation, fitted = self._filler.first_stuck, self._filler.fitted
        fewest = counted(self._workload.spec.fewest_replicas, "replica")
        if explanation is None:
            return Verdict(
                False, f"it cannot have {fewest}", reason=Reason.TOO_FEW_NODES, fitted=fitted
            )
        why = (
            f"only {fitted:,} of {fewest} fit; then {explanation.why}"
            if fitted
            else explanation.why
        )
        return Verdict(False, why, explanation, reason=explanation.rejection_label, fitted=fitted)


def _is_unchanged(old: Workload, ask: Workload) -> bool:
    if (old.spec, old.labels, old.data) != (ask.spec, ask.labels, ask.data):
        return False
    pinned = [old.replicas.get(number) for number in range(len(ask.spec.pinned_nodes))]
    return tuple(replica and replica.node.name for replica in pinned) == ask.spec.pinned_nodes
