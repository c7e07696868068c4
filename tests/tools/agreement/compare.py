"""Imports one case, asks placerd, and sets its answer beside kube-scheduler's."""

import json

from placerd.core.replay import Replay
from placerd.importers.common import Source, event_lines
from placerd.importers.kubernetes import convert
from tests.tools.agreement.differences import UNEXPLAINED, difference

AGREES = "agrees"


def imported(verdict):
    sources = [Source(name, json.dumps(listed)) for name, listed in verdict.lists.items()]
    return convert(sources, lambda loss: None)


def decide(events):
    """The decision on the last event, which is the new pod's, with every node considered."""
    replay = Replay()
    for line in event_lines([*events[:-1], {**events[-1], "explain": 100}]):
        outputs = [json.loads(output) for output in replay.feed(line)]
    decisions = [output for output in outputs if output["type"] == "decision"]
    [decision] = [each for each in decisions if each["request"]]
    assert decision["workload"].endswith("/new")
    assert not replay.dead_letters
    return decision


def details_of(events):
    """What placerd makes of each node, evicting nothing."""
    decision = decide([*events[:-1], events[-1] | {"preempt": False}])
    return {detail["node"]: detail for detail in decision["considered"]}


def compare(verdict, events):
    """AGREES, the name of a deliberate difference, or UNEXPLAINED."""
    details = details_of(events)
    eligible = [node for node, detail in details.items() if detail["eligible"]]
    if verdict.node is None:
        disputed = eligible
    else:
        disputed = [] if verdict.node in eligible else [verdict.node]
    if not disputed:
        return AGREES
    found = [difference(verdict, details, node) for node in disputed]
    return UNEXPLAINED if UNEXPLAINED in found else found[0]


def _without(field):
    return lambda events: [{k: v for k, v in event.items() if k != field} for event in events]


def _without_type(kind):
    return lambda events: [event for event in events if event["type"] != kind]


def _without_within(field, is_dropped):
    def kept(value):
        if isinstance(value, dict):
            return {key: item for key, item in value.items() if not is_dropped(key)}
        return [item for item in value if not is_dropped(item)]

    return lambda events: [e | {field: kept(e[field])} if field in e else e for e in events]


SABOTAGES = {
    "cpu": _without_within("needs", lambda name: name == "cpu"),
    "memory": _without_within("needs", lambda name: name == "memory"),
    "the pod count": _without_within("needs", lambda name: name == "pods"),
    "extended resources": _without_within("needs", lambda name: "/" in name),
    "node selectors": _without_within("selector", lambda key: key == "disk"),
    "node affinity": _without_within("affinity", lambda entry: entry["kind"] == "node"),
    "pod affinity": _without_within("affinity", lambda entry: entry["kind"] == "workload"),
    "anti-affinity": _without_within("affinity", lambda entry: entry["kind"] == "workload-anti"),
    "namespaces": _without_within("labels", lambda key: key == "kubernetes/namespace"),
    "spread": _without("spread"),
    "taints": _without("only_for"),
    "tolerations": _without_within("labels", lambda key: key.startswith("tolerates/")),
    "cordons": _without_type("node.cordon"),
}
"""Ways to spoil an import, each of which the comparison must notice."""
