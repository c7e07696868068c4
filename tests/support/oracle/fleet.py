"""The nodes, pools, rules and policy: all that holds whatever is booked."""

from dataclasses import dataclass, field
from math import inf

from tests.support.oracle.values import amounts, labels_of, seconds, selects, without_nulls

BASIC = ("cpu", "memory", "disk")
DEFAULT_POLICY = {
    "cpu_overcommit_percent": 100,
    "memory_overcommit_percent": 100,
    "min_free_disk_percent": 10,
    "reject_unknown": False,
    "heartbeat_timeout_s": 30,
    "replace_after_s": 120,
    "pause_moves": False,
    "flap_hold_s": 300,
}
FLAP_RETURNS = 3
FLAP_WINDOW_S = 600


@dataclass
class Node:
    heartbeat: dict = field(default_factory=dict)  # the latest value of each field
    heard_s: float = 0
    down_s: float | None = None  # since when it has been offline, while it says that it is unready
    cordoned: bool = False
    drain: dict | None = None  # the command
    returns_s: list = field(default_factory=list)  # when it came back online
    is_held: bool = False  # for flapping
    capacity: dict = field(default_factory=dict)
    # These three follow from the pools.
    pools: list = field(default_factory=list)
    labels: dict = field(default_factory=dict)
    allocatable: dict = field(default_factory=dict)

    @property
    def drained(self):
        return self.drain is not None


class Quota:
    def __init__(self, command):
        self.name = command["name"]
        self.selector = labels_of(command["selector"])
        self.limit = amounts(command.get("limit", {}))
        self.guarantee = amounts(command.get("guarantee", {}))
        self.weight = command.get("weight", 1)
        self.max_priority = command.get("max_priority", inf)

    def covers(self, spec):
        return self.selector.items() <= spec.labels.items()


