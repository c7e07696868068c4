"""The risks of a workload."""

from collections.abc import Collection, Hashable
from functools import partial

from placerd.core.outgrowing import has_outgrown
from placerd.core.risks.kinds.quorum import QUORUM_IN_ONE_ZONE
from placerd.core.risks.kinds.skew import SPREAD_SKEWED
from placerd.core.risks.rule import MOST_NAMED, Finding, RiskRule, Scene, Watch, shared_zone
from placerd.core.state import State
from placerd.model.outputs.parts import RiskDetails
from placerd.model.wording import ASK_FOR_CHANGES, counted, listed
from placerd.model.words import Level, RolloutState
from placerd.placement.checks import catalogue as checks
from placerd.placement.plan.breaches import alternatives, breaches, crowded
from placerd.placement.plan.ceilings import Ceilings
from placerd.placement.plan.counts import missing
from placerd.placement.plan.rebalance import may_rebalance
from placerd.state.budgets import own_limit
from placerd.state.quotas import usage_of
from placerd.state.workloads import Phase, Replica, Workload

_STUCK_AFTER_MS = 1_800_000


def _how_to_move(replicas: Collection[Replica]) -> str:
    if any(map(may_rebalance, replicas)):
        return "Send workload.rebalance; if it moves nothing, add room where the workload may run."
    return 'These replicas are pinned, unmovable, failed, moving or of "all": change the request.'


def _zone_of(replicas: Collection[Replica]) -> RiskDetails:
    return shared_zone([replica.node.zone for replica in replicas])


def _in_one(topology: str, scene: Scene, workload: Workload) -> Finding | None:
    domain = crowded(scene.state, workload).get(topology)
    if domain is None or not (others := alternatives(scene.state, workload, topology, domain)):
        return None
    replicas = workload.replicas.values()
    message = (
        f"Losing {topology} {domain} would stop all {len(replicas):,} replicas of {workload.name}, "
        f"which is also allowed in {listed(others)}. {_how_to_move(replicas)}"
    )
    details: RiskDetails = {"workload": workload.name, "replicas": len(replicas)}
    details.update(_zone_of(replicas))
    if topology == "provider":
        details["provider"] = domain
    elif topology == "node":
        details["node"] = domain
    details["alternatives"] = others[:MOST_NAMED]
    return Finding(message, details)


_OPEN_DOMAINS = Watch(
    lambda state, workload: state.scope_key(workload) if crowded(state, workload) else None,
    lambda state, workload: [
        state.scope(workload).open_domains(topology) for topology in ("zone", "provider", "node")
    ],
)


def _crowding(topology: str, level: Level) -> RiskRule[Workload]:
    return RiskRule(
        f"replicas_one_{topology}",
        (level,),
        partial(_in_one, topology),
        watches=(_OPEN_DOMAINS,),
        spares_newcomers=True,
    )


def _after_node_loss(workload: Workload) -> str:
    spec = workload.spec
    if not spec.movable:
        return "The workload cannot be moved, so bring its nodes back."
    if spec.replicas == "all":
        return "Bring its nodes back, or drain them if they are gone for good."
    if spec.on_node_loss != "replace":
        return "Bring its nodes back, or drain them to move the replicas."
    return (
        "Replicas are replaced once replace_after_s has passed; if that is overdue, "
        "look for a lack of room, pause_moves or a mass outage."
    )


def _how_to_grow(workload: Workload) -> str:
    return "split it by selector" if workload.changes_only else ASK_FOR_CHANGES


def is_running(replica: Replica) -> bool:
    """Whether either of its ends is on an online node, and has not failed there."""
    ends = filter(None, (replica, replica.workload.old_ends.get(replica.number)))
    return any(end.node.steady and end.status.phase is not Phase.FAILED for end in ends)


def _why_over_quota(state: State, workload: Workload) -> str | None:
    excess = Ceilings(state, workload).excess(usage_of(workload.spec.needs))
    return excess.why if excess else None


def _quota_key(state: State, workload: Workload) -> Hashable:
    if not state.quotas.stored:
        return None
    accounts, spec = state.quotas.covering(workload), workload.spec
    is_capped = not spec.preemptible or any(each.quota and each.quota.limit for each in accounts)
    if not (is_capped and missing(state, workload)):
        return None
    return accounts, spec.needs, spec.preemptible


_QUOTA_ROOM = Watch(_quota_key, _why_over_quota, follows_room=True)


