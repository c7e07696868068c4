"""The agents of the workloads that are rolled. They write down when each report was sent."""

from collections import deque
from math import inf

PREFIX = "rolled-"


class Agents:
    def __init__(self, history):
        self.allowance = inf  # how many more replicas may start
        self._history = history
        self._running = {}  # by workload and replica: its node and revision
        self._starting = deque()

    def follow(self, decision):
        if decision.get("duplicate"):
            return
        for placed in decision["placements"]:
            replica = {"workload": decision["workload"], "replica": placed["replica"]}
            key, runs = tuple(replica.values()), (placed["node"], placed["revision"])
            if self._running.get(key) != runs:
                self._running[key] = runs
                report = {"type": "replica.status", "node": placed["node"], "state": "started"}
                self._starting.append(report | replica | {"generation": decision["generation"]})

    def reports(self, last_seq):
        """Those to send now. No output up to `last_seq` can have followed from them."""
        while self._starting and self.allowance > 0:
            self.allowance -= 1
            self._history.reports.append([last_seq, report := self._starting.popleft()])
            yield report
