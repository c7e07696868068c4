"""The check that keeps later work out of the room that a waiting request holds."""

from collections.abc import Iterable, Iterator
from math import inf

import numpy as np

from placerd.placement.checks.check import Input, OnUpdate, PeerCheck
from placerd.placement.checks.peer_view import Peers
from placerd.placement.checks.site import Site
from placerd.state.columns import Array, Mask, Rows
from placerd.state.nodes import Node
from placerd.state.quotas import NO_STANDING, Standing
from placerd.state.reservations import Reservation
from placerd.state.workloads import Workload


def place_in_queue(site: Site, ask: Workload, seq: float) -> tuple[int, Standing, float]:
    quotas = site.quotas
    if not quotas.stored:
        return -ask.priority, NO_STANDING, seq
    return -ask.priority, quotas.standing(quotas.tenant(ask), site.added_by(ask)), seq


def ahead_of(site: Site, workload: Workload, is_forced: bool = False) -> list[Reservation]:
    """The reservations that come before it in the queue's order."""
    own = place_in_queue(
        site, workload, -inf if is_forced else site.queued_at.get(workload.name, inf)
    )
    others = (each for name, each in site.reservations.items() if name != workload.name)
    return [each for each in others if place_in_queue(site, each.wanted, each.seq) < own]


def barring(site: Site, workload: Workload, is_forced: bool = False) -> tuple[Reservation, ...]:
    """Those of them whose room it may not use, as it would not be gone by the time they start."""
    if not _applies(site, workload):
        return ()
    ahead = ahead_of(site, workload, is_forced)
    if (ends_ms := workload.ends_ms(site.now_ms)) is None:
        return tuple(ahead)
    return tuple([each for each in ahead if (each.start_ms(site.now_ms) or 0) < ends_ms])


def barring_of(peers: Peers) -> tuple[Reservation, ...]:
    """As they were for its first replica, since its own bookings change its place."""
    if peers.barring is None:
        peers.barring = barring(peers.site, peers.workload)
    return peers.barring


def held_on(node: Node, reservations: Iterable[Reservation], resource: str) -> int:
    return sum(dict(each.holds.get(node.name, ())).get(resource, 0) for each in reservations)


def held(nodes: int, reservations: Iterable[Reservation], resource: str) -> Array:
    """As `held_on`, for every node."""
    total = np.zeros(nodes + 1, np.int64)  # the last is for nodes that were removed
    if holding := [each for each in reservations if resource in each.amounts]:
        rows = np.concatenate([each.rows() for each in holding])
        np.add.at(total, rows, np.concatenate([each.amounts[resource] for each in holding]))
    return total[:-1]


def _applies(site: Site, workload: Workload) -> bool | None:
    return True if site.reservations and workload.spec.replicas != "all" else None


def _in_held_room(peers: Peers, _: bool, rows: Rows) -> Iterator[Mask]:
    if not (reservations := barring_of(peers)):
        return
    fleet = peers.fleet
    refused = np.zeros(len(fleet) + 1, bool)
    for each in reservations:
        if each.wanted.spec.exact or peers.workload.spec.exact:
            refused[each.rows()] = True
    refused = refused[:-1]
    for name, need in peers.needs:
        amounts = held(len(fleet), reservations, name)
        refused |= (amounts > 0) & (fleet.resource(name).free[fleet.all] - need < amounts)
    yield refused[rows]


RESERVED = PeerCheck[bool](
    name="reserved",
    meaning="its room is held for a request that waits",
    reads=frozenset({Input.ROOM, Input.QUEUE}),
    asks=_applies,
    refuses=_in_held_room,
    on_update=OnUpdate.IF_GROWN,
)
