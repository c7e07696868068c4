"""Laying the checks of other replicas over a size's cached keys, for a replica that is new."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from placerd.model.expressions import Affinity, Spread
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.peer_view import Peers
from placerd.placement.checks.peers import PEER_CHECKS
from placerd.placement.checks.site import Site
from placerd.placement.choose.board import Slot
from placerd.placement.choose.fit_cache import FitCache
from placerd.state.columns import Array, Mask, Rows
from placerd.state.domains import Domains
from placerd.state.workloads import Workload

_FEW_DOMAINS = 32
_PEER_CHECKS = [(check.asks, check.refuses, checks.CODES[check]) for check in PEER_CHECKS]

Asked = list[tuple[Callable[[Peers, Any, Rows], Iterable[Mask]], Any, int]]
Best = tuple[int, int, dict[int, int]]
"""A row, its key, and how many nodes each check refused."""


def asked_of(site: Site, workload: Workload) -> Asked:
    asked: Asked = []
    for asks, refuses, code in _PEER_CHECKS:
        if (what := asks(site, workload)) is not None:
            asked.append((refuses, what, code))
    return asked


class Overlay:
    """For one size. The two usual checks are judged without a mask, in small groups."""

    __slots__ = ("_counted", "_eligible", "_fit", "_judged", "_site", "_viable")

    def __init__(self, site: Site, fit: FitCache, judged: FitCache | Slot) -> None:
        self._judged = judged
        self._site = site
        self._fit = fit
        self._counted: tuple[Domains, dict[int, int]] | None = None
        self._eligible: list[int] = []  # in each of those domains, while those counts stand
        self._viable: list[int] = []

    def best(self, ask: Workload, asked: Asked, best: Best) -> Best:
        """`best` is that of the cached checks."""
        reason = self._judged.reason
        if len(asked) == 1 and not self._site.old_ends.workloads:
            _, what, code = asked[0]
            if code == checks.ANTI_AFFINITY and (found := self._apart(ask, what, best, reason)):
                return found
            if code == checks.SPREAD and (found := self._spread(ask, what, best, reason)):
                return found
        peers = Peers(self._site, ask, self._fit.viable)
        for refuses, what, code in asked:
            for fails in refuses(peers, what, slice(0, len(reason))):
                reason = checks.with_failures(reason, code, fails)
        if not reason[best[0]]:
            return best[0], best[1], checks.counted(reason)
        return *self._best_among(np.logical_not(reason)), checks.counted(reason)

    def _apart(
        self, ask: Workload, entries: tuple[Affinity, ...], best: Best, reason: Array
    ) -> Best | None:
        index = self._site.index
        taken = set()
        for entry in entries:
            test = entry.match[0]
            if entry.topology != "node" or len(entry.match) > 1 or not test.is_one_label:
                return None
            if (rows := index.rows_of_few(test.key, test.values[0])) is None:
                return None
            taken.update(rows)
        for by_topology in index.avoiding.matching(ask.labels):
            for entry, holders in by_topology.values():
                if entry.topology != "node" or not holders.is_short:
                    return None
                for node in holders.by_node:
                    taken.add(node.row)
        row, key, refused = best
        if row in taken:
            return None
        count = sum([not reason.item(each) for each in taken]) if refused else len(taken)
        return row, key, refused | {checks.ANTI_AFFINITY: count} if count else refused

    def _spread(
        self, ask: Workload, spreads: tuple[Spread, ...], best: Best, reason: Array
    ) -> Best | None:
        spread = spreads[0]
        if len(spreads) > 1 or spread.max or not spread.max_skew or len(spread.selector or ()) != 1:
            return None
        assert spread.selector
        label, value = spread.selector[0]
        domains = self._site.domains(spread.topology)
        rows = self._site.index.rows_of_few(label, value)
        if rows is None or domains.count > _FEW_DOMAINS:
            return None
        row, key, refused = best
        if not self._counted or self._counted[0] is not domains or self._counted[1] is not refused:
            self._counted = domains, refused
            self._eligible = domains.sums(reason == 0).tolist()
            self._viable = np.flatnonzero(self._fit.viable(domains)).tolist()
        if not self._viable:
            return None
        number = domains.numbers
        held: dict[int, int] = {}
        for each in rows:
            domain = number[each]
            held[domain] = held.get(domain, 0) + 1
        most = spread.max_skew - (ask.labels.get(label) == value)
        if len(held) >= len(self._viable):
            most += min([held.get(domain, 0) for domain in self._viable])
        is_full, count = bytearray(domains.count), self._eligible[0]
        is_full[0] = True  # a node that is in no domain
        for domain, replicas in held.items():
            if domain and replicas > most:
                is_full[domain] = True
                count += self._eligible[domain]
        if count:
            refused = refused | {checks.SPREAD: count}
        if is_full[number[row]]:
            row, key = self._best_among(domains.nodes_outside(bytes(is_full)))
        return row, key, refused

    def _best_among(self, nodes: Mask) -> tuple[int, int]:
        keys = self._judged.keys * nodes
        row = int(keys.argmax())
        return row, keys.item(row)