def _replicas_missing(scene: Scene, workload: Workload) -> Finding | None:
    state = scene.state
    offline_ones = state.replicas_among(workload, state.fleet.offline[state.fleet.all])
    down = [r for r in {*offline_ones, *state.failed.get(workload, ())} if not is_running(r)]
    short = missing(state, workload)
    if not (short or down):
        return None
    name = workload.name
    online = len(workload.replicas) - len(down)
    message = f"{name} has {online} of {counted(len(workload.replicas) + short, 'replica')} online."
    if offline := [replica.node.name for replica in down if not replica.node.steady]:
        names = sorted(set(offline))
        verb = "is" if len(names) == 1 else "are"
        message += f" It has {len(offline):,} on {listed(names)}, which {verb} offline. "
        message += _after_node_loss(workload)
    if workload.given_up() or any(replica.status.phase is Phase.FAILED for replica in down):
        message += " Some failed to start: mend the cause, then send the request again."
    elif short and has_outgrown(workload):
        message += f" Its set has reached the limit on its size: {_how_to_grow(workload)}."
    elif short and (why := _why_over_quota(state, workload)):
        message += f" {short:,} cannot be placed, as {why}."
    elif short and workload.tenure.was_evicted:
        message += f" {short:,} made way for other work, and return when there is room."
    elif short:
        message += f" {short:,} found no node: add room, or dry-run the request to see why."
    details: RiskDetails = {
        "workload": name,
        "online": online,
        "missing": short,
        "nodes": sorted({replica.node.name for replica in down})[:MOST_NAMED],
        **_zone_of(down),
    }
    most = own_limit(workload)
    # A drain would take a replica of "all" off a cordoned node, free of charge.
    is_all = workload.spec.replicas == "all"
    needed = [replica for replica in down if not (is_all and replica.node.description.cordoned)]
    is_over = most is not None and short + len(needed) > most
    is_meant = not short and all(replica.status.is_stopped for replica in down)
    is_critical = is_over or not (online or is_meant)
    if is_over:
        message += f" More are down than its max_unavailable of {most:,}."
    return Finding(message, details, Level.CRITICAL if is_critical else Level.WARN)


_EVERY_NODE = Watch(
    lambda state, workload: workload.name if workload.spec.replicas == "all" else None,
    follows_peers=True,
)


def _stuck_at_ms(scene: Scene, workload: Workload) -> list[int]:
    return [
        workload.replicas[number].since_ms + _STUCK_AFTER_MS + 1 for number in workload.old_ends
    ]


def _handover_stuck(scene: Scene, workload: Workload) -> Finding | None:
    arriving = (workload.replicas[number] for number in sorted(workload.old_ends))
    late_ms = scene.state.now_ms - _STUCK_AFTER_MS
    if not (stuck := [r for r in arriving if not r.node.steady or r.since_ms < late_ms]):
        return None
    first = stuck[0]
    fault = "has taken over 30 minutes" if first.node.steady else "goes to a node that is offline"
    message = (
        f"The handover of replica {first.number} of {workload.name} from "
        f"{workload.old_ends[first.number].node.name} to {first.node.name} {fault}, and holds room "
        "on both. Have its new agent report started or failed; if that node is gone, drain it."
    )
    nodes = sorted({replica.node.name for replica in stuck})[:MOST_NAMED]
    return Finding(message, {"workload": workload.name, "nodes": nodes, **_zone_of(stuck)})


def _rule_violated(scene: Scene, workload: Workload) -> Finding | None:
    broken = breaches(scene.state, workload)
    if broken and (behind := scene.state.behind.get(workload)) and behind.due:
        # Those that wait their turn are out of place, and may put their siblings out of place.
        waiting = (n for n in broken if workload.replicas[n].is_due)
        excused = {
            *waiting,
            *(n for n, code in broken.items() if not checks.is_in_scope_tier(code)),
        }
        broken = {number: code for number, code in broken.items() if number not in excused}
    if not broken:
        return None
    replicas = [workload.replicas[number] for number in sorted(broken)]
    first = replicas[0]
    check = broken[first.number]
    message = (
        f"{workload.name} has {counted(len(broken), 'replica')} out of place. "
        f"Replica {first.number} is on {first.node.name}, "
        f"which fails {checks.NAMES[check]}: {checks.BY_CODE[check].meaning}. "
        + _how_to_move(replicas)
    )
    names = [checks.NAMES[check] for check in sorted(set(broken.values()))]
    return Finding(message, {"workload": workload.name, "checks": names, **_zone_of(replicas)})


def _rollout_stalled(scene: Scene, workload: Workload) -> Finding | None:
    revision, _, _, fallback, rollout, _ = workload.versions
    if rollout is None or rollout.state is not RolloutState.HALTED:
        return None
    remedy = "Send a mended update, or workload.promote to go on"
    if fallback:
        remedy += f", or workload.revert to go back to revision {fallback.revision}"
    message = f"The rollout of revision {revision} of {workload.name} halted: {rollout.why}."
    return Finding(f"{message} {remedy}.", {"workload": workload.name, "revision": revision})


OF_WORKLOAD: tuple[RiskRule[Workload], ...] = (
    _crowding("zone", Level.WARN),
    _crowding("provider", Level.INFO),
    _crowding("node", Level.WARN),
    RiskRule(
        "replicas_missing",
        (Level.WARN, Level.CRITICAL),
        _replicas_missing,
        watches=(_EVERY_NODE, _QUOTA_ROOM),
        spares_newcomers=True,
    ),
    RiskRule("rule_violated", (Level.WARN,), _rule_violated, spares_newcomers=True),
    RiskRule(
        "handover_stuck", (Level.WARN,), _handover_stuck, due_ms=_stuck_at_ms, spares_newcomers=True
    ),
    SPREAD_SKEWED,
    QUORUM_IN_ONE_ZONE,
    RiskRule("rollout_stalled", (Level.WARN,), _rollout_stalled, spares_newcomers=True),
)
