"""Judges a history by the documented promises alone. It imports nothing of placerd."""

import json
from collections import Counter, defaultdict
from typing import NamedTuple


class Violation(NamedTuple):
    kind: str
    detail: str


def check(history):
    outputs, violations = _read_as_a_consumer(history.published)
    violations += _gaps(history, outputs)
    violations += _answers(history, outputs)
    violations += _liveness(history, outputs)
    ledger, finals = Ledger(history), sorted(history.finals, key=lambda final: final["as_of"])
    for output in outputs:
        while finals and finals[0]["as_of"] < output["seq"]:
            violations += ledger.compare(finals.pop(0))
        violations += ledger.apply(output)
    for final in finals:
        violations += ledger.compare(final)
    return violations


def _read_as_a_consumer(published):
    """Each seq's output, in order. A consumer drops a seq that is not above its key's last."""
    first, last_of_key, violations = {}, {}, []
    for topic, key, value in published:
        output = json.loads(value)
        seq, last = output["seq"], last_of_key.get((topic, key), 0)
        if seq not in first and seq <= last:
            violations.append(Violation("out_of_order", f"seq {seq} came after {last} for {key}"))
        if first.setdefault(seq, (value, output))[0] != value:
            violations.append(Violation("seq_reused", f"seq {seq} names two different outputs"))
        last_of_key[topic, key] = max(seq, last)
    return [first[seq][1] for seq in sorted(first)], violations


def _gaps(history, outputs):
    seqs = {output["seq"] for output in outputs}
    last = max([0, *seqs, *(final["as_of"] for final in history.finals)])
    for seq in sorted(set(range(1, last + 1)) - seqs):
        if not any(kept < seq < published for kept, published in history.rollbacks):
            yield Violation("output_lost", f"seq {seq} was never published")


def _answers(history, outputs):
    """One answer for each record: the first decides, and the others repeat its outcome."""
    answers, outcomes = Counter(), {}
    for output in outputs:
        if output["type"] == "dead_letter" or (request := output.get("request")) is None:
            continue
        outcome, before = output["outcome"], outcomes.get(request)
        said = f"seq {output['seq']} says {outcome} of {request}, after {before}"
        if output.get("cause") == "wait":
            if before != "waiting":
                yield Violation("decided_twice", said)
        else:
            answers[request] += 1
            if output.get("duplicate") and outcome != before:
                yield Violation("answer_changed", said)
            if not output.get("duplicate") and before not in (None, "invalid"):
                yield Violation("decided_twice", said)
        outcomes[request] = outcome
    for request in history.accepted.keys() | answers.keys():
        accepted = history.accepted[request]
        said = f"{request} was accepted {accepted} times and answered {answers[request]}"
        if answers[request] < max(1, accepted - history.destroyed[request]):
            yield Violation("unanswered", said)
        elif answers[request] > accepted:
            yield Violation("answered_too_often", said)
        elif outcomes[request] == "waiting":
            yield Violation("unanswered", f"the wait of {request} never ended")


def _liveness(history, outputs):
    offline = {
        output["key"].partition("/")[2]: output["seq"]
        for output in outputs
        if output.get("kind") == "node_offline" and output["state"] == "firing"
    }
    for node in sorted(history.healthy & offline.keys()):
        yield Violation("healthy_declared_dead", f"{node}, at seq {offline[node]}")
    for node in sorted(history.dead - offline.keys()):
        yield Violation("death_unnoticed", node)


