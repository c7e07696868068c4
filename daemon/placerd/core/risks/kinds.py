"""Each kind of risk: when it holds, and what it tells the person on call."""

from collections.abc import Collection, Iterator

from placerd.core.state import Risk, State
from placerd.model.limits import LABELS, RESOURCES
from placerd.model.quantities import BASIC, in_order, readable
from placerd.model.values import Json
from placerd.model.wording import counted, listed
from placerd.placement.checks import catalogue as checks
from placerd.placement.plan.breaches import alternatives, breaches
from placerd.placement.plan.counts import missing
from placerd.placement.plan.rebalance import may_rebalance
from placerd.state.nodes import Node
from placerd.state.rules.conflicts import Conflict
from placerd.state.workloads import MOST_FAILURES, Replica, Workload

LEVELS = {
    "replicas_one_zone": ("warn",),
    "replicas_one_provider": ("info",),
    "replicas_one_node": ("warn",),
    "replicas_missing": ("warn", "critical"),
    "rule_violated": ("warn",),
    "node_offline": ("warn", "info"),
    "node_overdrawn": ("warn",),
    "drain_blocked": ("warn",),
    "drift": ("warn",),
    "zone_offline": ("critical",),
    "zone_loss_unsurvivable": ("warn",),
    "mass_outage": ("critical",),
    "rule_conflict": ("warn",),
}
"""Every kind, with the levels that it can have, the usual one first."""

OF_WORKLOAD = tuple(LEVELS)[:5]
OF_NODE = tuple(LEVELS)[5:9]

_MOST_NAMED = 20


def risk(
    kind: str,
    subject: str,
    message: str,
    labels: dict[str, str],
    details: Json,
    level: str | None = None,
) -> Risk:
    given = {key: value for key, value in details.items() if value is not None}
    return Risk(kind, subject, level or LEVELS[kind][0], message, labels, given)


def _one_zone(replicas: Collection[Replica]) -> str | None:
    zones = {replica.node.zone for replica in replicas}
    return zones.pop() if len(zones) == 1 else None


def of_workload(state: State, workload: Workload, crowded: dict[str, str]) -> Iterator[Risk]:
    for topology, domain in crowded.items():
        if others := alternatives(state, workload, topology, domain):
            yield _crowding(workload, topology, domain, others)
    offline = [replica for replica in workload.replicas.values() if not replica.node.online]
    if (short := missing(state, workload)) or offline:
        yield _replicas_missing(workload, short, offline)
    if broken := breaches(state, workload):
        yield _rule_violated(workload, broken)


def _how_to_move(replicas: Collection[Replica]) -> str:
    if any(map(may_rebalance, replicas)):
        return "Send workload.rebalance; if it moves nothing, add room where the workload may run."
    return 'These replicas are pinned, unmovable, in a handover or of "all": change the request.'


def _crowding(workload: Workload, topology: str, domain: str, others: list[str]) -> Risk:
    name, count = workload.name, len(workload.replicas)
    message = (
        f"Losing {topology} {domain} would stop all {count:,} replicas of {name}, which is also "
        f"allowed in {listed(others)}. {_how_to_move(workload.replicas.values())}"
    )
    details = {"workload": name, "replicas": count, "zone": _one_zone(workload.replicas.values())}
    details |= {topology: domain, "alternatives": others[:_MOST_NAMED]}
    return risk(f"replicas_one_{topology}", name, message, workload.labels, details)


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


def _replicas_missing(workload: Workload, short: int, offline: list[Replica]) -> Risk:
    name, online = workload.name, len(workload.replicas) - len(offline)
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
    details = {"workload": name, "online": online, "missing": short, "nodes": nodes[:_MOST_NAMED]}
    details["zone"] = _one_zone(offline)
    level = "warn" if online else "critical"
    return risk("replicas_missing", name, message, workload.labels, details, level)


def _rule_violated(workload: Workload, broken: dict[int, int]) -> Risk:
    name, first = workload.name, workload.replicas[min(broken)]
    check = broken[first.number]
    message = (
        f"{name} has {counted(len(broken), 'replica')} out of place. Replica {first.number} is on "
        f"{first.node.name}, which fails {checks.NAMES[check]}: {checks.MEANINGS[check]}. "
        + _how_to_move([workload.replicas[number] for number in broken])
    )
    details = {
        "workload": name,
        "checks": [checks.NAMES[check] for check in sorted(set(broken.values()))],
        "zone": _one_zone([workload.replicas[number] for number in broken]),
    }
    return risk("rule_violated", name, message, workload.labels, details)


def _of_node(kind: str, node: Node, message: str, level: str | None = None, **more: object) -> Risk:
    details = {"node": node.name, "zone": node.zone, **more}
    labels = node.labels
    if len(labels) > LABELS:  # with those of its pools, they may be too large to publish
        labels = dict(sorted(labels.items(), key=lambda pair: (len("".join(pair)), pair))[:LABELS])
    return risk(kind, node.name, message, labels, details, level)


