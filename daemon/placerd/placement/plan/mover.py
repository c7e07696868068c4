"""Finding new nodes for replicas that are placed. Each move that it makes has been verified."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from placerd.model.wording import listed
from placerd.placement.checks.peer_view import Move
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.explanation import Explanation
from placerd.placement.plan.disruptions import OverBudget, is_free
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.movability import Warrant
from placerd.placement.plan.search import interchangeable
from placerd.placement.plan.shared_domains import SharedDomains
from placerd.placement.plan.ties import Bond
from placerd.state.columns import Mask
from placerd.state.neighbours import is_depended_on, spreads_over
from placerd.state.nodes import Node
from placerd.state.workloads import Replica, Workload

_SPARE_STEPS = 64
_SPARE_STEPS_IN_A_DOMAIN = 24
_MOST_DOMAINS_TRIED = 32
_MOST_PAIRED = 6


class Wishes(NamedTuple):
    """What a caller asks of a move, beyond its making nothing worse."""

    bonds: Sequence[Bond] = ()
    among: Callable[[Chooser, Replica], Mask] | None = None  # asked once the replica is lifted
    avoid: Collection[str] = ()
    may_strand: Collection[Replica] = ()
    is_met: Callable[[], bool] = lambda: True


NO_WISHES = Wishes()


class Mover:
    """Works inside its caller's draft."""

    def __init__(self, inventory: CachedInventory, warrant: Warrant) -> None:
        self.inventory = inventory
        self.warrant = warrant
        self.explanations: dict[Workload, Explanation] = {}  # of each one's first move
        self.stuck: Explanation | None = None  # of the last replica for which no node was eligible
        self.refusal = ""  # why the last try failed
        self.held: OverBudget | None = None  # the last refusal by a budget

    def move_all(self, movers: Sequence[Replica], wishes: Wishes = NO_WISHES) -> bool:
        """Move every one of them, or none."""
        with Draft(self.inventory, self.warrant.cause) as draft:
            search = _Search(draft, self.warrant, movers, wishes)
            for replica in movers:
                draft.lift(replica)
                if self.warrant.hands_over:
                    draft.hand_over(replica, self.warrant.surges)
            if search.run():
                draft.commit()
                self.explanations = search.explanations | self.explanations
                return True
        self.stuck = search.stuck
        self.refusal = search.refusal()
        self.held = search.held or self.held
        return False

    def move_most(
        self, movers: Sequence[Replica], most: int, wishes: Wishes = NO_WISHES
    ) -> list[Replica]:
        """Move as many as can be of one workload's replicas, up to `most`. Those that are left."""
        if most > 1 and len(movers) > 1 and self.move_all(movers[:most], wishes):
            return list(movers[most:])
        is_simple = _is_simple(self.inventory, movers[0].workload)
        fewest = max(0, len(movers) - most)
        left = self._move_singly(movers, fewest, wishes, is_simple)
        tried = len(movers)
        while not is_simple and fewest < len(left) < tried:  # one may have made way for another
            tried = len(left)
            left = self._move_singly(left, fewest, wishes, is_simple)
        if not is_simple and fewest + 2 <= len(left) <= _MOST_PAIRED and len(movers) > 2:
            refusal = self.refusal
            for pair in combinations(left, 2):
                if self.move_all(pair, wishes):
                    return [replica for replica in left if replica not in pair]
            self.refusal = refusal
        return left

    def _move_singly(
        self, movers: Sequence[Replica], fewest: int, wishes: Wishes, is_simple: bool
    ) -> list[Replica]:
        left: list[Replica] = []
        hopeless: set[Hashable] = set()  # where one is stuck, so are those like it
        for place, replica in enumerate(movers):
            if len(left) + len(movers) - place <= fewest:
                return [*left, *movers[place:]]
            cost = is_free(replica, self.warrant.cause), replica.serves
            kind = None if is_simple else replica.node, replica.kind, cost
            is_typical = not (replica.failed_on or replica.workload.old_ends.get(replica.number))
            if (is_typical and kind in hopeless) or not self.move_all([replica], wishes):
                left.append(replica)
                if is_typical:
                    hopeless.add(kind)
        return left


def _is_simple(inventory: CachedInventory, workload: Workload) -> bool:
    """Whether only room decides where its replicas can go."""
    return Chooser(inventory, workload).is_room_only and not is_depended_on(inventory, workload)


