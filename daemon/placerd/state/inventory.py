"""The nodes, the workloads and all that binds them. Every change goes through the undo log."""

from collections import Counter
from collections.abc import Iterable
from operator import attrgetter
from typing import Any, TypeVar, cast

from placerd.model.events.commands import Budget, Command, Pool, Profile, Quota, RulePut
from placerd.model.events.requests import KEPT_FIELDS, Definition
from placerd.model.policy import Policy
from placerd.state.behind import Behind
from placerd.state.budgets import Budgets
from placerd.state.demand import Demand
from placerd.state.label_index import LabelIndex
from placerd.state.lookups import Lookups
from placerd.state.match_index import MatchIndex
from placerd.state.nodes import Node, NodeDescription, Reading
from placerd.state.old_ends import OldEnds
from placerd.state.pools import Pools, lay_over, may_select
from placerd.state.quotas import ONE_REPLICA, Quotas, Usage, held_by, usage_of_first
from placerd.state.reservations import Reservation
from placerd.state.rules.book import RuleBook
from placerd.state.undo import Kind, UndoLog, put
from placerd.state.workloads import (
    NO_SETBACK,
    UNREPORTED,
    End,
    Phase,
    Rebalancing,
    Replica,
    Reverted,
    Rollout,
    Setback,
    Setbacks,
    Status,
    Tenure,
    Versions,
    Workload,
)

S = TypeVar("S", bound=Command)

_OLD = End.OLD  # looking up a member is slow
_NEW = End.NEW
_EXISTENCE, _BOOKING, _READING = Kind.EXISTENCE, Kind.BOOKING, Kind.READING
_FAILED = Phase.FAILED
_as_victim = attrgetter("priority", "spec.preemptible", "spec.movable", "spec.run_s")


