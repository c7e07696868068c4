"""Making room for a waiting request, one node at a time."""

from collections.abc import Iterator

import numpy as np

from placerd.model.events.requests import Place
from placerd.placement.checks.room import fits_when_empty
from placerd.placement.plan.request import place
from placerd.placement.plan.revisions import Intent
from placerd.placement.plan.ties import Bundle
from placerd.placement.rebalancing.rehearsal import Rehearsal
from placerd.placement.rebalancing.residents import (
    bundles,
    largest_first,
    lodgers,
    rehouse,
    share_of,
)
from placerd.state.nodes import Node
from placerd.state.workloads import Workload

_PLACED = 10**9
_ATTEMPT = 10  # the work of trying the request, beside that for each replica


def _fitted(rehearsal: Rehearsal, request: Place) -> int:
    """How many of its replicas fit now, or `_PLACED`."""
    inventory = rehearsal.inventory
    with inventory.log.trial():
        verdict = place(inventory, Workload.asked_by(request), None, Intent(evicts=False))
    fitted = verdict.fitted or 0
    rehearsal.terms.work += _ATTEMPT + fitted
    return _PLACED if verdict.placed else fitted


def is_placeable(rehearsal: Rehearsal, request: Place) -> bool:
    return _fitted(rehearsal, request) == _PLACED


def make_room(rehearsal: Rehearsal, request: Place) -> None:
    """For all that the request needs, or else move nothing."""
    fitted = _fitted(rehearsal, request)
    maker = _RoomMaker(rehearsal, request)
    with rehearsal.attempt() as draft:
        while fitted < _PLACED:
            if (more := maker.one_more(fitted)) is None:
                return
            fitted = more
        draft.keep()


class _RoomMaker:
    def __init__(self, rehearsal: Rehearsal, request: Place) -> None:
        self._rehearsal = rehearsal
        self._inventory = rehearsal.inventory
        self._request = request
        self._ask = Workload.asked_by(request)
        self._targets = rehearsal.selected.copy()  # but those on which room was made
        self._hopeless: set[tuple[str | None, Node]] = set()  # for a role

    def one_more(self, fitted: int) -> int | None:
        """How many fit once one more node has made room."""
        ask = self._ask.ask_for(fitted)
        for node in self._nearest(ask):
            if self._rehearsal.is_over:
                break
            if (ask.spec.role, node) not in self._hopeless:
                if more := self._clear(node, ask, fitted):
                    self._targets[node.row] = False
                    return more
                self._hopeless.add((ask.spec.role, node))
        return None

    def _nearest(self, ask: Workload) -> Iterator[Node]:
        """The nodes that could take it, those that lack the least first."""
        fleet, spec = self._inventory.fleet, ask.spec
        self._rehearsal.terms.work += _ATTEMPT
        could = self._rehearsal.selected & (self._inventory.scope(ask).failed == 0)
        rows = np.flatnonzero(could & fits_when_empty(fleet, spec.needs, spec.exact, fleet.all))
        shares = [fleet.resource(name).room[rows] / need for name, need in spec.needs if need]
        held = np.min(shares, axis=0) if shares else np.zeros(len(rows))
        order = np.lexsort((fleet.name_order()[rows], fleet.load[rows], -(held % 1)))
        return (fleet.nodes[row] for row in rows[order].tolist())

    def _clear(self, node: Node, ask: Workload, fitted: int) -> int | None:
        rehearsal = self._rehearsal
        rehearsal.terms.work += 2
        targets = self._targets.copy()
        targets[node.row] = False
        others = [r for r in lodgers(self._inventory, node) if r.workload.name != ask.name]
        left = [*bundles(self._inventory, largest_first(others))]
        first = len(rehearsal.made)
        lacks = _lacks(node, ask)
        with rehearsal.attempt():
            more = fitted
            while more <= fitted:
                if not left or rehearsal.terms.is_spent:
                    return None
                left.remove(bundle := min(left, key=lambda each: _merit(each, lacks)))
                if rehouse(rehearsal, bundle, targets):
                    lacks = _less(lacks, bundle)
                    more = fitted if lacks else _fitted(rehearsal, self._request)
            steps = rehearsal.made[first:]
        for spare in steps[:-1]:  # a later move may have made it needless
            with rehearsal.attempt():
                fewer = [hops for hops in steps if hops is not spare]
                if all(map(rehearsal.repeat, fewer)) and _fitted(rehearsal, self._request) >= more:
                    steps = fewer
        return more if all(map(rehearsal.repeat, steps)) else None


def _lacks(node: Node, ask: Workload) -> dict[str, int]:
    """What the node must free to have room for one replica."""
    free = {
        name: room
        for name, need in ask.spec.needs
        if need and (room := node.free(name)) is not None
    }
    lacking = ((name, need - free[name]) for name, need in ask.spec.needs if name in free)
    return {name: amount for name, amount in lacking if amount > 0}


def _less(lacks: dict[str, int], bundle: Bundle) -> dict[str, int]:
    freed = {name: sum(r.template.need(name) for r in bundle.replicas) for name in lacks}
    return {name: amount - freed[name] for name, amount in lacks.items() if amount > freed[name]}


def _merit(bundle: Bundle, lacks: dict[str, int]) -> tuple[float, float]:
    """Lowest for the one that frees the most of what is lacking, and is the smallest to do so."""
    rest = sum(amount / lacks[name] for name, amount in _less(lacks, bundle).items())
    return rest, sum(map(share_of, bundle.replicas)) * (1 if lacks else -1)
