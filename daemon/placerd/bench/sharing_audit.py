"""What the audit adds on a shared fleet: victims, limits and gangs."""

from collections import Counter

from placerd.bench.audit import Audit, AuditFailed
from placerd.bench.shapes import Job, cores_of, memory_of
from placerd.model.values import Json


class SharingAudit(Audit):
    def __init__(self) -> None:
        super().__init__()
        self.limits: dict[str | None, int] = {}  # in millicores, by team
        self.used = Counter[str | None]()
        self.admitted: list[Job] = []  # after waiting
        self.preemptions = 0
        self._evicted: dict[str, tuple[Job, int]] = {}  # for a request that is yet to be answered

    def _take(self, decision: Json) -> None:
        name = decision["workload"]
        job = self._jobs[name]
        if decision["cause"] == "preempted":
            self._evicted[name] = job, self._node_of[name]
            if not decision["placements"]:
                self._book(job, self._node_of.pop(name), -1)
                return
        elif decision["cause"] == "wait":
            self.admitted.append(job)
            decision = decision | {"request": None}
        super()._take(decision)
        if decision["outcome"] == "waiting":
            self._jobs[name] = job
        if decision["request"] is not None and (self._evicted or "victims" in decision):
            self._judge_victims(job, decision)

    def _judge_victims(self, job: Job, decision: Json) -> None:
        name, evicted, self._evicted = decision["workload"], self._evicted, {}
        if {each["workload"] for each in decision.get("victims", ())} != evicted.keys():
            raise AuditFailed(f"the victims that {name} lists are not those that were told")
        for victim, node in evicted.values():
            if victim.priority >= job.priority or not job.preempts:
                raise AuditFailed(f"{name} had no right to evict p{victim.number}")
            has_cores = self._millicores[node] + victim.millicores <= 1000 * cores_of(node)
            if has_cores and self._memory[node] + victim.memory <= memory_of(node):
                raise AuditFailed(f"{name} evicted p{victim.number} needlessly")
        self.preemptions += 1

    def _book(self, job: Job, node: int, sign: int) -> None:
        super()._book(job, node, sign)
        self.used[job.team] += sign * job.millicores
        if job.team in self.limits and self.used[job.team] > self.limits[job.team]:
            raise AuditFailed(f"p{job.number} takes {job.team} over its limit")


class GangAudit(Audit):
    """The jobs in `gangs` stand for that many replicas, which must all be in one domain."""

    def __init__(self) -> None:
        super().__init__()
        self.gangs: dict[str, tuple[int, dict[int, str]]] = {}  # the count, and each node's domain
        self._nodes_of: dict[str, list[int]] = {}

    def _take(self, decision: Json) -> None:
        if (name := decision["workload"]) not in self.gangs:
            return super()._take(decision)
        self._unanswered.remove(decision["request"])
        count, domain_of = self.gangs[name]
        nodes = [int(each["node"][1:]) for each in decision["placements"]]
        is_whole = len(nodes) == count and len({domain_of[node] for node in nodes}) == 1
        if not (is_whole or decision["outcome"] == "released"):
            raise AuditFailed(f"{name} does not have {count:,} replicas in one domain")
        for sign, some in (-1, self._nodes_of.get(name, [])), (1, nodes):
            for node in some:
                self._book(self._jobs[name], node, sign)
        self._nodes_of[name] = nodes
        return None
