"""The risk that losing one zone takes more replicas than a workload's own budget allows."""

from collections import Counter
from collections.abc import Hashable

import numpy as np

from placerd.core.risks.rule import Finding, RiskRule, Scene, Watch
from placerd.core.state import State
from placerd.model.words import Level
from placerd.placement.checks.peer_view import Peers
from placerd.placement.plan.movability import can_move
from placerd.placement.plan.rebalance import fullest_zone_once_level
from placerd.placement.sizes import slots
from placerd.state.budgets import own_limit
from placerd.state.columns import Array
from placerd.state.workloads import Workload

_MOST_SLOTS = 8


def _by_zone(state: State, workload: Workload) -> Array:
    return Peers(state, workload).counts("zone").by_domain[1:]


def _is_over(state: State, workload: Workload) -> bool:
    """With a budget of 0, no zone could hold any."""
    most = own_limit(workload)
    is_possible = most and len(workload.replicas) > most and can_move(workload)
    return bool(is_possible and _by_zone(state, workload).max(initial=0) > most)


def _may_hold(state: State, workload: Workload) -> bool:
    """Most workloads have more replicas than their budget in every zone, and are spared a trial."""
    if not _is_over(state, workload):
        return False
    most_zones = state.domains("zone").count - 1
    is_hopeless = most_zones * (own_limit(workload) or 0) < int(_by_zone(state, workload).sum())
    return not is_hopeless


def _in_one_zone(scene: Scene, workload: Workload) -> Finding | None:
    state = scene.state
    most = own_limit(workload) or 0
    if not _may_hold(state, workload) or fullest_zone_once_level(state, workload) > most:
        return None
    held = Counter(zone for r in workload.replicas.values() if (zone := r.node.zone) is not None)
    zone = min(held, key=lambda name: (-held[name], name))
    message = (
        f"Zone {zone} holds {held[zone]:,} replicas of {workload.name}, more than its "
        f"max_unavailable of {most:,}. Send workload.rebalance with level to spread them."
    )
    return Finding(message, {"workload": workload.name, "zone": zone, "replicas": held[zone]})


def _openings_key(state: State, workload: Workload) -> Hashable:
    return state.fit_key(workload) if _may_hold(state, workload) else None


def _openings(state: State, workload: Workload) -> object:
    """How many more replicas each node has room for, as far as that could matter."""
    fit = state.fit(workload)
    room = slots(state.fleet, fit.needs, _MOST_SLOTS) * (fit.refresh()[0] == 0)
    return state.fleet.removals, room.astype(np.uint8).tobytes()


QUORUM_IN_ONE_ZONE = RiskRule(
    "quorum_in_one_zone",
    (Level.WARN,),
    _in_one_zone,
    watches=(
        Watch(
            lambda state, workload: _is_over(state, workload) or None,
            lambda state, workload: state.domains("zone").count,
        ),
        Watch(_openings_key, _openings, follows_room=True, follows_peers=True),
    ),
    spares_newcomers=True,
)
