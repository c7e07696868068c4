"""What a release is told before its state is saved.

The nodes of each corner of the cell have its name as their `use` label, and its workloads select
that, so a test of one corner leaves the others alone. Add corners for what a later release stores,
and leave the old ones as they are: the tests know them by name.
"""

YEARS_S = 10**9
SLOT = {"slot": 1}
TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

POLICY = {
    "cpu_overcommit_percent": 200,
    "memory_overcommit_percent": 150,
    "min_free_disk_percent": 20,
    "reject_unknown": True,
    "strategy": "pack",
    "region_spread_weight": 2,
    "provider_spread_weight": 3,
    "heartbeat_timeout_s": 86_400.5,
    "replace_after_s": 43_200,
    "pause_moves": True,
}


def beat(name, **fields):
    return {"type": "node.heartbeat", "node": name, **fields}


def node(name, capacity=None, labels=None, **fields):
    labels = {"use": name.partition("-")[0]} | (labels or {})
    capacity = {"cpu": 4, "memory": "8Gi", "disk": "100Gi"} | (capacity or {})
    return beat(name, labels=labels, capacity=capacity, **fields)


def place(name, use, **fields):
    request = {"type": "workload.place", "id": name, "workload": name}
    return request | {"selector": {"use": use}, "needs": {"cpu": 1}} | fields


def command(kind, /, **fields):
    subject = fields.get("node") or fields.get("name") or fields.get("workload") or "cell"
    return {"type": kind, "id": f"{kind}-{subject}", **fields}


def status(workload, on, state):
    report = {"type": "replica.status", "workload": workload, "replica": 0}
    return report | {"node": on, "state": state}


def _shop():
    """Every field of a node and of a request that needs no corner of its own."""
    for number, zone in enumerate("aabc", 1):
        yield node(
            f"shop-{number}",
            {"cpu": "6500m", "example.com/licence": 2},
            {"zone": zone, "region": "east", "provider": "metal", "rack": number},
            facts={"cpu": {"arch": "x86"}, "networks": ["flat", "bond"], "site": "Zürich"},
            metrics={"load1": number / 4},
            disk_free="90Gi",
        )
    yield place(
        "db",
        "shop",
        needs={"cpu": "1500m", "memory": "1Gi", "disk": "10Gi", "example.com/licence": 1},
        labels={"app": "db", "team": "bücher"},
        data={"image": "db:1", "ports": [5432], "ratio": 0.5, "note": None},
        target="shop-1",
        movable=False,
        if_generation=0,
    )
    on_x86 = [{"field": "facts.cpu.arch", "values": ["x86"]}, {"key": "rack", "op": "Exists"}]
    yield place(
        "web",
        "shop",
        labels={"app": "web"},
        replicas=3,
        min_replicas=2,
        pattern="shop-*",
        regex=r"shop-\d",
        nodes=["shop-1", "shop-2", "shop-3", "shop-4"],
        exclude=["shop-2"],
        prefer="shop-3",
        affinity=[
            {"kind": "node", "required": True, "match": on_x86},
            {"kind": "workload", "weight": 7, "topology": "zone", "match": [_app("db")]},
            {"kind": "workload-anti", "required": True, "match": [_app("web")]},
        ],
        spread=[
            {"topology": "zone", "max_skew": 1, "selector": {"app": "web"}},
            {"topology": "rack", "max": 1},
        ],
        on_node_loss="replace",
        handover=True,
        priority=3,
        explain=2,
    )
    yield place("pinned-together", "shop", replicas=2, pin="shop-2")
    yield place("pinned-apart", "shop", replicas=2, pin=["shop-3", "shop-4"])
    yield place("parked", "shop", replicas=0)
    yield beat("shop-1", running=["db/0", "web/0"], disk_free="80Gi")


def _app(name):
    return {"key": "app", "op": "In", "values": [name]}


def _requests_of_every_outcome():
    yield node("past-1")
    yield place("gone", "past")
    yield command("workload.release", workload="gone")
    yield place("too-large", "past", needs={"cpu": 99})
    yield place("withdrawn", "past", needs={"cpu": 99}, wait_s=YEARS_S)
    yield command("workload.release", workload="withdrawn")
    yield command("node.cordon", node="unknown")
    yield place("impatient", "past", needs={"cpu": 99}, wait_s=3600)


