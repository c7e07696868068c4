"""A request for a workload that exists, keeping what can stay where it is."""

from collections import Counter

from placerd.model.quantities import GPU
from placerd.model.words import Reason
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.check import Input, OnUpdate
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.explanation import explain_check, metric_label
from placerd.placement.plan import pins
from placerd.placement.plan.breaches import skewed_replicas
from placerd.placement.plan.ceilings import Ceilings
from placerd.placement.plan.counts import top_up
from placerd.placement.plan.draft import Draft, as_old_end, in_own_size, keeps_cards
from placerd.placement.plan.filler import Filler, MakeRoom
from placerd.placement.plan.removal import to_remove
from placerd.placement.plan.revisions import means_the_same
from placerd.placement.plan.verdict import Verdict
from placerd.state.nodes import Node
from placerd.state.workloads import NO_SETBACKS, Phase, Replica, Setback, Versions, Workload

_OF_ITS_OWN = [check for check in checks.CHECKS if Input.QUEUE not in check.reads]


def redefine(draft: Draft, workload: Workload, ask: Workload, versions: Versions) -> None:
    """Old ends keep their size, and take the new constraints. The replicas are left as they are."""
    inventory = draft.inventory
    if not means_the_same(workload, ask):
        inventory.redefine(workload, ask)
        inventory.set_rebalancing(workload, None)
        for old_end in list(workload.old_ends.values()):
            if (renewed := as_old_end(old_end)).template.key != old_end.template.key:
                draft.change(old_end, template=renewed.template)
    completed = workload.tenure.completed if versions.revision == workload.versions.revision else {}
    if workload.spec.replicas != "all":
        completed = {n: node for n, node in completed.items() if n < workload.spec.replicas}
    inventory.set_tenure(workload, workload.tenure._replace(completed=completed, was_evicted=False))
    inventory.set_versions(workload, versions)
    if workload.setbacks:
        forgive(inventory, workload)


def checks_against(chooser: Chooser, former: Replica) -> list[int]:
    """Those that keep a lifted replica from staying where it was, at its workload's size."""
    grown = _grown(former)
    chooser = chooser.of(former.number)
    against = []
    for code in chooser.failed_checks(former.node, is_staying=True):
        if chooser.fit.check_name(code) == GPU and code >= checks.ROOM:
            against += [] if keeps_cards(former) else [code]
            continue
        on_update = checks.BY_CODE[code].on_update
        has_grown = (
            bool(grown) if code == checks.RESERVED else chooser.fit.check_name(code) in grown
        )
        if on_update is OnUpdate.JUDGED or (on_update is OnUpdate.IF_GROWN and has_grown):
            against.append(code)
    return against


def lacks_only_room(against: list[int]) -> bool:
    return all(Input.ROOM in checks.BY_CODE[code].reads for code in against)


def _grown(former: Replica) -> list[str]:
    needs = former.workload.spec.of(former.number).needs
    return [name for name, need in needs if need > former.template.need(name)]


