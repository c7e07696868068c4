"""A plain account of all that depends on time in a replay: silence, loss, drift and waits."""

from datetime import datetime

from tests.properties.lifecycle.drivers import ask


def seconds(time):
    return datetime.fromisoformat(time).timestamp()


class Clocks:
    def __init__(self):
        self.ready, self.running, self.drifting_since_s = {}, {}, {}
        self.outage_ended_s = 0

    def check(self, event, outputs, cell, ledger):
        now_s, policy = cell.state.now_ms / 1000, cell.state.policy
        nodes = {node["node"]: node for node in ask(cell, "nodes")["nodes"]}
        self._take(event, outputs, nodes)
        for name, node in nodes.items():
            is_silent = 0 < policy.heartbeat_timeout_s < now_s - seconds(node["last_seen"])
            assert node["online"] == (self.ready[name] and not is_silent)
        lost = {host.name for host in cell.scheduler.liveness.lost}
        flapping = {name for name, node in nodes.items() if node["flapping"]}
        assert (
            lost - flapping == self._lost(ledger.risks, now_s - policy.replace_after_s) - flapping
        )
        if "mass_outage/main" not in ledger.risks:
            assert all(name in lost for name in flapping if nodes[name]["online"])
        assert all(seconds(wait["until"]) > now_s for wait in ask(cell, "workloads")["waiting"])
        assert all(seconds(risk["time"]) > now_s - 86_400 for risk in ledger.resolved.values())
        self._check_drift(outputs, ledger, now_s)

    def _take(self, event, outputs, nodes):
        if event["type"] == "node.heartbeat":
            self.ready[event["node"]] = event.get("ready", True)
            if "running" in event:
                self.running[event["node"]] = set(event["running"])
        self.running = {name: running for name, running in self.running.items() if name in nodes}
        for output in outputs:
            if (output.get("kind"), output.get("state")) == ("mass_outage", "resolved"):
                self.outage_ended_s = seconds(output["time"])

    def _lost(self, risks, since_s):
        if "mass_outage/main" in risks or self.outage_ended_s > since_s:
            return set()
        offline = [risk for risk in risks.values() if risk["kind"] == "node_offline"]
        return {risk["node"] for risk in offline if seconds(risk["since"]) <= since_s}

    def _check_drift(self, outputs, ledger, now_s):
        """This sees only the ends of events, so it leaves out nodes that a timer's move touched."""
        drifting = {name for name, runs in self.running.items() if _disagrees(name, runs, ledger)}
        since = {name: self.drifting_since_s.get(name, now_s) for name in drifting}
        if any(o["type"] == "decision" and seconds(o["time"]) < now_s for o in outputs):
            since = dict.fromkeys(drifting)
        self.drifting_since_s = since
        firing = {risk["node"] for risk in ledger.risks.values() if risk["kind"] == "drift"}
        assert firing <= drifting
        for name, since_s in since.items():
            assert since_s is None or (name in firing) == (now_s - since_s >= 300)


def _disagrees(node, running, ledger):
    due, tolerated = set(), set()
    for name, decision in ledger.workloads.items():
        for placed in decision["placements"]:
            if node in (placed["node"], placed.get("from")):
                is_due = node == placed["node"] and "stopped" not in placed
                (due if is_due else tolerated).add(f"{name}/{placed['replica']}")
    return running - tolerated != due
