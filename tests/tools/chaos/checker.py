"""Judges a history by the documented promises alone. It imports nothing of placerd."""

import json
from collections import Counter, deque
from typing import NamedTuple

from tests.support.oracle import Oracle


class Violation(NamedTuple):
    kind: str
    detail: str


def check(history):
    outputs, violations = _read_as_a_consumer(history.published)
    violations += [Violation(*each) for each in history.observed]
    violations += _gaps(history, outputs)
    violations += _answers(history, outputs)
    violations += _liveness(history, outputs)
    violations += _safety(history, outputs)
    violations += _rollouts(history)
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


def _safety(history, outputs):
    oracle = Oracle(history.nodes.values(), history.events)
    complaints, reports = [], deque(history.reports)
    for output in outputs:
        while reports and reports[0][0] < output["seq"]:
            oracle.hear(reports.popleft()[1])
        complaints += oracle.read(output)
    return [Violation(*complaint) for complaint in complaints + oracle.finish()]


def _rollouts(history):
    """Every agent of a rolled workload reports `started`, so each rollout must be over."""
    for final in history.finals:
        for workload in final["workloads"]:
            is_behind = any(
                each.get("revision") != workload.get("revision") for each in workload["placements"]
            )
            if workload.get("rollout") or is_behind:
                yield Violation("rollout_unfinished", f"{workload['workload']}, at the end")


class Ledger:
    """The bookings that an agent who read every decision would know of."""

    def __init__(self, history):
        self._history = history
        self._placed = {}  # workload: {replica: node}

    def apply(self, output):
        if output["type"] != "decision" or output["outcome"] == "invalid":
            return []
        found = self._take(output, _by_replica(output))
        subject = f"seq {output['seq']}: {output['workload']}"
        return [Violation(kind, f"{subject} {what}") for kind, what in found]

    def _take(self, decision, now):
        before = self._placed.get(decision["workload"], {})
        if decision.get("duplicate") or decision["outcome"] not in ("placed", "released"):
            if now != before:
                yield "state_differs", f"has {now}, not {before}"
            return
        self._placed[decision["workload"]] = now
        if decision["request"]:
            asked = self._history.events[decision["request"]].get("replicas", 0)
            if len(now) != asked:
                yield "wrong_count", f"has {len(now)} replicas, not {asked}"

    def compare(self, final):
        held = {each["workload"]: _by_replica(each) for each in final["workloads"]}
        for name in sorted(held.keys() | self._placed.keys()):
            if held.get(name, {}) != self._placed.get(name, {}):
                said = f"a daemon has {name} on {held.get(name)}, not {self._placed.get(name)}"
                yield Violation("state_differs", f"as of {final['as_of']}: {said}")


def _by_replica(holder):
    return {each["replica"]: each["node"] for each in holder["placements"]}