class Update:
    """Redefines the workload inside a draft. Call `keep_what_can_stay`, then `place_the_rest`.

    Unless it `hands_over`, the result is the finished state, with no replica at two ends anew.
    """

    def __init__(
        self,
        draft: Draft,
        workload: Workload,
        ask: Workload,
        versions: Versions,
        explain: int | None,
        hands_over: bool,
        ceilings: Ceilings | None,
        make_room: MakeRoom | None,
    ) -> None:
        self._draft = draft
        self._inventory = inventory = draft.inventory
        self._workload = workload
        self._hands_over = hands_over
        self._before = dict(workload.replicas)
        takes_over = workload.versions.rollout is not None and versions.rollout is None
        self._may_move = takes_over or _may_move(inventory, workload, ask)
        self._kept: list[Replica] = []
        self._moving: list[int] = []
        self._squeezed_out: list[int] = []
        self.overridden: pins.Overridden | None = None
        is_same = means_the_same(workload, ask)
        redefine(draft, workload, ask, versions)
        if not (is_same or self._may_move):  # those that are not admitted again keep their size
            for replica in self._before.values():
                if (template := in_own_size(replica)).key != replica.template.key:
                    draft.change(replica, template=template)
        self._chooser = Chooser(inventory, workload, ask.spec.target).take_place_in_queue()
        self.filler = Filler(draft, self._chooser, explain, ceilings, make_room)

    def displaced(self) -> set[int]:
        """The replicas that are meant to go on, and could not stay where they were."""
        held = self._workload.replicas
        moved = (n for n, old in self._before.items() if n in held and held[n].node is not old.node)
        return {*moved, *({*self._moving, *self._squeezed_out} - held.keys())}

    def keep_what_can_stay(self) -> Verdict | None:
        """Admit the replicas again if the checks may judge them otherwise, and scale down."""
        workload = self._workload
        spec = workload.spec
        if not self._may_move:
            if len(workload.replicas) > workload.asked:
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
        room = workload.asked - len(workload.replicas)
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
            if spec.roles and number >= int(spec.replicas):
                self._draft.remove(former)
            elif spec.replicas == 0 or is_surplus:
                refused[former] = []
            elif against := checks_against(self._chooser, former):
                refused[former] = against
            else:
                on_node[former.node] += 1
                self._kept.append(self._draft.admit(former, pinned=False))
        return refused

    def _stop(self, refused: dict[Replica, list[int]]) -> Verdict | None:
        """A replica of "all" has no other node, so it stops for want of room only if asked to."""
        for former, against in refused.items():
            if not against or any(map(checks.is_in_scope_tier, against)):
                continue
            self._squeezed_out.append(former.number)
            if lacks_only_room(against) and self._workload.spec.min_replicas is None:
                cause = explain_check(self._chooser, former.node, against[0])
                why = (
                    f"replica {former.number} would have to stop on {former.node.name} ({cause}); "
                    "give min_replicas to allow that"
                )
                reason = metric_label(self._chooser, against[0])
                return Verdict(False, why, reason=reason, fitted=len(self._workload.replicas))
        return None

    def _scale_down(self, removable: list[Replica], first: set[Replica]) -> None:
        surplus = len(self._workload.replicas) - self._workload.asked
        if surplus > 0:
            for replica in to_remove(
                self._chooser.peers, removable, surplus, first, self._may_move
            ):
                self._draft.remove(replica)

    def _send_off(self, former: Replica) -> None:
        if self._hands_over:
            self._draft.hand_over(former)
        self._moving.append(former.number)

    def _still_kept(self) -> list[Replica]:
        return [r for r in self._kept if self._workload.replicas.get(r.number) is r]

    def _make_room_for_old_ends(self) -> None:
        """A kept replica may have grown into the room of one that runs on until its handover."""
        shared = {old_end.node for old_end in self._workload.old_ends.values()}
        for replica in reversed(self._still_kept()):
            former = self._before[replica.number]
            if replica.node in shared and {*_grown(former)} & {*replica.node.overdrawn()}:
                self._draft.lift(replica)
                self._send_off(former)

    def place_the_rest(self) -> Verdict | None:
        workload = self._workload
        spec = workload.spec
        top_up(self.filler, workload.fewest, sorted(self._moving))
        if self._may_move and spec.spread and spec.replicas != "all":
            for replica in skewed_replicas(self._chooser.peers, self._still_kept()):
                self._draft.lift(replica)
                self._send_off(self._before[replica.number])
                self.filler.place(replica.number)
        for number in workload.old_ends.keys() - workload.replicas.keys():
            self._draft.remove(workload.old_ends[number])
        if self.filler.make_room:
            self._let_run_on()
        if not spec.movable and (former := self._first_moved()):
            why = f"replica {former.number} would have to leave {former.node.name}"
            return Verdict(
                False, f"{why}, but the workload is not movable", reason=Reason.UNMOVABLE
            )
        self._restart()
        return None

    def stayed_by_evicting(self) -> set[int]:
        held = self._workload.replicas
        moving = self._moving if self.filler.make_room else ()
        return {n for n in moving if n in held and held[n].node is self._before[n].node}

    def _let_run_on(self) -> None:
        for number in self.stayed_by_evicting():
            self._draft.run_on(self._workload.replicas[number], self._before[number])

    def _first_moved(self) -> Replica | None:
        """Of the replicas that are no longer where they were, other than by scaling down."""
        moving = set(self._moving)
        for number, former in sorted(self._before.items()):
            replica = self._workload.replicas.get(number)
            if replica.node is not former.node if replica else number in moving:
                return former
        return None

    def _restart(self) -> None:
        """Start again, where they are, those that failed and those that have another revision."""
        workload = self._workload
        revision = workload.versions.revision
        if workload in self._inventory.behind or workload in self._inventory.failed:
            for replica in workload.in_order():
                if replica.revision != revision or replica.status.phase is Phase.FAILED:
                    self._draft.restart(replica)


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
    asked = [checks.asked(_OF_ITS_OWN, inventory, each) for each in (workload, ask)]
    return workload.labels != ask.labels or old.roles != new.roles or asked[0] != asked[1]


def forgive(inventory: CachedInventory, workload: Workload) -> None:
    """A request clears all failures. Replicas that a handover parted are still to be gathered."""
    parted = {
        n: Setback(parted_at=s.parted_at) for n, s in workload.setbacks.items() if s.parted_at
    }
    inventory.set_setbacks(workload, parted or NO_SETBACKS)
