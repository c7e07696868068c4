"""Cases whose nodes are nearly full, and whose pods have priorities."""

from tests.tools.agreement.cases import Case
from tests.tools.peer.kube import with_priority

PRIORITIES = 1, 2, 3, 4


class FullCase(Case):
    def __init__(self, seed, number):
        super().__init__(seed, number)
        self.running += map(self._running_pod, range(len(self.running), 4 * len(self.nodes)))
        self.new["spec"] |= with_priority(self._pick(PRIORITIES[1:]))
        self.new["spec"]["containers"][0]["resources"] = self._resources(7)
        for node in self.nodes:
            name = node["metadata"]["name"]
            specs = [pod["spec"] for pod in self.running if pod["spec"]["nodeName"] == name]
            sizes = [spec["containers"][0]["resources"]["requests"] for spec in specs]
            room = node["status"]["allocatable"]
            for resource, unit, spare in ("cpu", "m", 500), ("memory", "Mi", 4096):
                used = sum(int(size[resource].removesuffix(unit)) for size in sizes)
                room[resource] = f"{used + self._pick((spare // 2, spare))}{unit}"
            room["pods"] = str(max(1, len(specs)) if self._chance(0.15) else 110)

    def _running_pod(self, i):
        """It must pass every check where it is, as the comparison takes its pin away."""
        pod = super()._running_pod(i)
        pod["spec"].pop("affinity", None)
        pod["spec"]["tolerations"] = [{"operator": "Exists"}]
        if i:
            pod["spec"]["containers"][0].pop("ports", None)
        return pod

    def _resources(self, scale):
        cpu, memory = 250 * self._between(1, scale), 512 * self._between(1, scale)
        return {"requests": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"}}

    def _pod(self, name, scale):
        pod = super()._pod(name, scale)
        container = pod["spec"]["containers"][0] | {"resources": self._resources(5)}
        return pod | {"spec": {"containers": [container], **with_priority(self._pick(PRIORITIES))}}
