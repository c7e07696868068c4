"""What a million nodes would need, calculated from the measured units."""

from typing import NamedTuple

from placerd.bench.rig import HEARTBEAT_EVERY_S
from placerd.service.settings import Settings
from tests.tools.cells.meter import Cost
from tests.tools.cells.sizes import Size
from tests.tools.cells.units import Memory, Units

NODES = 1_000_000
REPLICAS = 10_000_000
DECISIONS_PER_S = 2000
CELL_SIZES = (50_000, 100_000)
_REMEMBERED_IDS = Settings.model_fields["remembered_ids"].default
_JOURNAL_BYTES = Settings.model_fields["journal_bytes"].default


class Sizing(NamedTuple):
    """Of the whole fleet."""

    cells: int
    load: Cost  # a second, with heartbeats sent singly and paced decisions
    batched: Cost  # a second, with gathered heartbeats and decisions under a backlog
    survey_cores: float
    daemon_bytes: float  # of the leaders; a standby must have room to become one
    snapshot_bytes: float
    redis_bytes: float


def sizing(units: Units, measured: Size, nodes_of_cell: int) -> Sizing:
    cells = NODES // nodes_of_cell

    def load(heartbeat: Cost, decision: Cost) -> Cost:
        beats_per_s = NODES / HEARTBEAT_EVERY_S
        return {
            part: cells * rest + beats_per_s * heartbeat[part] + DECISIONS_PER_S * decision[part]
            for part, rest in units.rest.items()
        }

    counts = cells, NODES, REPLICAS, cells * _REMEMBERED_IDS
    by_part = zip(units.empty, units.node, units.replica, units.request_id, strict=True)
    memory = Memory(*(sum(n * b for n, b in zip(counts, each, strict=True)) for each in by_part))
    daemon_bytes = max(memory.leader, memory.standby)
    return Sizing(
        cells,
        load(units.readings, units.paced),
        load(units.readings_gathered, units.backlog),
        # A survey reads every node and every replica, so it grows at most as the faster of them.
        units.survey_cores * max(NODES / measured.nodes, REPLICAS / measured.replicas),
        daemon_bytes,
        daemon_bytes * units.snapshot_share,
        memory.redis + cells * _JOURNAL_BYTES,
    )
