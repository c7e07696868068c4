"""How large and how long a run is."""

from typing import NamedTuple

from placerd.bench.rig import HEARTBEAT_EVERY_S
from placerd.service.leading.term import SURVEY_EVERY_S


class Size(NamedTuple):
    nodes: int = 50_000  # of the cell whose parts are costed
    replicas: int = 100_000
    nodes_of_each: int = 1000  # of the cells that are added up
    heartbeats_s: float = HEARTBEAT_EVERY_S
    rest_s: float = 5
    paced_s: float = SURVEY_EVERY_S + 1  # from one survey to the next, so a turn has one


SMALL = Size(nodes=1000, replicas=4000, nodes_of_each=100, heartbeats_s=1, rest_s=1, paced_s=3)
