"""The replicas and workloads that are bound to a workload by rules, affinity or spread."""

from collections.abc import Collection, Iterator

from placerd.model.expressions import Affinity, Match, Spread, matches
from placerd.state.domains import Tally
from placerd.state.inventory import Inventory
from placerd.state.nodes import Node
from placerd.state.rules.book import UNTIED
from placerd.state.workloads import Replica, Workload


def _near(tally: Tally, nodes: Collection[Node] | None, topology: str) -> list[Node]:
    """The tally's nodes that share a domain with one of `nodes`, or without those, all."""
    if nodes is None:
        return list(tally.by_node)
    if topology == "node":
        return [node for node in nodes if node in tally.by_node]
    domains = {node.domain(topology) for node in nodes} - {None}
    return [node for node in tally.by_node if node.domain(topology) in domains]


def holders_near(
    inventory: Inventory, entry: Affinity, holders: Tally, nodes: Collection[Node] | None
) -> Iterator[Replica]:
    """The replicas with a required entry like this one, in the domains of `nodes`."""
    for node in _near(holders, nodes, entry.topology):
        for replica in inventory.fleet.replicas_on[node]:
            template = replica.template
            entries = template.follows if entry.kind == "workload" else template.avoids
            if any((e.match, e.topology) == (entry.match, entry.topology) for e in entries):
                yield replica


def anchors_near(inventory: Inventory, entry: Affinity, node: Node) -> Iterator[Replica]:
    """The replicas that match an entry, in the domain of `node`."""
    for near in _near(inventory.index.tallies(entry.match)[0], [node], entry.topology):
        for replica in inventory.fleet.replicas_on[near]:
            if matches(entry.match, replica.workload.labels):
                yield replica


def will_follow_drain(replica: Replica) -> bool:
    """A replica of "all" on a drained node goes once the others have, so it holds none back."""
    return replica.workload.spec.replicas == "all" and bool(replica.node.description.drain)


def group_replicas(inventory: Inventory, name: str) -> list[Replica]:
    """The replicas of a workload's `together` group; none if it is in no group."""
    ties = inventory.rules.ties(name)
    if not ties.together:
        return []
    members = filter(None, map(inventory.workloads.get, sorted(ties.members)))
    return [replica for member in members for replica in member.in_order()]


def bound_near(
    inventory: Inventory, name: str, labels: dict[str, str], nodes: Collection[Node] | None
) -> Iterator[Replica]:
    """The replicas whose rules or required affinity concern a workload on `nodes`, or anywhere."""
    if inventory.rules.ties(name) is not UNTIED:
        yield from group_replicas(inventory, name)
        rivals = inventory.rules.rivals(name)
        for node in nodes or ():
            yield from (r for r in inventory.fleet.replicas_on[node] if r.workload.name in rivals)
    for entry, holders in inventory.index.attracting(labels) + inventory.index.repelling(labels):
        yield from holders_near(inventory, entry, holders, nodes)


def spreads_over(inventory: Inventory, workload: Workload) -> Iterator[tuple[Workload, Spread]]:
    """Other workloads' spreads that count this one, leaving out most that merely repeat another."""
    scopes_differ = inventory.pools.any_reserves or bool(inventory.rules.stored)
    for selector, by_template in inventory.index.spreads.counting(workload.labels):
        for key, alike in by_template.items():
            if key == workload.spec.template.key and not scopes_differ:
                continue
            for owner in alike:
                if owner is not workload and owner.replicas:
                    yield from ((owner, s) for s in owner.spec.spread if s.selector == selector)
                    if not scopes_differ:
                        break


def is_tied(inventory: Inventory, workload: Workload) -> bool:
    """Whether some replica must be near one of its replicas, or one of them near another."""
    return bool(
        workload.spec.template.follows
        or workload.spec.within
        or inventory.rules.ties(workload.name).together
        or inventory.index.attracting(workload.labels)
    )


def is_depended_on(inventory: Inventory, workload: Workload) -> bool:
    """Whether its leaving a node can make another workload's placement worse."""
    labels = workload.labels
    return bool(inventory.index.attracting(labels)) or any(inventory.index.spreads.counting(labels))


def own_matches(affinity: tuple[Affinity, ...], spreads: tuple[Spread, ...]) -> set[Match]:
    """What a workload's required entries count."""
    of_spreads = (match for spread in spreads if (match := spread.match) is not None)
    return {*of_spreads, *(e.match for e in affinity if e.required and e.kind != "node")}