def node_offline(node: Node) -> Risk:
    cause = (
        "has stopped sending heartbeats"
        if node.description.silent
        else "reports that it is not ready"
    )
    message = (
        f"{node.name} {cause}, and holds {counted(node.load, 'replica')}. "
        "Check the node and its agent; if it is gone for good, drain it and remove it."
    )
    level = "info" if node.description.cordoned else "warn"
    return _of_node("node_offline", node, message, level, replicas=node.load)


def node_overdrawn(node: Node, resources: list[str]) -> Risk:
    names = in_order(resources)
    excess = listed([f"{readable(name, -(node.free(name) or 0))} {name}" for name in names])
    refused = "new replicas" if set(names) & set(BASIC) else "new replicas that need more"
    remedy = "free disk space" if "disk" in names else "restore the node's capacity"
    message = (
        f"{node.name} is over what it may allocate by {excess}, and takes no {refused}. "
        f"Move or shrink a workload, or {remedy}."
    )
    return _of_node("node_overdrawn", node, message, resources=names[:RESOURCES])


def drain_blocked(state: State, node: Node) -> Risk | None:
    """To be asked only when every move that can be made has been."""
    is_capped = len(node.leaving) >= (node.description.drain or 0) and not state.policy.pause_moves
    stuck = sorted({r.workload.name for r in node.replicas if not _will_leave(r, is_capped)})
    if not stuck:
        return None
    remedy = "Add room or ease their constraints, release them, or uncordon the node."
    if not any(state.workloads[name].spec.movable for name in stuck):
        remedy = "Release what is not movable, send it again as movable, or uncordon the node."
    elif state.policy.pause_moves:
        remedy = "Moves are paused: set the policy's pause_moves to false."
    elif any(state.workloads[name].failures for name in stuck):
        remedy = "Replicas failed to start elsewhere: mend the cause, then send the request again."
    message = f"The drain of {node.name} cannot move {listed(stuck)}. {remedy}"
    return _of_node("drain_blocked", node, message, workloads=stuck[:_MOST_NAMED])


def _will_leave(replica: Replica, is_capped: bool) -> bool:
    """Whether it waits only for other replicas, or for its own handover."""
    workload, spec = replica.workload, replica.workload.spec
    if not spec.movable or len(workload.failures.get(replica.number, ())) >= MOST_FAILURES:
        return False
    if spec.replicas == "all":
        node = replica.node
        return bool(node.leaving) or any(r.workload.spec.replicas != "all" for r in node.replicas)
    return replica.number in workload.leaving or (spec.handover and is_capped)


def disagreement(node: Node) -> tuple[list[str], list[str]]:
    """What the node should run but does not, and what it runs but should not."""
    running = set(node.reading.running or ())
    expected, handed_over = (
        {f"{replica.workload.name}/{replica.number}" for replica in replicas}
        for replicas in (node.replicas, node.leaving)
    )
    return sorted(expected - running), sorted(running - expected - handed_over)


def drift(node: Node, absent: list[str], extra: list[str]) -> Risk:
    extra = [name[:300] for name in extra]
    faults = [f"does not run {listed(absent)}"] if absent else []
    faults += [f"runs {listed(extra)} unasked"] if extra else []
    message = (
        f"{node.name} has disagreed with its placements for five minutes: "
        f"it {', and '.join(faults)}. "
        "Check that its agent is following the decisions."
    )
    return _of_node("drift", node, message, absent=absent[:_MOST_NAMED], extra=extra[:_MOST_NAMED])


def zone_offline(zone: str, nodes: int) -> Risk:
    message = (
        f"No node in zone {zone} is online ({nodes:,} known). "
        "Check its power, its network and its path to Kafka."
    )
    return risk("zone_offline", zone, message, {}, {"zone": zone, "nodes": nodes})


def zone_loss_unsurvivable(zone: str, workload: str, why: str) -> Risk:
    message = (
        f"If zone {zone} were lost, the other zones could not take all of its replicas, such as "
        f"those of {workload} ({why}). Add room outside it; query.fail lists what is at stake."
    )
    return risk("zone_loss_unsurvivable", zone, message, {}, {"zone": zone})


def mass_outage(cell: str, offline: int, nodes: int) -> Risk:
    message = (
        f"{offline:,} of the {nodes:,} nodes of cell {cell} are offline, so nothing is replaced. "
        "Suspect the network or the heartbeat path first; remove nodes that are gone for good."
    )
    return risk(
        "mass_outage", cell, message, {}, {"cell": cell, "offline": offline, "nodes": nodes}
    )


def rule_conflict(rule: str, conflict: Conflict) -> Risk:
    details = {"rule": rule, "code": conflict.code, "rules": list(conflict.rules[:_MOST_NAMED])}
    return risk("rule_conflict", rule, f"Rule {rule} cannot hold: {conflict.message}.", {}, details)
