"""Where tied replicas could go and still share the domains that they must."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from placerd.placement.choose.caches import CachedInventory
from placerd.placement.plan.ties import Bond
from placerd.state.columns import Mask
from placerd.state.nodes import Node
from placerd.state.workloads import Replica, Workload


class SharedDomains:
    """Made once the movers have been lifted. It rules out only what could not be part of a plan
    that keeps every bond."""

    def __init__(
        self,
        inventory: CachedInventory,
        movers: Collection[Replica],
        bonds: Sequence[Bond],
        avoided: Collection[str],
        ask_of: Callable[[Replica], Workload],
    ) -> None:
        self._ask_of = ask_of
        self._inventory = inventory
        self._fleet = inventory.fleet
        self._allowed = ~inventory.fleet.named(avoided)
        self._bonds: dict[Replica, list[tuple[Bond, Mask]]] = {replica: [] for replica in movers}
        for bond in _merged(bonds):
            moving = [replica for replica in bond.replicas if replica in self._bonds]
            roomy = self._with_room(bond.topology, moving)
            for replica in moving:
                self._bonds[replica].append((bond, roomy))

    def _with_room(self, topology: str, movers: list[Replica]) -> Mask:
        """The nodes whose domain has a node for each of them, and enough room in all."""
        fleet = self._fleet
        domains = self._inventory.domains(topology)
        is_open = np.arange(domains.count) > 0
        usable = np.zeros(len(fleet), bool)
        needs = Counter[str]()
        asks = {replica.kind: replica for replica in movers}
        for kind, count in Counter(replica.kind for replica in movers).items():
            workload = self._ask_of(asks[kind])
            fits = (self._inventory.fit(workload).refresh()[0] == 0) & self._allowed
            is_open &= domains.sums(fits) > 0
            usable |= fits
            if not workload.spec.exact:
                needs.update({name: need * count for name, need in workload.spec.needs})
        for name, need in needs.items():
            share = np.minimum(fleet.resource(name).free[fleet.all] / need, 1) * usable
            is_open &= domains.sums(np.ceil(share * 1e6)) >= 1e6  # as sums could overflow
        return domains.to_nodes(is_open, fleet.all)

    def open_to(self, mover: Replica) -> Mask:
        nodes = self._allowed
        for bond, roomy in self._bonds[mover]:
            nodes = nodes & roomy
            placed = (r.workload.replicas.get(r.number) for r in bond.replicas)
            homes = {replica.node for replica in placed if replica}
            if homes:
                nodes = nodes & self._near(bond.topology, homes)
        return nodes

    def around(self, mover: Replica, node: Node) -> Mask:
        """The nodes that are in all the same domains as this one, as far as they bind the mover."""
        topologies = {bond.topology for bond, _ in self._bonds[mover]} or {"node"}
        nodes: Mask = np.logical_and.reduce([self._near(t, [node]) for t in topologies])
        return nodes

    def _near(self, topology: str, nodes: Collection[Node]) -> Mask:
        domains = self._inventory.domains(topology)
        is_near = np.zeros(domains.count, bool)
        is_near[[domains.number(node) for node in nodes]] = True
        return domains.to_nodes(is_near, self._fleet.all)


def _merged(bonds: Sequence[Bond]) -> Iterator[Bond]:
    """Bonds of one topology that share a replica are one, and a shared node joins them too."""
    for topology in {bond.topology for bond in bonds}:
        groups: list[frozenset[Replica]] = []
        for bond in bonds:
            if bond.topology in (topology, "node"):
                touching = [group for group in groups if not group.isdisjoint(bond.replicas)]
                groups = [group for group in groups if group not in touching]
                groups.append(bond.replicas.union(*touching))
        own = [bond.replicas for bond in bonds if bond.topology == topology]
        yield from (Bond(topology, group) for group in groups if any(r <= group for r in own))
