"""Judging every node for a workload's next replica, and picking the best."""

from collections.abc import Callable, Collection, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from placerd.model.quantities import GPU
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.peer_view import Move, Peers
from placerd.placement.checks.peers import PEER_CHECKS
from placerd.placement.checks.reserved import barring, barring_of
from placerd.placement.checks.room import unverified
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.fit_cache import REFUSED
from placerd.state.columns import Array, Mask, Rows
from placerd.state.nodes import Node
from placerd.state.workloads import Workload

STRANDS_LEAST = "strands the least GPU"


class Rank(NamedTuple):
    """One step of the ranking: a score for some rows, and what is said of the highest."""

    merit: str
    score: Callable[[Array], Array]


class Choice(NamedTuple):
    """Valid until the inventory next changes."""

    node: Node | None
    reason: Array  # the first check that each node fails
    key: Array  # of the eligible ones
    merits: tuple[str, ...] = ()  # the ranks, before headroom, that told eligible nodes apart


class Chooser:
    """Nodes other than `target` count under `nodes`, and those to `avoid` under `excluded`.

    A replica of another size than the workload's gives its own as `sized`.
    """

    def __init__(
        self,
        inventory: CachedInventory,
        workload: Workload,
        target: str | None = None,
        avoid: Collection[str] = (),
        sized: Workload | None = None,
    ) -> None:
        self.inventory = inventory
        self.fleet = inventory.fleet
        self.workload = workload
        self.target = target
        self.avoid = avoid
        self.fit = inventory.fit(sized or workload)
        self._weighers = inventory.weighers(sized or workload) if inventory.profiles else []
        self._peers: Peers | None = None
        self._of_roles: dict[str | None, Chooser] | None = None
        self.home: Mask | None = None  # the nodes of the domain that is being tried for `within`

    def of(self, number: int) -> "Chooser":
        """The one for a replica's role."""
        workload = self.workload
        if workload.spec.lineup is None:
            return self
        self._of_roles = known = self._of_roles or {}
        if (role := workload.spec.of(number).role) not in known:
            sized = workload.ask_for(number)
            known[role] = Chooser(self.inventory, workload, self.target, self.avoid, sized)
            if self.inventory.reservations:
                known[role].peers.barring = barring_of(self.peers)
        known[role].home = self.home
        return known[role]

    @property
    def peers(self) -> Peers:
        if self._peers is None:
            self._peers = Peers(self.inventory, self.workload, self.fit.viable)
            self._peers.needs = self.fit.needs
        return self._peers

    def take_place_in_queue(self, is_forced: bool = False) -> "Chooser":
        """Call it before lifting a replica, which would lower its tenant's share."""
        if self.inventory.reservations:
            self.peers.barring = barring(self.inventory, self.workload, is_forced)
        return self

    def peer_checks(self) -> set[str]:
        """The names of those that concern the workload."""
        return {check.name for check, _ in checks.asked(PEER_CHECKS, self.inventory, self.workload)}

    @property
    def is_room_only(self) -> bool:
        """Whether a booking can matter to the next replica only by the room that it takes."""
        return self.fit.is_room_only and not (self.peer_checks() or self.workload.spec.roles)

    def choose(self, among: Mask | None = None, full: Mask | None = None) -> Choice:
        """The best eligible node. Those not `among` are passed over; `full` ones fail `spread`."""
        reason, key = self.fit.refresh()
        refusals = self.refusals(slice(0, len(key)))
        if full is not None:
            refusals.append((checks.SPREAD, full))
        for check, fails in refusals:
            reason = checks.with_failures(reason, check, fails)
        ranks = self.ranks()
        if among is not None:
            key = key * among
            ranks.insert(0, Rank("is one of those that the plan could use", among.take))
        if not len(key):
            return Choice(None, reason, key)
        row = key.argmax()
        if refusals and reason[row]:  # the cached keys do not know of these
            key = key * np.logical_not(reason)
            row = key.argmax()
        if key[row] == REFUSED:
            return Choice(None, reason, key)
        if ranks:
            node, merits = self._best(ranks, np.logical_not(reason).nonzero()[0], key)
            return Choice(node, reason, key, merits)
        return Choice(self.fleet.nodes[row], reason, key)

    def best_of(self, rows: Array) -> Node | None:
        """The best eligible node among a few, at a cost that follows their number."""
        reason, key = self.fit.refresh()
        rows = rows[reason[rows] == 0]
        if refusals := self.refusals(rows):
            rows = rows[~reduce(or_, (fails for _, fails in refusals))]
        return self._best(self.ranks(), rows, key)[0] if len(rows) else None

    def refusals(self, rows: Rows) -> list[tuple[int, Mask]]:
        """The checks that are not cached, each with the rows that fail it."""
        refusals = self._peer_refusals(rows)
        if self.target is not None:
            refusals.append((checks.NODES, ~self.fleet.named([self.target])[rows]))
        if self.home is not None:
            refusals.append((checks.WITHIN, ~self.home[rows]))
        if self.avoid:
            refusals.append((checks.EXCLUDED, self.fleet.named(self.avoid)[rows]))
        return refusals

    def _peer_refusals(self, rows: Rows) -> list[tuple[int, Mask]]:
        refusals = []
        move = self._peers and self._peers.move
        for check in PEER_CHECKS:
            if (what := check.asks(self.inventory, self.workload)) is not None:
                for fails in check.refuses(self.peers, what, rows):
                    refusals.append((checks.CODES[check], fails))
            if move:
                for fails in check.protects(self.peers, move, rows):
                    refusals.append((checks.CODES[check], fails))
        return refusals

    def judge_move(self, move: Move) -> None:
        """From now on choose for this replica, which has been lifted."""
        self.peers.move = move
        self.peers.number = move.former.number

    def _best(self, ranks: list[Rank], rows: Array, key: Array) -> tuple[Node, tuple[str, ...]]:
        merits = []
        for merit, score in ranks:
            scores = score(rows)
            best = rows[scores == scores[scores.argmax()]]  # `max` and `all` cost more on few rows
            if len(best) < len(rows):
                rows = best
                merits.append(merit)
        return self.fleet.nodes[rows[key[rows].argmax()]], tuple(merits)

    def ranks(self) -> list[Rank]:
        """The ranks that can tell nodes apart. The key decides after them."""
        spec = self.workload.spec
        fit = self.fit
        ranks = []
        scope = fit.scope
        if spec.prefer and (node := self.fleet.by_name.get(spec.prefer)):
            row = -1 if node in self.inventory.index.own(self.workload).by_node else node.row
            ranks.append(Rank("is the preferred node", lambda rows: rows == row))
        if scope.has_priority:
            ranks.append(Rank("has the highest priority in its node rule", scope.priority.take))
        if scope.has_set_aside:
            ranks.append(Rank("is set aside for this workload", scope.set_aside.take))
        if fit.any_unverified:
            ranks.append(
                Rank(
                    "has reported its capacity",
                    lambda rows: ~unverified(self.fleet, fit.needs_disk, rows),
                )
            )
        if scope.has_preferred or (
            spec.template.peer_affinity and not all(e.required for e in spec.affinity)
        ):
            ranks.append(Rank("has the most preferred affinity", self.preferred))
        if self.workload.replicas:
            ranks += self._spreading()
        if self._weighers:
            ranks.append(Rank("has the best score from the profile's weighers", self._weighed))
        if self.inventory.ranks_tightly:
            ranks.append(Rank(STRANDS_LEAST, self._tightness))
        return ranks

    def _tightness(self, rows: Array) -> Array:
        """Nodes of another strategy tie with the best, and the key decides between them."""
        if not self.fleet.traits().is_not_tight:
            return -self.inventory.rises.of(self.fit.ask, rows)
        is_tight = self.fleet.is_tight[rows]
        scores = np.zeros(len(rows))
        if is_tight.any():
            rises = self.inventory.rises.of(self.fit.ask, rows[is_tight])
            scores[is_tight] = rises.min() - rises
        return scores

    def preferred(self, rows: Array) -> Array:
        total: Array = self.fit.scope.preferred[rows] + self.peers.preferred(rows)
        return total

    def _spreading(self) -> Iterator[Rank]:
        own_in, domains, policy = self.peers.own_in, self.peers.domains, self.inventory.policy
        yield Rank("has the fewest of its replicas in its zone", lambda rows: -own_in("zone", rows))
        if domains("region").count > 1 or domains("provider").count > 1:  # any node has one
            yield Rank(
                "has the fewest of its replicas in its region and provider",
                lambda rows: (
                    -policy.region_spread_weight * own_in("region", rows)
                    - policy.provider_spread_weight * own_in("provider", rows)
                ),
            )
        yield Rank("holds the fewest of its replicas", lambda rows: -own_in("node", rows))

    def _weighed(self, rows: Array) -> Array:
        with np.errstate(all="ignore"):
            total = sum(times * applied.refresh()[0][rows] for times, applied in self._weighers)
        return np.where(np.isfinite(total), total, -np.inf)

    def failed_checks(self, node: Node, is_staying: bool = False) -> list[int]:
        """Every check that one node fails, in order."""
        rows: Rows = np.array([node.row])
        bits = self.fit.scope.failed.item(node.row)
        failed = [code for code in range(1, bits.bit_length() + 1) if bits & checks.bit(code)]
        self.peers.is_staying = is_staying
        later = self.fit.failures(rows) + self._peer_refusals(rows)
        self.peers.is_staying = False
        codes = dict.fromkeys(failed + [code for code, fails in later if fails[0]])
        if any(checks.is_resource(code) and self.fit.check_name(code) == GPU for code in codes):
            codes.pop(checks.CARDS, None)  # they are one check to a user
        return list(codes)
