"""The benchmark's fleet and requests: three sizes of node in nine zones, and twenty of replica."""

from collections.abc import Callable
from typing import NamedTuple

from placerd.model.values import Json, encoded
from placerd_consumers import Record

ZONES = 9
SIZES = 20
_MI, _GI = 1 << 20, 1 << 30


def cores_of(node: int) -> int:
    return 32 * (1 + node % 3)


def memory_of(node: int) -> int:
    return 4 * cores_of(node) * _GI


def heartbeat(node: int, **fields: object) -> Record:
    event = {"type": "node.heartbeat", "node": f"n{node}", **fields}
    return Record("heartbeats", b"n%d" % node, encoded(event))


def registration(node: int, **more_labels: str) -> Record:
    labels = {"hostname": f"n{node}", "zone": f"z{node % ZONES}", **more_labels}
    capacity = {"cpu": cores_of(node), "memory": memory_of(node), "disk": "2Ti"}
    return heartbeat(node, labels=labels, capacity=capacity)


def reading(node: int, beat: int) -> Record:
    """A heartbeat whose measurements differ from the node's last."""
    return heartbeat(node, disk_free=1500 * _GI + beat % 977 * _MI, metrics={"load1": beat / 1000})


def started(node: str, workload: str, replica: int = 0) -> Record:
    event = {"type": "replica.status", "node": node, "workload": workload, "replica": replica}
    return Record("heartbeats", node.encode(), encoded(event | {"state": "started"}))


class Job(NamedTuple):
    """One request for one replica."""

    number: int
    millicores: int
    memory: int
    group: str
    apart_by: str | None = None  # "zone" or "node"
    is_replaced: bool = False
    priority: int = 0
    preempts: bool = False
    team: str | None = None
    waits: bool = False

    def place(self, **fields: object) -> Record:
        event: Json = {
            "type": "workload.place",
            "id": f"place-{self.number}",
            "workload": f"p{self.number}",
            "needs": {"cpu": f"{self.millicores}m", "memory": f"{self.memory // _MI}Mi"},
            "labels": {"group": self.group},
        }
        if self.apart_by == "zone":
            event["spread"] = [{"topology": "zone", "max_skew": 1, "selector": event["labels"]}]
        elif self.apart_by == "node":
            match = [{"key": "group", "op": "In", "values": [self.group]}]
            event["affinity"] = [{"kind": "workload-anti", "required": True, "match": match}]
        if self.is_replaced:
            event["on_node_loss"] = "replace"
        if self.team:
            event["labels"] = event["labels"] | {"team": self.team}
        wishes = {"priority": self.priority, "preempt": self.preempts, "wait_s": 3600 * self.waits}
        return _request(event | {name: wish for name, wish in wishes.items() if wish} | fields)

    def release(self) -> Record:
        number = self.number
        return _request(
            {"type": "workload.release", "id": f"end-{number}", "workload": f"p{number}"}
        )


def _request(event: Json) -> Record:
    return Record("requests", event["workload"].encode(), encoded(event))


Mix = Callable[[int], Job]
"""The job with each number."""


def plain(number: int) -> Job:
    size = number % SIZES
    return Job(number, 100 * (1 + size), 256 * (1 + 7 * size % SIZES) * _MI, f"g{number}")


def spread(number: int) -> Job:
    return plain(number)._replace(group=f"spread-{number // 6}", apart_by="zone")


def anti(number: int) -> Job:
    return plain(number)._replace(group=f"anti-{number // 3}", apart_by="node")


def replaced(number: int) -> Job:
    return plain(number)._replace(is_replaced=True)


def all_different(number: int) -> Job:
    """The two moduli are prime, so no pair of amounts comes twice in nine million jobs."""
    memory = (256 + number * 1499 % 4861) * _MI
    return plain(number)._replace(millicores=100 + number * 701 % 1901, memory=memory)


def too_large(number: int) -> Job:
    """Larger than any gap that `plain` leaves in a full fleet."""
    job = plain(number)
    return job._replace(millicores=job.millicores + 2500)


def jobs_to_fill(nodes: int) -> int:
    """How many `plain` jobs have as many cores as the fleet."""
    mean_millicores = sum(plain(number).millicores for number in range(SIZES)) // SIZES
    return sum(map(cores_of, range(nodes))) * 1000 // mean_millicores
