"""The risks of a zone."""

from collections.abc import Collection
from typing import NamedTuple

from placerd.core.risks.rule import Finding, RiskRule, Scene
from placerd.model.words import Level
from placerd.state.nodes import Node


class Zone(NamedTuple):
    name: str
    nodes: Collection[Node]


class Stranded(NamedTuple):
    """What a survey found of a zone whose loss would leave replicas without a node."""

    zone: str
    workload: str
    why: str


def _offline(scene: Scene, zone: Zone) -> Finding | None:
    if any(node.online for node in zone.nodes):
        return None
    message = (
        f"No node in zone {zone.name} is online ({len(zone.nodes):,} known). "
        "Check its power, its network and its path to Kafka."
    )
    return Finding(message, {"zone": zone.name, "nodes": len(zone.nodes)})


def _unsurvivable(scene: Scene, stranded: Stranded) -> Finding:
    zone, workload, why = stranded
    message = (
        f"If zone {zone} were lost, the other zones could not take all of its replicas, such as "
        f"those of {workload} ({why}). Add room outside it; query.fail lists what is at stake."
    )
    return Finding(message, {"zone": zone})


OF_ZONE: tuple[RiskRule[Zone], ...] = (RiskRule("zone_offline", (Level.CRITICAL,), _offline),)
OF_SURVEY: tuple[RiskRule[Stranded], ...] = (
    RiskRule("zone_loss_unsurvivable", (Level.WARN,), _unsurvivable),
)
