"""Each workload's last changes.

Most workloads never change, so the first is kept in the workload's own record. Each later one has a
record to itself, which a report or another change need not write again.
"""

from collections.abc import Mapping
from typing import Any

import orjson

from placerd.core import marks
from placerd.core.state import State
from placerd.model import limits
from placerd.model.outputs.answers import Answer, HistoryAnswer
from placerd.model.values import encoded
from placerd.state.workloads import Workload

_WHERE_KNOWN = "request", "actor", "reason", "caused_by"
_WHY_CHARACTERS = 1000
_FIRST_KEYS = "seq", "time", "cause", "why", *_WHERE_KNOWN


def note_first(workload: Workload, decision: Mapping[str, Any]) -> None:
    """As a bare list, since every workload has one. An undo would discard the workload whole."""
    values = [
        decision["seq"],
        decision["time"],
        decision["cause"],
        decision["why"],
        decision["request"],
    ]
    if "actor" in decision or "reason" in decision:
        values += decision.get("actor"), decision.get("reason")
    workload.origin = encoded(values)


def note(state: State, decision: Mapping[str, Any]) -> None:
    """Of a decision that changed a workload that was there."""
    change = {key: decision[key] for key in ("seq", "time", "cause", "revision")}
    change["why"] = decision["why"][:_WHY_CHARACTERS]
    change |= {key: value for key in _WHERE_KNOWN if (value := decision.get(key)) is not None}
    for key in "moves", "removed":
        change[key] = decision[key][: limits.HISTORY_STEPS]
        if more := len(decision[key]) - len(change[key]):
            change[f"more_{key}"] = more
    name = decision["workload"]
    state.put_change(name, decision["seq"], encoded(change))
    if len(state.history[name]) > limits.HISTORY:
        state.put_change(name, min(state.history[name]), None)


def forget(state: State, name: str) -> None:
    for seq in [*state.history.get(name, ())]:
        state.put_change(name, seq, None)


def forget_released(state: State, name: str) -> None:
    """Drop all that is kept beside a workload that has gone: its changes, and its sync's mark."""
    forget(state, name)
    if state.marks:
        marks.forget_workload(state, name)


def answer(state: State, name: str, head: Answer) -> HistoryAnswer:
    workload = state.workloads.get(name)
    later = sorted(state.history.get(name, {}).items(), reverse=True) if workload else []
    changes = [orjson.loads(change) for _, change in later]
    first = workload.origin if workload and len(changes) < limits.HISTORY else None
    if first:
        given = zip(_FIRST_KEYS, orjson.loads(first), strict=False)
        known = {key: value for key, value in given if value is not None}
        changes.append(known | {"moves": [], "removed": [], "revision": 1})
    exists = workload is not None
    return {**head, "workload": name, "changes": changes, "exists": exists, "complete": bool(first)}
