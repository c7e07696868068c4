"""Judging every node for a workload's next replica, and picking the best."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from placerd.placement.checks import catalogue as checks
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.fit_cache import REFUSED
from placerd.placement.choose.peers import Peers
from placerd.state.columns import Array, Mask, Rows
from placerd.state.nodes import Node
from placerd.state.workloads import Replica, Workload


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
    """While one is in use, the workload's replicas must be booked and unbooked through it.

    Nodes other than `target` count under `nodes`, and those to `avoid` under `excluded`.
    """

    def __init__(
        self,
        inventory: CachedInventory,
        workload: Workload,
        target: str | None = None,
        avoid: Collection[str] = (),
    ) -> None:
        self.inventory, self.fleet = inventory, inventory.fleet
        self.workload = workload
        self.target, self._avoid = target, avoid
        self.fit = inventory.fit(workload)
        self._weighers = inventory.weighers(workload) if inventory.profiles else []
        self._peers: Peers | None = None

    @property
    def peers(self) -> Peers:
        if self._peers is None:
            self._peers = Peers(self.inventory, self.workload, self.fit)
        return self._peers

    @property
    def depends_on_peers(self) -> bool:
        """Whether any of checks 14 to 18 can refuse a node."""
        workload, inventory = self.workload, self.inventory
        ties = inventory.rules.ties(workload.name)
        return bool(
            workload.spec.peer_affinity
            or workload.spec.spread
            or ties.together
            or ties.apart
            or (inventory.index.required and inventory.index.holders_against(workload.labels))
        )

    def book(self, replica: Replica) -> None:
        self.inventory.book(replica)
        if self._peers and not replica.is_leaving:
            self._peers.own.add(replica.node, 1)

    def unbook(self, replica: Replica) -> None:
        self.inventory.unbook(replica)
        if self._peers and not replica.is_leaving:
            self._peers.own.add(replica.node, -1)

    def choose(self, allowed: Mask | None = None) -> Choice:
        """The best eligible node. One that is not `allowed` counts under `spread`."""
        reason, key = self.fit.refresh()
        refusals = self.refusals()
        if allowed is not None:
            refusals.append((checks.SPREAD, ~allowed))
        for check, fails in refusals:
            reason = checks.with_failures(reason, check, fails)
        if refusals and len(key) and reason[key.argmax()]:
            key = key * np.logical_not(reason)
        if not len(key) or key[row := key.argmax()] == REFUSED:
            return Choice(None, reason, key)
        if ranks := self.ranks():
            return self._best_by(ranks, reason, key)
        return Choice(self.fleet.nodes[row], reason, key)

    def refusals(self) -> list[tuple[int, Mask]]:
        """The checks that are not cached, each with the nodes that fail it."""
        refusals = list(self.peers.failures(self.fleet.all)) if self.depends_on_peers else []
        if self.target is not None:
            refusals.append((checks.NODES, ~self.fleet.named([self.target])))
        if self._avoid:
            refusals.append((checks.EXCLUDED, self.fleet.named(self._avoid)))
        return refusals

    def _best_by(self, ranks: list[Rank], reason: Array, key: Array) -> Choice:
        rows, merits = np.flatnonzero(reason == 0), []
        for merit, score in ranks:
            scores = score(rows)
            is_best = scores == scores.max()
            if not is_best.all():
                rows = rows[is_best]
                merits.append(merit)
        return Choice(self.fleet.nodes[rows[key[rows].argmax()]], reason, key, tuple(merits))

    def ranks(self) -> list[Rank]:
        """Those of ranks 1 to 7 that can tell nodes apart. The key decides after them."""
        spec, fit, ranks = self.workload.spec, self.fit, []
        scope = fit.scope
        if spec.prefer and (node := self.fleet.by_name.get(spec.prefer)):
            row = -1 if node in self.peers.own.by_node else node.row
            ranks.append(Rank("is the preferred node", lambda rows: rows == row))
        if scope.has_priority:
            ranks.append(Rank("has the highest priority in its node rule", scope.priority.take))
        if scope.has_set_aside:
            ranks.append(Rank("is set aside for this workload", scope.set_aside.take))
        if fit.any_unverified:
            ranks.append(Rank("has reported its capacity", lambda rows: ~fit.unverified(rows)))
        if scope.has_preferred or (
            spec.peer_affinity and not all(e.required for e in spec.affinity)
        ):
            ranks.append(Rank("has the most preferred affinity", self._preferred))
        if self.workload.replicas:
            ranks += self._spreading()
        if self._weighers:
            ranks.append(Rank("has the best score from the profile's weighers", self._weighed))
        return ranks

    def _preferred(self, rows: Array) -> Array:
        total: Array = self.fit.scope.preferred[rows] + self.peers.preferred(rows)
        return total

    def _spreading(self) -> Iterator[Rank]:
        own_in, policy = self.peers.own_in, self.inventory.policy
        yield Rank("has the fewest of its replicas in its zone", lambda rows: -own_in("zone", rows))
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
        failed = [check for check in range(1, checks.FIRST_FILTER) if bits & checks.bit(check)]
        later = list(self.fit.failures(rows))
        if self.depends_on_peers:
            later += self.peers.failures(rows, is_staying)
        return list(dict.fromkeys(failed + [check for check, fails in later if fails[0]]))
