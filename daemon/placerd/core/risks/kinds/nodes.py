"""The risks of a node."""

from collections.abc import Collection

from placerd.core.flapping import RETURNS
from placerd.core.risks.rule import MOST_NAMED, Finding, RiskRule, Scene, shared_zone
from placerd.core.work.reconciler import Task
from placerd.model.limits import RESOURCES
from placerd.model.outputs.parts import RiskDetails
from placerd.model.quantities import BASIC, in_order, readable
from placerd.model.wording import counted, listed
from placerd.model.words import Cause, Level
from placerd.placement.plan.disruptions import OverBudget
from placerd.state.nodes import Node
from placerd.state.workloads import Replica

_PATIENCE_MS = 600_000  # with a budget


def _about(node: Node, more: RiskDetails) -> RiskDetails:
    return {"node": node.name, **shared_zone([node.zone]), **more}


def _offline(scene: Scene, node: Node) -> Finding | None:
    if node.steady:
        return None
    is_silent = node.description.silent
    cause = "has stopped sending heartbeats" if is_silent else "reports that it is not ready"
    cause = "keeps going offline" if node.description.flapping else cause
    message = (
        f"{node.name} {cause}, and holds {counted(node.load, 'replica')}. "
        "Check the node and its agent; if it is gone for good, drain it and remove it."
    )
    level = Level.INFO if node.description.cordoned else Level.WARN
    return Finding(message, _about(node, {"replicas": node.load}), level)


def _flapping(scene: Scene, node: Node) -> Finding | None:
    if not node.description.flapping:
        return None
    message = (
        f"{node.name} came back online {RETURNS} times within ten minutes. It takes no replicas "
        f"until it has stayed online for {scene.state.policy.flap_hold_s:g} s, and those that can "
        "be replaced leave it. Check its power, network and agent; node.uncordon ends the hold."
    )
    return Finding(message, _about(node, {}))


def _gpu_unhealthy(scene: Scene, node: Node) -> Finding | None:
    if node not in scene.state.with_bad_cards:
        return None
    harmed = [each for each in scene.state.fleet.bookings_on(node) if each.bad_cards]
    unhealthy = (card.name for card in node.description.cards if not card.healthy)
    if not (names := sorted({*unhealthy, *(name for each in harmed for name in each.bad_cards)})):
        return None
    workloads = sorted({each.workload.name for each in harmed})
    message = (
        f"On {node.name}, {counted(len(names), 'card')} ({listed(names)}) went unhealthy or "
        f"missing, with {counted(len(harmed), 'replica')}. Its other cards stay in use. Replicas "
        "of `replace` workloads are placed again after replace_after_s; move the others."
    )
    return Finding(message, _about(node, {"gpus": names, "workloads": workloads[:MOST_NAMED]}))


def _overdrawn(scene: Scene, node: Node) -> Finding | None:
    if not (resources := node.overdrawn()):
        return None
    names = in_order(resources)
    excess = listed([f"{readable(name, -(node.free(name) or 0))} {name}" for name in names])
    refused = "new replicas" if set(names) & set(BASIC) else "new replicas that need more"
    remedy = "free disk space" if "disk" in names else "restore the node's capacity"
    message = (
        f"{node.name} is over what it may allocate by {excess}, and takes no {refused}. "
        f"Move or shrink a workload, or {remedy}."
    )
    return Finding(message, _about(node, {"resources": names[:RESOURCES]}))


def _overdue_at_ms(scene: Scene, node: Node) -> list[int]:
    moved_ms = scene.runner.moved_ms.get(node)
    return [] if moved_ms is None else [moved_ms + _PATIENCE_MS]


def _drain_blocked(scene: Scene, node: Node) -> Finding | None:
    if not node.description.drain:
        return None
    state = scene.state
    names = {replica.workload.name for replica in state.fleet.replicas_on[node]}
    tasks = (Task(Cause.DRAIN, name, node.name) for name in sorted(names))
    refusals = {t.workload: why for t in tasks if (why := scene.runner.refusals.get(t))}
    if any(due_ms > state.now_ms for due_ms in _overdue_at_ms(scene, node)):
        refusals = {name: why for name, why in refusals.items() if not isinstance(why, OverBudget)}
    if not refusals:
        return None
    stuck = list(refusals)
    remedy = "Add room or ease their constraints, release them, or uncordon the node."
    details: RiskDetails = {"workloads": stuck[:MOST_NAMED]}
    if isinstance(first := refusals[stuck[0]], OverBudget):
        remedy = (
            "See that the replicas under that budget start and are reported, raise it, drain "
            "with force, or uncordon the node."
        )
        if first.allowance.name is not None:
            details["budget"] = first.allowance.name
    elif not any(state.workloads[name].spec.movable for name in stuck):
        remedy = (
            "Drain in place, release what is not movable, send it again as movable, or uncordon "
            "the node."
        )
    elif state.policy.pause_moves:
        remedy = "Set the policy's pause_moves to false."
    elif any(state.workloads[name].setbacks for name in stuck):
        remedy = "Replicas failed to start elsewhere: mend the cause, then send the request again."
    message = (
        f"The drain of {node.name} cannot move {listed(stuck)}. "
        f"At its last try for {stuck[0]}, {refusals[stuck[0]]}. {remedy}"
    )
    return Finding(message, _about(node, details))


def _names(replicas: Collection[Replica]) -> set[str]:
    return {replica.name for replica in replicas}


def _drift(scene: Scene, node: Node) -> Finding | None:
    if node.reading.running is None:
        return None
    running = set(node.reading.running)
    expected = _names([r for r in scene.state.fleet.replicas_on[node] if not r.status.is_stopped])
    absent = sorted(expected - running)
    extra = [
        name[:300]
        for name in sorted(running - expected - _names(scene.state.fleet.old_ends_on[node]))
    ]
    if not (absent or extra):
        return None
    faults = [f"does not run {listed(absent)}"] if absent else []
    faults += [f"runs {listed(extra)} unasked"] if extra else []
    message = (
        f"{node.name} has disagreed with its placements for five minutes: "
        f"it {', and '.join(faults)}. "
        "Check that its agent is following the decisions."
    )
    return Finding(
        message, _about(node, {"absent": absent[:MOST_NAMED], "extra": extra[:MOST_NAMED]})
    )


OF_NODE: tuple[RiskRule[Node], ...] = (
    RiskRule("node_offline", (Level.WARN, Level.INFO), _offline, spares_newcomers=True),
    RiskRule("node_flapping", (Level.WARN,), _flapping, spares_newcomers=True),
    RiskRule("gpu_unhealthy", (Level.WARN,), _gpu_unhealthy, spares_newcomers=True),
    RiskRule("node_overdrawn", (Level.WARN,), _overdrawn, spares_newcomers=True),
    RiskRule(
        "drain_blocked",
        (Level.WARN,),
        _drain_blocked,
        needs_rest=True,
        due_ms=_overdue_at_ms,
        spares_newcomers=True,
    ),
    # No workload counts as a newcomer on a node that reports what it runs.
    RiskRule("drift", (Level.WARN,), _drift, after_ms=300_000, spares_newcomers=True),
)
