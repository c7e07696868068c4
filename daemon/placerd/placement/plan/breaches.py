"""Placements that no longer pass the checks that they must."""

from collections.abc import Iterator

import numpy as np

from placerd.placement.checks import catalogue as checks
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.peers import Peers
from placerd.state.columns import Array, Mask
from placerd.state.rules.book import UNTIED
from placerd.state.workloads import Replica, Workload


def breaches(inventory: CachedInventory, workload: Workload) -> dict[int, int]:
    """By replica number, the first selection, pool, rule or required affinity that it breaks."""
    spec, found = workload.spec, dict[int, int]()
    is_tied = inventory.rules.ties(workload.name) is not UNTIED
    if spec.scope_key or is_tied or inventory.pools.any_reserves:
        failed = inventory.scope(workload).failed
        for replica in workload.replicas.values():
            if bits := failed.item(replica.node.row) & ~checks.CLOSED_BITS:
                found[replica.number] = checks.FIRST_IN_SET.item(bits)
    if workload.replicas and (is_tied or spec.peer_affinity):
        replicas = list(workload.replicas.values())
        rows = np.array([replica.node.row for replica in replicas], np.intp)
        for check, fails in _of_peers(inventory, workload, rows):
            for place in fails.nonzero()[0].tolist():
                found.setdefault(replicas[place].number, check)
    return found


def _of_peers(
    inventory: CachedInventory, workload: Workload, rows: Array
) -> Iterator[tuple[int, Mask]]:
    peers = Peers(inventory, workload)
    if peers.ties.together and len(inventory.nodes_of(peers.ties.members)) > 1:
        yield checks.TOGETHER, np.ones(len(rows), bool)
    if peers.ties.apart:
        taken = inventory.nodes_of(inventory.rules.rivals(workload.name))
        yield checks.APART, inventory.fleet.among(taken)[rows]
    for entry in peers.required("workload"):
        domains, by_domain, counts_own = peers.counts(entry.topology, entry.match)
        is_alone = by_domain <= counts_own
        if counts_own and len(rows) == 1:  # it may have started its own group
            is_alone[:] = False
        is_alone[0] = True
        yield checks.WORKLOAD_AFFINITY, domains.to_nodes(is_alone, rows)
    for entry in peers.required("workload-anti"):
        domains, by_domain, counts_own = peers.counts(entry.topology, entry.match)
        has_company = by_domain > counts_own
        has_company[0] = False
        yield checks.WORKLOAD_ANTI_AFFINITY, domains.to_nodes(has_company, rows)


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


def sole_domain(workload: Workload, topology: str) -> str | None:
    """The labelled domain that holds all of two or more replicas, if there is one."""
    replicas = iter(workload.replicas.values())
    if len(workload.replicas) < 2 or (domain := next(replicas).node.domain(topology)) is None:
        return None
    return domain if all(r.node.domain(topology) == domain for r in replicas) else None


def crowded(inventory: CachedInventory, workload: Workload) -> dict[str, str]:
    """By topology, the one zone, provider or node that holds all the replicas, if not by design."""
    if len(workload.replicas) < 2 or inventory.rules.ties(workload.name).together:
        return {}
    if any(entry.required and entry.kind == "workload" for entry in workload.spec.peer_affinity):
        return {}
    has_zone = next(iter(workload.replicas.values())).node.zone is not None
    topologies = ("zone" if has_zone else "node", "provider")
    return {t: domain for t in topologies if (domain := sole_domain(workload, t)) is not None}


def alternatives(
    inventory: CachedInventory, workload: Workload, topology: str, domain: str
) -> list[str]:
    """Other domains with a node that passes checks 1 to 9."""
    return sorted(inventory.scope(workload).open_domains(topology) - {domain})
