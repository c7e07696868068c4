"""The replicas that must move as one plan: by a `together` rule, or by required affinity."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from placerd.model.expressions import Affinity, matches
from placerd.placement.checks import catalogue as checks
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.plan.breaches import peer_breaches, sole_domain
from placerd.placement.plan.movability import in_drain_order
from placerd.state.neighbours import anchors_near, group_replicas, holders_near, is_tied
from placerd.state.nodes import Node
from placerd.state.workloads import Replica

IsLeaving = Callable[[Replica], bool]


class Bond(NamedTuple):
    """Replicas that belong in one domain."""

    topology: str
    replicas: frozenset[Replica]


class Bundle(NamedTuple):
    replicas: list[Replica]  # in the order of a drain
    bonds: list[Bond]


def bundle_of(
    inventory: CachedInventory, first: Iterable[Replica], is_leaving: IsLeaving
) -> Bundle:
    """These replicas, and all that are leaving and tied to them, directly or through others."""
    reached = list(first)
    found = set(reached)
    bonds: dict[Hashable, Bond | None] = {}
    for replica in reached:
        if not (is_tied(inventory, replica.workload) and is_leaving(replica)):
            continue
        workload = replica.workload
        if workload.spec.within and workload not in bonds:
            whole = frozenset(workload.replicas.values())
            is_tie = len(whole) > 1 and all(map(is_leaving, whole))  # or those that stay hold it
            bonds[workload] = Bond(workload.spec.within, whole) if is_tie else None
            reached += whole - found if is_tie else ()
            found.update(reached)
        for key, entry in _ties_of(inventory, replica):
            if key not in bonds:
                bond = bonds[key] = _bond(inventory, replica, entry, is_leaving)
                if bond:
                    reached += bond.replicas - found
                    found |= bond.replicas
    return Bundle(sorted(reached, key=in_drain_order), [bond for bond in bonds.values() if bond])


def own_company(replicas: Sequence[Replica]) -> list[Bond]:
    """The bonds by which these could be each other's anchors, away from any that they have now."""
    entries = {(e.match, e.topology) for replica in replicas for e in replica.template.follows}
    bonds = []
    for match, topology in sorted(entries, key=repr):
        anchors = {replica for replica in replicas if matches(match, replica.workload.labels)}
        followers = {
            replica
            for replica in replicas
            if any((e.match, e.topology) == (match, topology) for e in replica.template.follows)
        }
        if anchors and len(anchors | followers) > 1:
            bonds.append(Bond(topology, frozenset(anchors | followers)))
    return bonds


def _ties_of(
    inventory: CachedInventory, replica: Replica
) -> Iterator[tuple[Hashable, Affinity | None]]:
    """Each entry that it has or matches, and None for its group, under a key that others share."""
    workload = replica.workload
    if (ties := inventory.rules.ties(workload.name)).together:
        yield ties.leader, None
    attracting = (entry for entry, _ in inventory.index.attracting(workload.labels))
    for entry in (*replica.template.follows, *attracting):
        yield (entry.match, entry.topology, replica.node.domain(entry.topology)), entry


def _bond(
    inventory: CachedInventory, replica: Replica, entry: Affinity | None, is_leaving: IsLeaving
) -> Bond | None:
    if entry is None:
        group = frozenset(filter(is_leaving, group_replicas(inventory, replica.workload.name)))
        return Bond("node", group) if len(group) > 1 else None
    anchors = set()
    for anchor in anchors_near(inventory, entry, replica.node):
        if not is_leaving(anchor):  # its followers have one that stays, and need no other
            return None
        anchors.add(anchor)
    followers = set(filter(is_leaving, _followers(inventory, entry, replica.node)))
    tied = frozenset(anchors | followers)
    return Bond(entry.topology, tied) if anchors and followers and len(tied) > 1 else None


def _followers(inventory: CachedInventory, entry: Affinity, node: Node | None) -> Iterator[Replica]:
    if holders := (inventory.index.following.get(entry.match) or {}).get(entry.topology):
        yield from holders_near(inventory, *holders, [node] if node else None)


def is_stranded(inventory: CachedInventory, replica: Replica) -> bool:
    """Whether it is not near what it must be near."""
    found = peer_breaches(inventory, replica.workload, [replica], is_strict=True)
    return any(code in (checks.TOGETHER, checks.WORKLOAD_AFFINITY) for _, code, _ in found)


def parted_from(inventory: CachedInventory, replica: Replica) -> list[Bond]:
    """The bonds that broke when a replica went back from a handover, and are still broken."""
    workload = replica.workload
    if (failed_on := workload.setback(replica.number).parted_at) is None:
        return []
    there = inventory.fleet.by_name.get(failed_on)
    bonds = []
    group = group_replicas(inventory, workload.name)
    if len({member.node for member in group}) > 1:
        bonds.append(Bond("node", frozenset(group)))
    if (within := workload.spec.within) and not sole_domain(inventory, workload, within):
        bonds += [Bond(within, frozenset(workload.replicas.values()))] * (
            len(workload.replicas) > 1
        )
    if replica.template.follows and is_stranded(inventory, replica):
        for entry in replica.template.follows:
            if not any(a is not replica for a in anchors_near(inventory, entry, replica.node)):
                anchors = [*anchors_near(inventory, entry, there)] if there else []
                if not anchors and matches(entry.match, workload.labels):  # they went back too
                    anchors = [*workload.replicas.values()]
                bonds.append(Bond(entry.topology, frozenset({replica, *anchors})))
    for entry, _ in inventory.index.attracting(workload.labels):
        followers = _followers(inventory, entry, there)
        if stranded := {each for each in followers if is_stranded(inventory, each)} - {replica}:
            bonds.append(Bond(entry.topology, frozenset({replica, *stranded})))
    return bonds
