"""Random valid events, drawn from so few names and sizes that they often collide."""

WORKLOADS = ["a", "b", "c", "d", "e", "f"]
APPS = ["web", "db", "job"]
TENANTS = ["acme", "globex"]
TOPOLOGIES = ["node", "node", "zone", "zone", "rack", "region", "provider"]
NODE_EXPRESSIONS = [
    {"key": "disk", "values": ["ssd"]},
    {"key": "zone", "op": "In", "values": ["x", "y"]},
    {"key": "zone", "op": "NotIn", "values": ["x"]},
    {"key": "rack", "op": "Exists"},
    {"key": "class", "op": "DoesNotExist"},
    {"key": "rack", "op": "Gt", "values": ["1"]},
    {"key": "rack", "op": "Lte", "values": [2]},
    {"key": "provider", "op": "Like", "values": ["a*"]},
    {"field": "node", "op": "Like", "values": ["n*[0-4]"]},
    {"field": "capacity.memory", "op": "Gte", "values": ["8Gi"]},
    {"field": "capacity.cpu", "values": [4, "8"]},
    {"field": "metrics.load1", "op": "Lt", "values": [1]},
    {"field": "facts.networks", "op": "HasAll", "values": ["flat", "bond"]},
    {"field": "facts.networks", "values": ["flat"]},
    {"field": "facts.cpu.arch", "op": "NotIn", "values": ["arm"]},
]
WORKLOAD_EXPRESSIONS = [
    *({"key": "app", "values": [app]} for app in APPS * 2),
    {"key": "app", "op": "In", "values": ["web", "db"]},
    {"key": "app", "op": "NotIn", "values": ["web"]},
    {"key": "app", "op": "Exists"},
    {"key": "app", "op": "Like", "values": ["*b"]},
    {"key": "tenant", "op": "DoesNotExist"},
    {"key": "tenant", "values": ["acme"]},
]
NODE_POLICY = {
    "cpu_overcommit_percent": [50, 100, 150, 400],
    "memory_overcommit_percent": [75, 100, 200],
    "min_free_disk_percent": [0, 10, 35],
    "reject_unknown": [False, True],
    "strategy": ["spread", "pack"],
}
CELL_POLICY = NODE_POLICY | {"region_spread_weight": [0, 1, 3], "provider_spread_weight": [0, 1, 2]}


