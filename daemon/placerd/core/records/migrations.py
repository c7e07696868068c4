"""Bringing a record of an earlier format up to date. Each record says its own; the first did not.

Records are migrated as they are loaded, and written in the newest format when they next change, so
one table holds several formats. `gpu` counts whole cards up to format 2, and then thousandths.
"""

from collections.abc import Callable, Iterable
from functools import partial

from placerd.core.exchange import STATE_FORMAT
from placerd.model.quantities import GPU, WHOLE
from placerd.model.values import Json


def _command_1(record: Json) -> Json:
    return {"command": record}


def _workload_1(record: Json) -> Json:
    leaving = {row[0] for row in record.get("leaving", ())}
    held = {row[0] for row in record["replicas"]}

    def booking(row: list[object], end: str) -> Json:
        names = ("number", "node", "since_ms", "generation", "pinned", "needs", "exact")
        return dict(zip(names, row, strict=False)) | {"end": end}

    replicas = [booking(row, "new" if row[0] in leaving else "only") for row in record["replicas"]]
    replicas += [booking(row, "old") for row in record.pop("leaving", ())]
    setbacks = [
        {"number": number, "failed_on": nodes, "is_given_up": number not in held}
        for number, nodes in record.pop("failures", ())
    ]
    return record | {"replicas": replicas, "setbacks": setbacks}


def _risk_1(record: Json) -> Json:
    return record | {"published_workloads": record["details"].get("workloads", [])}


def _node_2(record: Json) -> Json:
    max_moves = record.get("drain")
    capacity = dict(_in_thousandths(record["capacity"].items()))
    return record | {"drain": max_moves and {"max_moves": max_moves}, "capacity": capacity}


def _in_thousandths(amounts: Iterable[tuple[str, int]]) -> list[tuple[str, int]]:
    return [(name, amount * WHOLE if name == GPU else amount) for name, amount in amounts]


def _bookings_2(key: str, record: Json) -> Json:
    for booking in record[key]:
        if "needs" in booking:
            booking["needs"] = _in_thousandths(booking["needs"])
    return record


_MIGRATIONS: dict[tuple[str, int], Callable[[Json], Json]] = {
    ("pools", 1): _command_1,
    ("rules", 1): _command_1,
    ("profiles", 1): _command_1,
    ("workloads", 1): _workload_1,
    ("risks", 1): _risk_1,
    ("nodes", 2): _node_2,
    ("workloads", 2): partial(_bookings_2, "replicas"),
    ("replicas", 2): partial(_bookings_2, "ends"),
}
"""By table and the format that they leave. A table with none kept its fields."""


def migrated(table: str, record: Json) -> Json:
    written_in = record.pop("format", 1)
    if written_in > STATE_FORMAT:
        raise ValueError(f"a record of {table} is in format {written_in}; upgrade placerd")
    for each in range(written_in, STATE_FORMAT):
        if migrate := _MIGRATIONS.get((table, each)):
            record = migrate(record)
    return record
