"""The risks of the cell as a whole, and of its rules."""

from typing import NamedTuple

from placerd.core.liveness import is_mass_outage, outage
from placerd.core.risks.rule import MOST_NAMED, Finding, RiskRule, Scene
from placerd.model.words import Level
from placerd.state.rules.conflicts import Conflict


class Blamed(NamedTuple):
    rule: str
    conflict: Conflict


def _mass_outage(scene: Scene, cell: str) -> Finding | None:
    if not is_mass_outage(scene.state.fleet):
        return None
    offline, nodes = outage(scene.state.fleet)
    message = (
        f"{offline:,} of the {nodes:,} nodes of cell {cell} are offline, so nothing is replaced. "
        "Suspect the network or the heartbeat path first; remove nodes that are gone for good."
    )
    return Finding(message, {"cell": cell, "offline": offline, "nodes": nodes})


def _moves_paused(scene: Scene, cell: str) -> Finding | None:
    if not scene.runner.is_held_by_pause:
        return None
    message = (
        f"For over an hour, pause_moves has held back a drain or a replacement in cell {cell}. "
        "If the pause is no longer meant, set it to false."
    )
    return Finding(message, {"cell": cell})


def _topic_misconfigured(scene: Scene, cell: str) -> Finding | None:
    faults = scene.surroundings.topic_faults
    if faults is None:  # what the last leader found stands until this one has looked
        firing = scene.state.firing.get(cell, {}).get("topic_misconfigured")
        return Finding(firing.message, firing.details) if firing else None
    if not faults:
        return None
    each = " ".join(f"{fault.topic} {fault.problem}: {fault.remedy}." for fault in faults)
    topics = sorted({fault.topic for fault in faults})
    message = f"Kafka is not set up as cell {cell} needs. {each}"
    return Finding(message, {"cell": cell, "topics": topics})


def _rule_conflict(scene: Scene, blamed: Blamed) -> Finding:
    rule, conflict = blamed
    rules = list(conflict.rules[:MOST_NAMED])
    message = f"Rule {rule} cannot hold: {conflict.message}."
    return Finding(message, {"rule": rule, "code": conflict.code, "rules": rules})


OF_CELL: tuple[RiskRule[str], ...] = (
    RiskRule("mass_outage", (Level.CRITICAL,), _mass_outage),
    RiskRule("moves_paused", (Level.INFO,), _moves_paused, after_ms=3_600_001, needs_rest=True),
    RiskRule("topic_misconfigured", (Level.WARN,), _topic_misconfigured),
)
OF_RULE: tuple[RiskRule[Blamed], ...] = (RiskRule("rule_conflict", (Level.WARN,), _rule_conflict),)
