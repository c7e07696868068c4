"""Placements that no longer pass the checks that they must."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np

from placerd.model.expressions import Spread
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.peer_view import Peers
from placerd.placement.checks.peers import PEER_CHECKS
from placerd.placement.choose.caches import CachedInventory
from placerd.state.columns import Array
from placerd.state.lookups import FEW_REPLICAS
from placerd.state.workloads import Replica, Workload


def breaches(inventory: CachedInventory, workload: Workload) -> dict[int, int]:
    """By replica number, the first selection, pool, rule or required affinity that it breaks."""
    found: dict[int, int] = {}
    scope = inventory.scope(workload)
    failed = scope.failed
    replicas: Iterable[Replica] = workload.replicas.values()
    specs = workload.spec.lineup.specs if workload.spec.lineup else ()
    of_roles = {spec.role: inventory.scope(replace(workload, spec=spec)).failed for spec in specs}
    if len(workload.replicas) > FEW_REPLICAS and not specs:
        replicas = inventory.replicas_among(workload, ~scope.selected)
    for replica in replicas:
        failed = of_roles[workload.spec.of(replica.number).role] if specs else failed
        if bits := failed.item(replica.node.row) & ~checks.CLOSED_BITS:
            found[replica.number] = checks.FIRST_IN_SET.item(bits)
    if checks.asked(PEER_CHECKS, inventory, workload):
        for replica, code, _ in peer_breaches(inventory, workload, [*workload.replicas.values()]):
            found.setdefault(replica.number, code)
    return found


def peer_breaches(
    inventory: CachedInventory,
    workload: Workload,
    replicas: list[Replica],
    is_strict: bool = False,
    arrivals: Collection[int] = (),
) -> Iterator[tuple[Replica, int, int]]:
    """Each of `replicas` that fails a peer check, with the check and which of its entries."""
    if not replicas:
        return
    peers = Peers(inventory, workload)
    peers.is_strict = is_strict
    peers.arrivals = arrivals
    for check, what in checks.asked(PEER_CHECKS, inventory, workload):
        for entry, fails in enumerate(check.breaks(peers, what, replicas)):
            for place in fails.nonzero()[0].tolist():
                yield replicas[place], checks.CODES[check], entry


def exceeded(peers: Peers) -> list[tuple[Spread, Array]]:
    """Each spread that some of the workload's replicas exceed, with the count of each domain that
    is over its limit, and 0 for the others."""
    found = []
    for spread in peers.workload.spec.spread:
        _, by_domain, counts_own = peers.counts(spread.topology, spread.match)
        over = by_domain * (by_domain > peers.most(spread, by_domain))
        over[0] = 0
        if counts_own and over.any() and over[peers.counts(spread.topology).by_domain > 0].any():
            found.append((spread, over))
    return found


def _most_skewed(peers: Peers, rows: Array) -> int | None:
    """The place in `rows` of the last one in the fullest domain that is over a spread's limit."""
    for spread in peers.workload.spec.spread:
        domains, by_domain, _ = peers.counts(spread.topology, spread.match)
        over = np.where(by_domain > peers.most(spread, by_domain), by_domain, 0)
        over[0] = np.iinfo(np.int32).max  # a node without the label
        if (excess := domains.to_nodes(over, rows)).any():
            return len(rows) - 1 - int(excess[::-1].argmax())
    return None


def skewed_replicas(peers: Peers, replicas: list[Replica]) -> Iterator[Replica]:
    """Those of `replicas` that break a spread, worst first. Move each before taking the next."""
    rows = np.array([replica.node.row for replica in replicas], np.intp)
    replicas = list(replicas)
    while (place := _most_skewed(peers, rows)) is not None:
        rows = np.delete(rows, place)
        yield replicas.pop(place)


def sole_domain(inventory: CachedInventory, workload: Workload, topology: str) -> str | None:
    """The labelled domain that holds all of two or more replicas, if there is one."""
    replicas = iter(workload.replicas.values())
    if len(workload.replicas) < 2 or (domain := next(replicas).node.domain(topology)) is None:
        return None
    if len(workload.replicas) > FEW_REPLICAS:
        held = Peers(inventory, workload).counts(topology).by_domain
        return domain if np.count_nonzero(held) == 1 else None
    return domain if all(r.node.domain(topology) == domain for r in replicas) else None


def crowded(inventory: CachedInventory, workload: Workload) -> dict[str, str]:
    """By topology, the one zone, provider or node that holds all the replicas, if not by design."""
    is_meant = workload.spec.within or workload.spec.gang  # which any loss stops
    if len(workload.replicas) < 2 or is_meant or inventory.rules.ties(workload.name).together:
        return {}
    if any(
        entry.required and entry.kind == "workload"
        for entry in workload.spec.template.peer_affinity
    ):
        return {}
    has_zone = next(iter(workload.replicas.values())).node.zone is not None
    topologies = ("zone" if has_zone else "node", "provider")
    return {
        t: domain for t in topologies if (domain := sole_domain(inventory, workload, t)) is not None
    }


def alternatives(
    inventory: CachedInventory, workload: Workload, topology: str, domain: str
) -> list[str]:
    """Other domains with a node in its scope."""
    return sorted(inventory.scope(workload).open_domains(topology) - {domain})
