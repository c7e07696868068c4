"""Whether more nodes in the other zones would have saved a replica that a rehearsal left behind.

If none would, nobody can act on the risk but by changing the request, so it is not reported.
"""

from dataclasses import replace

import numpy as np

from placerd.core.state import State
from placerd.model.expressions import Affinity
from placerd.placement.checks.peer_view import Move, Peers
from placerd.placement.checks.room import fits_when_empty
from placerd.placement.checks.spread import over_limit
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.movability import can_move
from placerd.placement.plan.ties import bundle_of
from placerd.state.columns import Mask
from placerd.state.domains import Domains
from placerd.state.neighbours import anchors_near, group_replicas
from placerd.state.nodes import FAILURE_DOMAINS
from placerd.state.workloads import Replica, Workload


def would_be_stranded(state: State, workload: Workload, zone: str) -> bool:
    """To be asked inside the rehearsal of the zone's loss, once it has moved what it can."""
    left = next((r for r in workload.in_order() if r.node.zone == zone), None)
    if left is None:
        return False
    bundle = bundle_of(state, [left], lambda r: r.node.zone == zone and can_move(r.workload))
    movers = {replica.workload: replica for replica in bundle.replicas}
    return all(_could_be_taken(state, replica, bundle.replicas) for replica in movers.values())


def _could_be_taken(state: State, replica: Replica, tied: list[Replica]) -> bool:
    workload = replica.workload
    fleet = state.fleet
    zones = state.domains("zone")
    nodes = (state.scope(workload).failed == 0) & zones.to_nodes(_labelled(zones), fleet.all)
    if any(r not in tied and not r.node.online for r in group_replicas(state, workload.name)):
        return False
    for entry in workload.spec.template.follows:
        anchors = [r for r in anchors_near(state, entry, replica.node) if r is not replica]
        if anchors and not any(r in tied or r.node.online for r in anchors):
            nodes &= _near_any_anchor(state, replica, entry)
    with state.log.trial():
        state.unbook(replica)
        if _names_its_nodes(state, workload) and len(tied) == 1:
            return bool((nodes & _if_emptied(state, replica)).any())
        return bool((nodes & _in_open_domains(state, replica)).any())


def _labelled(domains: Domains) -> Mask:
    return np.arange(domains.count) > 0


def _near_any_anchor(state: State, replica: Replica, entry: Affinity) -> Mask:
    peers = Peers(state, replica.workload)
    domains, by_domain, _ = peers.counts(entry.topology, entry.match)
    return domains.to_nodes((by_domain > 0) & _labelled(domains), state.fleet.all)


def _names_its_nodes(state: State, workload: Workload) -> bool:
    """Whether a new node would be out of its scope."""
    return workload.spec.nodes is not None or state.rules.ties(workload.name).allowed is not None


def _if_emptied(state: State, replica: Replica) -> Mask:
    """The nodes that would take it if they had room."""
    spec = replica.workload.spec
    everywhere = state.fleet.all
    chooser = Chooser(state, replica.workload, avoid=replica.failed_on)
    chooser.judge_move(Move(replica, may_strand=True))
    nodes = fits_when_empty(state.fleet, spec.needs, spec.exact, everywhere)
    for _, refused in chooser.refusals(everywhere):
        nodes &= ~refused
    return nodes


def _in_open_domains(state: State, replica: Replica) -> Mask:
    """The nodes beside which a new one would take it. That could be in a new rack, but it shares
    their zone, region and provider."""
    workload = replica.workload
    everywhere = state.fleet.all
    peers = Peers(state, workload)
    peers.move = Move(replica, may_strand=True)
    nodes = np.ones(len(state.fleet), bool)
    capped = [s for s in workload.spec.spread if s.topology in FAILURE_DOMAINS and s.max]
    for refused in over_limit(peers, tuple(replace(s, max_skew=None) for s in capped), everywhere):
        nodes &= ~refused
    avoided = [(e, *state.index.tallies(e.match)) for e in workload.spec.template.avoids]
    avoided += [(entry, holders, None) for entry, holders in state.index.repelling(workload.labels)]
    for entry, tally, but in avoided:
        if entry.topology in FAILURE_DOMAINS:
            domains = peers.domains(entry.topology)
            is_taken = (tally.in_domains(state.fleet, domains, but) > 0) & _labelled(domains)
            nodes &= ~domains.to_nodes(is_taken, everywhere)
    return nodes