class Ledger:
    """The bookings that an agent who read every decision would know of."""

    def __init__(self, history):
        self._history = history
        self._specs = {}  # by workload
        self._placed = {}  # workload: {replica: node}
        self._residents = defaultdict(Counter)  # node: workload: replicas
        self._cordoned = set()
        self._rules = {}

    def apply(self, output):
        if output.get("duplicate") is None and output.get("outcome") == "applied":
            self._obey(self._history.events[output["request"]])
        if output["type"] != "decision" or output["outcome"] == "invalid":
            return []
        name, now = output["workload"], _by_replica(output)
        before = self._placed.get(name, {})
        if output.get("duplicate") or output["outcome"] not in ("placed", "released"):
            found = [] if now == before else [("state_differs", f"has {now}, not {before}")]
        else:
            found = list(self._change(name, before, now, output["request"]))
        return [Violation(kind, f"seq {output['seq']}: {name} {what}") for kind, what in found]

    def compare(self, final):
        held = {each["workload"]: _by_replica(each) for each in final["workloads"]}
        for name in sorted(held.keys() | self._placed.keys()):
            if held.get(name, {}) != self._placed.get(name, {}):
                said = f"a daemon has {name} on {held.get(name)}, not {self._placed.get(name)}"
                yield Violation("state_differs", f"as of {final['as_of']}: {said}")

    def _obey(self, command):
        match command["type"]:
            case "node.cordon" | "node.drain":
                self._cordoned.add(command["node"])
            case "node.uncordon":
                self._cordoned.discard(command["node"])
            case "rule.put":
                self._rules[command["name"]] = command

    def _change(self, name, before, now, request):
        if request:
            self._specs[name] = self._history.events[request]
        self._placed[name] = now
        for node in before.values():
            self._residents[node] -= {name: 1}
        for node in now.values():
            self._residents[node][name] += 1
        spec = self._specs.get(name, {})
        if spec.get("type") != "workload.place":
            if now:
                yield "state_differs", "has replicas that nobody asked for"
            return
        if len(now) != spec["replicas"]:
            yield "constraint_broken", f"has {len(now)} replicas, not {spec['replicas']}"
        for node in set(now.values()):
            yield from self._overbookings(node)
        breaches = [
            *(what for node in now.values() for what in self._breaches_on(node, name, spec)),
            *self._spread_breaches(spec, now, is_new=not before),
            *self._rule_breaches(name, set(now.values()), is_move=not request),
        ]
        if arrivals := {node for _, node in now.items() - before.items()} & self._cordoned:
            breaches.append(f"arrived on cordoned {arrivals}")
        yield from (("constraint_broken", what) for what in breaches)

    def _overbookings(self, node):
        used = Counter()
        for name, replicas in self._residents[node].items():
            for resource, need in self._specs.get(name, {}).get("needs", {}).items():
                used[resource] += need * replicas
        for resource, amount in used.items():
            if amount > (most := self._history.nodes[node]["capacity"].get(resource, 0)):
                yield "overbooked", f"brings {node} to {amount} {resource} of {most}"

    def _breaches_on(self, node, name, spec):
        if not spec.get("selector", {}).items() <= self._history.nodes[node]["labels"].items():
            yield f"is on {node}, outside its selector"
        for other in self._residents[node]:
            if other != name or self._residents[node][name] > 1:
                theirs = self._specs.get(other, {})
                if _shuns(spec, theirs) or _shuns(theirs, spec):
                    yield f"shares {node} with {other}, against an anti-affinity"

    def _spread_breaches(self, spec, now, is_new):
        """A drain may leave zones uneven, so they are judged only when a workload is new."""
        zones = {name: node["labels"]["zone"] for name, node in self._history.nodes.items()}
        for spread in spec.get("spread", ()):
            if spread["topology"] == "node":
                if max(Counter(now.values()).values()) > spread["max"]:
                    yield f"has too many replicas on one node: {now}"
            elif is_new:
                counts = Counter(dict.fromkeys(zones.values(), 0))
                counts.update(zones[node] for node in now.values())
                if max(counts.values()) - min(counts.values()) > spread["max_skew"]:
                    yield f"is skewed: {counts}"

    def _rule_breaches(self, name, nodes, is_move):
        """A group that moves together does so in one decision for each member."""
        for rule in self._rules.values():
            if name not in rule["workloads"]:
                continue
            others = set(rule["workloads"]) - {name}
            theirs = {node for other in others for node in self._placed.get(other, {}).values()}
            match rule["kind"]:
                case "apart":
                    holds = not nodes & theirs
                case "together":
                    holds = is_move or len(nodes | theirs) == 1
                case "node":
                    holds = nodes <= set(rule["nodes"])
            if not holds:
                yield f"on {nodes} breaks the rule {rule['name']}"


def _by_replica(holder):
    return {each["replica"]: each["node"] for each in holder["placements"]}


def _shuns(spec, other):
    return any(
        all(other.get("labels", {}).get(term["key"]) in term["values"] for term in entry["match"])
        for entry in spec.get("affinity", ())
    )
