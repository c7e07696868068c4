"""Choosing for many replicas in a row, without judging every node again for each.

Nodes that no peer check or rank by domain can tell apart are of one kind. Until one of them is
booked their order stays as it is, so only the first of each kind, and those booked, can win.
"""

from math import isqrt

import numpy as np

from placerd.placement.choose.chooser import Chooser
from placerd.state.columns import Array, Mask
from placerd.state.nodes import FAILURE_DOMAINS, Node

LEAST_NODES = 512  # with fewer nodes or replicas, sorting costs more than it saves
LEAST_REPLICAS = 48
_UNDERSTOOD = {
    "reserved",
    "within",
    "together",
    "apart",
    "workload_affinity",
    "workload_anti_affinity",
    "spread",
}


def shortlist_for(chooser: Chooser, replicas: int, full: Mask | None) -> "Shortlist | None":
    """For a workload that has a replica. None where it would not help, or could be wrong."""
    if replicas < LEAST_REPLICAS or len(chooser.fleet) < LEAST_NODES or chooser.workload.old_ends:
        return None
    if chooser.inventory.ranks_tightly:  # a score may then depend on the other nodes
        return None
    names = chooser.peer_checks()
    turns = min(replicas, 4 * isqrt(len(chooser.fleet)))  # which balances sorting and judging
    if not names <= _UNDERSTOOD or (
        "apart" in names and not chooser.peers.leaves_rivals_room(turns)
    ):
        return None
    return Shortlist(chooser, turns, full)


class Shortlist:
    """Good for `turns` more choices, if each is booked and nothing else changes."""

    def __init__(self, chooser: Chooser, turns: int, full: Mask | None) -> None:
        self._chooser = chooser
        self.turns = turns
        reason, key = chooser.fit.refresh()
        rows = np.flatnonzero(reason == 0 if full is None else (reason == 0) & ~full)
        traits = _traits(chooser, rows)
        merits = [-rank.score(rows).astype(float) for rank in reversed(chooser.ranks())]
        order = np.lexsort([-key[rows], *merits, *traits])
        is_first = np.zeros(len(rows), bool)
        is_first[:1] = True
        for trait in traits:
            is_first[1:] |= np.diff(trait[order]) != 0
        rows = rows[order]
        self._next = np.full(len(key), -1)  # the row after each, in its kind
        self._next[rows[:-1]] = np.where(is_first[1:], -1, rows[1:])
        firsts = rows[is_first]
        self._room = np.concatenate((firsts, np.zeros(turns, firsts.dtype)))  # each turn adds one
        self._rows = self._room[: len(firsts)]

    def take(self, full: Mask | None) -> Node | None:
        """The node that `Chooser.choose` would give."""
        self.turns -= 1
        node = self._chooser.best_of(self._rows if full is None else self._rows[~full[self._rows]])
        if node and (following := self._next[node.row]) >= 0:
            self._next[node.row] = -1
            self._rows = self._room[: len(self._rows) + 1]
            self._rows[-1] = following
        return node


def _traits(chooser: Chooser, rows: Array) -> list[Array]:
    peers, template = chooser.peers, chooser.workload.spec.template
    traits: list[Array] = [fails for _, fails in chooser.refusals(rows)]
    for topology in {*FAILURE_DOMAINS, *template.constraints.topologies} - {"node"}:
        domains = peers.domains(topology)
        traits.append(domains.to_nodes(np.arange(domains.count), rows))
    for spread in template.spread:
        if spread.topology == "node":  # a node that is over the limit may not stay so
            domains, by_domain, _ = peers.counts("node", spread.match)
            traits.append(domains.to_nodes(by_domain, rows))
    return traits
