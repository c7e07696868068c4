"""The risks of a zone."""

from collections.abc import Collection
from typing import NamedTuple

from placerd.core.risks.rule import MOST_NAMED, Finding, RiskRule, Scene
from placerd.model.words import Level
from placerd.state.nodes import Node


class Zone(NamedTuple):
    name: str
    nodes: Collection[Node]


class Stranded(NamedTuple):
    """What a survey found of a zone whose loss would leave replicas without a node."""

    zone: str
    workloads: list[str]
    why: str  # for the first of them


def _offline(scene: Scene, zone: Zone) -> Finding | None:
    if any(node.steady for node in zone.nodes):
        return None
    is_meant = all(node.description.cordoned for node in zone.nodes)
    message = f"No node in zone {zone.name} is online ({len(zone.nodes):,} known). " + (
        "All are cordoned." if is_meant else "Check its power, its network and its path to Kafka."
    )
    level = Level.INFO if is_meant else Level.CRITICAL
    return Finding(message, {"zone": zone.name, "nodes": len(zone.nodes)}, level)


def _unsurvivable(scene: Scene, stranded: Stranded) -> Finding:
    zone, workloads, why = stranded
    message = (
        f"If zone {zone} were lost, the other zones could not take all of its replicas, such as "
        f"those of {workloads[0]} ({why}). Add room outside it; query.fail lists what is at stake."
    )
    return Finding(message, {"zone": zone, "workloads": workloads[:MOST_NAMED]})


OF_ZONE: tuple[RiskRule[Zone], ...] = (
    RiskRule("zone_offline", (Level.CRITICAL, Level.INFO), _offline),
)
OF_SURVEY: tuple[RiskRule[Stranded], ...] = (
    RiskRule("zone_loss_unsurvivable", (Level.WARN,), _unsurvivable),
)
