"""The checks that depend on where other replicas are."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from placerd.model.expressions import Affinity, matches
from placerd.placement.checks import spread
from placerd.placement.checks.check import Input, PeerCheck, relax_affinity
from placerd.placement.checks.peer_view import Move, Peers, rows_of
from placerd.placement.checks.reserved import RESERVED
from placerd.placement.checks.site import Site
from placerd.placement.checks.within import WITHIN
from placerd.state.columns import Mask, Rows
from placerd.state.domains import Tally
from placerd.state.neighbours import holders_near, will_follow_drain
from placerd.state.nodes import Node
from placerd.state.rules.book import UNTIED, Ties
from placerd.state.rules.lookahead import spoken_for
from placerd.state.workloads import Replica, Workload

Entries = tuple[Affinity, ...]

_BY_RULE = frozenset({Input.PEERS, Input.NAME})
_BY_LABEL = frozenset({Input.PEERS, Input.LABELS})


def _grouped(site: Site, workload: Workload) -> Ties | None:
    ties = site.rules.ties(workload.name) if site.rules.stored else UNTIED
    return ties if ties.together else None


def _away_from_group(peers: Peers, ties: Ties, rows: Rows) -> Iterator[Mask]:
    if any(member.replicas for member in filter(None, map(peers.site.workloads.get, ties.members))):
        yield ~peers.site.holding(ties.members, rows)


def _group_is_split(peers: Peers, ties: Ties, replicas: Sequence[Replica]) -> Iterator[Mask]:
    if len(peers.site.nodes_of(ties.members)) > 1:
        yield np.ones(len(replicas), bool)


def _rivals(site: Site, workload: Workload) -> frozenset[str] | None:
    is_apart = site.rules.stored and site.rules.ties(workload.name).apart
    return site.rules.rivals(workload.name) if is_apart else None


def _handing_over(site: Site, names: frozenset[str]) -> set[Node]:
    """The nodes with an old end of any of these workloads."""
    leaving = (workload for workload in site.old_ends.workloads if workload.name in names)
    return {old_end.node for workload in leaving for old_end in workload.old_ends.values()}


def _taken_by_rivals(peers: Peers, rivals: frozenset[str], rows: Rows) -> Iterator[Mask]:
    site = peers.site

    def names_of(workloads: frozenset[str]) -> set[str]:
        return {node.name for node in site.nodes_of(workloads)}

    taken = {node.name for node in _handing_over(site, rivals)}
    if not (peers.is_staying or peers.leaves_rivals_room()):
        taken |= spoken_for(site.rules, peers.workload.name, names_of, site.fleet.by_name)
    yield site.holding(rivals, rows) | site.fleet.named(taken)[rows]


def _beside_rivals(
    peers: Peers, rivals: frozenset[str], replicas: Sequence[Replica]
) -> Iterator[Mask]:
    yield peers.site.holding(rivals, rows_of(replicas))
    if peers.arrivals and (held := _handing_over(peers.site, rivals)):
        yield np.array([r.number in peers.arrivals and r.node in held for r in replicas])


def _without_anchor(peers: Peers, entries: Entries, rows: Rows) -> Iterator[Mask]:
    to_come = peers.move.to_come if peers.move else ()
    for entry in entries:
        domains, by_domain, counts_own = peers.counts(entry.topology, entry.match)
        refused = by_domain == 0
        starts_group = counts_own and refused[1:].all()
        if starts_group or any(matches(entry.match, later.labels) for later in to_come):
            refused[:] = False
        refused[0] = True
        yield domains.to_nodes(refused, rows)


def _stranded(peers: Peers, entries: Entries, replicas: Sequence[Replica]) -> Iterator[Mask]:
    for entry in entries:
        domains, by_domain, counts_own = peers.counts(entry.topology, entry.match)
        is_alone = by_domain <= counts_own
        if counts_own and (by_domain[1:].sum() == 1 or _may_have_been_first(peers, entry)):
            is_alone[:] = False  # it is a group of one
        is_alone[0] = True
        yield domains.to_nodes(is_alone, rows_of(replicas))


def _may_have_been_first(peers: Peers, entry: Affinity) -> bool:
    """Whether a lone replica may have started its group before the others that match came."""
    if peers.is_strict or len(peers.workload.replicas) > 1:
        return False
    parted = (w for w in peers.site.set_back if any(s.parted_at for s in w.setbacks.values()))
    return not any(matches(entry.match, workload.labels) for workload in parted)


def _leaving_followers(peers: Peers, move: Move, rows: Rows) -> Iterator[Mask]:
    """Where it would leave a follower that stays without an anchor."""
    if move.may_strand:
        return
    site = peers.site
    left = move.former.node
    for entry, holders in site.index.attracting(peers.workload.labels):
        domains, by_domain, _ = peers.counts(entry.topology, entry.match)
        origin = domains.number(left)
        if origin and by_domain[origin] <= 1:
            followers = holders_near(site, entry, holders, [left])
            if any(
                by_domain[origin] <= matches(entry.match, follower.workload.labels)
                for follower in followers
                if not will_follow_drain(follower)
            ):
                yield domains.to_nodes(np.arange(domains.count) != origin, rows)


def _aversions(site: Site, workload: Workload) -> Entries | None:
    """Its own entries. It is asked with none if those of others concern it."""
    entries = workload.spec.template.avoids
    if entries or (site.index.avoiding.entries and site.index.avoiding.matching(workload.labels)):
        return entries
    return () if site.old_ends.workloads and site.old_ends.repelling(workload.labels) else None


def _avoided_old_ends(peers: Peers, entries: Entries) -> list[tuple[str, Replica]]:
    found = [(entry.topology, end) for entry in entries for end in peers.old_ends(entry.match)]
    return found + peers.site.old_ends.repelling(peers.workload.labels)


def _near_avoided(peers: Peers, entries: Entries, rows: Rows) -> Iterator[Mask]:
    """The rows near replicas that the workload must avoid, or that must avoid it."""
    index = peers.site.index
    few_nodes: list[Node] = []
    counted = []
    for entry in entries:
        counted.append((entry.topology, *index.tallies(entry.match)))
    for entry, holders in index.repelling(peers.workload.labels):
        counted.append((entry.topology, holders, None))
    if peers.site.old_ends.workloads:
        tallies: dict[str, Tally] = defaultdict(Tally)
        for topology, old_end in _avoided_old_ends(peers, entries):
            tallies[topology].add(old_end.node, peers.is_in_the_way(old_end, topology))
        counted += [(topology, tally, None) for topology, tally in tallies.items()]
    for topology, tally, but in counted:
        if topology == "node" and but is None and tally.is_short:
            few_nodes += tally.by_node
        elif topology == "node" and but is None:
            yield tally.around(peers.fleet, peers.domains(topology), rows) > 0
        elif tally.by_node:
            domains = peers.domains(topology)
            refused = tally.in_domains(peers.fleet, domains, but) > 0
            refused[0] = False
            yield domains.to_nodes(refused, rows)
    if few_nodes:
        yield peers.fleet.among(few_nodes)[rows]


def _in_company(peers: Peers, entries: Entries, replicas: Sequence[Replica]) -> Iterator[Mask]:
    for entry in entries:
        domains, by_domain, counts_own = peers.counts(entry.topology, entry.match)
        has_company = by_domain > counts_own
        has_company[0] = False
        yield domains.to_nodes(has_company, rows_of(replicas))
    if peers.arrivals and peers.site.old_ends.workloads:
        yield _near_old_ends(peers, entries, replicas)


def _near_old_ends(peers: Peers, entries: Entries, replicas: Sequence[Replica]) -> Mask:
    held: dict[str, dict[str | None, set[Replica]]] = defaultdict(lambda: defaultdict(set))
    for topology, old_end in _avoided_old_ends(peers, entries):
        held[topology][old_end.node.domain(topology)].add(old_end)

    def is_near(replica: Replica) -> bool:
        if replica.number not in peers.arrivals:
            return False
        own = {peers.workload.old_ends.get(replica.number)}
        domains = ((topology, replica.node.domain(topology)) for topology in held)
        return any(name is not None and not held[t][name] <= own for t, name in domains)

    return np.fromiter(map(is_near, replicas), bool)


PEER_CHECKS: tuple[PeerCheck[Any], ...] = (
    RESERVED,
    PeerCheck(
        name="together",
        meaning="the workload's group runs elsewhere",
        reads=_BY_RULE,
        asks=_grouped,
        refuses=_away_from_group,
        breaks=_group_is_split,
    ),
    PeerCheck(
        name="apart",
        meaning="a workload that must be kept away runs there or needs it",
        reads=_BY_RULE,
        asks=_rivals,
        refuses=_taken_by_rivals,
        breaks=_beside_rivals,
    ),
    PeerCheck(
        name="workload_affinity",
        meaning="a workload that must be near is not",
        reads=_BY_LABEL,
        asks=lambda site, workload: workload.spec.template.follows or None,
        refuses=_without_anchor,
        breaks=_stranded,
        protects=_leaving_followers,
        relax=relax_affinity("workload"),
    ),
    PeerCheck(
        name="workload_anti_affinity",
        meaning="a workload that must not be near is",
        reads=_BY_LABEL,
        asks=_aversions,
        refuses=_near_avoided,
        breaks=_in_company,
        relax=relax_affinity("workload-anti"),
    ),
    PeerCheck(
        name="spread",
        meaning="its domain is over the limit, or it is in none",
        reads=_BY_LABEL,
        asks=lambda site, workload: workload.spec.spread or None,
        refuses=spread.over_limit,
        protects=spread.upsetting_others,
        relax=spread.relax,
    ),
    WITHIN,
)
