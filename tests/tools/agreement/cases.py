"""Seeded random clusters, each with running pods and one new pod.

All cases share a control plane without meeting. Names, namespaces and topology values carry the
case's name, the new pod selects the case's nodes, and terms that reach across namespaces select
the case's pods.
"""

import random

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
GPU, PAGES = "example.com/gpu", "hugepages-2Mi"
APPS, TIERS = ("web", "db", "cache"), ("front", "back")
EFFECTS = ("NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule")
RUNTIME_CLASS = {
    "metadata": {"name": "sandbox"},
    "handler": "sandbox",
    "overhead": {"podFixed": {"cpu": "750m", "memory": "1Gi"}},
}


class Case:
    def __init__(self, seed, number):
        self.name = f"c{number}"
        self._random = random.Random(f"{seed}/{number}")
        self._pick, self._between = self._random.choice, self._random.randint
        self._rack = f"example.com/rack-{self.name}"
        # Each case leans on one feature, or most would be refused for several reasons at once.
        self._focus = self._pick(("size", "nodes", "taints", "near", "away", "spread", "spread"))
        self.namespaces = [self._namespace(letter) for letter in "ab"]
        self.nodes = [self._node(i) for i in range(self._between(2, 5))]
        self.running = [self._running_pod(i) for i in range(self._between(2, 9))]
        self.new = self._new_pod()

    def _chance(self, probability, focus=None):
        return self._random.random() < (0.8 if focus == self._focus else probability)

    def _some(self, make, most=2):
        return [make() for _ in range(self._between(1, most))]

    def _sample(self, values):
        return self._random.sample(list(values), self._between(1, 2))

    def _namespace(self, letter):
        labels = {"team": self._pick(("red", "blue")), "case": self.name}
        return {"metadata": {"name": f"{self.name}-{letter}", "labels": labels}}

    def _namespace_name(self):
        return f"{self.name}-{self._pick('aaab')}"

    def _node(self, i):
        name = f"{self.name}-n{i}"
        optional = {
            ZONE: f"{self.name}-z{self._between(1, 3)}",
            "topology.kubernetes.io/region": self._pick(("east", "west")),
            self._rack: self._pick("12"),
            "zone": f"{self.name}-{self._pick('xy')}",  # placerd has a meaning of its own for it
            "disk": self._pick(("ssd", "hdd")),
            "generation": self._pick(("3", "5", "12")),
        }
        labels = {key: value for key, value in optional.items() if self._chance(0.88)}
        allocatable = {
            "cpu": self._pick(("2", "3500m", "4", "8")),
            "memory": self._pick(("4Gi", "6G", "8053063680400m", "16Gi")),
            "ephemeral-storage": self._pick(("10Gi", "20Gi")),
            "pods": self._pick(("1", "2", "3", "110", "110", "110", "110")),
        }
        if self._chance(0.6):
            allocatable |= {GPU: self._pick("124"), PAGES: self._pick(("1Gi", "2Gi"))}
        return {
            "metadata": {"name": name, "labels": {**labels, HOSTNAME: name, "case": self.name}},
            **self._health({"allocatable": allocatable, "capacity": {**allocatable, "cpu": "16"}}),
        }

    def _health(self, status):
        taints = self._some(self._taint) if self._chance(0.1, "taints") else []
        taints = list({(taint["key"], taint["effect"]): taint for taint in taints}.values())
        is_ready = self._chance(0.95)
        if not is_ready:
            taints.append({"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"})
        return {
            "spec": {"taints": taints, "unschedulable": self._chance(0.1)},
            "status": {**status, "conditions": [{"type": "Ready", "status": str(is_ready)}]},
        }

    def _taint(self):
        key, value = self._pick(("dedicated", "spot")), self._pick(("", "a", "b"))
        return {"key": key, "value": value, "effect": self._pick(EFFECTS)}

    def _toleration(self):
        if self._chance(0.08):
            return {"operator": "Exists"}
        toleration = self._taint() | ({"effect": ""} if self._chance(0.5) else {})
        return toleration | ({"operator": "Exists", "value": ""} if self._chance(0.4) else {})

    def _container(self, name, scale):
        sizes = {
            "cpu": f"{250 * self._between(1, scale)}m",
            "memory": f"{512 * self._between(1, scale)}Mi",
        }
        sizes = {name: size for name, size in sizes.items() if self._chance(0.85)}
        if self._chance(0.15):
            sizes["ephemeral-storage"] = self._pick(("5Gi", "10Gi"))
        resources = {"requests": sizes} if self._chance(0.8) else {"limits": sizes}
        if "memory" in sizes and self._chance(0.035 * scale):
            extra = self._pick(({GPU: self._pick("12")}, {PAGES: "1Gi"}))
            resources["limits"] = resources.get("limits", {}) | extra
        return {"name": name, "image": "none", "resources": resources}

    def _pod(self, name, scale):
        spec = {"containers": [self._container(f"c{i}", scale) for i in range(self._between(1, 2))]}
        if self._chance(0.1 * scale):
            spec["initContainers"] = [
                {**self._container(f"i{i}", scale), "restartPolicy": "Always"}
                if self._chance(0.4)
                else self._container(f"i{i}", 2 * scale)
                for i in range(self._between(1, 3))
            ]
        if self._chance(0.04 * scale):
            spec["runtimeClassName"] = "sandbox"
        if self._chance(0.2):
            address = self._pick(("", "", "192.0.2.1", "192.0.2.2"))
            port = {"containerPort": 80, "hostPort": 80, "hostIP": address}
            spec["containers"][0]["ports"] = [
                {**port, "protocol": self._pick(("TCP",) * 3 + ("UDP",))}
            ]
        if self._chance(0.1) and len(spec["containers"]) == 1 and "initContainers" not in spec:
            spec["containers"][0]["resources"] = {}
            spec["resources"] = {"requests": {"cpu": self._pick("13"), "memory": "2Gi"}}
        labels = {"app": self._pick(APPS[:2] if self._focus == "spread" else APPS)}
        labels |= {"tier": self._pick(TIERS)} if self._chance(0.7) else {}
        labels["case"] = self.name
        metadata = {"name": name, "namespace": self._namespace_name(), "labels": labels}
        return {"metadata": metadata, "spec": spec}

    def _running_pod(self, i):
        pod = self._pod(f"p{i}", 2)
        pod["spec"]["nodeName"] = self._pick(self.nodes)["metadata"]["name"]
        if self._chance(0.3 if self._focus == "away" else 0.05):
            pod["spec"]["affinity"] = {"podAntiAffinity": {REQUIRED: [self._pod_term()]}}
        elif self._chance(0.1):
            pod["spec"]["affinity"] = {"podAffinity": {REQUIRED: [self._pod_term()]}}
        return pod

    def _new_pod(self):
        pod = self._pod("new", 7 if self._focus == "size" else 2)
        spec = pod["spec"]
        spec["nodeSelector"] = {"case": self.name}
        if self._chance(0.4 if self._focus == "nodes" else 0.1):
            spec["nodeSelector"]["disk"] = self._pick(("ssd", "hdd"))
        if self._chance(0.2, "taints"):
            spec["tolerations"] = self._some(self._toleration, 3)
        spec["affinity"] = {
            "nodeAffinity": self._node_affinity(),
            "podAffinity": self._pod_affinity("near"),
            "podAntiAffinity": self._pod_affinity("away"),
        }
        if self._chance(0.1, "spread"):
            by_key = {each["topologyKey"]: each for each in self._some(self._spread)}
            spec["topologySpreadConstraints"] = list(by_key.values())
        return pod

    def _node_affinity(self):
        affinity = {}
        if self._chance(0.1, "nodes"):
            affinity[REQUIRED] = {"nodeSelectorTerms": self._some(self._node_term)}
        if self._chance(0.2):
            affinity[PREFERRED] = [{"weight": 50, "preference": self._node_term()}]
        return affinity

    def _node_term(self):
        if self._chance(0.05):
            return {}
        if self._chance(0.15):
            name, operator = self._pick(self.nodes)["metadata"]["name"], self._pick(("In", "NotIn"))
            return {
                "matchFields": [{"key": "metadata.name", "operator": operator, "values": [name]}]
            }
        return {"matchExpressions": self._some(self._node_requirement)}

    def _node_requirement(self):
        if self._chance(0.25):
            operator = self._pick(("Gt", "Lt"))
            return {"key": "generation", "operator": operator, "values": [self._pick("459")]}
        zones = [f"{self.name}-z{i}" for i in (1, 2, 3)]
        own_zones = [f"{self.name}-{letter}" for letter in "xy"]
        return self._requirement({"disk": ("ssd", "hdd"), ZONE: zones, "zone": own_zones})

    def _requirement(self, values_by_key):
        key = self._pick(list(values_by_key))
        operator = self._pick(("In", "In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist"))
        values = self._sample(values_by_key[key]) if "In" in operator else []
        return {"key": key, "operator": operator, "values": values}

    def _pod_affinity(self, focus):
        affinity = {REQUIRED: self._some(self._pod_term)} if self._chance(0.08, focus) else {}
        if self._chance(0.2):
            affinity[PREFERRED] = [{"weight": 30, "podAffinityTerm": self._pod_term()}]
        return affinity

    def _peers(self, share_of_expressions):
        term = {"topologyKey": self._pick((HOSTNAME, ZONE, ZONE, self._rack, "zone"))}
        if self._chance(0.04):
            return term | self._pick(({}, {"labelSelector": {}}))
        if self._chance(share_of_expressions):
            requirement = self._requirement({"app": APPS, "tier": TIERS})
            return {**term, "labelSelector": {"matchExpressions": [requirement]}}
        term["labelSelector"] = {"matchLabels": {"app": self._pick(APPS[:2])}}
        return term | ({"matchLabelKeys": ["tier"]} if self._chance(0.15) else {})

    def _pod_term(self):
        term = self._peers(0.4)
        selector = term.get("labelSelector", {})
        if "matchLabels" in selector and "matchLabelKeys" not in term and self._chance(0.15):
            term["mismatchLabelKeys"] = ["tier"]
        if self._chance(0.25):
            term["namespaces"] = self._sample(each["metadata"]["name"] for each in self.namespaces)
        if selector and self._chance(0.3):
            term["namespaceSelector"] = self._pick(({}, {"matchLabels": {"team": "red"}}))
            if term["namespaceSelector"]:
                term["namespaceSelector"]["matchLabels"]["case"] = self.name
            else:
                selector.setdefault("matchLabels", {})["case"] = self.name
        return term

    def _spread(self):
        spread = {**self._peers(0.1), "maxSkew": self._pick((1, 1, 1, 2))}
        if self._chance(0.1):
            return {**spread, "whenUnsatisfiable": "ScheduleAnyway"}
        if self._chance(0.08):
            spread["minDomains"] = 3
        if self._chance(0.3):
            spread["nodeTaintsPolicy"] = "Honor"
        if spread["topologyKey"] == self._rack and self._chance(0.3):  # no other case has this key
            spread["nodeAffinityPolicy"] = "Ignore"
        return {**spread, "whenUnsatisfiable": "DoNotSchedule"}
