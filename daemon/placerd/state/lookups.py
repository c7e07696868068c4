"""Finding workloads by their labels, and replicas by their nodes, without a scan."""

from collections.abc import Collection, Iterable
from operator import attrgetter

from placerd.model.values import LabelPairs
from placerd.state.columns import Mask, Rows
from placerd.state.domains import Domains
from placerd.state.fleet import Fleet
from placerd.state.label_index import LabelIndex
from placerd.state.nodes import Node
from placerd.state.workloads import Replica, Workload

FEW_REPLICAS = 64  # up to here, a loop over them is quicker than the columns
_MOST_TOPOLOGIES = 64
_NUMBER = attrgetter("number")


class Lookups:
    """The part of an `Inventory` that only reads."""

    def __init__(self) -> None:
        self.fleet = Fleet()
        self.workloads: dict[str, Workload] = {}
        self.index = LabelIndex(self.workloads.values)
        self._domains: dict[str, Domains] = {}
        self._domains_position = -1

    def labelled(self, selector: LabelPairs) -> Collection[Workload]:
        """The workloads that have all these labels."""
        if not selector:
            return self.workloads.values()
        carrying = (self.index.by_value(key).get(value, ()) for key, value in selector)
        fewest = min(carrying, key=len)
        return [each for each in fewest if all(each.labels.get(k) == v for k, v in selector)]

    def replicas_among(self, workload: Workload, nodes: Mask) -> list[Replica]:
        """Its replicas on some nodes, by number. For a large workload, only those cost time."""
        if len(workload.replicas) <= FEW_REPLICAS:
            found = [replica for replica in workload.replicas.values() if nodes[replica.node.row]]
        else:
            holding = self.index.own(workload).nodes_among(self.fleet, nodes)
            on = self.fleet.replicas_on
            found = [each for node in holding for each in on[node] if each.workload is workload]
        return sorted(found, key=_NUMBER)

    def holding(self, names: Iterable[str], rows: Rows) -> Mask:
        """As `nodes_of`, for some rows. A large workload costs no more than a small one."""
        placed = [*filter(None, map(self.workloads.get, names))]
        small = (each for each in placed if len(each.replicas) <= FEW_REPLICAS)
        found = self.fleet.among(r.node for each in small for r in each.replicas.values())[rows]
        for each in placed:
            if len(each.replicas) > FEW_REPLICAS:
                found |= self.index.own(each).around(self.fleet, self.domains("node"), rows) > 0
        return found

    def domains(self, topology: str) -> Domains:
        """Valid until a node is added, removed or described anew."""
        position = self.fleet.described.position
        if self._domains_position != position or len(self._domains) > _MOST_TOPOLOGIES:
            self._domains_position = position
            self._domains.clear()
        if (domains := self._domains.get(topology)) is None:
            domains = self._domains[topology] = Domains(self.fleet, topology)
        return domains

    def nodes_of(self, names: frozenset[str]) -> set[Node]:
        """The nodes that hold a replica of any of these workloads."""
        placed = (workload for name in names if (workload := self.workloads.get(name)))
        return {replica.node for workload in placed for replica in workload.replicas.values()}
