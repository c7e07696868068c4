"""Ending the breaches and domain risks of every workload."""

from collections import Counter

from placerd.placement.checks.peer_view import Peers
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.plan.breaches import alternatives, breaches, crowded, exceeded
from placerd.placement.plan.movability import can_move
from placerd.placement.plan.rebalance import rebalance
from placerd.placement.rebalancing.rehearsal import Rehearsal
from placerd.state.budgets import own_limit
from placerd.state.workloads import Workload

_LOOK = 6  # the work of a rebalance, beside its moves

_Faults = tuple[int, int, int, int]
_NONE = 0, 0, 0, 0


def _faults(inventory: CachedInventory, workload: Workload) -> _Faults:
    """The gravest kind first."""
    broken = len(breaches(inventory, workload))
    skew = quorum = 0
    if spreads := workload.spec.spread:
        peers = Peers(inventory, workload)
        for spread, over in exceeded(peers):
            most = peers.most(spread, peers.counts(spread.topology, spread.match).by_domain)
            skew += int((over[over > 0] - most).sum())
        nodes = inventory.index.own(workload).by_node.items()
        broken += sum(n for each in spreads for node, n in nodes if not node.domain(each.topology))
    risks = sum(
        bool(alternatives(inventory, workload, topology, domain))
        for topology, domain in crowded(inventory, workload).items()
    )
    most = own_limit(workload) or 0
    if most < len(workload.replicas) <= most * (inventory.domains("zone").count - 1):
        by_zone = Counter(r.node.zone for r in workload.replicas.values() if r.node.zone)
        quorum = max(by_zone.values(), default=0) > most
    return broken, skew, risks, quorum


def mend(rehearsal: Rehearsal) -> None:
    """A workload's moves are kept only if they lessen its faults."""
    inventory = rehearsal.inventory
    suspects = [each for _, each in sorted(inventory.workloads.items()) if can_move(each)]
    made = None
    while made != len(rehearsal.made):  # one workload may make way for another
        made, unmended = len(rehearsal.made), []
        for workload in suspects:
            if rehearsal.is_over:
                return
            if (before := _faults(inventory, workload)) == _NONE:
                continue
            if not any(rehearsal.may_move([each]) for each in workload.replicas.values()):
                continue
            unmended.append(workload)
            rehearsal.terms.work += _LOOK
            with rehearsal.attempt() as draft:
                rebalance(inventory, workload, level=True, mover=rehearsal)
                if _faults(inventory, workload) < before:
                    draft.keep()
        suspects = unmended
