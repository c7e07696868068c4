"""Each table's records. A change here needs a new STATE_FORMAT and a migration."""

from dataclasses import asdict
from typing import Any

import orjson

from placerd.core.state import Risk, State, Wait
from placerd.model.decode import read_event, read_spec
from placerd.model.events.requests import Place
from placerd.model.policy import Policy
from placerd.model.values import Json, encoded
from placerd.state.nodes import Node, NodeDescription, Reading
from placerd.state.workloads import End, Replica, Setback, Workload, new_replica


def encode_cell(state: State, name: str) -> bytes:
    if name == "policy":
        return encoded(asdict(state.policy))
    return encoded({"seq": state.seq, "now_ms": state.now_ms})


def load_cell(state: State, name: str, record: bytes | None) -> None:
    values = orjson.loads(record or b"{}")
    if name == "policy":
        state.set_policy(Policy(**values))
    else:
        state.seq, state.now_ms = values["seq"], max(state.now_ms, values["now_ms"])


def encode_node(state: State, name: str) -> bytes | None:
    node = state.fleet.by_name.get(name)
    return encoded(node.description._asdict()) if node else None


def load_node(state: State, name: str, record: bytes | None) -> None:
    if record is not None:
        description = NodeDescription(**orjson.loads(record))
        if node := state.fleet.by_name.get(name):
            state.describe_node(node, description)
        else:
            state.add_node(name, description)


def encode_reading(state: State, name: str) -> bytes | None:
    node = state.fleet.by_name.get(name)
    return encoded(node.reading._asdict()) if node else None


def load_reading(state: State, name: str, record: bytes | None) -> None:
    if record is not None and (node := state.fleet.by_name.get(name)):
        values = orjson.loads(record)
        running = None if values["running"] is None else tuple(values["running"])
        state.set_reading(node, Reading(**values | {"running": running}))


def encode_workload(state: State, name: str) -> bytes | None:
    workload = state.workloads.get(name)
    if workload is None:
        return None
    record: Json = {
        "spec": orjson.Fragment(workload.spec.text),
        "generation": workload.generation,
        "replicas": _encode_replicas(workload.replicas),
    }
    if workload.labels:
        record["labels"] = workload.labels
    if workload.data:
        record["data"] = orjson.Fragment(workload.data)
    if workload.old_ends:
        record["leaving"] = _encode_replicas(workload.old_ends)
    if workload.setbacks:
        record["failures"] = sorted((n, s.failed_on) for n, s in workload.setbacks.items())
    return encoded(record)


def _encode_replicas(replicas: dict[int, Replica]) -> list[list[Any]]:
    rows: list[list[Any]] = []
    for number in sorted(replicas):
        replica = replicas[number]
        rows.append(
            [number, replica.node.name, replica.since_ms, replica.generation, replica.pinned]
        )
        spec = replica.workload.spec
        if replica.template.needs != spec.needs or replica.template.exact != spec.exact:
            rows[-1] += replica.template.needs, replica.template.exact
    return rows


def load_workload(state: State, name: str, record: bytes | None) -> None:
    if record is None:
        state.put_workload(name, None)
        return
    values = orjson.loads(record)
    data = encoded(values["data"]) if "data" in values else None
    workload = Workload(read_spec(values["spec"]), values.get("labels", {}), data, name=name)
    workload.generation = values["generation"]
    if "failures" in values:
        held = {row[0] for row in values["replicas"]}
        workload.setbacks = {
            number: Setback(tuple(nodes), number not in held)
            for number, nodes in values["failures"]
        }
    state.put_workload(name, workload)
    for part in ("replicas", "leaving"):
        for number, node_name, since_ms, generation, pinned, *own in values.get(part, ()):
            replica = new_replica(workload, number, _known_node(state, node_name), since_ms, pinned)
            replica.generation = generation
            replica.end = End.OLD if part == "leaving" else End.ONLY
            if own:
                replica.template = replica.template.sized(tuple(map(tuple, own[0])), own[1])
            state.book(replica)


def _known_node(state: State, name: str) -> Node:
    """A node that is not known yet is one whose own record is still to come."""
    return state.fleet.by_name.get(name) or state.add_node(
        name, NodeDescription({}, {}, ready=False)
    )


def encode_wait(state: State, name: str) -> bytes | None:
    if (wait := state.waits.get(name)) is None:
        return None
    traceparent = wait.traceparent and wait.traceparent.hex()
    request = orjson.Fragment(wait.request.body)
    return encoded(wait._asdict() | {"request": request, "traceparent": traceparent})


def load_wait(state: State, name: str, record: bytes | None) -> None:
    wait = None
    if record is not None:
        values = orjson.loads(record)
        request = read_event(encoded(values["request"]))
        assert isinstance(request, Place)
        traceparent = values["traceparent"] and bytes.fromhex(values["traceparent"])
        wait = Wait(request, values["seq"], values["deadline_ms"], traceparent or None)
    state.put_wait(name, wait)


def encode_risk(state: State, key: str) -> bytes | None:
    risk = state.risks.get(key)
    return risk and encoded(risk._asdict())


def load_risk(state: State, key: str, record: bytes | None) -> None:
    state.put_risk(key, None if record is None else Risk(**orjson.loads(record)))