class Scenario:
    """`density` scales the chance of each constraint. `lifecycle` adds drains, waits and moves."""

    def __init__(self, random, nodes, lifecycle=False):
        self.random, self.pick, self.lifecycle = random, random.choice, lifecycle
        self.nodes = [f"n{number}" for number in random.sample(range(2 * nodes), nodes)]
        self.density = self.pick([0.5, 1, 1, 1.5])
        self.most_replicas = 5 if nodes < 20 else 8
        self.sent = {}
        self.count = 0
        self.time_s = 1000

    def events(self, length):
        timeout = {"heartbeat_timeout_s": self.pick([0, 0, 0, 450])}
        events = [self.stamp({"type": "policy.set", "policy": timeout})]
        events += [self.stamp(self.first_heartbeat(name)) for name in self.nodes[1:]]
        return events + [self.event() for _ in range(length)]

    def event(self):
        makers = {
            self.place: 26,
            self.update: 22,
            self.release: 5,
            self.heartbeat: 16,
            self.node_command: 8,
            self.policy: 3,
            self.pool: 4 * self.density,
            self.rule: 7 * self.density,
            self.profile: 2,
            self.upheaval: 14 * self.lifecycle,
        }
        self.time_s += self.pick([0] * 12 + [1, 100, 150, 299])
        return self.stamp(self.random.choices(list(makers), list(makers.values()))[0]())

    def stamp(self, event):
        if event["type"] not in ("node.heartbeat", "replica.status"):
            self.count += 1
            event = event | {"id": f"r{self.count}"} | self.some(dry_run=(0.06, [True]))
        return event | {"time": self.time_s}

    def some(self, **fields):
        """Each field with its chance, picked from a list or made by a function."""
        return {
            name: source() if callable(source) else self.pick(source)
            for name, (chance, source) in fields.items()
            if self.random.random() < chance
        }

    def several(self, source, least, most):
        return self.random.sample(source, min(len(source), self.random.randint(least, most)))

    def first_heartbeat(self, name):
        fields = self.some(
            labels=(0.97, self.node_labels),
            capacity=(0.94, self.capacity),
            disk_free=(0.4, ["10Gi", "25Gi", "40Gi"]),
            metrics=(0.7, self.metrics),
            facts=(0.7, self.facts),
        )
        return {"type": "node.heartbeat", "node": name, **fields}

    def heartbeat(self):
        fields = self.some(
            labels=(0.25, self.node_labels),
            capacity=(0.25, self.capacity),
            disk_free=(0.45, ["2Gi", "10Gi", "25Gi", "40Gi"]),
            metrics=(0.3, self.metrics),
            facts=(0.1, self.facts),
            ready=(0.15, [False]),
        )
        return {"type": "node.heartbeat", "node": self.pick(self.nodes), **fields}

    def node_labels(self):
        return self.some(
            zone=(0.9, ["x", "y", "z"]),
            region=(0.7, ["east", "east", "west"]),
            provider=(0.7, ["aws", "gcp"]),
            rack=(0.85, ["1", "2", 3]),
            disk=(0.9, ["ssd", "ssd", "hdd"]),
        )

    def capacity(self):
        return self.some(
            cpu=(0.95, [2, 4, 4, 8, "6500m"]),
            memory=(0.95, ["4Gi", "8Gi", "8Gi", "16Gi"]),
            disk=(0.8, ["40Gi", "60Gi"]),
            gpu=(0.4, [0, 1, 2, 4]),
        )

    def metrics(self):
        return self.some(load1=(0.9, [0, 0.25, 0.5, 2]))

    def facts(self):
        networks = self.several(["flat", "bond", "vlan"], 1, 3)
        return {"networks": networks, "cpu": {"arch": self.pick(["x86", "x86", "arm"])}}

    def needs(self):
        return self.some(
            cpu=(0.8, ["250m", 0.5, 1, 1, 2, 3, 5]),
            memory=(0.6, [0, "512Mi", "1Gi", "2Gi", "5Gi"]),
            disk=(0.35, ["1Gi", "8Gi", "15Gi"]),
            gpu=(0.1, [1, 2]),
        )

    def selection(self, chance):
        return self.some(
            selector=(chance * 2, [{"disk": "ssd"}, {"zone": "x"}, {"disk": "ssd", "rack": "1"}]),
            pattern=(chance / 2, ["n*[02468]", "n?", "n*"]),
            regex=(chance / 2, [r"n\d*[0-6]", "n1.*|n2"]),
            nodes=(chance, lambda: self.several(self.nodes, 2, 6)),
            exclude=(chance, lambda: self.several(self.nodes, 1, 2)),
        )

    def affinity(self):
        kind = self.pick(["node", "workload", "workload-anti", "workload-anti"])
        source = NODE_EXPRESSIONS if kind == "node" else WORKLOAD_EXPRESSIONS
        entry = {"kind": kind, "match": self.several(source, 1, self.pick([1, 1, 2]))}
        if kind != "node":
            entry["topology"] = self.pick(TOPOLOGIES)
        return entry | self.pick([{"required": True}] * 3 + [{}, {"weight": 2}, {"weight": 3}])

    def spread(self):
        limits = self.some(max=(0.35, [1, 2, 3]), max_skew=(0.5, [1, 1, 2]))
        selector = self.some(selector=(0.3, [{"app": app} for app in APPS]))
        return {"topology": self.pick(TOPOLOGIES), **limits, **selector}

    def counts(self):
        if self.random.random() < (0.1 if len(self.nodes) < 20 else 0.02):
            return {"replicas": "all"} | self.some(per_node=(0.3, [2]))
        replicas = self.pick([0, 1, 1, 2, 3, *range(1, self.most_replicas + 1)])
        pins = [self.pick(self.nodes) for _ in range(replicas)]
        return {"replicas": replicas} | self.some(
            min_replicas=(0.3, range(replicas + 1)),
            pin=(0.08, [self.pick(self.nodes), pins, pins[:1]] if pins else self.nodes),
        )

    def constraints(self):
        return self.selection(0.08 * self.density) | self.some(
            labels=(0.95, lambda: self.some(app=(0.9, APPS), tenant=(0.4, TENANTS))),
            needs=(0.95, self.needs),
            affinity=(0.45 * self.density, lambda: self.entries(self.affinity)),
            spread=(0.3 * self.density, lambda: self.entries(self.spread)),
            prefer=(0.1, self.nodes),
            target=(0.04, self.nodes),
            profile=(0.08, ["quiet"]),
        )

    def entries(self, make):
        return [make() for _ in range(self.pick([1, 1, 2]))]

    def place(self):
        fields = self.counts() | self.constraints()
        if self.random.random() < 0.06:
            fields |= {"exact": True, "needs": self.pick([{"cpu": 4}, {"memory": "8Gi"}])}
        if self.lifecycle:
            fields |= self.some(
                wait_s=(0.25, [120, 600]),
                priority=(0.2, [1, 2]),
                handover=(0.25, [True]),
                movable=(0.08, [False]),
                on_node_loss=(0.4, ["replace"]),
            )
        else:
            fields |= self.some(priority=(0.3, [1, 2]))
            if fields["replicas"] == "all":
                fields |= self.some(all_pools=(0.2, [True]))
        return self.request(self.pick(WORKLOADS), fields)

    def update(self):
        """An earlier request again, scaled or with a few fields changed."""
        if not self.sent:
            return self.place()
        name, fields = self.pick(list(self.sent.items()))
        if self.random.random() < 0.5:
            counting = ("replicas", "min_replicas", "per_node", "pin", "all_pools")
            fields = {k: v for k, v in fields.items() if k not in counting} | self.counts()
        changes = dict(self.several(list(self.constraints().items()), 0, 2))
        return self.request(name, fields | changes)

    def request(self, name, fields):
        self.sent[name] = fields
        explain = self.pick([0, 1, 3, 8, 8])
        return {"type": "workload.place", "workload": name, **fields, "explain": explain}

    def release(self):
        return {"type": "workload.release", "workload": self.pick(WORKLOADS)}

    def node_command(self):
        verb = self.pick(["cordon", "cordon", "uncordon", "uncordon", "remove"])
        likely = self.nodes if verb == "remove" else self.nodes[:4]
        return {"type": f"node.{verb}", "node": self.pick(likely)}

    def settings(self, choices):
        return {key: self.pick(choices[key]) for key in self.several(list(choices), 1, 3)}

    def policy(self):
        return {"type": "policy.set", "policy": self.settings(CELL_POLICY)}

    def pool(self):
        name = self.pick(["p1", "p2", "p3"])
        if self.random.random() < 0.2:
            return {"type": "pool.delete", "name": name}
        fields = self.some(
            labels=(0.4, [{"class": "big"}, {"disk": "ssd"}, {"disk": "hdd"}, {"zone": "z"}]),
            policy=(0.6, lambda: self.settings(NODE_POLICY)),
            only_for=(0.4, [{"tenant": ["acme"]}, {"tenant": TENANTS, "app": ["web", "db"]}]),
        )
        if "only_for" in fields:
            fields |= self.some(confine=(0.4, [True]))
        selection = self.selection(0.2) or {"selector": {"zone": "y"}}
        return {"type": "pool.put", "name": name, **selection, **fields}

    def rule(self):
        name = self.pick(["k1", "k2", "k3", "k4", "k5"])
        if self.random.random() < 0.12:
            return {"type": "rule.delete", "name": name}
        kind = self.pick(["node", "node", "apart", "apart", "together"])
        rule = {"type": "rule.put", "name": name, "kind": kind}
        if kind != "node":
            return rule | {"workloads": self.several(WORKLOADS, 2, 2 + 2 * (kind == "apart"))}
        nodes = self.several(self.nodes[:5], 1, 3)
        return rule | {
            "workloads": self.several(WORKLOADS, 1, 2),
            "nodes": self.pick([nodes, nodes, {node: self.pick([1, 2, 7]) for node in nodes}]),
            "strict": self.pick([True, True, False]),
        }

    def profile(self):
        weighers = [{"name": "metric", "args": {"name": "load1"}}, {"name": "headroom"}]
        return {
            "type": "profile.put",
            "name": self.pick(["quiet", "quiet", "default"]),
            "weighers": [
                weigher | {"multiplier": self.pick([-16, -1, 1, 2])}
                for weigher in self.several(weighers, 0, 2)
            ],
        }

    def upheaval(self):
        node, workload = self.pick(self.nodes), self.pick(WORKLOADS)
        report = {"type": "replica.status", "node": node, "workload": workload}
        report |= {"replica": self.pick([0, 0, 1]), "state": self.pick(["started", "failed"])}
        drain = {"type": "node.drain", "node": node}
        return self.pick(
            [drain, {"type": "workload.rebalance", "workload": workload}, *[report] * 2]
        )


