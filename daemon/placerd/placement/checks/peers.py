"""The checks that depend on where other replicas are."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from placerd.model.expressions import Affinity, Spread
from placerd.model.spec import Spec
from placerd.model.values import Json
from placerd.placement.checks.check import Input, PeerCheck, Relaxation, relax_affinity, without
from placerd.placement.checks.peer_view import Peers, rows_of
from placerd.placement.checks.site import Site
from placerd.state.columns import Mask, Rows
from placerd.state.nodes import Node
from placerd.state.rules.book import Ties
from placerd.state.rules.lookahead import spoken_for
from placerd.state.workloads import Replica, Workload

Entries = tuple[Affinity, ...]

_BY_RULE = frozenset({Input.PEERS, Input.NAME})
_BY_LABEL = frozenset({Input.PEERS, Input.LABELS})


def _grouped(site: Site, workload: Workload) -> Ties | None:
    ties = site.rules.ties(workload.name)
    return ties if ties.together else None


def _away_from_group(peers: Peers, ties: Ties, rows: Rows) -> Iterator[Mask]:
    if nodes := peers.site.nodes_of(ties.members):
        yield ~peers.fleet.among(nodes)[rows]


def _group_is_split(peers: Peers, ties: Ties, replicas: Sequence[Replica]) -> Iterator[Mask]:
    if len(peers.site.nodes_of(ties.members)) > 1:
        yield np.ones(len(replicas), bool)


def _rivals(site: Site, workload: Workload) -> frozenset[str] | None:
    return site.rules.rivals(workload.name) if site.rules.ties(workload.name).apart else None


def _taken_by_rivals(peers: Peers, rivals: frozenset[str], rows: Rows) -> Iterator[Mask]:
    site = peers.site

    def names_of(workloads: frozenset[str]) -> set[str]:
        return {node.name for node in site.nodes_of(workloads)}

    taken = names_of(rivals)
    if not peers.is_staying:
        taken |= spoken_for(site.rules, peers.workload.name, names_of, site.fleet.by_name)
    yield site.fleet.named(taken)[rows]


def _beside_rivals(
    peers: Peers, rivals: frozenset[str], replicas: Sequence[Replica]
) -> Iterator[Mask]:
    yield peers.fleet.among(peers.site.nodes_of(rivals))[rows_of(replicas)]


def _without_anchor(peers: Peers, entries: Entries, rows: Rows) -> Iterator[Mask]:
    for entry in entries:
        domains, by_domain, counts_own = peers.counts(entry.topology, entry.match)
        refused = by_domain == 0
        if counts_own and refused[1:].all():  # the first replica starts the group
            refused[:] = False
        refused[0] = True
        yield domains.to_nodes(refused, rows)


def _stranded(peers: Peers, entries: Entries, replicas: Sequence[Replica]) -> Iterator[Mask]:
    for entry in entries:
        domains, by_domain, counts_own = peers.counts(entry.topology, entry.match)
        is_alone = by_domain <= counts_own
        if counts_own and len(peers.workload.replicas) == 1:  # it may have started its own group
            is_alone[:] = False
        is_alone[0] = True
        yield domains.to_nodes(is_alone, rows_of(replicas))


def _aversions(site: Site, workload: Workload) -> Entries | None:
    """Its own entries. It is asked with none if those of others concern it."""
    entries = workload.spec.template.avoids
    return entries if entries or site.index.repelling(workload.labels) else None


def _near_avoided(peers: Peers, entries: Entries, rows: Rows) -> Iterator[Mask]:
    """The rows near replicas that the workload must avoid, or that must avoid it."""
    index = peers.site.index
    few_nodes: list[Node] = []
    counted = [(entry.topology, *index.tallies(entry.match)) for entry in entries]
    counted += [(t, holders, None) for t, holders in index.repelling(peers.workload.labels)]
    for topology, tally, but in counted:
        if topology == "node" and but is None and tally.is_short:
            few_nodes += tally.by_node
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


def _over_limit(peers: Peers, spreads: tuple[Spread, ...], rows: Rows) -> Iterator[Mask]:
    for spread in spreads:
        domains, by_domain, counts_own = peers.counts(spread.topology, spread.match)
        refused = by_domain > peers.most(spread, by_domain, not peers.is_staying) - counts_own
        refused[0] = True
        yield domains.to_nodes(refused, rows)


def _relax_spread(spec: Spec, given: Json) -> Iterator[Relaxation]:
    for place, spread in enumerate(spec.spread):
        change = {"spread": without(given["spread"], [place])}
        yield Relaxation(change, f"the spread over {spread.topology}")


PEER_CHECKS: tuple[PeerCheck[Any], ...] = (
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
        refuses=_over_limit,
        relax=_relax_spread,
    ),
)
