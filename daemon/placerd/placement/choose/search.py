"""A bounded search for any valid set of nodes, for when taking the best each time is a dead end."""

import numpy as np

from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.peer_view import Counts
from placerd.placement.choose.chooser import Chooser
from placerd.placement.sizes import slots
from placerd.state.columns import Array, Mask
from placerd.state.nodes import Node
from placerd.state.workloads import Replica, new_replica

_SPARE_STEPS = 200


def can_dead_end(chooser: Chooser) -> bool:
    """Whether where one replica goes can matter to the next in any way but by its room."""
    if not chooser.depends_on_peers:
        return False
    ties = chooser.inventory.rules.ties(chooser.workload.name)
    return bool(ties.together or ties.apart or any(c.counts_own for c in _counted(chooser)))


def search(chooser: Chooser, numbers: list[int]) -> list[Node] | None:
    """Nodes on which replicas with these numbers can be booked in turn. Nothing is left booked."""
    path: list[Replica] = []
    tried: list[Mask | None] = [None]  # at each depth, the nodes that lead nowhere
    dead: set[tuple[int, ...]] = set()
    for _ in range(_SPARE_STEPS + 2 * len(numbers)):
        if len(path) == len(numbers):
            break
        is_known_dead = bool(dead) and _as_set(path) in dead
        node = None if is_known_dead else _next_try(chooser, len(numbers) - len(path), tried[-1])
        if node:
            now_ms = chooser.inventory.now_ms
            path.append(new_replica(chooser.workload, numbers[len(path)], node, now_ms))
            chooser.inventory.book(path[-1])
            tried.append(None)
        elif path:
            dead.add(_as_set(path))
            chooser.inventory.unbook(last := path.pop())
            tried.pop()
            alike = _interchangeable(chooser, last.node, len(numbers) - len(path))
            tried[-1] = alike if tried[-1] is None else tried[-1] | alike
        else:
            break
    for replica in path:
        chooser.inventory.unbook(replica)
    return [replica.node for replica in path] if len(path) == len(numbers) else None


def _as_set(path: list[Replica]) -> tuple[int, ...]:
    return tuple(sorted(replica.node.row for replica in path))


def _next_try(chooser: Chooser, count: int, tried: Mask | None) -> Node | None:
    usable = _usable_slots(chooser, count) > 0
    if not usable.any():
        return None
    return chooser.choose(usable if tried is None else usable & ~tried).node


def _counted(chooser: Chooser) -> list[Counts]:
    spec = chooser.workload.spec
    entries = [(e.topology, e.match) for e in spec.template.peer_affinity if e.required]
    spreads = [(spread.topology, spread.match) for spread in spec.spread]
    return [chooser.peers.counts(topology, match) for topology, match in (*entries, *spreads)]


def _slots(chooser: Chooser, count: int) -> Array:
    """How many more replicas each node could ever take. Only a spread can relent later."""
    reason = chooser.choose().reason
    most = 1 if chooser.fit.exact else count
    is_open = (reason == checks.ELIGIBLE) | (reason == checks.SPREAD)
    return np.where(is_open, slots(chooser.fleet, chooser.fit.needs, most), 0)


def _usable_slots(chooser: Chooser, count: int) -> Array:
    """The slots, less those that cannot be part of a set of `count`. Never too few."""
    peers, everywhere = chooser.peers, chooser.fleet.all
    room = _slots(chooser, count)
    caps = sorted(_caps(chooser, room), key=lambda cap: not cap[0].domains.is_per_node)
    for counts, most in caps:
        if np.minimum(counts.domains.sums(room), most).sum() < count:
            return room * 0
        room = np.minimum(room, counts.domains.to_nodes(most, everywhere))
    ties = chooser.inventory.rules.ties(chooser.workload.name)
    starts_group = ties.together and not chooser.inventory.nodes_of(ties.members)
    shared = ["node"] if starts_group else []
    for entry in chooser.workload.spec.template.follows:
        if not peers.counts(entry.topology, entry.match).by_domain[1:].any():
            shared.append(entry.topology)
    for domains in map(peers.domains, shared):  # the first replica's domain must hold them all
        room = room * domains.to_nodes(domains.sums(room) >= count, everywhere)
    return room if room.sum() >= count else room * 0


def _caps(chooser: Chooser, room: Array) -> list[tuple[Counts, Array]]:
    """For each entry that counts the workload's own replicas, how many more each domain takes."""
    peers, caps, unlimited = chooser.peers, [], int(room.sum())
    for entry in chooser.workload.spec.template.avoids:
        if (counts := peers.counts(entry.topology, entry.match)).counts_own:
            most = np.ones(counts.domains.count, np.int64)
            most[0] = unlimited
            caps.append((counts, most))
    for spread in chooser.workload.spec.spread:
        if (counts := peers.counts(spread.topology, spread.match)).counts_own:
            fullest = peers.most(spread, counts.by_domain + counts.domains.sums(room))
            most = np.clip(fullest - counts.by_domain, 0, unlimited).astype(np.int64)
            most[0] = 0
            caps.append((counts, most))
    return caps


def _interchangeable(chooser: Chooser, node: Node, count: int) -> Mask:
    """The nodes that would lead to the same dead end as `node`."""
    fleet = chooser.fleet
    inventory = chooser.inventory
    if inventory.rules.ties(chooser.workload.name).apart or not chooser.fit.is_room_only:
        return fleet.named([node.name])
    traits = [_slots(chooser, count)]
    for domains, by_domain, _ in _counted(chooser):
        kind = by_domain if domains.is_per_node else np.arange(domains.count)
        traits.append(domains.to_nodes(kind, fleet.all))
    alike: Mask = np.logical_and.reduce([trait == trait[node.row] for trait in traits])
    return alike
