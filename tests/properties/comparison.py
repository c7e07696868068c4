"""Runs events through the engine and the reference, and holds their outputs equal."""

from collections import Counter

from tests.properties.engine import Engine
from tests.properties.reference import Scheduler


def compare(events, seen=None):
    """Counts in `seen` what the events made happen."""
    engine, reference = Engine(), Scheduler()
    seen = Counter() if seen is None else seen
    for event in events:
        actual = engine.send(event)
        expected = reference.handle(event, witnesses=actual)
        assert list(map(subject, actual)) == list(map(subject, expected)), event
        for got, wanted in zip(actual, expected, strict=True):
            assert {key: shaped(key, got, wanted) for key in wanted} == wanted, event
            seen.update(happenings(got))
    seen["searched"] += reference.searches


def subject(output):
    return output["request"], output.get("workload"), output["outcome"]


def shaped(key, got, wanted):
    """One of the engine's fields without its prose, or what the reference does not work out."""
    value = got.get(key)
    match key:
        case "placements" | "removed":
            return [{k: each.get(k) for k in ("replica", "node", "zone")} for each in value]
        case "considered":
            return list(map(shaped_node, value))
        case "error":
            return value and wanted[key]
        case "conflicts":
            return [{"code": code} for code in sorted({each["code"] for each in value})]
        case "warnings":
            said = all(
                any(all(w in text for w in words) for text in value) for words in wanted[key]
            )
            return wanted[key] if said and len(value) == len(wanted[key]) else value
    return value


def shaped_node(node):
    shown = {key: node[key] for key in ("node", "eligible", "load", "unverified")}
    if node["eligible"]:
        shown["headroom_permille"] = node["headroom_permille"]
    else:
        shown["reason"] = node["reason"].partition(":")[0]
    shown["dimensions"] = [
        {key: each[key] for key in ("name", "allocatable", "need", "free", "shortfall")}
        for each in node["dimensions"]
        if each["need"] and each["allocatable"] is not None
    ]
    return shown


def happenings(output):
    if output["type"] == "ack":
        return []
    outcome = output["outcome"] if output["cause"] == "request" else output["cause"]
    changes = [
        key for key in ("moves", "removed", "missing") if output[key] and outcome == "placed"
    ]
    return [outcome, *changes, *(f"check {name}" for name in output.get("rejected", {}))]
