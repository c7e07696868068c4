"""A small fleet's life. Each event is chosen with the state so far in view, so that most bite."""

from tests.properties.lifecycle.drivers import Replayed, ask
from tests.properties.scenarios import WORKLOADS, Scenario

LIFECYCLE_POLICY = {
    "heartbeat_timeout_s": [0, 200, 450],
    "replace_after_s": [0, 60, 120, 400],
    "pause_moves": [False, False, True],
}


class Story(Scenario):
    """Only `clock` events carry a time, so that a timer's effects are told from an event's."""

    def __init__(self, random):
        super().__init__(random, random.randint(3, 8), lifecycle=True)
        self.density = self.pick([0.1, 0.3, 0.6, 1, 1.5])
        self.workloads = WORKLOADS[: self.pick([3, 4, 6])]
        self.replay = Replayed()
        self.told = []
        self.dark = set()  # the nodes that have stopped reporting

    def tell(self, event):
        if event["type"] not in ("node.heartbeat", "replica.status", "clock"):
            self.count += 1
            event = event | {"id": f"r{self.count}"} | self.some(dry_run=(0.03, [True]))
        self.told.append(event)
        self.replay.send(event)

    def events(self, length=60):
        self.tell({"type": "clock", "time": self.time_s})
        self.tell({"type": "policy.set", "policy": {"heartbeat_timeout_s": self.pick([0, 0, 200])}})
        for name in self.nodes[1:]:
            self.tell(self.first_heartbeat(name))
        for _ in range(3):
            self.tell(self.place())
        makers = {
            self.place: 12,
            self.update: 10,
            self.release: 3,
            self.heartbeat: 12,
            self.node_command: 8,
            self.policy: 2,
            self.lifecycle_policy: 2,
            self.pool: 4 * self.density,
            self.rule: 3 + 5 * self.density,
            self.profile: 1,
            self.drain: 6,
            self.rebalance: 5,
            self.status: 9,
            self.outage: 5,
            self.time_passes: 8,
        }
        # Each story dwells on a few kinds of event, and so gets further with them.
        weights = [weight * self.pick([0.1, 1, 1, 3]) for weight in makers.values()]
        while len(self.told) < length:
            self.tell(self.random.choices(list(makers), weights)[0]())
        return self.told

    def ask(self, kind):
        return ask(self.replay.cell, kind)[kind]

    def replicas(self):
        return [(w, placed) for w in self.ask("workloads") for placed in w["placements"]]

    def busy_node(self):
        return self.pick([placed["node"] for _, placed in self.replicas()] or self.nodes)

    def request(self, name, fields):
        return super().request(name, fields) | {"explain": self.pick([0, 1])}

    def place(self):
        fields = self.counts() | self.constraints()
        if self.random.random() < 0.1:
            fields = {"replicas": "all"} | self.constraints()
        if self.random.random() < 0.04:
            fields |= {"exact": True, "needs": self.pick([{"cpu": 4}, {"memory": "8Gi"}])}
        fields |= self.some(
            wait_s=(0.5, [120, 600, 6000]),
            priority=(0.3, [1, 2]),
            handover=(0.35, [True]),
            movable=(0.07, [False]),
            on_node_loss=(0.6, ["replace"]),
        )
        return self.request(self.pick(self.workloads), fields)

    def heartbeat(self):
        beat = super().heartbeat()
        here = [
            f"{w['workload']}/{p['replica']}"
            for w, p in self.replicas()
            if p["node"] == beat["node"]
        ]
        self.dark.discard(beat["node"])
        return beat | self.some(running=(0.2, [here, here[1:], [*here, "stray/0"]]))

    def rule(self):
        if self.random.random() < 0.25:
            group = {"kind": "together", "workloads": self.several(self.workloads, 2, 2)}
            return {"type": "rule.put", "name": self.pick(["k1", "k2"]), **group}
        if self.random.random() < 0.25:
            tiers = {node: self.pick([1, 2, 3]) for node in self.several(self.nodes, 1, 4)}
            liking = {"kind": "node", "workloads": [self.pick(self.workloads)], "nodes": tiers}
            return {"type": "rule.put", "name": self.pick(["k3", "k4"]), **liking}
        return super().rule()

    def profile(self):
        if self.random.random() < 0.25:
            return {"type": "profile.delete", "name": self.pick(["quiet", "default"])}
        return super().profile()

    def lifecycle_policy(self):
        return {"type": "policy.set", "policy": self.settings(LIFECYCLE_POLICY)}

    def node_command(self):
        closed = [node["node"] for node in self.ask("nodes") if node["cordoned"]]
        if closed and self.random.random() < 0.7:
            verb = self.pick(["uncordon", "uncordon", "remove"])
            return {"type": f"node.{verb}", "node": self.pick(closed)}
        return super().node_command()

    def drain(self):
        return {"type": "node.drain", "node": self.busy_node()} | self.some(max_moves=(0.5, [1, 3]))

    def rebalance(self):
        risks = [risk for risk in self.ask("risks") if risk["kind"] != "replicas_missing"]
        at_risk = [risk["workload"] for risk in risks if "workload" in risk]
        return {"type": "workload.rebalance", "workload": self.pick(at_risk or WORKLOADS)}

    def status(self):
        replicas = self.replicas()
        if not replicas:
            return self.place()
        workload, placed = self.pick([r for r in replicas if "from" in r[1]] or replicas)
        report = {"type": "replica.status", "workload": workload["workload"]}
        report |= {"node": placed["node"], "replica": placed["replica"]}
        report["state"] = self.pick(
            ["failed", "started", "started"] if "from" in placed else ["failed"]
        )
        return report | self.some(generation=(0.2, [1, workload["generation"]]))

    def outage(self):
        """A node or a zone goes dark, or all that did come back."""
        if self.dark and self.random.random() < 0.5:
            names, self.dark, ready = sorted(self.dark), set(), True
        else:
            zones = {node["node"]: node["zone"] for node in self.ask("nodes")}
            first = self.busy_node()
            names = self.pick(
                [[first], [n for n in zones if zones[n] == zones.get(first)] or [first]]
            )
            self.dark, ready = self.dark | {*names}, False
        for name in names:
            self.tell({"type": "node.heartbeat", "node": name, "ready": ready})
        return self.time_passes()

    def time_passes(self):
        if self.replay.cell.state.policy.heartbeat_timeout_s:
            for name in self.nodes:
                if name not in self.dark and self.random.random() < 0.9:
                    self.tell({"type": "node.heartbeat", "node": name})
        self.time_s += self.pick([1, 59, 60, 120, 120, 150, 199, 300] * 3 + [90_000])
        return {"type": "clock", "time": self.time_s}


EVENTFUL = (36, 13, 32, 62, 21, 22)  # seeds whose stories raise the rarest risks


def story(random):
    return Story(random).events()


class PlainStory(Story):
    """Large replicas that need only room, which is where the zone survey takes its shortcuts."""

    def constraints(self):
        needs = {"cpu": self.pick([1, 2, 3]), "memory": self.pick(["1Gi", "2Gi", "4Gi"])}
        return self.selection(0.05) | {"needs": needs}

    def rule(self):
        return self.place()


def plain_story(random):
    return PlainStory(random).events(30)