class _Search:
    """A bounded search for a node for each of some replicas. Lift them before it runs."""

    def __init__(
        self, draft: Draft, warrant: Warrant, movers: Sequence[Replica], wishes: Wishes
    ) -> None:
        self._draft = draft
        self._warrant = warrant
        self._inventory = inventory = draft.inventory
        self._movers = movers
        self._wishes = wishes
        self._to_come = Counter(replica.workload for replica in movers)
        self._choosers = {workload: Chooser(inventory, workload) for workload in self._to_come}
        unusual = {r.kind: r for r in movers if r.is_behind or r.workload.spec.roles}
        self._sized = {
            kind: Chooser(inventory, replica.workload, sized=self._ask_of(replica))
            for kind, replica in unusual.items()
        }
        for chooser in (*self._choosers.values(), *self._sized.values()):
            chooser.take_place_in_queue(warrant.empties_node)
        self._avoided = {*wishes.avoid}
        if wishes.bonds:
            self._avoided.update(*(replica.failed_on for replica in movers))
        self._shared: SharedDomains | None = None
        self._explained_at: dict[Workload, int] = {}
        self._carries = 0
        self._worse: str | None = None
        self.explanations: dict[Workload, Explanation] = {}
        self.stuck: Explanation | None = None
        self.held: OverBudget | None = None  # nodes were found, so no others would help

    def _ask_of(self, former: Replica) -> Workload:
        return former.workload.ask_for(former.number) if self._warrant.renews else former.as_ask()

    def _book(self, former: Replica, node: Node) -> None:
        if self._warrant.renews:
            self._draft.add(former.workload, former.number, node)
        else:
            self._draft.carry(former, node)

    def run(self) -> bool:
        """A spread that is exceeded already may be exceeded elsewhere instead, as a last resort."""
        if self._run() or self.held:
            return not self.held
        self._carries = len(self._movers)
        return any(map(self._may_carry_excess, self._movers[:_MOST_PAIRED])) and self._run()

    def _may_carry_excess(self, former: Replica) -> bool:
        workload = former.workload
        peers = self._choosers[workload].peers
        others = (spread for _, spread in spreads_over(self._inventory, workload))
        for spread in (*workload.spec.spread, *others):
            domains, by_domain, counts_own = peers.counts(spread.topology, spread.match)
            alongside = self._origins(spread.topology)[former.node.domain(spread.topology)]
            is_over = by_domain[domains.number(former.node)] + alongside > (spread.max or np.inf)
            if is_over or not counts_own or (spread.max_skew and self._wishes.bonds):
                return True
        return False

    def _origins(self, topology: str) -> Counter[str | None]:
        return Counter(replica.node.domain(topology) for replica in self._movers)

    def _run(self) -> bool:
        bonds = self._wishes.bonds
        if not bonds:
            return self._descend(None, _SPARE_STEPS)
        self._shared = shared = SharedDomains(
            self._inventory, self._movers, bonds, self._avoided, self._ask_of
        )
        untried = np.ones(len(self._inventory.fleet), bool)
        for _ in range(_MOST_DOMAINS_TRIED):
            if (node := self._choose(0, untried)) is None:
                break
            domain = shared.around(self._movers[0], node)
            if self._descend(domain, _SPARE_STEPS_IN_A_DOMAIN) or self.held:
                return not self.held
            untried &= ~domain
        self._shared = None  # followers may yet join other anchors than their own
        return self._descend(None, _SPARE_STEPS)

    def refusal(self) -> str:
        if self.held:
            return self.held
        names = sorted(workload.name for workload in self._choosers)
        if self._wishes.bonds:
            return f"the tied replicas of {listed(names)} found no place for them all"
        return self._worse or (self.stuck.why if self.stuck else "no move would gain anything")

    def _descend(self, first: Mask | None, spare_steps: int) -> bool:
        """Depth first, the best node first. The first mover must take one of `first`."""
        log = self._inventory.log
        start = log.mark()
        movers = self._movers
        path: list[tuple[int, Node]] = []
        untried = [first]
        for _ in range(2 * len(movers) + spare_steps):
            depth = len(path)
            if depth == len(movers) and self._is_sound():
                return True
            if depth < len(movers) and (node := self._choose(depth, untried[-1])):
                path.append((log.mark(), node))
                untried.append(None)
                self._book(movers[depth], node)
                self._to_come[movers[depth].workload] -= 1
                continue
            if not path or self.held or self._is_simple():
                break
            mark, node = path.pop()
            log.undo_to(mark)
            self._to_come[movers[depth - 1].workload] += 1
            untried.pop()
            others = ~self._alike(depth - 1, node)
            untried[-1] = others if untried[-1] is None else untried[-1] & others
        log.undo_to(start)
        self._to_come = Counter(replica.workload for replica in movers)
        return False

    def _is_simple(self) -> bool:
        """Whether no other choice for one mover could help the next."""
        has_history = any(replica.failed_on for replica in self._movers)
        is_plain = not (has_history or self._wishes.bonds or self._wishes.among or self._sized)
        return is_plain and all(_is_simple(self._inventory, each) for each in self._choosers)

    def _is_sound(self) -> bool:
        worse = self._draft.verify(self._wishes.may_strand, self._warrant.heeds_budgets)
        if not isinstance(worse, OverBudget):
            self._worse = worse
            return worse is None and self._wishes.is_met()
        if self._wishes.is_met():
            self.held = worse
        return False

    def _choose(self, depth: int, untried: Mask | None) -> Node | None:
        former = self._movers[depth]
        workload = former.workload
        wishes = self._wishes
        chooser = self._sized.get(former.kind) or self._choosers[workload]
        to_come = +(self._to_come - Counter([workload])) if wishes.bonds else ()
        chooser.judge_move(Move(former, to_come, former in wishes.may_strand, self._carries))
        chooser.avoid = self._avoided.union(former.failed_on)
        masks = [] if untried is None else [untried]
        if former.node.steady and not former.node.description.cordoned:
            masks.append(~chooser.fleet.among([former.node]))
        if wishes.among:
            masks.append(wishes.among(chooser, former))
        if self._shared:
            masks.append(self._shared.open_to(former))
        choice = chooser.choose(np.logical_and.reduce(masks) if masks else None)
        if choice.node is None:
            self.stuck = self.stuck or Explanation(chooser, choice, 1)
        elif self._explained_at.setdefault(workload, depth) == depth:
            self.explanations[workload] = Explanation(chooser, choice, 1)
        return choice.node

    def _alike(self, depth: int, node: Node) -> Mask:
        """The nodes that would lead the mover at `depth` to the same dead end as this one."""
        former = self._movers[depth]
        inventory = self._inventory
        is_special = self._wishes.bonds or self._wishes.among or former.workload.setbacks
        is_changing = self._sized or former.workload.old_ends
        if is_special or is_changing or is_depended_on(inventory, former.workload):
            return inventory.fleet.among([node])
        chooser = Chooser(inventory, former.workload)
        return interchangeable(chooser, node, len(self._movers) - depth)
