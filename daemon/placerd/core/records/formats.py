"""The fields of each table's records. A change of meaning needs a new format and a migration."""

from dataclasses import asdict, fields
from itertools import zip_longest

import orjson

from placerd.core.state import Mark, Risk, State, Wait
from placerd.model.cards import Card
from placerd.model.events.base import Author
from placerd.model.events.requests import Definition, Place, kept_of
from placerd.model.policy import Policy
from placerd.model.stored import default_of, load_event, load_fields
from placerd.model.values import Json, encoded
from placerd.model.words import Level, RolloutState
from placerd.state.cards import Holding
from placerd.state.nodes import Draining, Node, NodeDescription, Reading
from placerd.state.workloads import (
    FIRST_VERSION,
    FRESH,
    UNREPORTED,
    Content,
    End,
    Fallback,
    Phase,
    Rebalancing,
    Replica,
    Reverted,
    Rollout,
    Setback,
    Status,
    Tenure,
    Versions,
    Workload,
)

_BESIDE_SPEC = [(each.name, default_of(each)) for each in fields(Definition) if each.name != "spec"]
_ONLY = End.ONLY  # looking up a member is slow


def cell_record(state: State, name: str) -> Json:
    return asdict(state.policy) if name == "policy" else {"seq": state.seq, "now_ms": state.now_ms}


def load_cell(state: State, name: str, record: Json | None) -> None:
    if name == "policy":
        state.set_policy(Policy(**record or {}))
    elif record:
        state.seq = record["seq"]
        state.now_ms = max(state.now_ms, record["now_ms"])


def _with_author(value: Draining | Rollout | Rebalancing) -> Json:
    return value._asdict() | {"author": value.author and value.author._asdict()}


def _read_author(record: Json) -> Json:
    return record | {"author": record.get("author") and Author(**record["author"])}


def node_record(state: State, name: str) -> Json | None:
    if (node := state.fleet.by_name.get(name)) is None:
        return None
    drain = node.description.drain
    return node.description._asdict() | {"drain": drain and _with_author(drain)}


def load_node(state: State, name: str, record: Json | None) -> None:
    if record is None:  # it is removed last, once its replicas are
        return
    record["drain"] = record["drain"] and Draining(**_read_author(record["drain"]))
    record["returns_ms"] = tuple(record.get("returns_ms", ()))
    record["bad_since_ms"] = tuple(map(tuple, record.get("bad_since_ms", ())))
    if record.get("gpus") is not None:
        record["gpus"] = tuple([Card(**card) for card in record["gpus"]])
    if node := state.fleet.by_name.get(name):
        state.describe_node(node, NodeDescription(**record))
    else:
        state.add_node(name, NodeDescription(**record))


_UNMEASURED = Reading()[2:]


def reading_record(state: State, name: str) -> Json | None:
    """That of a node which measures nothing says only when and where it was seen."""
    if (node := state.fleet.by_name.get(name)) is None:
        return None
    reading = node.reading
    if reading[2:] == _UNMEASURED:
        return {"seen_ms": reading.seen_ms, "partition": reading.partition}
    return reading._asdict()


def load_reading(state: State, name: str, record: Json | None) -> None:
    if record is not None and (node := state.fleet.by_name.get(name)):
        record["running"] = None if record.get("running") is None else tuple(record["running"])
        record["ignored"] = tuple(record.get("ignored", ()))
        state.set_reading(node, Reading(**record))


def workload_record(state: State, name: str) -> Json | None:
    """Fields that have their defaults are left out. With `changes_only`, replicas are apart."""
    workload = state.workloads.get(name)
    if workload is None:
        return None
    bookings = [] if workload.changes_only else workload.in_order()
    if workload.old_ends and bookings:
        bookings += [old_end for _, old_end in sorted(workload.old_ends.items())]
    record = _definition_record(workload)
    record["generation"] = workload.generation
    record["replicas"] = [*map(_booking_record, bookings)]
    if workload.origin:
        record["origin"] = orjson.Fragment(workload.origin)
    if (tenure := workload.tenure) is not FRESH:
        numbers, nodes = sorted(tenure.completed), tenure.completed
        record["tenure"] = tenure._asdict() | {"completed": numbers}
        if any(nodes.values()):
            record["completed_on"] = [*map(nodes.get, numbers)]
    if workload.owner is not None:
        record["owner"] = workload.owner
    if workload.versions is not FIRST_VERSION:
        record["versions"] = _versions_record(workload.versions)
    if workload.rebalancing:
        record["rebalancing"] = _with_author(workload.rebalancing)
    if workload.setbacks:
        setbacks = sorted(workload.setbacks.items())
        record["setbacks"] = [{"number": number, **each._asdict()} for number, each in setbacks]
    return record


