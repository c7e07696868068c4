"""Cutting a change into records, joining those again, and applying the result."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import orjson

Json = dict[str, Any]  # the command line imports this, and must not load the models

LISTS = ("removed", "moves", "changed", "added")
_PART_BYTES = 800_000
_IN_LAST_ALONE = ("considered",)  # which can be long


def is_ruling(output: Mapping[str, Any]) -> bool:
    """Whether it is a decision, or the last record of a change."""
    is_last = output.get("part") == output.get("parts")
    return is_last and output.get("type") in ("decision", "change")


def in_parts(change: Mapping[str, Any]) -> list[Json]:
    """Records with consecutive seqs, each small enough to publish. Often one is enough."""
    if len(orjson.dumps(change)) <= _PART_BYTES or not any(change[name] for name in LISTS):
        return [dict(change)]
    blank = {name: value for name, value in change.items() if name not in _IN_LAST_ALONE}
    room = _PART_BYTES - len(orjson.dumps(blank | dict.fromkeys(LISTS, ())))
    parts = [blank | lists for lists in _shares(change, room)]
    parts.append({**change, **dict.fromkeys(LISTS, ())})
    for place, part in enumerate(parts):
        part.update(seq=change["seq"] + place, part=place + 1, parts=len(parts))
    return parts


def _shares(change: Mapping[str, Any], room: int) -> Iterator[Json]:
    share: Json = {name: [] for name in LISTS}
    used = 0
    for name in LISTS:
        for item in change[name]:
            size = len(orjson.dumps(item)) + 1
            if used and used + size > room:
                yield share
                share, used = {name: [] for name in LISTS}, 0
            share[name].append(item)
            used += size
    yield share


class Joiner:
    """Give it outputs in the order of their partitions. Repeats do no harm."""

    def __init__(self) -> None:
        self._begun: dict[str, dict[int, Json]] = {}  # by workload, then seq

    def take(self, output: Json) -> Json | None:
        """A whole output, if this is one or its last part. That has the last part's seq."""
        if "parts" not in output:
            return output
        workload, seq = output["workload"], output["seq"]
        held = self._begun.setdefault(workload, {})
        held[seq] = output
        if output["part"] < output["parts"]:
            return None
        del self._begun[workload]
        parts = [held.get(each) for each in range(seq - output["parts"] + 1, seq + 1)]
        if not all(parts):  # the reader began in the middle of it
            return None
        whole = {name: value for name, value in output.items() if name not in ("part", "parts")}
        return whole | {n: [item for part in parts if part for item in part[n]] for n in LISTS}


def joined(outputs: Iterable[Json]) -> list[Json]:
    return [*filter(None, map(Joiner().take, outputs))]


def applied(placements: Iterable[Json], change: Json) -> list[Json]:
    """A set of placements after a whole change. Applying it twice does no harm."""
    by_number = {each["replica"]: each for each in placements}
    for each in change["removed"]:
        by_number.pop(each["replica"], None)
    by_number |= {each["replica"]: each for each in (*change["changed"], *change["added"])}
    return [by_number[number] for number in sorted(by_number)]
