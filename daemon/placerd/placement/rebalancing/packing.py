"""A small fleet as plain arrays, for the search of `consolidate`.

It knows room, fit, preferences and the common ways of keeping replicas apart. It may be wrong about
the rest, as each move that the search finds is then rehearsed with every check.
"""

from collections import defaultdict
from math import log2

import numpy as np

from placerd.model.expressions import matches
from placerd.placement.rebalancing import losses
from placerd.placement.rebalancing.rehearsal import Rehearsal
from placerd.placement.rebalancing.residents import largest_first, lodgers
from placerd.state.columns import Array, Mask
from placerd.state.workloads import Replica, Workload


class Puzzle:
    """Nodes are numbered by name, and replicas by node. Only those that could leave are listed."""

    def __init__(self, rehearsal: Rehearsal) -> None:
        self._inventory = inventory = rehearsal.inventory
        self.max_moves = rehearsal.terms.max_moves
        self.nodes = nodes = rehearsal.terms.nodes
        self._rows = np.array([node.row for node in nodes])
        self.replicas: list[Replica] = []
        homes: list[int] = []
        self.may_empty = np.zeros(len(nodes), bool)
        for place, node in enumerate(nodes):
            held = largest_first(lodgers(inventory, node))
            if all(rehearsal.may_move([replica]) for replica in held):
                self.may_empty[place] = True
                self.replicas += held
                homes += [place] * len(held)
        self.homes = np.array(homes)
        self.sizes, self.room = self._amounts()
        self.barred = np.array([~self._takers(replica) for replica in self.replicas])
        self.rivals: list[list[tuple[Array, Mask]]] = [[] for _ in self.replicas]
        """For each replica: others, and which nodes it bars to them from each node."""
        self._places = {replica: place for place, replica in enumerate(self.replicas)}
        self._sharing: dict[str, Mask] = {}
        for workload in dict.fromkeys(replica.workload for replica in self.replicas):
            self._keep_spread(workload)

    def _amounts(self) -> tuple[Array, Array]:
        """Scaled by powers of two, so that resources compare and their sums stay exact."""
        templates = [replica.template for replica in self.replicas]
        names = sorted({name for each in templates for name, need in each.needs if need}) or ["cpu"]
        sizes = np.array([[each.need(name) for each in templates] for name in names], float)
        room = np.array([self._inventory.fleet.resource(name).room[self._rows] for name in names])
        totals = sizes.sum(axis=1, keepdims=True)
        units = [[2.0 ** round(log2(max(1, total / len(templates))))] for total in totals.flat]
        return sizes / units, room.clip(0, totals) / units

    def _takers(self, replica: Replica) -> Mask:
        inventory = self._inventory
        nodes = losses.no_less_preferred(inventory, replica, by_every_rank=True)
        nodes &= inventory.fit(replica.as_ask()).refresh()[0] == 0
        return nodes.take(self._rows)

    def _same(self, topology: str) -> Mask:
        """For each pair of nodes, whether they share a domain."""
        if topology not in self._sharing:
            numbers = np.array([*map(self._inventory.domains(topology).number, self.nodes)])
            self._sharing[topology] = numbers == numbers[:, None]
        return self._sharing[topology]

    def _keep_spread(self, workload: Workload) -> None:
        replicas, template = workload.in_order(), workload.spec.template
        by_zone: dict[str, list[Replica]] = defaultdict(list)
        for replica in replicas:
            if replica.node.zone is not None:
                by_zone[replica.node.zone].append(replica)
        self._keep_apart([self._likeliest_to_stay(held) for held in by_zone.values()], "zone")
        if len(by_zone) < 2:
            self._keep_apart([*{each.node: each for each in replicas}.values()][:2], "node")
        for entry in template.avoids:
            if matches(entry.match, workload.labels):
                self._keep_apart(replicas, entry.topology)
        for spread in template.spread:
            if spread.topology == "node":
                self._keep_apart(replicas, "node")
        confining = [entry.topology for entry in template.follows]
        confining += [spread.topology for spread in template.spread if spread.topology != "node"]
        for topology in filter(None, [*confining, workload.spec.within]):
            for place in (self._places[each] for each in replicas if each in self._places):
                self.barred[place] |= ~self._same(topology)[self.homes[place]] & (
                    topology != "node"
                )

    def _likeliest_to_stay(self, replicas: list[Replica]) -> Replica:
        return max(replicas, key=lambda r: (r not in self._places, r.node.used.get("cpu", 0)))

    def _keep_apart(self, replicas: list[Replica], topology: str) -> None:
        """None may take a domain that another has, or has left: trading places gains nothing."""
        places = np.array([self._places[each] for each in replicas if each in self._places], int)
        if len(replicas) < 2 or not len(places):
            return
        same = self._same(topology)
        held = {replica.node.domain(topology) for replica in replicas}
        taken = np.array([node.domain(topology) in held for node in self.nodes])
        for place in places.tolist():
            self.barred[place] |= taken & ~same[self.homes[place]]
            self.rivals[place].append((places[places != place], same & ~taken))
