"""The risk that a spread's limit is exceeded, and what can change it."""

from collections.abc import Hashable

from placerd.core.risks.rule import Finding, RiskRule, Scene, Watch
from placerd.core.state import State
from placerd.model.words import Level
from placerd.placement.checks.peer_view import Peers
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.breaches import exceeded
from placerd.placement.plan.rebalance import mendable_skew
from placerd.state.neighbours import is_tied, spreads_over
from placerd.state.workloads import Workload


def _skewed(scene: Scene, workload: Workload) -> Finding | None:
    if (behind := scene.state.behind.get(workload)) and behind.due:  # its rollout will see to it
        return None
    if not (workload.spec.spread and (spread := mendable_skew(scene.state, workload))):
        return None
    message = (
        f"{workload.name} is over the limit of its spread by {spread.topology}, so losing one "
        "domain would cost it more than it allows. Send workload.rebalance to lessen that."
    )
    return Finding(message, {"workload": workload.name, "topology": spread.topology})


def _skew_topologies(workload: Workload) -> tuple[str, ...]:
    return tuple([spread.topology for spread in workload.spec.spread if spread.max_skew])


def _viable_key(state: State, workload: Workload) -> Hashable:
    if not (workload.spec.spread and (topologies := _skew_topologies(workload))):
        return None
    return state.scope_key(workload), workload.spec.needs, workload.spec.exact, topologies


def _viable(state: State, workload: Workload) -> object:
    """The domains that count as the emptiest."""
    found = []
    for topology in _skew_topologies(workload):
        domains = state.domains(topology)
        viable = state.viable(workload, domains)
        found.append((list(domains.names), state.fleet.removals, viable.tobytes().rstrip(b"\0")))
    return found


def _openings_key(state: State, workload: Workload) -> Hashable:
    """Where one topology is all that binds a workload, a domain's nodes are all alike."""
    if not (workload.spec.spread and exceeded(Peers(state, workload))):
        return None
    topologies = {spread.topology for spread in workload.spec.spread}
    topologies.update(spread.topology for _, spread in spreads_over(state, workload))
    is_simple = Chooser(state, workload).peer_checks() == {"spread"} and len(topologies) == 1
    is_simple = is_simple and not (workload.setbacks or is_tied(state, workload))
    return state.fit_key(workload), topologies.pop() if is_simple else "node"


def _openings(state: State, workload: Workload) -> object:
    """The domains with a node that would take a replica."""
    key = _openings_key(state, workload)
    assert isinstance(key, tuple)
    has_room = state.fit(workload).refresh()[0] == 0
    return (state.domains(key[1]).sums(has_room) > 0).tobytes()


SPREAD_SKEWED = RiskRule(
    "spread_skewed",
    (Level.WARN,),
    _skewed,
    watches=(
        Watch(_viable_key, _viable),
        Watch(_openings_key, _openings, follows_room=True, follows_peers=True),
    ),
    spares_newcomers=True,
)