def _pools_rules_and_profiles():
    yield from (node("tenant-1"), node("tenant-2"))
    yield command(
        "pool.put",
        name="acme",
        nodes=["tenant-2"],
        labels={"class": "private"},
        policy={"cpu_overcommit_percent": 50, "strategy": "spread"},
        only_for={"tenant": ["acme"]},
        confine=True,
    )
    yield from (node(f"ruled-{number}") for number in (1, 2, 3))
    liking = {"ruled-2": 1, "ruled-3": 5}
    yield command("rule.put", name="home", kind="node", workloads=["a"], nodes=liking, strict=True)
    yield command("rule.put", name="friends", kind="together", workloads=["b", "c"])
    yield command("rule.put", name="rivals", kind="apart", workloads=["c", "d"])
    yield from (place("a", "ruled"), place("c", "ruled", prefer="ruled-2"))
    yield from (node(f"weighed-{n}", metrics={"load1": load}) for n, load in ((1, 9), (2, 0.5)))
    weigher = {"name": "metric", "args": {"name": "load1"}, "multiplier": -16}
    yield command("profile.put", name="quiet", weighers=[weigher])
    yield place("calm", "weighed", profile="quiet", target="weighed-1")


def _whole_nodes_and_cards():
    yield node("gpu-1", {"gpu": 4})
    yield place("trainer", "gpu", needs={"gpu": 3})
    yield node("whole-1")
    yield place("hermit", "whole", needs={"cpu": 4}, exact=True)
    yield from (node("each-1"), node("each-2"))
    yield place("agent", "each", replicas="all", per_node=2)


def _nodes_in_trouble():
    yield beat("bare-1")
    yield from (node("closed-1"), command("node.cordon", node="closed-1"))
    yield from (node("down-1"), place("stranded", "down"), beat("down-1", ready=False))
    yield from (node("back-1"), beat("back-1", ready=False), beat("back-1"))
    yield from (node("stuck-1"), place("rock", "stuck", movable=False))
    yield command("node.drain", node="stuck-1")


def _handovers():
    # The old end keeps the needs that it had.
    yield from (node("update-1", {"gpu": 1}), node("update-2", {"gpu": 2}))
    yield place("grown", "update", needs={"gpu": 1}, handover=True, target="update-1")
    yield place("grown", "update", id="grown-2", needs={"gpu": 2}, handover=True)
    yield from (node("drain-1"), place("drained", "drain", handover=True), node("drain-2"))
    yield command("node.drain", node="drain-1")
    yield from (node("paused-1"), place("held", "paused", replicas=3, handover=True))
    yield node("paused-2")


def _failures():
    yield from (node("flaky-1"), node("flaky-2"), place("flaky", "flaky", prefer="flaky-1"))
    yield status("flaky", "flaky-1", "failed")
    yield from (node("broken-1"), place("broken", "broken"))
    for number in (1, 2, 3):
        yield node(f"broken-{number + 1}")
        yield status("broken", f"broken-{number}", "failed")
    yield from (node("fixed-1"), place("fixed", "fixed", movable=False), node("fixed-2"))
    yield status("fixed", "fixed-1", "failed")


def _waits():
    yield from (node("queue-1", SLOT), place("holder", "queue", needs=SLOT))
    yield place("meek", "queue", needs=SLOT, wait_s=YEARS_S)
    yield place("urgent", "queue", needs=SLOT, wait_s=YEARS_S, priority=5, data={"job": 7})
    yield from (node("scale-1", SLOT), place("scaled", "scale", needs=SLOT))
    yield place("scaled", "scale", id="scaled-2", needs=SLOT, replicas=2, wait_s=YEARS_S)
    yield from (
        node("short-1", SLOT),
        place("short", "short", needs=SLOT, replicas=2, min_replicas=1),
    )


def until_silence():
    return [command("policy.set", id="hasty", policy={"heartbeat_timeout_s": 1}), node("silent-1")]


def middle():
    return [
        command("policy.set", policy=POLICY | {"pause_moves": False}),
        *_shop(),
        *_requests_of_every_outcome(),
        *_pools_rules_and_profiles(),
        *_whole_nodes_and_cards(),
        *_nodes_in_trouble(),
        *_handovers(),
        *_failures(),
        *_waits(),
        command("policy.set", id="pause", policy={"pause_moves": True}),
        command("node.drain", node="paused-1", max_moves=1),
    ]


def unpublished():
    return [place("unannounced", "past")]


_RUNS_THE_DB = {"required": True, "match": [{"field": "running", "values": ["db/0"]}]}
QUESTIONS = [
    {"type": "query.nodes"},
    {"type": "query.nodes", "affinity": [_RUNS_THE_DB]},
    {"type": "query.workloads"},
    {"type": "query.rules"},
    {"type": "query.risks"},
]