class Tangle(Scenario):
    """Workloads whose own replicas get in each other's way, and that often start short."""

    def needs(self):
        return {"cpu": self.pick([0.5, 1, 1, 2, 3])}

    def counts(self):
        replicas = self.random.randint(2, 5)
        return {"replicas": replicas} | self.some(min_replicas=(0.5, range(replicas)))

    def constraints(self):
        app = self.pick(APPS)

        def affinity():
            kind = self.pick(["workload", "workload-anti"])
            match = [{"key": "app", "values": [self.pick([app] * 6 + APPS)]}]
            topology = self.pick(TOPOLOGIES)
            return {"kind": kind, "required": True, "topology": topology, "match": match}

        return {"labels": {"app": app}, "needs": self.needs()} | self.some(
            affinity=(0.55, lambda: self.entries(affinity)),
            spread=(0.5, lambda: self.entries(self.spread)),
        )


def tangled_fleet(random):
    return Tangle(random, random.randint(4, 7)).events(30)


def small_fleet(random, lifecycle=False):
    return Scenario(random, random.randint(3, 8), lifecycle).events(40)


def large_fleet(random, lifecycle=False):
    """Enough nodes that the engine recomputes single rows."""
    return Scenario(random, random.choice([20, 40, 63, 150]), lifecycle).events(40)


def crowded_fleet(random):
    """One label's replicas on so many nodes that the engine counts them in a column."""
    scenario = Scenario(random, 100)
    events = scenario.events(0)
    web = {"labels": {"app": "web"}}
    crowd = {"type": "workload.place", "workload": "crowd", "replicas": 70, **web}
    events.append(scenario.stamp(crowd | {"pin": scenario.nodes[1:71]}))
    for _ in range(10):
        spread = {"topology": random.choice(TOPOLOGIES), "selector": {"app": "web"}}
        request = scenario.request(random.choice(WORKLOADS), {"replicas": 3, "spread": [spread]})
        events += [scenario.stamp(request | web), scenario.stamp(scenario.node_command())]
    return events
