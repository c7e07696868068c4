"""The risks of a workload."""

from collections.abc import Collection
from functools import partial

from placerd.core.risks.rule import MOST_NAMED, Finding, RiskRule, Scene, Watch, shared_zone
from placerd.model.outputs.parts import RiskDetails
from placerd.model.wording import counted, listed
from placerd.model.words import Level
from placerd.placement.checks import catalogue as checks
from placerd.placement.plan.breaches import alternatives, breaches, crowded
from placerd.placement.plan.counts import missing
from placerd.placement.plan.rebalance import may_rebalance
from placerd.state.workloads import Replica, Workload


def _how_to_move(replicas: Collection[Replica]) -> str:
    if any(map(may_rebalance, replicas)):
        return "Send workload.rebalance; if it moves nothing, add room where the workload may run."
    return 'These replicas are pinned, unmovable, in a handover or of "all": change the request.'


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


def _replicas_missing(scene: Scene, workload: Workload) -> Finding | None:
    offline = [replica for replica in workload.replicas.values() if not replica.node.online]
    short = missing(scene.state, workload)
    if not (short or offline):
        return None
    name = workload.name
    online = len(workload.replicas) - len(offline)
    message = f"{name} has {online} of {counted(len(workload.replicas) + short, 'replica')} online."
    nodes = sorted({replica.node.name for replica in offline})
    if offline:
        verb = "is" if len(nodes) == 1 else "are"
        message += f" It has {len(offline):,} on {listed(nodes)}, which {verb} offline. "
        message += _after_node_loss(workload)
    if workload.given_up():
        message += " Some failed to start: mend the cause, then send the request again."
    elif short:
        message += f" {short:,} found no node: add room, or dry-run the request to see why."
    details: RiskDetails = {
        "workload": name,
        "online": online,
        "missing": short,
        "nodes": nodes[:MOST_NAMED],
        **_zone_of(offline),
    }
    return Finding(message, details, Level.WARN if online else Level.CRITICAL)


_EVERY_NODE = Watch(
    lambda state, workload: workload.name if workload.spec.replicas == "all" else None,
    lambda state, workload: object(),  # any node may count
)


def _rule_violated(scene: Scene, workload: Workload) -> Finding | None:
    if not (broken := breaches(scene.state, workload)):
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


OF_WORKLOAD: tuple[RiskRule[Workload], ...] = (
    _crowding("zone", Level.WARN),
    _crowding("provider", Level.INFO),
    _crowding("node", Level.WARN),
    RiskRule(
        "replicas_missing",
        (Level.WARN, Level.CRITICAL),
        _replicas_missing,
        watches=(_EVERY_NODE,),
        spares_newcomers=True,
    ),
    RiskRule("rule_violated", (Level.WARN,), _rule_violated, spares_newcomers=True),
)