class Fleet:
    def __init__(self, sees_heartbeats):
        self.sees_heartbeats = sees_heartbeats
        self.reported_offline = set()  # by risks, as of the last decision; only without heartbeats
        self.nodes = {}
        self.pools = {}
        self.rules = {}
        self.budgets = {}
        self.quotas = {}
        self.reserved = set()  # the nodes on which a waiting request held room, when last listed
        self.policy = dict(DEFAULT_POLICY)
        self.now_s = 0
        self._groups = {}

    def hear(self, heartbeat):
        name = heartbeat["node"]
        time_s = seconds(heartbeat.get("time") or self.now_s)
        node = self.nodes.setdefault(name, Node(heard_s=time_s))
        if time_s < node.heard_s:
            return
        offline_s = self.offline_since(name)
        node.is_held = self.is_flapping(name)
        node.down_s = None
        if heartbeat.get("ready") is False:
            node.down_s = self.now_s if offline_s is None else offline_s
        elif offline_s is not None:
            recent = [each for each in node.returns_s if self.now_s - each <= FLAP_WINDOW_S]
            node.returns_s = [*recent, self.now_s]
            node.is_held |= len(node.returns_s) >= FLAP_RETURNS
        node.heard_s = time_s
        node.heartbeat |= without_nulls(heartbeat)
        node.capacity = amounts(node.heartbeat.get("capacity", {}))
        self._describe(name)

    def obey(self, command):
        command = without_nulls(command)
        match command["type"]:
            case "node.cordon" | "node.drain" | "node.uncordon":
                for node in self._picked(command):
                    _maintain(node, command)
            case "budget.put":
                self.budgets[command["name"]] = command
            case "budget.delete":
                self.budgets.pop(command["name"], None)
            case "quota.put":
                self.quotas[command["name"]] = Quota(command)
            case "quota.delete":
                self.quotas.pop(command["name"], None)
            case "node.remove":
                del self.nodes[command["node"]]
            case "policy.set":
                self.policy |= without_nulls(command["policy"])
            case "pool.put":
                self.pools[command["name"]] = command
            case "pool.delete":
                self.pools.pop(command["name"], None)
            case "rule.put":
                self.rules[command["name"]] = command
            case "rule.delete":
                self.rules.pop(command["name"], None)
        if command["type"].startswith("rule."):
            self._merge_groups()
        if command["type"].startswith(("pool.", "policy.")):
            for name in self.nodes:
                self._describe(name)

    def _picked(self, command):
        if "node" in command:
            return [self.nodes[command["node"]]]
        return [node for name, node in self.nodes.items() if selects(command, name, node.labels)]

    def _describe(self, name):
        node = self.nodes[name]
        own = labels_of(node.heartbeat.get("labels", {}))
        node.pools = [pool for _, pool in sorted(self.pools.items()) if selects(pool, name, own)]
        node.labels = own
        for pool in node.pools:
            node.labels = node.labels | labels_of(pool.get("labels", {}))
        percent = {
            "cpu": self._setting(node, "cpu_overcommit_percent", min),
            "memory": self._setting(node, "memory_overcommit_percent", min),
            "disk": 100 - self._setting(node, "min_free_disk_percent", max),
        }
        known = {key: most * percent.get(key, 100) // 100 for key, most in node.capacity.items()}
        node.allocatable = dict.fromkeys(BASIC, inf) | known

    def _setting(self, node, key, most_cautious):
        given = [pool["policy"][key] for pool in node.pools if key in pool.get("policy", {})]
        return most_cautious(given) if given else self.policy[key]

    def offline_since(self, name):
        node = self.nodes[name]
        if node.down_s is not None or not self.sees_heartbeats:
            return node.down_s
        timeout_s = self.policy["heartbeat_timeout_s"]
        silent_s = node.heard_s + timeout_s
        return silent_s if timeout_s and self.now_s > silent_s else None

    def is_offline(self, name):
        return self.offline_since(name) is not None

    def is_overdue(self, name):
        """Whether it has been offline for long enough to lose its replicas, the brake aside."""
        since_s = self.offline_since(name)
        return since_s is not None and self.now_s > since_s + self.policy["replace_after_s"] - 1e-6

    def is_flapping(self, name):
        node, hold_s = self.nodes[name], self.policy["flap_hold_s"]
        if not (node.is_held and hold_s):
            return False
        return self.is_offline(name) or self.now_s < node.returns_s[-1] + hold_s

    def is_down(self, name):
        return self.is_offline(name) or self.is_flapping(name)

    def is_open(self, name):
        return not (self.nodes[name].cordoned or self.is_down(name))

    def domain(self, name, topology):
        if topology == "node":
            return name
        labels = self.nodes[name].labels
        if topology == "zone" and "zone" in labels and "region" in labels:
            return f"{labels['region']}/{labels['zone']}"
        return labels.get(topology)

    def _merge_groups(self):
        self._groups = {}
        for rule in self.rules.values():
            if rule["kind"] == "together":
                group = frozenset(rule["workloads"]).union(*map(self.group, rule["workloads"]))
                self._groups |= dict.fromkeys(group, group)

    def group(self, workload):
        """The workloads that must share its node, itself included. Empty without such a rule."""
        return self._groups.get(workload, frozenset())

    def _rules_for(self, workload, kind):
        members = self.group(workload) or {workload}
        return [
            rule
            for rule in self.rules.values()
            if rule["kind"] == kind and not members.isdisjoint(rule["workloads"])
        ]

    def strict_rules(self, workload):
        return [rule for rule in self._rules_for(workload, "node") if rule.get("strict")]

    def rivals(self, workload):
        named = {name for rule in self._rules_for(workload, "apart") for name in rule["workloads"]}
        return named.union(*map(self.group, named)) - self.group(workload) - {workload}

    def refusals(self, spec, name):
        """The checks of selection, pools and node rules that a node fails, each with its terms."""
        node = self.nodes[name]
        for fields, affinity in spec.selections:
            for key, value in fields.items():
                if not selects({key: value}, name, node.labels):
                    yield "selection", f"{key} {value}"
            if affinity and not any(
                all(each.holds(node.labels, node.heartbeat) for each in match) for match in affinity
            ):
                yield "selection", f"node affinity {[list(map(str, each)) for each in affinity]}"
        if self.pools:
            yield from self._pool_refusals(spec, node)
        for rule in self.strict_rules(spec.name):
            if name not in rule["nodes"]:
                yield "node_rule", f"the strict rule {rule['name']}"

    def _pool_refusals(self, spec, node):
        for pool in node.pools:
            is_let_in = _admits(pool, spec) or spec.request.get("all_pools")
            if pool.get("only_for") and not is_let_in:
                yield "pool", f"the pool {pool['name']}, which is set aside"
        confining = [
            pool
            for pool in self.pools.values()
            if pool.get("confine") and pool.get("only_for") and _admits(pool, spec)
        ]
        if confining and not any(pool in node.pools for pool in confining):
            yield "pool", f"its confinement to {[pool['name'] for pool in confining]}"

    def is_unverified_and_refused(self, spec, name):
        node = self.nodes[name]
        wanted = {"cpu", "memory"} | ({"disk"} & spec.needs.keys())
        return not wanted <= node.capacity.keys() and self._setting(node, "reject_unknown", max)

    def fits_when_empty(self, spec, name):
        node = self.nodes[name]
        if spec.exact:
            return all(node.capacity.get(key) == need for key, need in spec.needs.items())
        return all(
            need <= min(node.allocatable.get(key, 0), node.capacity.get(key, inf))
            for key, need in spec.needs.items()
        )

    def could_take(self, spec, name):
        """Whether the node is open to the workload, and would fit a replica if it were empty."""
        return (
            self.is_open(name)
            and self.fits_when_empty(spec, name)
            and not any(self.refusals(spec, name))
        )


def _maintain(node, command):
    node.cordoned = command["type"] != "node.uncordon"
    if command["type"] == "node.drain":
        node.drain = command
    elif not node.cordoned:
        node.drain, node.is_held, node.returns_s = None, False, []


def _admits(pool, spec):
    wanted = pool.get("only_for", {})
    return all(spec.labels.get(key) in values for key, values in wanted.items())
