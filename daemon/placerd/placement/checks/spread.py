"""The spread check. A new replica must land within the limits; a move must not stray further."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from placerd.model.expressions import Spread
from placerd.model.spec import Spec
from placerd.model.values import Json
from placerd.placement.checks.check import Relaxation, without
from placerd.placement.checks.peer_view import Move, Peers
from placerd.state.columns import Array, Mask, Rows
from placerd.state.neighbours import spreads_over
from placerd.state.workloads import Replica


class Excess(NamedTuple):
    """How far domains are over a limit: the fullest of them, and all together."""

    worst: int
    total: int

    def is_worse_than(self, other: "Excess") -> bool:
        return self.worst > other.worst or self.total > other.total


def excess(by_domain: Array, most: float) -> Excess:
    over = np.maximum(by_domain[1:] - most, 0)
    return Excess(int(over.max(initial=0)), int(over.sum()))


def skew_excess(peers: Peers, spread: Spread, by_domain: Array) -> Excess:
    return excess(by_domain, peers.most_by_skew(spread, by_domain))


def _excess_after_each(peers: Peers, spread: Spread, by_domain: Array) -> tuple[Array, Array]:
    """The worst and total excess with one more replica in each domain in turn."""
    now = skew_excess(peers, spread, by_domain)
    over = np.maximum(by_domain + 1 - peers.most_by_skew(spread, by_domain), 0)
    over[0] = 0
    worst = np.maximum(over, now.worst)
    total = now.total + (over > 0)
    viable = np.flatnonzero(peers.viable(spread.topology))
    emptiest = viable[by_domain[viable] == by_domain[viable].min(initial=1 << 30)]
    if len(emptiest) == 1:  # filling it raises the limit for all
        raised = by_domain.copy()
        raised[emptiest[0]] += 1
        worst[emptiest[0]], total[emptiest[0]] = skew_excess(peers, spread, raised)
    return worst, total


def _before(peers: Peers, spread: Spread, by_domain: Array, former: Replica) -> Array:
    before = by_domain.copy()
    before[peers.domains(spread.topology).number(former.node)] += 1
    return before


def _at_max(peers: Peers, spread: Spread, by_domain: Array, counts_own: bool) -> Mask:
    held = by_domain + peers.held_back(spread.topology, spread.match)
    refused: Mask = held > (spread.max or np.inf) - counts_own
    refused[0] = False
    return refused


def _worsened(owner: Peers, mover: Peers, spread: Spread, by_domain: Array, move: Move) -> Mask:
    """The domains in which a lifted replica would leave the spread further from its limits."""
    refused = _at_max(mover, spread, by_domain, True)
    origin = mover.domains(spread.topology).number(move.former.node)
    held = by_domain[origin] + move.carries
    can_carry = origin and move.carries and move.former.number not in mover.workload.old_ends
    if can_carry and held > (spread.max or np.inf):  # the fullest may not grow
        is_clear = mover.held_back(spread.topology, spread.match) == 0
        refused &= ~(is_clear & (by_domain < max(held, by_domain[1:].max())))
    if spread.max_skew and move.carries <= 1:  # of several, only the result tells
        before = skew_excess(owner, spread, _before(owner, spread, by_domain, move.former))
        worst, total = _excess_after_each(owner, spread, by_domain)
        refused |= (worst > before.worst) | (total > before.total)
    return refused


def lessened(peers: Peers, spread: Spread, former: Replica) -> Mask:
    """The nodes on which a lifted replica would leave the spread nearer to its limits."""
    domains, by_domain, _ = peers.counts(spread.topology, spread.match)
    origin = domains.number(former.node)
    before = _before(peers, spread, by_domain, former)
    most = spread.max or np.inf
    is_better = (by_domain < most) & (before[origin] > most)
    if spread.max_skew:
        total = _excess_after_each(peers, spread, by_domain)[1]
        is_better |= total < skew_excess(peers, spread, before).total
    is_better[[0, origin]] = False
    return domains.to_nodes(is_better, peers.fleet.all)


def over_limit(peers: Peers, spreads: tuple[Spread, ...], rows: Rows) -> Iterator[Mask]:
    move = peers.move
    for spread in spreads:
        domains, by_domain, counts_own = peers.counts(spread.topology, spread.match)
        if move and counts_own:
            refused = _worsened(peers, peers, spread, by_domain, move)
        elif move and move.carries:  # where it goes changes no count
            refused = np.zeros(domains.count, bool)
        elif peers.is_staying or peers.defers_skew:
            refused = _at_max(peers, spread, by_domain, counts_own)
        else:
            refused = by_domain > peers.most_by_skew(spread, by_domain) - counts_own
            if spread.max:
                refused |= _at_max(peers, spread, by_domain, counts_own)
        if move:
            refused[domains.number(move.former.node)] = False
        refused[0] = True
        yield domains.nodes_in(refused, rows)


def upsetting_others(peers: Peers, move: Move, rows: Rows) -> Iterator[Mask]:
    for owner, spread in spreads_over(peers.site, peers.workload):
        domains, by_domain, _ = peers.counts(spread.topology, spread.match)
        refused = _worsened(Peers(peers.site, owner), peers, spread, by_domain, move)
        refused[domains.number(move.former.node)] = False
        yield domains.to_nodes(refused, rows)


def relax(spec: Spec, given: Json) -> Iterator[Relaxation]:
    for place, spread in enumerate(spec.spread):
        change = {"spread": without(given["spread"], [place])}
        yield Relaxation(change, f"the spread over {spread.topology}")