def _definition_record(workload: Workload) -> Json:
    record: Json = {"spec": orjson.Fragment(workload.spec.text)}
    for field, default in _BESIDE_SPEC:
        if (value := getattr(workload, field)) != default:
            record[field] = orjson.Fragment(value) if type(value) is bytes else value
    return record


def _versions_record(versions: Versions) -> Json:
    revision, highest, older, fallback, rollout, reverted = versions
    return {
        "revision": revision,
        "highest": highest,
        "older": [
            {
                "revision": number,
                "needs": needs,
                "data": data and orjson.Fragment(data),
                "roles": roles,
            }
            for number, (needs, data, roles) in sorted(older.items())
        ],
        "fallback": fallback
        and _definition_record(fallback.definition) | {"revision": fallback.revision},
        "rollout": rollout and _with_author(rollout),
        "reverted": reverted and reverted._asdict(),
    }


def _versions(name: str, record: Json) -> Versions:
    older = {
        each["revision"]: Content(
            tuple(map(tuple, each["needs"])),
            None if each["data"] is None else encoded(each["data"], sort_keys=True),
            tuple(
                (name, first, tuple(map(tuple, needs)))
                for name, first, needs in each.get("roles", ())
            ),
        )
        for each in record["older"]
    }
    if fallback := record["fallback"]:
        definition = Workload(*load_fields(Definition, fallback), name=name)
        fallback = Fallback(definition, fallback["revision"])
    if rollout := record["rollout"]:
        rollout = Rollout(**_read_author(rollout))._replace(state=RolloutState(rollout["state"]))
    if reverted := record.get("reverted"):
        reverted = Reverted(**reverted)
    return Versions(record["revision"], record["highest"], older, fallback, rollout, reverted)


def _booking_record(replica: Replica) -> Json:
    record: Json = {
        "number": replica.number,
        "node": replica.node.name,
        "since_ms": replica.since_ms,
        "generation": replica.generation,
    }
    if replica.pinned:
        record["pinned"] = True
    if replica.end is not _ONLY:
        record["end"] = replica.end
    if replica.arrived_ms is not None:
        record["arrived_ms"] = replica.arrived_ms
    if replica.revision != 1:
        record["revision"] = replica.revision
    if replica.role is not None:
        record["role"] = replica.role
    if replica.gpus:
        record["gpus"] = replica.gpus._asdict()
    if replica.is_due:
        record["is_due"] = True
    if (status := replica.status) != UNREPORTED:
        record["status"] = {
            name: value
            for name, value, default in zip(Status._fields, status, UNREPORTED, strict=True)
            if value != default
        }
    template = replica.workload.spec.of(replica.number).template
    if replica.template is not template and replica.template.key != template.key:
        record["needs"] = replica.template.needs
        record["exact"] = replica.template.exact
    return record


def load_workload(state: State, name: str, record: Json | None) -> None:
    if record is None:
        state.put_workload(name, None)
        return
    workload = Workload(*load_fields(Definition, record), name=name)
    workload.generation = record["generation"]
    if setbacks := record.get("setbacks"):
        workload.setbacks = {each["number"]: _setback(each) for each in setbacks}
    workload.origin = encoded(record["origin"]) if "origin" in record else None
    workload.owner = record.get("owner")
    if tenure := record.get("tenure"):
        nodes = zip_longest(tenure["completed"], record.get("completed_on", ()), fillvalue="")
        workload.tenure = Tenure(**tenure | {"completed": dict(nodes)})
    if versions := record.get("versions"):
        workload.versions = _versions(name, versions)
    if rebalancing := record.get("rebalancing"):
        workload.rebalancing = Rebalancing(**_read_author(rebalancing))
    old = state.workloads.get(name)
    if old and old.changes_only and workload.changes_only:
        if kept_of(old) != kept_of(workload) or old.spec.text != workload.spec.text:
            state.redefine(old, workload)
        state.set_generation(old, workload.generation)
        state.set_setbacks(old, workload.setbacks)
        old.origin = workload.origin
        state.set_tenure(old, workload.tenure)
        state.set_owner(old, workload.owner)
        state.set_versions(old, workload.versions)
        state.set_rebalancing(old, workload.rebalancing)
        return
    state.put_workload(name, workload)
    for booking in record["replicas"]:
        state.book(_booking(state, workload, booking))


