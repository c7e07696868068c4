"""Random requests. Few labels and small needs, so that constraints meet often and still fit."""

WORKLOADS = ("api", "db", "web", "cache", "queue", "logs")
APPS = ("red", "blue", "green")
TOPOLOGIES = ("node", "zone", "zone", "rack")


class Requests:
    """`style` scales the chance of each feature, so that each story dwells on a few."""

    def __init__(self, random, nodes, theme):
        self._random = random
        self._nodes = nodes
        self._pick = random.choice
        features = ("selection", "near", "away", "spread", "handover", "fixed", "all", "exact")
        self.style = {feature: self._pick([0, 1, 1, 2.5]) for feature in features} | theme

    def _has(self, feature, chance):
        return self._random.random() < chance * self.style.get(feature, 1)

    def new(self, name, placed_apps):
        request = {"type": "workload.place", "workload": name, "explain": 0}
        request["labels"] = {"app": self._pick(APPS)}
        if self._has("tenant", 0.25):
            request["labels"]["tenant"] = "acme"
        request |= self._count() | self._needs() | self._selection() | self._lifecycle()
        request |= self._affinity(request, placed_apps) | self._spread(request)
        return self._valid(request | self._steering())

    def update(self, old, placed_apps):
        """The same request with one part drawn again."""
        request = {key: value for key, value in old.items() if key not in ("id", "target")}
        fresh = self.new(old["workload"], placed_apps)
        part = self._pick(self._parts())
        fresh["data"] = self._random.randrange(100)
        request = {key: value for key, value in request.items() if key not in part}
        return self._valid(request | {key: fresh[key] for key in part if key in fresh})

    def _parts(self):
        return [
            ["replicas", "min_replicas", "per_node"],
            ["replicas", "min_replicas", "per_node"],
            ["needs", "exact"],
            ["selector", "exclude", "pattern", "nodes"],
            ["affinity"],
            ["spread"],
            ["labels"],
            ["handover", "handover_timeout_s", "on_node_loss", "movable", "priority"],
            ["pin"],
            ["data"],
            ["data"],
            [],
        ]

    def _valid(self, request):
        if request.get("replicas") == "all":
            request.pop("pin", None)
        else:
            request.pop("all_pools", None)
        return request

    def _count(self):
        if self._has("all", 0.1):
            count = {"replicas": "all"}
            if self._has("per_node", 0.15):
                count["per_node"] = 2
            if self._has("min_replicas", 0.3):
                count["min_replicas"] = 1
            if self._has("all_pools", 0.2):
                count["all_pools"] = True
            return count
        count = {"replicas": self._pick([1, 1, 1, 2, 2, 3, 3, 4])}
        if count["replicas"] > 1 and self._has("min_replicas", 0.3):
            count["min_replicas"] = 1
        return count

    def _needs(self):
        if self._has("exact", 0.05):
            return {"needs": {"cpu": self._pick([4, 8])}, "exact": True}
        needs = {"cpu": self._pick(["500m", 1, 1, 2, 3])}
        if self._has("memory", 0.4):
            needs["memory"] = self._pick(["1Gi", "2Gi", "6Gi"])
        if self._has("disk", 0.1):
            needs["disk"] = "40Gi"
        if self._has("gpu", 0.05):
            needs["gpu"] = 1
        return {"needs": needs}

    def _selection(self):
        if not self._has("selection", 0.2):
            return {}
        return self._pick(
            [
                {"selector": {"disk": "ssd"}},
                {"selector": {"zone": self._pick("ab")}},
                {"exclude": self._random.sample(self._nodes, 2)},
                {"nodes": self._random.sample(self._nodes, 3)},
                {"pattern": "*[13579]"},
            ]
        )

    def _lifecycle(self):
        fields = {}
        if self._has("replace", 0.65):
            fields["on_node_loss"] = "replace"
        if self._has("handover", 0.35):
            fields["handover"] = True
            if self._has("timeout", 0.2):
                fields["handover_timeout_s"] = 100
        if self._has("fixed", 0.06):
            fields["movable"] = False
        if self._has("priority", 0.2):
            fields["priority"] = self._pick([1, 2])
        if self._has("wait", 0.2):
            fields["wait_s"] = self._pick([100, 1000])
        return fields

    def _steering(self):
        node = self._pick(self._nodes)
        if self._has("fixed", 0.06):
            return {"pin": self._pick([node, [node]])}
        if self._has("target", 0.04):
            return {"target": node}
        return {"prefer": node} if self._has("prefer", 0.15) else {}

    def _affinity(self, request, placed_apps):
        entries = []
        if self._has("near", 0.25):
            app = self._pick([*placed_apps, request["labels"]["app"]])
            entries.append(self._term("workload", app))
        if self._has("away", 0.2):
            entries.append(self._term("workload-anti", self._pick(APPS)))
        if self._has("selection", 0.08):
            match = [{"key": "zone", "op": "NotIn", "values": [self._pick("abc")]}]
            entries.append({"kind": "node", "required": True, "match": match})
        if self._has("preferred", 0.1):
            entries.append({"kind": "node", "match": [{"key": "disk", "values": ["hdd"]}]})
        return {"affinity": entries} if entries else {}

    def _term(self, kind, app):
        term = {"kind": kind, "required": True, "match": [{"key": "app", "values": [app]}]}
        topology = self._pick(["node", *TOPOLOGIES])
        return term if topology == "node" else term | {"topology": topology}

    def _spread(self, request):
        if not self._has("spread", 0.3):
            return {}
        entries = []
        for topology in sorted({self._pick(TOPOLOGIES) for _ in range(self._pick([1, 1, 2]))}):
            limits = [{}, {}, {"max_skew": 2}, {"max": 1}, {"max": 2}, {"max": 2, "max_skew": 1}]
            entry = {"topology": topology} | self._pick(limits)
            if self._has("selector", 0.35):
                own = request["labels"]["app"]
                entry["selector"] = {"app": self._pick([own] * 8 + list(APPS))}
            entries.append(entry)
        return {"spread": entries}
