"""Where a workload stops growing: at the size of its decision, or the limit on its replicas."""

from collections.abc import Sequence
from functools import lru_cache

from placerd.core.decisions import placement, placements
from placerd.core.publishing import REVISION_BYTES, SET_BYTES
from placerd.model.values import encoded
from placerd.placement.plan.counts import most_replicas
from placerd.placement.plan.verify import Step
from placerd.state.workloads import Replica, Workload

_ENVELOPE_BYTES = 8000
_PLACEMENT_BYTES = 4200  # with the longest names, in the widest characters


def has_outgrown(workload: Workload) -> bool:
    """Whether it may have no more replicas, for the size of its record or the limit on them."""
    if workload.spec.replicas == "all" and len(workload.replicas) >= most_replicas(workload):
        return True
    return _is_record_full(workload, workload.generation, len(workload.replicas))


@lru_cache(maxsize=64)
def _is_record_full(workload: Workload, *version: int) -> bool:
    """Kept, as each new node asks it again."""
    return _spare_bytes(workload) < _PLACEMENT_BYTES


def past_its_record(workload: Workload, steps: Sequence[Step]) -> list[Replica]:
    """Those of its new replicas for which its decision would have no room."""
    new = [replica for _, _, former, replica in steps if replica and not former]
    spare = _spare_bytes(workload) if new else 0
    past = []
    while new and spare < 0:
        past.append(new.pop())
        spare += len(encoded(placement(past[-1]))) + 1 - REVISION_BYTES
    return past


def _spare_bytes(workload: Workload) -> int:
    contents = workload.content, *workload.versions.older.values()
    room = SET_BYTES - _ENVELOPE_BYTES - sum(len(each.data or b"") for each in contents)
    if workload.changes_only or (len(workload.replicas) + 1) * _PLACEMENT_BYTES <= room:
        return room
    return room - len(encoded(placements(workload))) + REVISION_BYTES * len(workload.replicas)