def replica_key(replica: Replica) -> str:
    return f"{replica.number}/{replica.workload.name}"


def _ends(state: State, key: str) -> tuple[Workload | None, list[Replica]]:
    number, _, name = key.partition("/")
    workload = state.workloads.get(name)
    if not (workload and workload.changes_only):
        return None, []
    held = workload.replicas.get(int(number)), workload.old_ends.get(int(number))
    return workload, [*filter(None, held)]


def replica_record(state: State, key: str) -> Json | None:
    """One replica of a workload with `changes_only`, at both ends if it is moving."""
    ends = _ends(state, key)[1]
    return {"ends": [*map(_booking_record, ends)]} if ends else None


def load_replica(state: State, key: str, record: Json | None) -> None:
    """One whose workload is not known yet comes again, in the commit that made that."""
    workload, ends = _ends(state, key)
    for end in ends:
        state.unbook(end)
    if workload and record:
        for booking in record["ends"]:
            state.book(_booking(state, workload, booking))


def _setback(record: Json) -> Setback:
    return Setback(tuple(record["failed_on"]), record["is_given_up"], record.get("parted_at"))


def _booking(state: State, workload: Workload, record: Json) -> Replica:
    template = workload.spec.of(record["number"]).template
    if "needs" in record:
        template = template.sized(tuple(map(tuple, record["needs"])), record["exact"])
    node = _known_node(state, record["node"])
    replica = Replica(workload, record["number"], node, template, record["since_ms"])
    replica.generation = record["generation"]
    replica.pinned = record.get("pinned", False)
    replica.revision = record.get("revision", 1)
    replica.role = record.get("role")
    if gpus := record.get("gpus"):
        replica.gpus = Holding(tuple(gpus["cards"]), gpus["share"], gpus["memory"])
    replica.is_due = record.get("is_due", False)
    replica.arrived_ms = record.get("arrived_ms")
    if "end" in record:
        replica.end = End(record["end"])
    if status := record.get("status"):
        status["awaits"] = tuple(status.get("awaits", ()))
        replica.status = Status(**status | {"phase": Phase(status.get("phase", UNREPORTED.phase))})
    return replica


def _known_node(state: State, name: str) -> Node:
    """A node that is not known yet is one whose own record is still to come."""
    node = state.fleet.by_name.get(name)
    return node or state.add_node(name, NodeDescription({}, {}, ready=False))


def change_key(key: tuple[str, int]) -> str:
    return f"{key[1]}/{key[0]}"


def change_record(state: State, key: str) -> Json | None:
    seq, _, name = key.partition("/")
    change = state.history.get(name, {}).get(int(seq))
    return {"change": orjson.Fragment(change)} if change else None


def load_change(state: State, key: str, record: Json | None) -> None:
    seq, _, name = key.partition("/")
    state.put_change(name, int(seq), encoded(record["change"]) if record else None)


def mark_record(state: State, key: str) -> Json | None:
    return mark._asdict() if (mark := state.marks.get(key)) else None


def load_mark(state: State, key: str, record: Json | None) -> None:
    state.put_mark(key, Mark(*map(record.__getitem__, Mark._fields)) if record else None)


def wait_record(state: State, name: str) -> Json | None:
    if (wait := state.waits.get(name)) is None:
        return None
    traceparent = wait.traceparent and wait.traceparent.hex()
    request = orjson.Fragment(wait.request.body)
    return wait._asdict() | {"request": request, "traceparent": traceparent or None}


def load_wait(state: State, name: str, record: Json | None) -> None:
    wait = None
    if record is not None:
        request = load_event(Place, record["request"])
        traceparent = bytes.fromhex(record["traceparent"] or "") or None
        held = record.get("reserved") or {}
        reserved = {node: tuple(map(tuple, amounts)) for node, amounts in held.items()}
        wait = Wait(request, record["seq"], record["deadline_ms"], traceparent, reserved or None)
    state.put_wait(name, wait)


def risk_record(state: State, key: str) -> Json | None:
    risk = state.risks.get(key)
    return risk._asdict() if risk else None


def load_risk(state: State, key: str, record: Json | None) -> None:
    if record:
        record["level"] = Level(record["level"])
    state.put_risk(key, Risk(**record) if record else None)
