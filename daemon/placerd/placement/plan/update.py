"""A request for a workload that exists, keeping what can stay where it is."""

from collections import Counter
from dataclasses import replace

from placerd.model.events.requests import kept_of
from placerd.model.words import Reason
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.check import Input, OnUpdate
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.explanation import explain_check, metric_label
from placerd.placement.plan import pins
from placerd.placement.plan.breaches import skewed_replicas
from placerd.placement.plan.counts import top_up
from placerd.placement.plan.draft import Draft, as_old_end
from placerd.placement.plan.filler import Filler
from placerd.placement.plan.removal import to_remove
from placerd.placement.plan.verdict import Verdict
from placerd.placement.plan.verify import Step
from placerd.state.nodes import Node
from placerd.state.workloads import NO_SETBACKS, Phase, Replica, Setback, Status, Workload


class Update:
    """Redefines the workload inside a draft. Call `keep_what_can_stay`, then `place_the_rest`."""

    def __init__(
        self, draft: Draft, workload: Workload, ask: Workload, explain: int | None
    ) -> None:
        self._draft = draft
        self._inventory = inventory = draft.inventory
        self._workload = workload
        self._before = dict(workload.replicas)
        self._is_new_release = (workload.spec.needs, workload.data) != (ask.spec.needs, ask.data)
        self._may_move = _may_move(inventory, workload, ask)
        self._kept: list[Replica] = []
        self._moving: list[int] = []
        self._failed = set(inventory.failed.get(workload, ()))
        self.overridden: pins.Overridden | None = None
        self.is_change = not _means_the_same(workload, ask)
        if self.is_change:
            inventory.redefine(workload, ask)
            self._follow_template()
        if workload.setbacks:
            _forgive(inventory, workload)
        self._chooser = Chooser(inventory, workload, ask.spec.target)
        self.filler = Filler(draft, self._chooser, explain)

    def _follow_template(self) -> None:
        """Old ends, and replicas that are not admitted again, keep their size."""
        workload = self._workload
        for old_end in list(workload.old_ends.values()):
            if (renewed := as_old_end(old_end)).template.key != old_end.template.key:
                self._draft.lift(old_end)
                self._draft.put_back(renewed)
        if self._may_move:
            return
        for replica in self._before.values():
            template = workload.spec.template.sized(replica.template.needs, replica.template.exact)
            if template.key != replica.template.key:
                self._draft.lift(replica)
                self._draft.put_back(replica, template=template)

    def keep_what_can_stay(self) -> Verdict | None:
        """Admit the replicas again if the checks may judge them otherwise, and scale down."""
        workload = self._workload
        spec = workload.spec
        if not self._may_move:
            if spec.replicas != "all" and len(workload.replicas) > spec.replicas:
                with self._inventory.log.trial():
                    refused = self._admit_again()
                self.overridden = None
                first = {workload.replicas[former.number] for former in refused}
                self._scale_down([r for r in workload.replicas.values() if not r.pinned], first)
            return None
        refused = self._admit_again()
        if spec.replicas == "all":
            return self._stop(refused)
        self._scale_down(self._kept, set())
        room = spec.replicas - len(workload.replicas)
        for former in list(refused)[: max(0, room)]:
            self._send_off(former)
        if workload.old_ends:
            self._make_room_for_old_ends()
        return None

    def _admit_again(self) -> dict[Replica, list[int]]:
        """In number order. Those that are refused stay lifted, each with the checks against it."""
        workload = self._workload
        spec = workload.spec
        for replica in list(workload.replicas.values()):
            self._draft.lift(replica)
        if spec.pin is not None:
            self.overridden = pins.pin(self.filler, self._before)
        refused: dict[Replica, list[int]] = {}
        on_node = Counter[Node]()
        for number in sorted(self._before.keys() - workload.replicas.keys()):
            former = self._before[number]
            is_surplus = spec.replicas == "all" and on_node[former.node] == spec.per_node
            if spec.replicas == 0 or is_surplus:
                refused[former] = []
            elif against := self._checks_against(former):
                refused[former] = against
            else:
                on_node[former.node] += 1
                self._kept.append(
                    self._draft.put_back(former, template=spec.template, pinned=False)
                )
        return refused

    def _grown(self, former: Replica) -> list[str]:
        needs = self._workload.spec.needs
        return [name for name, need in needs if need > former.template.need(name)]

    def _checks_against(self, former: Replica) -> list[int]:
        grown = self._grown(former)
        against = []
        for code in self._chooser.failed_checks(former.node, is_staying=True):
            on_update = checks.BY_CODE[code].on_update
            has_grown = self._chooser.fit.check_name(code) in grown
            if on_update is OnUpdate.JUDGED or (on_update is OnUpdate.IF_GROWN and has_grown):
                against.append(code)
        return against

    def _stop(self, refused: dict[Replica, list[int]]) -> Verdict | None:
        """A replica of "all" has no other node, so it stops for want of room only if asked to."""
        if self._workload.spec.min_replicas is not None:
            return None
        for former, against in refused.items():
            if against and all(Input.ROOM in checks.BY_CODE[code].reads for code in against):
                cause = explain_check(self._chooser, former.node, against[0])
                why = (
                    f"replica {former.number} would have to stop on {former.node.name} ({cause}); "
                    "give min_replicas to allow that"
                )
                reason = metric_label(self._chooser, against[0])
                return Verdict(False, why, reason=reason, fitted=len(self._workload.replicas))
        return None

    def _scale_down(self, removable: list[Replica], first: set[Replica]) -> None:
        surplus = len(self._workload.replicas) - int(self._workload.spec.replicas)
        if surplus > 0:
            for replica in to_remove(
                self._chooser.peers, removable, surplus, first, self._may_move
            ):
                self._draft.remove(replica)

    def _send_off(self, former: Replica) -> None:
        self._draft.hand_over(former)
        self._moving.append(former.number)

    def _still_kept(self) -> list[Replica]:
        return [r for r in self._kept if self._workload.replicas.get(r.number) is r]

    def _make_room_for_old_ends(self) -> None:
        """A kept replica may have grown into the room of one that runs on until its handover."""
        shared = {old_end.node for old_end in self._workload.old_ends.values()}
        for replica in reversed(self._still_kept()):
            former = self._before[replica.number]
            if replica.node in shared and {*self._grown(former)} & {*replica.node.overdrawn()}:
                self._draft.lift(replica)
                self._send_off(former)

    def place_the_rest(self) -> Verdict | None:
        workload = self._workload
        spec = workload.spec
        top_up(self.filler, spec.fewest_replicas, sorted(self._moving))
        if self._may_move and spec.spread and spec.replicas != "all":
            for replica in skewed_replicas(self._chooser.peers, self._still_kept()):
                self._draft.lift(replica)
                self._send_off(self._before[replica.number])
                self.filler.place(replica.number)
        for number in workload.old_ends.keys() - workload.replicas.keys():
            self._draft.remove(workload.old_ends[number])
        if not spec.movable and (former := self._first_moved()):
            why = f"replica {former.number} would have to leave {former.node.name}"
            return Verdict(
                False, f"{why}, but the workload is not movable", reason=Reason.UNMOVABLE
            )
        self._restart()
        return None

    def _first_moved(self) -> Replica | None:
        """Of the replicas that are no longer where they were, other than by scaling down."""
        moving = set(self._moving)
        for number, former in sorted(self._before.items()):
            replica = self._workload.replicas.get(number)
            if replica.node is not former.node if replica else number in moving:
                return former
        return None

    def _restart(self) -> None:
        """Note the replicas that are to be started again where they are."""
        workload = self._workload
        status = Status(Phase.RESTARTING, self._inventory.now_ms, workload.generation + 1)
        for number, former in self._before.items():
            replica = workload.replicas.get(number)
            is_due = self._is_new_release or former.status.phase is Phase.FAILED
            if is_due and replica and replica.node is former.node:
                self._inventory.set_status(replica, status)
                self.is_change = True

    def with_revivals(self, steps: list[Step]) -> list[Step]:
        """Add a step for each failed replica that is started again, and is otherwise as it was."""
        held = self._workload.replicas
        revived = (replica for replica in self._failed if held.get(replica.number) is replica)
        return steps + [Step.in_place(replica) for replica in revived]


