"""A bounded search for any valid set of nodes, for when taking the best each time is a dead end."""

from collections.abc import Iterator, Sequence

import numpy as np

from placerd.model import limits
from placerd.model.expressions import Spread
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.peer_view import Counts
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.draft import Draft
from placerd.placement.sizes import slots
from placerd.state.columns import Array, Mask
from placerd.state.nodes import Node

_SPARE_STEPS = 200
_BY_ENTRY = {"workload_affinity", "workload_anti_affinity", "spread"}


class Effort:
    """What all the searches for one request may spend. A step judges every node."""

    def __init__(self, nodes: int) -> None:
        self.most = self._left = min(limits.SEARCH_STEPS, limits.SEARCHED_NODES // max(1, nodes))
        self.is_spent = False

    def steps(self, most: int) -> Iterator[None]:
        for _ in range(most):
            if not self._left:
                self.is_spent = True
                return
            self._left -= 1
            yield


def could_hold(chooser: Chooser, count: int) -> bool:
    """False only if no search would find nodes for so many more replicas."""
    return bool(crossing_skews(chooser) or _usable_slots(chooser, count).any())


def can_dead_end(chooser: Chooser) -> bool:
    """Whether where one replica goes can matter to the next in any way but by its room."""
    names = chooser.peer_checks() - {"reserved", "within"}
    return bool(names) and (not names <= _BY_ENTRY or any(c.counts_own for c in _counted(chooser)))


def crossing_skews(chooser: Chooser) -> list[Spread]:
    """With two `max_skew` limits, a valid set may have no order in which each step is valid."""
    spreads = [spread for spread in chooser.workload.spec.spread if spread.max_skew]
    if len(spreads) > 1:
        spreads = [s for s in spreads if chooser.peers.counts(s.topology, s.match).counts_own]
    return spreads if len(spreads) > 1 else []


def search(
    draft: Draft, chooser: Chooser, numbers: Sequence[int], effort: Effort
) -> list[Node] | None:
    """Nodes on which replicas with these numbers can be booked. Nothing is left booked."""
    if found := _search(draft, chooser, numbers, [], effort):
        return found
    if not (skews := crossing_skews(chooser)):
        return None
    chooser.peers.defers_skew = True
    try:
        return _search(draft, chooser, numbers, skews, effort)
    finally:
        chooser.peers.defers_skew = False


def _search(
    draft: Draft, chooser: Chooser, numbers: Sequence[int], deferred: list[Spread], effort: Effort
) -> list[Node] | None:
    log = chooser.inventory.log
    path: list[Node] = []
    marks: list[int] = []
    tried: list[Mask | None] = [None]  # at each depth, the nodes that lead nowhere
    dead: set[tuple[int, ...]] = set()
    with log.trial():
        for _ in effort.steps(_SPARE_STEPS + 2 * len(numbers)):
            left = numbers[len(path) :]
            if not left:
                break
            is_known_dead = bool(dead) and _as_set(path) in dead
            if not is_known_dead and (node := _next_try(chooser, left, tried[-1], path, deferred)):
                marks.append(log.mark())
                draft.add(chooser.workload, left[0], node)
                path.append(node)
                tried.append(None)
            elif path:
                dead.add(_as_set(path))
                log.undo_to(marks.pop())
                tried.pop()
                alike = interchangeable(chooser, path.pop(), len(left) + 1)
                tried[-1] = alike if tried[-1] is None else tried[-1] | alike
            else:
                break
    return path if len(path) == len(numbers) else None


def _as_set(path: list[Node]) -> tuple[int, ...]:
    return tuple(sorted(node.row for node in path))


def _next_try(
    chooser: Chooser,
    left: Sequence[int],
    tried: Mask | None,
    path: list[Node],
    deferred: list[Spread],
) -> Node | None:
    usable = _usable_slots(chooser, len(left)) > 0
    if deferred:
        for spread in chooser.workload.spec.spread:
            usable &= _can_even_out(chooser, spread, path, len(left) - 1)
    if not usable.any():
        return None
    chooser.peers.number = left[0]
    return chooser.choose(usable if tried is None else usable & ~tried).node


def _can_even_out(chooser: Chooser, spread: Spread, path: list[Node], left: int) -> Mask:
    """The nodes after which `left` more replicas could still bring all of them within the skew."""
    peers = chooser.peers
    domains, by_domain, counts_own = peers.counts(spread.topology, spread.match)
    if not (counts_own and spread.max_skew):
        return domains.to_nodes(by_domain <= peers.most_by_skew(spread, by_domain), peers.fleet.all)
    viable = peers.viable(spread.topology)
    fullest = max((by_domain.item(domains.number(node)) for node in path), default=0)
    floors = np.maximum(by_domain + 1, fullest) - spread.max_skew
    lacking = np.zeros(domains.count, np.int64)
    for floor in np.unique(floors).tolist():
        lacking[floors == floor] = np.maximum(floor - by_domain[viable], 0).sum()
    lacking -= viable & (by_domain < floors)
    return domains.to_nodes(lacking <= left, peers.fleet.all)


def _counted(chooser: Chooser) -> list[Counts]:
    template = chooser.workload.spec.template
    entries = [(entry.topology, entry.match) for entry in (*template.follows, *template.avoids)]
    spreads = [(spread.topology, spread.match) for spread in template.spread]
    return [chooser.peers.counts(topology, match) for topology, match in (*entries, *spreads)]


def _slots(chooser: Chooser, count: int) -> Array:
    """How many more replicas each node could ever take. Only a spread can relent later."""
    chooser.peers.number = None
    reason = chooser.choose().reason
    most = 1 if chooser.fit.exact else count
    is_open = (reason == checks.ELIGIBLE) | (reason == checks.SPREAD)
    return np.where(is_open, slots(chooser.fleet, chooser.fit.needs, most), 0)


def _usable_slots(chooser: Chooser, count: int) -> Array:
    """The slots, less those that cannot be part of a set of `count`. Never too few."""
    peers = chooser.peers
    room, total = peers.within_allowances(_slots(chooser, count))
    if total < count:
        return room * 0
    ties = chooser.inventory.rules.ties(chooser.workload.name)
    starts_group = ties.together and not chooser.inventory.nodes_of(ties.members)
    shared = ["node"] if starts_group else []
    for entry in chooser.workload.spec.template.follows:
        if not peers.counts(entry.topology, entry.match).by_domain[1:].any():
            shared.append(entry.topology)
    for domains in map(peers.domains, shared):  # the first replica's domain must hold them all
        room = room * domains.to_nodes(domains.sums(room) >= count, chooser.fleet.all)
    return room if room.sum() >= count else room * 0


def interchangeable(chooser: Chooser, node: Node, count: int) -> Mask:
    """The nodes that would lead to the same dead end as `node`."""
    fleet = chooser.fleet
    is_understood = chooser.fit.is_room_only and chooser.peer_checks() <= {
        "together",
        "within",
        *_BY_ENTRY,
    }
    if not is_understood or chooser.workload.old_ends:
        return fleet.among([node])
    traits = [_slots(chooser, count)]
    for domains, by_domain, _ in _counted(chooser):
        kind = by_domain if domains.is_per_node else np.arange(domains.count)
        traits.append(domains.to_nodes(kind, fleet.all))
    alike: Mask = np.logical_and.reduce([trait == trait[node.row] for trait in traits])
    return alike
