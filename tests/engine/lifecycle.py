"""Small fleets, and short views of what a cell publishes about them."""

import orjson

from placerd.core import Cell
from placerd.core.exchange import Input
from placerd.core.records.tables import TABLES
from tests.support.scenario import Sim, nodes_of


def fleet(*nodes, cpu=4, sim=None, **policy):
    """Nodes that never fall silent, unless the policy says so. `a1` is in zone `a`."""
    sim = sim or Sim()
    set_policy(sim, **{"heartbeat_timeout_s": 0} | policy)
    for node in nodes:
        join(sim, node, cpu)
    return sim


def join(sim, node, cpu=4, **labels):
    capacity = {"cpu": cpu, "memory": "64Gi"}
    return sim.beat(node, capacity=capacity, labels={"zone": node[0]} | labels)


def set_policy(sim, **policy):
    return sim.send("policy.set", policy=policy)


def listed(sim, workload):
    [found] = sim.ask("query.workloads", workload=workload)["workloads"]
    return found


def report(sim, workload, number, state="started", **fields):
    """From the node that the replica is on."""
    [node] = [p["node"] for p in listed(sim, workload)["placements"] if p["replica"] == number]
    about = {"node": node, "workload": workload, "replica": number}
    return sim.send("replica.status", state=state, **about | fields)


def start(sim, workload):
    """Report each replica that is starting now."""
    starting = [p for p in listed(sim, workload)["placements"] if p["state"] == "starting"]
    return [output for p in starting for output in report(sim, workload, p["replica"])]


def where(sim, workload):
    return nodes_of(listed(sim, workload))


def follow_ups(outputs):
    return [o for o in outputs if o["type"] == "decision" and o["cause"] != "request"]


def moves(outputs):
    return [
        (decision["cause"], decision["workload"], move["replica"], move["from"], move["to"])
        for decision in follow_ups(outputs)
        for move in decision["moves"]
    ]


def risks(outputs, kind=""):
    return [o for o in outputs if o["type"] == "risk" and o["kind"].startswith(kind)]


def transitions(outputs, kind=""):
    return [(risk["key"], risk["state"], risk["level"]) for risk in risks(outputs, kind)]


class Led(Sim):
    """A cell driven as the daemon drives it, in which `at` is no proof of having listened."""

    def __init__(self):
        super().__init__()
        self.cell, self.partition, self.tombstones = Cell(), 0, []
        self.stored = {table: {} for table in TABLES}
        self.cell.lead(0)

    def feed(self, line):
        kind = orjson.loads(line)["type"]
        if kind.startswith("query."):
            return [orjson.loads(orjson.dumps(self.cell.ask(line)))]
        topic = "heartbeats" if kind in ("node.heartbeat", "replica.status") else "control"
        self.cell.handle(Input(line, topic, self.partition, 0, self.cell.state.now_ms))
        return self._finish()

    def at(self, seconds):
        self.cell.advance(int(seconds * 1000))
        return self._finish()

    def listen(self, seconds, partitions=(0,)):
        outputs = []
        for _ in range(seconds):
            self.cell.advance(self.cell.state.now_ms + 1000)
            self.cell.listened(dict.fromkeys(partitions, 1000))
            outputs += self._finish()
        return outputs

    def survey(self):
        self.cell.begin_survey()
        self.cell.accept_survey(self.cell.survey())
        return self._finish()

    def take_over(self):
        """Go on with a new cell that knows only what was stored."""
        now_ms, self.cell = self.cell.state.now_ms, Cell()
        self.cell.load(self.stored)
        self.cell.loaded()
        self.cell.lead(now_ms)
        return self._finish()

    def _finish(self):
        self.cell.settle(lambda: False)
        self.cell.assess(lambda: False)
        batch = self.cell.batch()
        self.cell.commit()
        for table, records in batch.records.items():
            merged = self.stored[table] | records
            self.stored[table] = {key: value for key, value in merged.items() if value is not None}
        self.tombstones += [(o.topic, o.key.decode()) for o in batch.outputs if o.value is None]
        outputs = [orjson.loads(output.value) for output in batch.outputs if output.value]
        self.outputs += outputs
        return outputs