def _means_the_same(workload: Workload, ask: Workload) -> bool:
    is_same_spec = workload.spec.means_the_same(ask.spec)
    return is_same_spec and kept_of(workload) == kept_of(replace(ask, spec=workload.spec))


def _may_move(inventory: CachedInventory, workload: Workload, ask: Workload) -> bool:
    """Whether the request changes something that the checks read, pins anew or asks for more."""
    old = workload.spec
    new = ask.spec
    if old.replicas == "all" or new.replicas == "all":
        is_no_more = (old.replicas, old.per_node) == (new.replicas, new.per_node)
    else:
        is_no_more = new.replicas <= old.replicas
    is_pinned_alike = old.pinned_nodes == new.pinned_nodes
    if not (is_no_more and is_pinned_alike and pins.are_in_place(workload, new.pinned_nodes)):
        return True
    asked = [checks.asked(checks.CHECKS, inventory, each) for each in (workload, ask)]
    return workload.labels != ask.labels or asked[0] != asked[1]


def _forgive(inventory: CachedInventory, workload: Workload) -> None:
    """A request clears all failures. Replicas that a handover parted are still to be gathered."""
    parted = {
        n: Setback(parted_at=s.parted_at) for n, s in workload.setbacks.items() if s.parted_at
    }
    inventory.set_setbacks(workload, parted or NO_SETBACKS)
