"""Histories written by hand, in which the test plays the engine's part."""

from itertools import count

from tests.support.oracle import Oracle

DB = {"app": "db"}
REPLACE = {"on_node_loss": "replace"}


def near(app="db", topology="node", kind="workload"):
    match = [{"key": "app", "values": [app]}]
    return [{"kind": kind, "required": True, "topology": topology, "match": match}]


def away(app="db", topology="node"):
    return near(app, topology, "workload-anti")


def by_zone(**limits):
    return [{"topology": "zone", **limits}]


def _placement(number, where):
    where, _, revision = where.partition("@")
    node, _, origin = where.removesuffix("!").partition("<")
    placed = {"replica": number, "node": node, "revision": int(revision or 1)}
    return placed | {"stopped": where.endswith("!")} | ({"from": origin} if origin else {})


def decision(workload, nodes, cause, **fields):
    """`nodes` is like "a1 b1<a2 -": replica 1 is going from a2 to b1, and replica 2 is missing.

    "a1@2" is on revision 2, and "a1!" is stopped.
    """
    placed = [_placement(n, where) for n, where in enumerate(nodes.split()) if where != "-"]
    body = {"type": "decision", "workload": workload, "cause": cause, "request": None}
    return body | {"outcome": "placed", "placements": placed} | fields


def risk(key, state="firing"):
    return {"type": "risk", "key": key, "state": state}


class History:
    """A node's zone is its first letter, and it has four cores.

    Each method sends one event, and returns the kinds of complaint that it draws.
    """

    def __init__(self, nodes="a1 a2 b1 b2 c1"):
        self.oracle = Oracle()
        self._seqs = count(1)
        self._ids = count(1)
        self._revisions = {}  # by workload: the number, and what it stands for
        self.command("policy.set", policy={"heartbeat_timeout_s": 0})
        for name in nodes.split():
            self.beat(name, labels={"zone": name[0]}, capacity={"cpu": 4, "memory": "8Gi"})

    def send(self, event, *outputs):
        time = event.get("time", self.oracle.fleet.now_s)
        stamped = [
            {"seq": next(self._seqs), "time": time} | self._numbered(output) for output in outputs
        ]
        return {complaint.kind for complaint in self.oracle.take(event, stamped)}

    def _numbered(self, output):
        """Unless the test gives revisions, every replica is on the latest."""
        if output["type"] != "decision" or "revision" in output:
            return output
        number, _ = self._revisions.get(output["workload"], (1, None))
        placements = [each | {"revision": number} for each in output["placements"]]
        return output | {"revision": number, "placements": placements}

    def beat(self, node, *outputs, **fields):
        return self.send({"type": "node.heartbeat", "node": node} | fields, *outputs)

    def clock(self, time, *outputs):
        return self.send({"type": "clock", "time": time}, *outputs)

    def command(self, type, *outputs, **fields):
        request = f"r{next(self._ids)}"
        ack = {"type": "ack", "request": request, "outcome": "applied"}
        outputs = [output | {"caused_by": request} for output in outputs]
        return self.send({"type": type, "id": request} | fields, ack, *outputs)

    def rule(self, kind, *workloads, **fields):
        name = f"{kind}-{workloads[0]}"
        return self.command("rule.put", name=name, kind=kind, workloads=workloads, **fields)

    def place(self, workload, on, shown=None, **fields):
        """`shown` has more fields for the decision."""
        request = f"r{next(self._ids)}"
        event = {"type": "workload.place", "id": request, "workload": workload}
        event["replicas"] = len(on.split())
        content = fields.get("needs"), fields.get("data")
        number, earlier = self._revisions.get(workload, (0, None))
        self._revisions[workload] = number + (content != earlier), content
        answer = decision(workload, on, "request", request=request, **shown or {})
        return self.send(event | fields, answer)

    def drain(self, node, **moved):
        outputs = [decision(name, nodes, "drain") for name, nodes in moved.items()]
        return self.command("node.drain", *outputs, node=node)

    def lose(self, node, **moved):
        self.beat(node, ready=False)
        outputs = [decision(name, nodes, "node_loss") for name, nodes in moved.items()]
        return self.clock(self.oracle.fleet.now_s + 120, *outputs)

    def rebalance(self, workload, nodes):
        moved = decision(workload, nodes, "rebalance")
        return self.command("workload.rebalance", moved, workload=workload)

    def report(self, workload, node, state, *outputs, replica=0):
        status = {"type": "replica.status", "workload": workload, "replica": replica}
        return self.send(status | {"node": node, "state": state}, *outputs)

    def undone(self):
        return {complaint.kind for complaint in self.oracle.left_undone()}
