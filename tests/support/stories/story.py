"""A small fleet's life. Each event is chosen with the bookings in view, so that most bite."""

from itertools import count
from random import Random

from tests.support.oracle.bookings import ends_in, replicas_in
from tests.support.stories.requests import WORKLOADS, Requests
from tests.support.stories.run import Run

ZONES = "abc"
MOST_HANDOVERS = 200  # in the ending; more means that replicas never come to rest
# Left to chance, the features that make the hard cases would seldom meet in one story.
CALM = {"selection": 0.3, "fixed": 0.3, "all": 0.3, "exact": 0}
THEMES = [
    {},
    {},
    CALM | {"handover": 2.3, "near": 2.5, "away": 0.3, "spread": 0.3},
    CALM | {"handover": 2.3, "near": 0.3, "away": 0.3, "spread": 0.3, "together": 1},
    CALM | {"handover": 2.3, "near": 0, "away": 2, "exact": 2, "apart": 1},
    CALM | {"near": 0.3, "away": 0.3, "spread": 3},
]
POLICIES = {
    "replace_after_s": [0, 30, 120],
    "pause_moves": [True, False, False],
    "cpu_overcommit_percent": [75, 100, 200],
    "strategy": ["pack", "spread"],
}


class Story:
    """Only `clock` events carry a time, so that a timer's effects are told from an event's."""

    length = 45
    requests = Requests
    themes = THEMES

    def __init__(self, random, run):
        self._random = random
        self._pick = random.choice
        self._run = run
        self._oracle = run.oracle
        self._fleet = run.oracle.fleet
        self._ids = count(1)
        self._zones = ZONES[: self._pick([2, 3, 3])]
        self._nodes = [f"n{number}" for number in range(1, random.randint(4, 8) + 1)]
        self._workloads = WORKLOADS[: self._pick([3, 4, 6])]
        self._theme = self._pick(self.themes)
        self._requests = self.requests(random, self._nodes, self._theme)

    def tell(self, event):
        if event["type"] not in ("node.heartbeat", "replica.status", "clock"):
            event = {"type": event["type"], "id": f"r{next(self._ids)}"} | event
        self._run.tell(event)

    def tell_all(self):
        self.live()
        self._give_room()

    def live(self):
        """All but the ending."""
        self._begin()
        makers = self._makers()
        weights = [weight * self._pick([0.2, 1, 1, 2]) for weight in makers.values()]
        haste = self._pick([0.1, 0.3, 0.6])
        while len(self._run.events) < self.length:
            if self._oracle.handovers() and self._random.random() < haste:
                self._end_handover()
            else:
                self._random.choices(list(makers), weights)[0]()

    def _makers(self):
        return {
            self._place: 6,
            self._update: 8,
            self._release: 1.5,
            self._drain: 9,
            self._uncordon: 6,
            self._cordon: 1,
            self._lose: 5,
            self._come_back: 4,
            self._add_node: 3,
            self._change_node: 1.5,
            self._remove_node: 0.5,
            self._report: 7,
            self._rebalance: 3,
            self._rule: 2,
            self._pool: 1,
            self._policy: 1.5,
            self._wait: 5,
        }

    def _begin(self):
        strategy = self._pick(POLICIES["strategy"])
        self.tell(
            {"type": "policy.set", "policy": {"heartbeat_timeout_s": 0, "strategy": strategy}}
        )
        for name in self._nodes:
            self._describe(name)
        for kind in ("together", "apart"):
            for _ in range(self._pick([1, 2]) if kind in self._theme else 0):
                self._rule(kind)
        for _ in range(self._pick([0, 0, 1, 2])):
            self._rule()
        if self._random.random() < 0.2:
            self._pool()
        for name in self._workloads:
            self.tell(self._requests.new(name, self._placed_apps()))

    def _describe(self, name):
        zone = self._pick(self._zones)
        labels = {"zone": zone, "rack": zone + self._pick("12"), "disk": self._pick(["ssd", "hdd"])}
        if self._random.random() < 0.08:
            del labels[self._pick(["zone", "rack"])]
        capacity = {"cpu": self._pick([4, 4, 8, 8, 16]), "memory": "16Gi", "disk": "100Gi"}
        known = self._fleet.nodes.get(name)  # cards that are lost have stories of their own
        if self._random.random() < 0.3 or (known and "gpu" in known.capacity):
            capacity["gpu"] = 2
        self.tell({"type": "node.heartbeat", "node": name, "labels": labels, "capacity": capacity})

    def _placed_apps(self):
        return [booking.spec.labels["app"] for booking in replicas_in(self._oracle.layout)]

    def _busy_node(self):
        return self._pick([end.node for end in ends_in(self._oracle.layout)] or self._nodes)

    def _place(self):
        unplaced = [name for name in self._workloads if name not in self._oracle.layout]
        self.tell(self._requests.new(self._pick(unplaced or self._workloads), self._placed_apps()))

    def _update(self):
        if not self._oracle.layout:
            return self._place()
        old = self._pick(list(self._oracle.layout.values())).spec.request
        return self.tell(self._requests.update(old, self._placed_apps()))

    def _release(self):
        self.tell({"type": "workload.release", "workload": self._pick(self._workloads)})

    def _drain(self):
        cap = self._pick([{}, {}, {"max_moves": 1}, {"max_moves": 5}])
        node = self._busy_node()
        self.tell({"type": "node.drain", "node": node} | cap)
        if self._oracle.handovers() and self._random.random() < 0.3:
            # This opens the node to newcomers while old ends are still on it.
            self.tell({"type": "node.uncordon", "node": node})
            self._pick([self._place, self._update, self._drain, self._lose])()

    def _cordon(self):
        self.tell({"type": "node.cordon", "node": self._pick(self._nodes)})

    def _cordoned(self):
        return [name for name, node in self._fleet.nodes.items() if node.cordoned]

    def _uncordon(self):
        if cordoned := self._cordoned():
            self.tell({"type": "node.uncordon", "node": self._pick(cordoned)})

    def _remove_node(self):
        if cordoned := self._cordoned():
            self.tell({"type": "node.remove", "node": self._pick(cordoned)})

    def _lose(self):
        """A node or, now and then, its whole zone."""
        names = [self._busy_node()]
        if names[0] in self._fleet.nodes and self._random.random() < 0.25:
            zone = self._fleet.domain(names[0], "zone")
            names = [name for name in self._fleet.nodes if self._fleet.domain(name, "zone") == zone]
        for name in names:
            self.tell({"type": "node.heartbeat", "node": name, "ready": False})
        draw = self._random.random()
        if draw < 0.65:
            self._wait(130)
        elif draw < 0.8:  # a command, and not the clock, makes the replacement due
            self._wait(60)
            self.tell({"type": "policy.set", "policy": {"replace_after_s": 30}})

    def _come_back(self):
        if offline := list(filter(self._fleet.is_offline, self._fleet.nodes)):
            self.tell({"type": "node.heartbeat", "node": self._pick(offline)})

    def _add_node(self):
        self._nodes.append(f"n{len(self._nodes) + 1}")
        self._describe(self._nodes[-1])

    def _change_node(self):
        self._describe(self._busy_node())

    def _status(self, booking, state, **more):
        report = {"type": "replica.status", "node": booking.node, "workload": booking.spec.name}
        self.tell(report | {"replica": booking.number, "state": state} | more)

    def _report(self):
        if replicas := replicas_in(self._oracle.layout):
            booking = self._pick(replicas)
            if self._random.random() < 0.15:
                self._release_badly(booking)
            else:
                self._status(booking, self._pick(["failed", "failed", "started"]))

    def _release_badly(self, booking):
        self._status(booking, "started")
        request = booking.spec.request | {"data": "bad"}
        del request["id"]
        self.tell(request)
        self._status(booking, "failed")

    def _end_handover(self):
        state = self._pick(["started", "started", "failed"])
        self._status(self._pick(self._oracle.handovers()), state)

    def _rebalance(self):
        risks = sorted(key.partition("/")[2] for key in self._oracle.firing)
        at_risk = [name for name in risks if name in self._oracle.layout]
        name = self._pick(at_risk * 2 + list(self._oracle.layout) or self._workloads)
        level = self._pick([{}, {}, {"level": True}])
        self.tell({"type": "workload.rebalance", "workload": name} | level)

    def _rule(self, kind=None):
        name = self._pick(["k1", "k2", "k3"])
        if name in self._fleet.rules and self._random.random() < 0.4:
            return self.tell({"type": "rule.delete", "name": name})
        kind = kind or self._pick(["together", "together", "apart", "apart", "node"])
        workloads = self._random.sample(self._workloads, 1 if kind == "node" else 2)
        rule = {"type": "rule.put", "name": name, "kind": kind, "workloads": workloads}
        if kind == "node":
            nodes = self._random.sample(self._nodes, 3)
            rule["nodes"] = self._pick([nodes, {node: self._pick([1, 2]) for node in nodes}])
            rule["strict"] = self._random.random() < 0.6
        return self.tell(rule)

    def _pool(self):
        name = self._pick(["p1", "p2"])
        if name in self._fleet.pools and self._random.random() < 0.4:
            return self.tell({"type": "pool.delete", "name": name})
        some = self._random.sample(self._nodes, 2)
        selection = self._pick([{"nodes": some}, {"selector": {"disk": "hdd"}}])
        effect = self._pick(
            [
                {"only_for": {"tenant": ["acme"]}},
                {"only_for": {"tenant": ["acme"]}, "confine": True},
                {"labels": {"disk": "ssd"}},
                {"policy": {"cpu_overcommit_percent": self._pick([50, 200])}},
            ]
        )
        return self.tell({"type": "pool.put", "name": name} | selection | effect)

    def _policy(self):
        key = self._pick(list(POLICIES))
        self.tell({"type": "policy.set", "policy": {key: self._pick(POLICIES[key])}})

    def _wait(self, seconds=None):
        seconds = seconds or self._pick([10, 60, 130, 130, 700, 2000])
        self.tell({"type": "clock", "time": int(self._fleet.now_s) + seconds})

    def _give_room(self):
        """The ending: fresh nodes in every rack, time for replacement, and every handover answered.

        Lost nodes stay lost, or there would be no replacement left to look for.
        """
        if self._fleet.policy["pause_moves"]:
            self.tell({"type": "policy.set", "policy": {"pause_moves": False}})
        racks = [zone + number for zone in self._zones for number in "12"]
        kinds = [("ssd", 64), ("hdd", 8), ("ssd", 4)]
        for rack in racks:
            for number, (disk, cpu) in enumerate(kinds, 1):
                labels = {"zone": rack[0], "rack": rack, "disk": disk}
                capacity = {"cpu": cpu, "memory": "256Gi", "disk": "1Ti", "gpu": 8}
                beat = {"type": "node.heartbeat", "node": f"new-{rack}-{number}"}
                self.tell(beat | {"labels": labels, "capacity": capacity})
        self._start_all()
        self._wait(130)
        self._start_all()

    def _start_all(self):
        for _ in range(MOST_HANDOVERS):
            if self._run.has_crashed or not (handovers := self._oracle.handovers()):
                return
            self._status(handovers[0], "started")
        self._run.complain("restless", f"{MOST_HANDOVERS} handovers ended, and more have begun")


def play(seed, kind=Run, story=Story):
    """The run of one seed's story."""
    run = kind()
    story(Random(seed), run).tell_all()
    run.end()
    return run
