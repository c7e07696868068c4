"""Where other replicas are, as one workload's entries count them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from placerd.model.expressions import Match, Spread, matches
from placerd.placement.checks.site import Site
from placerd.state.columns import Array, Mask, Rows
from placerd.state.domains import Domains
from placerd.state.reservations import Reservation
from placerd.state.workloads import Replica, Workload


class Counts(NamedTuple):
    """The replicas that one affinity or spread entry counts."""

    domains: Domains
    by_domain: Array
    counts_own: bool  # whether a new replica of the workload would be counted too


class Move(NamedTuple):
    """A replica that has been lifted from its node, unasked."""

    former: Replica
    to_come: Collection[Workload] = ()  # of the tied replicas that are placed after it
    may_strand: bool = False
    carries: int = 1  # how many replicas of its plan may take a spread's excess elsewhere


class Peers:
    """Valid while no setting changes."""

    __slots__ = (
        "_viable",
        "arrivals",
        "barring",
        "defers_skew",
        "domains",
        "fleet",
        "is_staying",
        "is_strict",
        "move",
        "needs",
        "number",
        "site",
        "workload",
    )

    def __init__(
        self, site: Site, workload: Workload, viable: Callable[[Domains], Mask] | None = None
    ) -> None:
        self.site = site
        self.fleet = site.fleet
        self.workload = workload
        self._viable = viable or partial(site.viable, workload)
        self.domains = site.domains
        # What is known of the replica that is being judged.
        self.needs = workload.spec.needs
        self.barring: tuple[Reservation, ...] | None = None  # once they are known
        self.number: int | None = None  # None is any of those that have no node
        self.move: Move | None = None
        self.is_staying = False  # an update would keep it, so it takes nothing from those to come
        self.defers_skew = False  # which is then judged on the whole set
        # For those that are booked.
        self.is_strict = False  # none is excused for having been the first of its group
        self.arrivals: Collection[int] = ()  # these must also keep clear of old ends

    def old_ends(self, match: Match | None) -> list[Replica]:
        """Those that match or, without a match, the workload's own."""
        ends = self.site.old_ends.matching(match) if match is not None else None
        return list(self.workload.old_ends.values() if ends is None else ends)

    def is_in_the_way(self, old_end: Replica, topology: str) -> bool:
        """An old end keeps out every replica but its own new end."""
        workload = old_end.workload
        new_end = workload.replicas.get(old_end.number)
        if workload is self.workload:
            is_its_own = new_end is None if self.number is None else old_end.number == self.number
            return not (is_its_own or self.is_staying)
        if self.is_staying and new_end:  # it has lived with one end in this domain, not with two
            return new_end.node.domain(topology) != old_end.node.domain(topology)
        return True

    def held_back(self, topology: str, match: Match | None) -> Array | int:
        """How many old ends that are in the way each domain has."""
        if not self.site.old_ends.workloads:
            return 0
        domains = self.domains(topology)
        counts = np.zeros(domains.count, np.int32)
        for old_end in self.old_ends(match):
            counts[domains.number(old_end.node)] += self.is_in_the_way(old_end, topology)
        return counts

    def counts(self, topology: str, match: Match | None = None) -> Counts:
        """The replicas that match or, without a match, the workload's own."""
        domains = self.domains(topology)
        if match is None:
            own = self.site.index.own(self.workload)
            return Counts(domains, own.in_domains(self.fleet, domains), True)
        tally, but = self.site.index.tallies(match)
        by_domain = tally.in_domains(self.fleet, domains, but)
        return Counts(domains, by_domain, matches(match, self.workload.labels))

    def viable(self, topology: str) -> Mask:
        return self._viable(self.domains(topology))

    def most_by_skew(self, spread: Spread, by_domain: Array) -> float:
        """The most replicas that a domain may hold, given how many each holds."""
        if spread.max_skew is None:
            return np.inf
        viable = by_domain[self._viable(self.domains(spread.topology))]
        return int(viable.item(viable.argmin())) + spread.max_skew if len(viable) else np.inf

    def most(self, spread: Spread, by_domain: Array) -> float:
        return min(spread.max or np.inf, self.most_by_skew(spread, by_domain))

    def allowances(self, room: Array) -> Iterator[tuple[Domains, Array]]:
        """For each entry that counts its own replicas, how many more each domain could ever take.

        `room` is how many more each node could.
        """
        template = self.workload.spec.template
        unlimited = int(room.sum())
        for entry in template.avoids:
            domains, _, counts_own = self.counts(entry.topology, entry.match)
            if counts_own:
                most = np.ones(domains.count, np.int64)
                most[0] = unlimited
                yield domains, most
        for spread in template.spread:
            domains, by_domain, counts_own = self.counts(spread.topology, spread.match)
            if counts_own:
                fullest = self.most(spread, by_domain + domains.sums(room))
                most = np.clip(fullest - by_domain, 0, unlimited).astype(np.int64)
                most[0] = 0
                yield domains, most

    def within_allowances(self, room: Array) -> tuple[Array, int]:
        """`room` cut down to what each node's domains could take, and a bound on the total."""
        total = int(room.sum())
        for domains, most in sorted(self.allowances(room), key=lambda cap: not cap[0].is_per_node):
            total = min(total, int(np.minimum(domains.sums(room), most).sum()))
            room = np.minimum(room, domains.to_nodes(most, self.fleet.all))
        return room, min(total, int(room.sum()))

    def preferred(self, rows: Rows) -> Array | int:
        """The sum of the weights of the preferred workload entries that hold."""
        total: Array | int = 0
        for entry in self.workload.spec.template.peer_affinity:
            if not entry.required:
                domains, by_domain, _ = self.counts(entry.topology, entry.match)
                is_near = by_domain > 0
                is_near[0] = False
                holds = is_near if entry.kind == "workload" else ~is_near
                total = total + domains.to_nodes(holds * entry.weight, rows)
        return total

    def own_in(self, topology: str, rows: Rows) -> Array:
        """How many of the workload's replicas share each row's domain."""
        return self.site.index.own(self.workload).around(self.fleet, self.domains(topology), rows)

    def leaves_rivals_room(self, more: int = 0) -> bool:
        """Whether, even after `more` replicas, no node need be kept for an `apart` rule's sake."""
        rules, name = self.site.rules, self.workload.name
        rivals = map(self.site.workloads.get, rules.rivals(name))
        if all(rival and rival.replicas for rival in rivals):
            return True
        chain = rules.chain(name)
        placed = filter(None, map(self.site.workloads.get, chain.workloads))
        return chain.has_enough(len(self.fleet) - more - sum(len(w.replicas) for w in placed))


def rows_of(replicas: Sequence[Replica]) -> Array:
    return np.array([replica.node.row for replica in replicas], np.intp)
