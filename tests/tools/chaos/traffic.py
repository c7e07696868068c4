"""A small fleet, and a seeded stream of requests that keeps it full."""

from collections import deque
from itertools import count

GIB = 1 << 30
HEARTBEAT_TIMEOUT_S = 5
WORKLOADS_OF_A_KIND = 16
KINDS = (
    "plain",
    "ssd",
    "gpu",
    "zonal",
    "wide",
    "db",
    "apart",
    "together",
    "tied",
    "anchor",
    "follower",
    "voter",
)


def _heartbeat(name, number):
    capacity = {"cpu": 8, "memory": 16 * GIB, "gpu": 2 * (number % 4 == 0)}
    labels = {"zone": "abc"[number % 3], "disk": "ssd" if number % 2 else "hdd"}
    return {"type": "node.heartbeat", "node": name, "capacity": capacity, "labels": labels}


HEALTHY = [f"node-{number}" for number in range(36)]
FLAKY = [f"flaky-{number}" for number in range(3)]  # by turns they say that they are not ready
DEAD = ["dead-0"]  # it reports once
NODES = {name: _heartbeat(name, number) for number, name in enumerate(HEALTHY + FLAKY + DEAD)}


def heartbeats(beat):
    unready = FLAKY[beat // 10 % len(FLAKY)]
    for name in HEALTHY + FLAKY:
        yield NODES[name] | {"ready": name != unready, "metrics": {"beat": beat}}


def set_up_commands():
    policy = {"heartbeat_timeout_s": HEARTBEAT_TIMEOUT_S, "replace_after_s": 1}
    policy["strategy"] = "pack"  # so that most placements take a node's last room
    yield {"type": "policy.set", "id": "policy", "policy": policy}
    for kind, size in ("apart", 4), ("together", 2):
        for first in range(0, WORKLOADS_OF_A_KIND, size):
            yield _rule(f"{kind}-{first}", kind, kind, range(first, first + size))
    yield _rule("tied", "node", "tied", range(WORKLOADS_OF_A_KIND)) | {
        "nodes": HEALTHY[-12:],
        "strict": True,
    }


def _rule(name, kind, prefix, numbers):
    workloads = [f"{prefix}-{number}" for number in numbers]
    return {"type": "rule.put", "id": name, "name": name, "kind": kind, "workloads": workloads}


def requests(random):
    """Pairs of a topic and an event, without end."""
    recent = deque(maxlen=2000)
    for number in count():
        if recent and random.random() < 0.05:
            yield random.choice(recent)
            continue
        topic, event = _request(random)
        recent.append((topic, event | {"id": f"r{number}"}))
        yield recent[-1]


def _request(random):
    kind, draw = random.choice(KINDS), random.random()
    name = f"{kind}-{random.randrange(WORKLOADS_OF_A_KIND)}"
    if draw < 0.04:
        return "control", _command(random, name)
    if draw < 0.045:
        return "requests", {"type": "workload.place", "workload": name, "replicas": -1}
    if draw < 0.4:
        return "requests", {"type": "workload.release", "workload": name}
    return "requests", _place(random, kind, name)


def _command(random, workload):
    kind = random.choice(["cordon", "drain", "drain", "rebalance", *["uncordon"] * 5])
    if kind == "rebalance":
        return {"type": "workload.rebalance", "workload": workload}
    return {"type": f"node.{kind}", "node": random.choice(HEALTHY[:9])}


def _place(random, kind, name):
    event = {
        "type": "workload.place",
        "workload": name,
        "replicas": 1,
        "needs": {"cpu": random.randint(1, 3), "memory": random.randint(1, 5) * GIB},
        "labels": {"app": kind},
        "on_node_loss": random.choice(["keep", "replace"]),
        "explain": 0,
    }
    if random.random() < 0.1:
        event |= {"wait_s": random.choice([0.5, 2]), "priority": random.randrange(3)}
    if random.random() < 0.4:
        event["handover"] = True
    family = str(int(name.rpartition("-")[2]) // 4)
    match kind:
        case "plain":
            event["replicas"] = random.randint(1, 3)
        case "ssd":
            event["selector"] = {"disk": "ssd"}
        case "gpu":
            event["needs"]["gpu"] = 1
        case "zonal":
            event |= {"replicas": 3, "spread": [{"topology": "zone", "max_skew": 1}]}
        case "wide":
            event |= {"replicas": random.randint(2, 3), "spread": [{"topology": "node", "max": 1}]}
        case "db":
            match = [{"key": "app", "values": ["db", "gpu"]}]
            event["affinity"] = [{"kind": "workload-anti", "required": True, "match": match}]
        case "anchor":
            event["labels"]["family"] = family
        case "follower":
            match = [{"key": "family", "values": [family]}]
            entry = {"kind": "workload", "required": True, "match": match}
            event["affinity"] = [entry | {"topology": random.choice(["node", "zone"])}]
        case "voter":
            event["labels"]["quorum"] = family
            event["spread"] = [{"topology": "zone", "max": 1, "selector": event["labels"]}]
    return event


def reports(random, decision):
    """What agents say of the handovers that a decision starts. One in four fails."""
    moved = {move["replica"] for move in decision.get("moves", ())}
    for placed in decision.get("placements", ()):
        if "from" in placed and placed["replica"] in moved:
            yield {
                "type": "replica.status",
                "node": placed["node"],
                "workload": decision["workload"],
                "replica": placed["replica"],
                "generation": decision["generation"],
                "state": random.choice(["started", "started", "started", "failed"]),
            }
