"""What each node must run, and whose list a change may have altered."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson

from placerd.core.decisions import placement
from placerd.core.liveness import is_mass_outage
from placerd.core.state import State
from placerd.model.outputs.assignments import Assignment
from placerd.model.quantities import plain_amounts
from placerd.model.values import encoded
from placerd.state.nodes import Node
from placerd.state.undo import Change, Kind
from placerd.state.workloads import End, Replica

_BOOKING = Kind.BOOKING  # looking up a member is slow
_STATUS = Kind.STATUS
_READ = {_BOOKING, _STATUS, Kind.MEMBERSHIP, Kind.DESCRIPTION, Kind.READING, Kind.DEFINITION}


class Assigned(NamedTuple):
    replicas: bytes  # a JSON list
    is_online: bool
    has_whole_delay: bool  # nothing is replaced until `replace_after_s` after a later commit


def assigned(state: State, name: str) -> Assigned | None:
    """None for a node that the cell does not know."""
    if (node := state.fleet.by_name.get(name)) is None:
        return None
    ends = sorted(state.fleet.bookings_on(node), key=lambda end: (end.workload.name, end.number))
    return Assigned(encoded([*map(_assignment, ends)]), node.online, _has_whole_delay(state, node))


def _has_whole_delay(state: State, node: Node) -> bool:
    """Replicas flee a flapping node at once, and await their stop only if its agent confirms."""
    if node.description.flapping and not node.reading.confirms_stops:
        return False
    return node.online or is_mass_outage(state.fleet)


def _assignment(replica: Replica) -> Assignment:
    workload = replica.workload
    entry: Any = {
        "workload": workload.name,
        "generation": max(replica.generation, replica.status.generation),
        "state": replica.state,
        "needs": plain_amounts(workload.spec.needs),
        "data": (data := _data(replica)) and orjson.Fragment(data),
        "fence": workload.spec.is_fenced,
        **placement(replica),
    }
    del entry["node"], entry["zone"]
    if workload.spec.run_s is not None:
        entry["run_s"] = workload.spec.run_s
    if replica.end is End.OLD:
        del entry["from"]
        entry["to"] = workload.replicas[replica.number].node.name
    assignment: Assignment = entry
    return assignment


def _data(replica: Replica) -> bytes | None:
    versions = replica.workload.versions
    is_latest = replica.revision == versions.revision
    return replica.workload.data if is_latest else versions.older[replica.revision].data


def concerned(changes: Iterable[Change]) -> set[str]:
    """The nodes for which `assigned` may now say something else."""
    nodes: set[str] = set()
    for kind, key, old, _ in changes:
        if kind not in _READ:
            continue
        if kind is _BOOKING or kind is _STATUS:
            nodes.add(key.node.name)
            if key.end is not End.ONLY:  # each end names the other
                ends = key.workload.replicas, key.workload.old_ends
                nodes.update(held[key.number].node.name for held in ends if key.number in held)
        elif kind is Kind.READING:
            if old.confirms_stops != key.reading.confirms_stops:
                nodes.add(key.name)
        elif kind is Kind.DEFINITION:
            if (old.spec.is_fenced, old.spec.run_s) != (key.spec.is_fenced, key.spec.run_s):
                nodes.update(r.node.name for r in (*key.replicas.values(), *key.old_ends.values()))
        else:
            nodes.add(key.name)
    return nodes
