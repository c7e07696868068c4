"""The stored tables: which changes touch each, and how its records are written and read."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import orjson

from placerd.core.exchange import STATE_FORMAT, Records
from placerd.core.records import demand, formats, plans
from placerd.core.records.migrations import migrated
from placerd.core.state import State
from placerd.model.events.commands import Budget, Command, NodeRemove, Pool, Profile, Quota, RulePut
from placerd.model.stored import load_event
from placerd.model.values import Json, encoded
from placerd.state.undo import Change, Kind

KeyOf = Callable[[Any], str | None]
"""From a change's key to the key of the record that it touches, if any."""


class Table(NamedTuple):
    name: str
    touched_by: Mapping[Kind, KeyOf]
    encode: Callable[[State, str], bytes | None]
    load: Callable[[State, Mapping[str, bytes | None]], None]
    model: type[Command] | None = None  # of the commands that it stores


def _of_json(
    table: str,
    touched_by: Mapping[Kind, KeyOf],
    record_of: Callable[[State, str], Json | None],
    load: Callable[[State, str, Json | None], None],
) -> Table:
    """A table whose records are objects, each of which says its format."""

    def encode(state: State, name: str) -> bytes | None:
        if (record := record_of(state, name)) is None:
            return None
        record["format"] = STATE_FORMAT
        return encoded(record)

    def load_all(state: State, records: Mapping[str, bytes | None]) -> None:
        for name, record in records.items():
            load(state, name, None if record is None else migrated(table, orjson.loads(record)))

    return Table(table, touched_by, encode, load_all)


def _of_commands(table: str, model: type[Command]) -> Table:
    """A table of commands that are stored as they were sent."""

    def record_of(state: State, name: str) -> Json | None:
        command = state.settings(model).get(name)
        return {"command": orjson.Fragment(command.body)} if command else None

    def load(state: State, name: str, record: Json | None) -> None:
        state.put_setting(model, name, load_event(model, record["command"]) if record else None)

    touched_by: dict[Kind, KeyOf] = {Kind.SETTING: lambda key: key[1] if key[0] is model else None}
    return _of_json(table, touched_by, record_of, load)._replace(model=model)


_NAME = attrgetter("name")
_OF_CELL: dict[Kind, KeyOf] = {Kind.POLICY: lambda _: "policy", Kind.SEQ: lambda _: "progress"}
_OF_NODE: dict[Kind, KeyOf] = {Kind.MEMBERSHIP: _NAME, Kind.DESCRIPTION: _NAME}
_OF_WORKLOAD: dict[Kind, KeyOf] = {
    Kind.EXISTENCE: str,
    Kind.WORKLOAD: _NAME,
    Kind.DEFINITION: _NAME,
    Kind.STATUS: attrgetter("workload.name"),
}
_OF_REPLICA = Kind.BOOKING, Kind.STATUS
_DEFINITION = Kind.DEFINITION  # looking up a member is slow

_TABLES = (
    _of_json("cell", _OF_CELL, formats.cell_record, formats.load_cell),
    _of_commands("pools", Pool),
    _of_commands("rules", RulePut),
    _of_commands("profiles", Profile),
    _of_commands("budgets", Budget),
    _of_commands("quotas", Quota),
    _of_commands("retired", NodeRemove),
    _of_json("nodes", _OF_NODE, formats.node_record, formats.load_node),
    _of_json("readings", _OF_NODE, formats.reading_record, formats.load_reading),
    _of_json("workloads", _OF_WORKLOAD, formats.workload_record, formats.load_workload),
    _of_json("replicas", {}, formats.replica_record, formats.load_replica),  # see _replica_keys
    _of_json(
        "history", {Kind.HISTORY: formats.change_key}, formats.change_record, formats.load_change
    ),
    _of_json("marks", {Kind.MARK: str}, formats.mark_record, formats.load_mark),
    _of_json("waits", {Kind.WAIT: str}, formats.wait_record, formats.load_wait),
    _of_json("plan", {Kind.FLEET_PLAN: str}, plans.plan_record, plans.load_plan),
    _of_json("demand", {Kind.DEMAND: demand.demand_key}, demand.demand_record, demand.load_demand),
    _of_json("risks", {Kind.RISK: str}, formats.risk_record, formats.load_risk),
    # There are a million, so each is three words of text. A later form must not start with a digit.
    Table(
        "ids",
        {Kind.REQUEST_ID: str},
        lambda state, name: state.ids.encode(name),
        lambda state, records: state.ids.load(records),
    ),
)

