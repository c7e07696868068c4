"""Checks a run's decisions against what was asked. It shares no code with the engine."""

from collections import Counter
from collections.abc import Iterable

import orjson

from placerd.bench.shapes import ZONES, Job, cores_of, memory_of
from placerd.model.values import Json


class AuditFailed(Exception):
    """The run broke a promise, so its figures mean nothing."""


class Audit:
    def __init__(self) -> None:
        self.outcomes = Counter[str]()
        self.moves = 0
        self.without_hints = 0
        self._jobs: dict[str, Job] = {}
        self._unanswered: set[str] = set()
        self._node_of: dict[str, int] = {}
        self._millicores = Counter[int]()
        self._memory = Counter[int]()
        self._taken: set[tuple[str, int]] = set()  # each group's zones or nodes
        self._seq = 0

    def expect(self, jobs: Iterable[Job], verb: str = "place") -> None:
        for job in jobs:
            self._jobs[f"p{job.number}"] = job
            self._unanswered.add(f"{verb}-{job.number}")

    def read(self, values: Iterable[bytes]) -> None:
        """Take decisions in the order of their publication."""
        for output in map(orjson.loads, values):
            if output["seq"] > self._seq and output["type"] == "decision":
                self._seq = output["seq"]
                self._take(output)

    @property
    def is_complete(self) -> bool:
        return not self._unanswered

    def require_all_answered(self) -> None:
        if self._unanswered:
            raise AuditFailed(f"requests with no answer: {len(self._unanswered):,}")

    def node_of(self, job: Job) -> str:
        return f"n{self._node_of[f'p{job.number}']}"

    def held_in_zone(self, zone: int) -> int:
        return sum(node % ZONES == zone for node in self._node_of.values())

    def _take(self, decision: Json) -> None:
        name, request = decision["workload"], decision["request"]
        if request is not None:
            if request not in self._unanswered:
                raise AuditFailed(f"{request} was answered twice, or never sent")
            self._unanswered.remove(request)
            self.outcomes[decision["outcome"]] += 1
        self.moves += len(decision["moves"])
        self.without_hints += decision["outcome"] == "rejected" and not decision["hints"]
        job, placements = self._jobs[name], decision["placements"]
        if len(placements) != (decision["outcome"] == "placed"):
            raise AuditFailed(f"{name} was {decision['outcome']}, and placed on {placements}")
        if name in self._node_of:
            self._book(job, self._node_of.pop(name), -1)
        if placements:
            self._node_of[name] = int(placements[0]["node"][1:])
            self._book(job, self._node_of[name], 1)
        else:
            del self._jobs[name]

    def _book(self, job: Job, node: int, sign: int) -> None:
        self._millicores[node] += sign * job.millicores
        self._memory[node] += sign * job.memory
        if self._millicores[node] > 1000 * cores_of(node) or self._memory[node] > memory_of(node):
            raise AuditFailed(f"n{node} is overbooked by p{job.number}")
        if job.apart_by:  # a group is smaller than the zones are many, so each holds at most one
            slot = job.group, node % ZONES if job.apart_by == "zone" else node
            if sign > 0 and slot in self._taken:
                raise AuditFailed(f"two of {job.group} share a {job.apart_by}")
            self._taken ^= {slot}
