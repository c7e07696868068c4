"""All that the scheduler remembers."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tests.properties.reference.values import amounts, number, selection_failures, text

DEFAULT_POLICY = {
    "cpu_overcommit_percent": 100,
    "memory_overcommit_percent": 100,
    "min_free_disk_percent": 10,
    "reject_unknown": False,
    "strategy": "spread",
    "region_spread_weight": 1,
    "provider_spread_weight": 1,
    "heartbeat_timeout_s": 30,
}
MOST_CAUTIOUS = {
    "cpu_overcommit_percent": min,
    "memory_overcommit_percent": min,
    "min_free_disk_percent": max,
    "reject_unknown": any,
    "strategy": lambda values: "spread" if "spread" in values else "pack",
}


@dataclass
class Node:
    name: str
    labels: dict = field(default_factory=dict)
    capacity: dict = field(default_factory=dict)
    metrics: dict = field(default_factory=dict)
    facts: dict = field(default_factory=dict)
    disk_free: int | None = None
    disk_read_s: float = 0
    heard_s: float = 0
    ready: bool = True
    silent: bool = False
    cordoned: bool = False
    returns_s: tuple = ()
    flapping: bool = False

    def hear(self, heartbeat, time_s):
        if self.offline and heartbeat.get("ready", True):
            self.returns_s = (*(each for each in self.returns_s if time_s - each <= 600), time_s)
            self.flapping |= len(self.returns_s) >= 3
        self.heard_s, self.silent, self.ready = time_s, False, heartbeat.get("ready", True)
        self.metrics = heartbeat.get("metrics", self.metrics)
        self.facts = heartbeat.get("facts", self.facts)
        if "labels" in heartbeat:
            self.labels = {key: text(value) for key, value in heartbeat["labels"].items()}
        if "capacity" in heartbeat:
            self.capacity, self.disk_free = amounts(heartbeat["capacity"]), None
        if "disk_free" in heartbeat:
            self.disk_free, self.disk_read_s = int(number(heartbeat["disk_free"])), time_s

    @property
    def offline(self):
        return self.silent or not self.ready

    def document(self, labels):
        """What a field path reaches into."""
        capacity = dict(self.capacity)
        if "cpu" in capacity:
            cores, rest = divmod(capacity["cpu"], 1000)
            capacity["cpu"] = capacity["cpu"] / 1000 if rest else cores
        return {
            "node": self.name,
            "labels": labels,
            "capacity": capacity,
            "disk_free": self.disk_free,
            "metrics": self.metrics,
            "facts": self.facts,
        }


class Replica(NamedTuple):
    node: str
    since_s: float
    pinned: bool = False


class Workload:
    """A request's lasting fields, and the replicas held, by number."""

    def __init__(self, request):
        passing = ("type", "id", "time", "dry_run", "explain", "if_generation")
        self.spec = {key: value for key, value in request.items() if key not in passing}
        self.name = request["workload"]
        self.labels = {key: text(value) for key, value in request.get("labels", {}).items()}
        self.needs = {name: n for name, n in amounts(request.get("needs", {})).items() if n}
        self.exact = request.get("exact", False)
        pin = request.get("pin", [])
        self.count = request.get("replicas", 1)
        self.everywhere = self.count == "all"
        self.per_node = request.get("per_node", 1)
        self.least = request.get("min_replicas", 1 if self.everywhere else self.count)
        self.pins = [pin] * self.count if isinstance(pin, str) else pin
        self.priority = request.get("priority", 0)
        self.replicas = {}

    def checked(self):
        """What the checks read. No profile here has filters."""
        selection = [self.spec.get(key) for key in ("pattern", "regex", "nodes")]
        selection += [self.spec.get(key) or None for key in ("selector", "exclude", "all_pools")]
        required = [entry for entry in self.spec.get("affinity", []) if entry.get("required")]
        spreads = [
            entry if "max" in entry else {"max_skew": 1} | entry
            for entry in self.spec.get("spread", [])
        ]
        return self.labels, self.needs, self.exact, selection, required, spreads

    def asks_nothing_new(self, before):
        """Whether an update from `before` leaves the checks nothing to judge again."""
        if self.checked() != before.checked() or self.everywhere != before.everywhere:
            return False
        if self.everywhere:
            return self.per_node == before.per_node
        return self.count <= before.count and self.pins == before.pins

    def affinity(self, kind, required):
        return [
            entry
            for entry in self.spec.get("affinity", [])
            if entry.get("kind", "node") == kind and entry.get("required", False) == required
        ]

    def nodes(self):
        return [replica.node for replica in self.replicas.values()]


@dataclass
class World:
    now_s: float = 0
    policy: dict = field(default_factory=DEFAULT_POLICY.copy)
    nodes: dict = field(default_factory=dict)
    pools: dict = field(default_factory=dict)
    rules: dict = field(default_factory=dict)
    profiles: dict = field(default_factory=dict)
    workloads: dict = field(default_factory=dict)

    def pools_of(self, node):
        return [
            pool
            for _, pool in sorted(self.pools.items())
            if not selection_failures(pool, node.name, node.labels)
        ]

    def labels_of(self, node):
        labels = dict(node.labels)
        for pool in self.pools_of(node):
            labels |= pool.get("labels", {})
        return labels

    def policy_of(self, node):
        policy = dict(self.policy)
        overrides = [pool.get("policy", {}) for pool in self.pools_of(node)]
        for key, choose in MOST_CAUTIOUS.items():
            if values := [override[key] for override in overrides if key in override]:
                policy[key] = choose(values)
        return policy

    def residents(self):
        """Each node's (workload, replica) pairs."""
        found = {name: [] for name in self.nodes}
        for workload in self.workloads.values():
            for replica in workload.replicas.values():
                found[replica.node].append((workload, replica))
        return found
