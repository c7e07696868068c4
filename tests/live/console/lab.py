"""A small cell that a test may change and break."""

import secrets

from tests.live.console import stack
from tests.support.waiting import wait_until


class Lab:
    def __init__(self, cell):
        self.cell = cell
        self.daemon = cell.start_leader(token=stack.TOKEN)
        self.command("policy.set", policy={"heartbeat_timeout_s": 0})

    def command(self, kind, **fields):
        stack.command(self.cell, kind, **fields)

    def join(self, *names, capacity=None, **labels):
        """`a1` is in the zone `a`, unless the labels say otherwise."""
        capacity = capacity or {"cpu": 16, "memory": "64Gi"}
        beats = [
            stack.heartbeat(n, capacity=capacity, labels={"zone": n[0]} | labels) for n in names
        ]
        self.cell.register(self.daemon, *beats)

    def stop(self, *names):
        self.cell.send("heartbeats", *(stack.heartbeat(name, ready=False) for name in names))
        wait_until(lambda: not any(n["online"] for n in self._nodes(nodes=names)), "them to stop")

    def restart(self, *names):
        self.cell.send("heartbeats", *(stack.heartbeat(name, ready=True) for name in names))
        wait_until(lambda: all(n["online"] for n in self._nodes(nodes=names)), "them to return")

    def place(self, *shape, **fields):
        return self.send(stack.place(*shape, **fields))

    def send(self, *events):
        """The answer to the last. One topic has them all, so they are taken in order."""
        self.cell.send("control", *events, key="lab")
        return self.cell.answer(events[-1]["id"])

    def stored(self, name):
        [workload] = self.daemon.ask("query.workloads", workload=name)["workloads"]
        return workload

    def clear(self):
        listed = self.daemon.ask("query.workloads", brief=True)
        names = {each["workload"] for each in listed["workloads"] + listed["waiting"]}
        events = [{"type": "workload.release", "workload": name} for name in names]
        events += [{"type": "node.remove", "node": each["node"]} for each in self._nodes()]
        quotas = self.daemon.ask("query.usage")["quotas"]
        events += [{"type": "quota.delete", "name": each["name"]} for each in quotas]
        if events:
            self.send(*(event | {"id": secrets.token_hex(8)} for event in events))

    def _nodes(self, **selection):
        return self.daemon.ask("query.nodes", **selection)["nodes"]