class Inventory(Lookups):
    def __init__(self) -> None:
        super().__init__()
        self.log = UndoLog()
        self.now_ms = 0
        self.policy = Policy()
        self.demand = Demand(self.log)
        self.old_ends = OldEnds()
        self.pools = Pools()
        self.rules = RuleBook()
        self.profiles: dict[str, Profile] = {}
        self.specs: dict[bytes, int] = {}  # how many workloads have each, by its text
        self.set_back: set[Workload] = set()  # those that have setbacks
        self.failed: dict[Workload, set[Replica]] = {}  # those that failed and keep their place
        self.budgets = Budgets()
        self.quotas = Quotas(self.fleet)
        self.reservations: dict[str, Reservation] = {}  # by workload
        self.queued_at: dict[str, int] = {}  # the seq of each workload's waiting request
        self.with_bad_cards: set[Node] = set()
        self.jobs: set[Workload] = set()
        self.preferring: MatchIndex[set[Workload]] = MatchIndex()  # by preferred workload entry
        self._priorities = Counter[int]()  # of the workloads; most have 0, which is not counted
        self.awaiting: dict[str, set[Replica]] = {}  # by the name of the node that they await
        self.behind: dict[Workload, Behind] = {}
        self.rolling: set[Workload] = set()  # those that have a rollout
        self.has_had_changes_only = False
        self._settings: dict[type, dict[str, Any]] = {
            Pool: self.pools.by_name,
            RulePut: self.rules.stored,
            Profile: self.profiles,
            Budget: self.budgets.stored,
            Quota: self.quotas.stored,
        }

    def settings(self, model: type[S]) -> dict[str, S]:
        """The stored commands of one type, by name."""
        return self._settings.setdefault(model, {})

    def set_policy(self, policy: Policy) -> None:
        self.log.change(Kind.POLICY, None, self.policy, policy, self._set_policy)

    def add_node(self, name: str, description: NodeDescription) -> Node:
        node = Node(name, description)
        self.log.change(Kind.MEMBERSHIP, node, False, True, self._set_known)
        return node

    def remove_node(self, node: Node) -> None:
        self.log.change(Kind.MEMBERSHIP, node, True, False, self._set_known)

    def describe_node(self, node: Node, description: NodeDescription) -> None:
        if description != node.description:
            self.log.change(
                Kind.DESCRIPTION, node, node.description, description, self._set_description
            )

    def set_reading(self, node: Node, reading: Reading) -> None:
        self.log.change(Kind.READING, node, node.reading, reading, self.fleet.measure)

    def renew_reading(self, node: Node, reading: Reading) -> None:
        """As `set_reading`, for one that differs only in when the node was seen."""
        self.log.changes.append((_READING, node, node.reading, self.fleet.measure))
        node.reading = reading

    def put_setting(self, model: type[S], name: str, command: S | None) -> None:
        """Store a command under its name, or with None delete it."""
        old = self.settings(model).get(name)
        self.log.change(Kind.SETTING, (model, name), old, command, self._set_setting)

    def put_workload(self, name: str, workload: Workload | None) -> None:
        """Put `workload`, which has no replicas yet, in place of any other of that name."""
        old = self.workloads.get(name)
        if old is not None:
            for replica in (*old.replicas.values(), *old.old_ends.values()):
                self.unbook(replica)
        self.log.change(Kind.EXISTENCE, name, old, workload, self._set_workload)

    def add_workload(self, ask: Workload) -> None:
        """As `put_workload`, for an ask whose name is new."""
        self.log.changes.append((_EXISTENCE, ask.name, None, self._set_workload))
        self.workloads[ask.name] = ask
        self._enrol(ask)

    def set_generation(self, workload: Workload, generation: int) -> None:
        self.log.change(Kind.WORKLOAD, workload, workload.generation, generation, _set_generation)

    def redefine(self, workload: Workload, definition: Definition) -> None:
        """Its replicas keep their templates."""
        old = workload.as_ask()
        self.log.change(Kind.DEFINITION, workload, old, definition, self._set_definition)

    def set_tenure(self, workload: Workload, tenure: Tenure) -> None:
        if tenure != workload.tenure:
            self.log.change(Kind.WORKLOAD, workload, workload.tenure, tenure, self._set_tenure)

    def note_completion(self, replica: Replica) -> None:
        """Those after the first are added in place, so that each costs the same."""
        workload, number = replica.workload, replica.number
        node = replica.node.name if workload.spec.replicas == "all" else ""
        if not (completed := workload.tenure.completed):
            self.set_tenure(workload, workload.tenure._replace(completed={number: node}))
            return

        def set_node(workload: Workload, node: str | None) -> None:
            put(cast(dict[int, str], completed), number, node)
            self.budgets.recount(workload)

        self.log.change(Kind.WORKLOAD, workload, completed.get(number), node, set_node)

    def note_eviction(self, replica: Replica) -> None:
        self.log.change(Kind.EVICTION, replica, None, None, lambda *_: None)

    def set_owner(self, workload: Workload, owner: str | None) -> None:
        self.log.change(Kind.WORKLOAD, workload, workload.owner, owner, _set_owner)

    def set_versions(self, workload: Workload, versions: Versions) -> None:
        if versions != workload.versions:
            self.log.change(
                Kind.WORKLOAD, workload, workload.versions, versions, self._set_versions
            )

    def set_rollout(self, workload: Workload, rollout: Rollout | None) -> None:
        self.set_versions(workload, workload.versions._replace(rollout=rollout))

    def set_reverted(self, workload: Workload, reverted: Reverted | None) -> None:
        self.set_versions(workload, workload.versions._replace(reverted=reverted))

    def set_rebalancing(self, workload: Workload, rebalancing: Rebalancing | None) -> None:
        if rebalancing != (old := workload.rebalancing):
            self.log.change(Kind.WORKLOAD, workload, old, rebalancing, _set_rebalancing)

    def set_setbacks(self, workload: Workload, setbacks: Setbacks) -> None:
        self.log.change(Kind.WORKLOAD, workload, workload.setbacks, setbacks, self._set_setbacks)

    def set_setback(self, workload: Workload, number: int, setback: Setback) -> None:
        setbacks = dict(workload.setbacks)
        put(setbacks, number, None if setback == NO_SETBACK else setback)
        self.set_setbacks(workload, setbacks)

    def give_another_try(self, node: Node) -> None:
        """Forget that replicas of "all" were given up on a node, which may have been mended."""
        of_all = [workload for workload in self.set_back if workload.spec.replicas == "all"]
        for workload in sorted(of_all, key=lambda workload: workload.name):
            for number in workload.given_up():
                if workload.setback(number).failed_on[-1] == node.name:
                    self.set_setback(workload, number, NO_SETBACK)

    def set_status(self, replica: Replica, status: Status) -> None:
        self.log.change(Kind.STATUS, replica, replica.status, status, self._set_status)

    def book(self, replica: Replica) -> None:
        self.log.change(Kind.BOOKING, replica, False, True, self._set_booked)

    def book_usual(self, replica: Replica) -> None:
        """As `book`, for one that `Fleet.add_usual` can take."""
        self._note_booked(replica)
        self.fleet.add_usual(replica)

    def add_newcomers(self, replicas: Iterable[Replica]) -> None:
        """As `add_workload` and `book_usual` for each.

        Only the fleet knows of one when the next is asked for.
        """
        added = []
        try:
            for replica in replicas:
                self.fleet.add_usual(replica)
                added.append(replica)
        finally:
            for replica in added:
                self.add_workload(replica.workload)
                self._note_booked(replica)

    def _note_booked(self, replica: Replica) -> None:
        self.log.changes.append((_BOOKING, replica, False, self._set_booked))
        self.index.count(replica, 1)
        replica.workload.replicas[replica.number] = replica
        if self.quotas.stored:
            self.quotas.count(replica.workload, (*replica.template.needs, ONE_REPLICA), 1)
        if self.budgets.stored:
            self._count_standing(replica, 1)

    def unbook(self, replica: Replica) -> None:
        self.log.change(Kind.BOOKING, replica, True, False, self._set_booked)

    def _set_policy(self, _: None, policy: Policy) -> None:
        self.policy = policy
        for node in self.fleet.nodes:
            lay_over(node, node.pools, policy)
            self.fleet.redescribe(node)

    def _set_known(self, node: Node, is_known: bool) -> None:
        if is_known:
            self.pools.describe(node, self.policy)
            self.fleet.add(node)
        else:
            self.fleet.remove(node)
        self._note_cards(node)

    def _note_cards(self, node: Node) -> None:
        is_bad = node.row >= 0 and node.description.bad_since_ms
        (self.with_bad_cards.add if is_bad else self.with_bad_cards.discard)(node)

    def _set_description(self, node: Node, description: NodeDescription) -> None:
        is_flipped = node.description.differs_for_replicas(description)
        residents = self.fleet.bookings_on(node) if is_flipped else ()
        for replica in residents:
            self._count_standing(replica, -1)
        node.description = description
        self.pools.describe(node, self.policy)
        for replica in residents:
            self._count_standing(replica, 1)
        self._note_cards(node)
        self.fleet.redescribe(node)

    def _set_setting(self, key: tuple[type, str], command: Any) -> None:
        model, name = key
        if model is Pool:
            self._set_pool(name, command)
        elif model is RulePut:
            self.rules.put(name, command)
        elif model is Budget:
            self._set_budget(name, command)
        elif model is Quota:
            self._set_quota(name, command)
        else:
            put(self.settings(model), name, command)

    def _set_budget(self, name: str, budget: Budget | None) -> None:
        both = filter(None, (self.budgets.stored.get(name), budget))
        self.budgets.put(name, budget, {w for each in both for w in self.labelled(each.selector)})

    def _set_quota(self, name: str, quota: Quota | None) -> None:
        stored = self.quotas.stored
        selectors = [each.selector for each in filter(None, (stored.get(name), quota))]
        if not stored.keys() - {name}:  # counting begins or ends, for every workload
            selectors = [()]
        self.quotas.put(name, quota, {w for each in selectors for w in self.labelled(each)})

    def _set_pool(self, name: str, pool: Pool | None) -> None:
        concerned = may_select(self.fleet, self.pools.by_name.get(name), pool)
        self.pools.put(name, pool)
        for node in concerned:
            others = [member for member in node.pools if member.name != name]
            joined = [pool] if pool and self.pools.selects(pool, node) else []
            if joined or len(others) < len(node.pools):
                lay_over(node, others + joined, self.policy)
                self.fleet.redescribe(node)

    def _set_workload(self, name: str, workload: Workload | None) -> None:
        if old := self.workloads.get(name):
            self._strike(old)
            self.set_back.discard(old)
            self.rolling.discard(old)
        put(self.workloads, name, workload)
        if workload:
            if workload.setbacks:
                self.set_back.add(workload)
            if workload.versions.rollout:
                self.rolling.add(workload)
            self._enrol(workload)

    def _enrol(self, workload: Workload) -> None:
        self.index.enrol(workload)
        spec = workload.spec
        self.specs[spec.text] = self.specs.get(spec.text, 0) + 1
        if workload.changes_only:
            self.has_had_changes_only = True
        if self.budgets.stored:
            self.budgets.enrol(workload)
        if self.quotas.stored:
            self.quotas.enrol(workload)
        if spec.run_s is not None:
            self.jobs.add(workload)
        if wishes := spec.template.constraints.wishes:
            for match in {entry.match for entry in wishes}:
                self.preferring.add_to(match, workload)
        if workload.priority:
            self._priorities[workload.priority] += 1

    def _strike(self, workload: Workload) -> None:
        self.index.strike(workload)
        put(self.specs, workload.spec.text, self.specs[workload.spec.text] - 1 or None)
        self.budgets.strike(workload)
        self.quotas.strike(workload)
        self.jobs.discard(workload)
        if wishes := workload.spec.template.constraints.wishes:
            for match in {entry.match for entry in wishes}:
                self.preferring.remove_from(match, workload)
        if workload.priority:
            self._priorities[workload.priority] -= 1
            if not self._priorities[workload.priority]:
                del self._priorities[workload.priority]

    def has_priority_below(self, priority: int) -> bool:
        """Whether some workload has."""
        counted = self._priorities
        if priority > 0 and counted.total() < len(self.workloads):
            return True
        return bool(counted) and min(counted) < priority

    def added_by(self, ask: Workload, fewest: bool = False) -> Usage:
        """What a request would add to its tenant's use: with all its replicas, or its `fewest`."""
        spec = ask.spec
        count = spec.fewest_replicas if fewest else spec.replicas
        adds = usage_of_first(ask, len(self.fleet) * spec.per_node if count == "all" else count)
        old = self.workloads.get(ask.name)
        if old and self.quotas.tenant(old) is self.quotas.tenant(ask):
            held = held_by(old)
            return {name: max(0, amount - held[name]) for name, amount in adds.items()}
        return adds

    def touch(self, workload: Workload) -> None:
        """Have all that is derived from what its nodes hold worked out again."""
        for replica in (*workload.replicas.values(), *workload.old_ends.values()):
            self.fleet.changed.add(replica.node.row)

    def _set_tenure(self, workload: Workload, tenure: Tenure) -> None:
        if tenure.placed_ms != workload.tenure.placed_ms:
            self.touch(workload)
        workload.tenure = tenure
        self.budgets.recount(workload)

    def _set_definition(self, workload: Workload, definition: Definition) -> None:
        recounted = []
        if workload.labels != definition.labels:
            recounted = [*workload.replicas.values(), *workload.old_ends.values()]
        for replica in recounted:
            self._index_of(replica).count(replica, -1)
        self._strike(workload)
        is_of_all = "all" in (workload.spec.replicas, definition.spec.replicas)
        is_recast = is_of_all and workload.spec.replicas != definition.spec.replicas
        if is_recast or recounted or _as_victim(workload) != _as_victim(definition):
            self.touch(workload)
        for name in KEPT_FIELDS:
            setattr(workload, name, getattr(definition, name))
        self._enrol(workload)
        for replica in recounted:
            self._index_of(replica).count(replica, 1)

    def _set_versions(self, workload: Workload, versions: Versions) -> None:
        is_new_revision = versions.revision != workload.versions.revision
        workload.versions = versions
        (self.rolling.add if versions.rollout else self.rolling.discard)(workload)
        if is_new_revision:
            self.behind.pop(workload, None)
            for replica in (*workload.replicas.values(), *workload.old_ends.values()):
                self._count_behind(replica, 1)

    def _set_setbacks(self, workload: Workload, setbacks: Setbacks) -> None:
        workload.setbacks = setbacks
        (self.set_back.add if setbacks else self.set_back.discard)(workload)

    def _index_of(self, replica: Replica) -> LabelIndex | OldEnds:
        return self.old_ends if replica.end is End.OLD else self.index

    def _set_booked(self, replica: Replica, is_booked: bool) -> None:
        sign = 1 if is_booked else -1
        workload = replica.workload
        if replica.end is _OLD:
            workload.old_ends = held = cast(dict[int, Replica], workload.old_ends) or {}
            self.old_ends.count(replica, sign)
        else:
            held = workload.replicas
            self.index.count(replica, sign)
            if self.quotas.stored:
                self.quotas.count(workload, (*replica.booked, ONE_REPLICA), sign)
        if is_booked:
            held[replica.number] = replica
        else:
            del held[replica.number]
        self.fleet.count(replica, sign)
        is_plain = replica.status is UNREPORTED and replica.revision == workload.versions.revision
        if not is_plain or replica.is_due or self.budgets.stored:
            self._count_standing(replica, sign)

    def _set_status(self, replica: Replica, status: Status) -> None:
        self._count_standing(replica, -1)
        replica.status = status
        self._count_standing(replica, 1)

    def _count_standing(self, replica: Replica, sign: int) -> None:
        """Keep all that follows from its status, its revision and whether its node is online."""
        workload = replica.workload
        if replica.status.phase is _FAILED and replica.end is not _OLD:
            failed = self.failed.get(workload, set())
            (failed.add if sign > 0 else failed.discard)(replica)
            put(self.failed, workload, failed or None)
        elif replica.serves and replica.end is not _NEW:
            workload.available += sign
        for name in replica.status.awaits:
            awaiting = self.awaiting.get(name, set())
            (awaiting.add if sign > 0 else awaiting.discard)(replica)
            put(self.awaiting, name, awaiting or None)
        self._count_behind(replica, sign)
        self.budgets.recount(workload)

    def _count_behind(self, replica: Replica, sign: int) -> None:
        if replica.is_behind:
            workload = replica.workload
            behind = self.behind.get(workload) or self.behind.setdefault(workload, Behind())
            behind.count(replica, sign)
            if not behind.revisions:
                del self.behind[workload]


def _set_owner(workload: Workload, owner: str | None) -> None:
    workload.owner = owner


def _set_rebalancing(workload: Workload, rebalancing: Rebalancing | None) -> None:
    workload.rebalancing = rebalancing


def _set_generation(workload: Workload, generation: int) -> None:
    workload.generation = generation