TABLES = tuple(table.name for table in _TABLES)
"""Every table of stored records, in the order in which they must be loaded."""

# A reading waits for a checkpoint, an output goes into the journal, and a booking or an
# eviction comes with a change of its workload.
_STORED_OTHERWISE = {Kind.READING, Kind.OUTPUT, Kind.BOOKING, Kind.EVICTION}
_TOUCHED = {
    kind: [(table.name, table.touched_by[kind]) for table in _TABLES if kind in table.touched_by]
    for kind in Kind
}
assert all(_TOUCHED[kind] for kind in set(Kind) - _STORED_OTHERWISE), "a change is not stored"
STORED_COMMANDS = frozenset(table.model for table in _TABLES if table.model)


def _replica_keys(changes: Sequence[Change]) -> Iterator[str]:
    """Of the replicas that have records of their own, or had them until now."""
    switched = {
        workload
        for kind, workload, old, _ in changes
        if kind is _DEFINITION and old.changes_only != workload.changes_only
    }
    for kind, replica, _, _ in changes:
        if kind in _OF_REPLICA and (replica.workload.changes_only or replica.workload in switched):
            yield formats.replica_key(replica)
    for workload in sorted(switched, key=_NAME):
        yield from map(formats.replica_key, workload.in_order())


def changed_records(state: State, changes: Sequence[Change], readings: Iterable[str]) -> Records:
    """The present value of each record that `changes` touched, and of these nodes' readings."""
    keys: dict[str, dict[str, None]] = {table: {} for table in TABLES}
    keys["readings"] = dict.fromkeys(readings)
    if state.has_had_changes_only:
        keys["replicas"] = dict.fromkeys(_replica_keys(changes))
    for kind, key, _, _ in changes:
        for table, key_of in _TOUCHED[kind]:
            if (name := key_of(key)) is not None:
                keys[table][name] = None
    if state.outputs:
        keys["cell"]["progress"] = None
    return {
        table.name: {name: table.encode(state, name) for name in names}
        for table, names in zip(_TABLES, keys.values(), strict=True)
        if names
    }


def batch_records(state: State, readings: Iterable[str]) -> Records:
    """As `changed_records` for the whole log, but those that are ready are not encoded again."""
    changes = state.log.changes
    records: Records = {}
    others: list[Change] = []
    place = 0
    for start, stop, ready in state.ready:
        others += changes[place:start]
        place = stop
        _merge(records, ready)
    _merge(records, changed_records(state, others + changes[place:], readings))
    return {table: records[table] for table in TABLES if table in records}


def _merge(records: Records, later: Records) -> None:
    for table, rows in later.items():
        records.setdefault(table, {}).update(rows)


def load_records(state: State, records: Records) -> list[Change]:
    """Set each record. Until the cell is loaded whole, they may be from different moments."""
    if unknown := records.keys() - TABLES:
        raise ValueError(f"there is no table {min(unknown)!r}")
    for table in _TABLES:
        table.load(state, records.get(table.name, {}))
    for name, record in records.get("nodes", {}).items():
        node = state.fleet.by_name.get(name)
        # One that still holds replicas was made again, and a later record will say so.
        if record is None and node and not node.load:
            state.remove_node(node)
    changes = [*state.log.changes]
    state.log.changes.clear()
    return changes
