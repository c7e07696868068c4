"""Each takes a size, and gives the events that set the scene and those that are measured."""

from itertools import count

import orjson

from tests.support.scenario import Sim

SCENARIOS = {}
APART = [{"kind": "workload-anti", "required": True, "match": [{"key": "app", "values": ["x"]}]}]
RIVAL = {"labels": {"app": "x"}, "affinity": APART}
BY_ZONE = {"spread": [{"topology": "zone"}]}
AGENT = {"replicas": "all", "changes_only": True}
_ids = count()


def scenario(usual, is_flat=False):
    """A flat one should cost the same at any size, and the others in proportion."""

    def register(make):
        SCENARIOS[make.__name__] = make, usual, is_flat
        return make

    return register


def event(kind, /, **fields):
    return {"type": kind, "id": f"e{next(_ids)}"} | fields


def place(name, **fields):
    return event("workload.place", workload=name, needs={"cpu": 1, "memory": "1Gi"}) | fields


def name(number):
    return f"ip-10-0-{number // 256}-{number % 256}.eu-central-1.compute.internal"


def nodes(stop, start=0, cpu=64, zones="abc"):
    return [
        {"type": "node.heartbeat", "node": name(n), "capacity": {"cpu": cpu, "memory": "16Ti"}}
        | {"labels": {"zone": zones[n % len(zones)], "rack": f"r{n // 20}"}}
        for n in range(start, stop)
    ]


def singles(how_many, **fields):
    return [place(f"run{number}", **fields) for number in range(how_many)]


def releases(how_many):
    return [event("workload.release", workload=f"run{number}") for number in range(how_many)]


def lose(numbers):
    down = [{"type": "node.heartbeat", "node": name(n), "ready": False} for n in numbers]
    return [*down, {"type": "clock", "time": 1}]


def _request(label, before=lambda size: [], **fields):
    def make(size):
        return nodes(size * 3 // 2) + before(size), [place("w", replicas=size, **fields)]

    make.__name__ = label
    scenario(700)(make)


def _apart_rule(size):
    rule = event("rule.put", name="r", kind="apart", workloads=["w", "other"])
    return [rule, place("other", replicas=size // 3)]


_request("request")
_request("request_apart", **RIVAL, **BY_ZONE)
_request("request_over_racks", spread=[{"topology": "rack"}])
_request("request_under_a_rule", _apart_rule)
_request("request_dry_run", dry_run=True)
_request("request_rejected", needs={"cpu": 60}, selector={"zone": "a"})
_request("request_rejected_apart", selector={"zone": "a"}, **RIVAL)
_request("update_needs", lambda size: [place("w", replicas=size)], needs={"cpu": 2})
_request(
    "update_needs_apart",
    lambda size: [place("w", replicas=size, **RIVAL, **BY_ZONE)],
    **RIVAL | BY_ZONE | {"needs": {"cpu": 2}},
)
_request("update_selector", lambda size: [place("w", replicas=size)], pattern="*[0-4].eu*")
_request("scale_up", lambda size: [place("w", replicas=size // 2, **BY_ZONE)], **BY_ZONE)


@scenario(700)
def scale_down(size):
    before = [*nodes(size), place("w", replicas=size, **BY_ZONE)]
    return before, [place("w", replicas=size // 2, **BY_ZONE)]


@scenario(700)
def release(size):
    return [*nodes(size), place("run0", replicas=size)], releases(1)


@scenario(700)
def pinned(size):
    return nodes(size), [place("w", replicas=size, pin=[*map(name, range(size))])]


@scenario(2000)
def agent_everywhere(size):
    return nodes(size), [place("agent", **AGENT)]


@scenario(2000)
def agent_updated(size):
    return [*nodes(size), place("agent", **AGENT)], [place("agent", needs={"cpu": 2}, **AGENT)]


@scenario(5000)
def nodes_join_an_agent(size):
    return [*nodes(size), place("agent", **AGENT)], nodes(size + 200, size)


@scenario(2000, is_flat=True)
def reports_of_an_agent(size):
    report = {"type": "replica.status", "workload": "agent", "state": "started"}
    in_order = sorted(map(name, range(size)))[:200]  # which is how equal nodes are taken
    reports = [report | {"node": node, "replica": number} for number, node in enumerate(in_order)]
    return [*nodes(size, zones="a"), place("agent", **AGENT)], reports


@scenario(1500, is_flat=True)
def releases_beside_an_agent(size):
    """At ten times the size it has outgrown its record."""
    first = min(size, 5000)
    before = [*nodes(first), place("agent", replicas="all"), *singles(300)]
    rack = event("pool.put", name="p", selector={"zone": "d"}, only_for={"team": ["t"]})
    before += [rack, *nodes(size, first, zones="d"), event("pool.delete", name="p")]
    return before, releases(300)


@scenario(100, is_flat=True)
def releases_beside_waiting_jobs(size):
    waiting = [place(f"job{n}", wait_s=9999, replicas=200 + n % 50) for n in range(size)]
    return nodes(100, cpu=8) + singles(700) + waiting, releases(50)


@scenario(200, is_flat=True)
def releases_beside_waiting_rivals(size):
    waiting = [place(f"wait{n}", wait_s=9999, **RIVAL) for n in range(size)]
    return nodes(200) + singles(200, **RIVAL) + waiting, releases(100)


@scenario(500)
def waits_expire(size):
    waiting = singles(size, wait_s=10, needs={"cpu": 100})
    return nodes(100) + waiting, [{"type": "clock", "time": 20}]


def _rebalance(label, level=False, **fields):
    def make(size):
        before = [*nodes(size, zones="a"), place("w", replicas=size, **fields)]
        command = event("workload.rebalance", workload="w", level=level)
        return before + nodes(2 * size, size, zones="bc"), [command]

    make.__name__ = label
    scenario(200)(make)


_rebalance("rebalance_skew", **BY_ZONE)
_rebalance("rebalance_skew_apart", **BY_ZONE, **RIVAL)
_rebalance("rebalance_level", level=True)


@scenario(200)
def rebalance_breaches(size):
    before = [*nodes(2 * size), place("w", replicas=size, **RIVAL)]
    keep_out = event("pool.put", name="p", selector={"zone": "a"}, only_for={"team": ["t"]})
    return [*before, keep_out], [event("workload.rebalance", workload="w")]


def _drain(label, **fields):
    def make(size):
        before = [*nodes(1, cpu=10_000), *singles(size), *nodes(500, 1)]
        return before, [event("node.drain", node=name(0), **fields)]

    make.__name__ = label
    scenario(200)(make)


_drain("drain")
_drain("drain_dry_run", dry_run=True)


def _patient():
    return event("policy.set", policy={"replace_after_s": 1, "heartbeat_timeout_s": 0})


@scenario(200)
def zone_lost(size):
    before = [_patient(), *nodes(size), *singles(5 * size, on_node_loss="replace")]
    return before, lose(range(0, size, 3))


@scenario(500)
def zone_lost_under_one_workload(size):
    before = [_patient(), *nodes(size), place("w", replicas=size, on_node_loss="replace")]
    down = lose(range(0, size, 3))
    return before + down[:-1], down[-1:]


@scenario(500)
def nodes_fall_silent(size):
    return nodes(size) + singles(size), [{"type": "clock", "time": 100}]


@scenario(2000, is_flat=True)
def node_commands(size):
    kinds = "node.cordon", "node.uncordon"
    return nodes(size), [event(kind, node=name(n)) for n in range(100) for kind in kinds]


@scenario(2000)
def nodes_removed(size):
    return nodes(size), [event("node.remove", node=name(n)) for n in range(50)]


@scenario(2000)
def policy(size):
    return nodes(size), [event("policy.set", policy={"cpu_overcommit_percent": 200})]


@scenario(100)
def rules_that_share_a_workload(size):
    pairs = [["db", f"b{n}"] for n in range(size)]
    put = [event("rule.put", name=pair[1], kind="apart", workloads=pair) for pair in pairs]
    return nodes(1000), put + [event("rule.delete", name=pair[1]) for pair in pairs]


@scenario(100)
def pools(size):
    put = [
        event(
            "pool.put", name=f"p{n}", selector={"rack": f"r{n % 100}"}, only_for={"team": [f"t{n}"]}
        )
        for n in range(size)
    ]
    return nodes(2000) + singles(2000), put + [event("pool.delete", name=e["name"]) for e in put]


@scenario(1000)
def profile(size):
    weighers = [{"name": "metric", "args": {"name": "load"}}]
    put = event("profile.put", name="p", weighers=weighers)
    return nodes(size), [
        put,
        place("w", replicas=size // 2, profile="p"),
        event("profile.delete", name="p"),
    ]


def running(size, **fields):
    """A workload that has started on a node each, and the reports that said so."""
    before = [*nodes(size), place("w", replicas=size, changes_only=True, **fields)]
    sim = Sim()
    [answer] = [outputs for each in before if (outputs := sim.feed(orjson.dumps(each)))][-1][:1]
    started = {"type": "replica.status", "workload": "w", "state": "started"}
    reports = [started | {"node": p["node"], "replica": p["replica"]} for p in answer["added"]]
    return before + reports, reports


@scenario(500)
def rollout_one_at_a_time(size):
    before, reports = running(size, max_unavailable=1, **BY_ZONE)
    return before, [event("workload.restart", workload="w"), *reports]


@scenario(500)
def rollout_paused_and_reverted(size):
    fields = {"max_unavailable": "50%", "rollout": {"canary": size // 4}}
    before, _ = running(size, **fields)
    return before, [
        place("w", replicas=size, changes_only=True, data=2, **fields),
        event("workload.promote", workload="w"),
        event("workload.scale", workload="w", replicas=size // 2),
        event("workload.move", workload="w", replica=0),
        event("workload.revert", workload="w"),
    ]


@scenario(200)
def drain_under_one_budget(size):
    """Each report lets one more of the workloads go, and all the others wait on."""
    fleet = nodes(size, zones="a")
    spare = [each | {"node": "spare"} for each in nodes(1, cpu=size, zones="b")]
    held = [place(f"run{n}", labels={"app": "x"}, target=name(n)) for n in range(size)]
    started = {"type": "replica.status", "replica": 0, "state": "started"}
    reports = [started | {"node": name(n), "workload": f"run{n}"} for n in range(size)]
    in_turn = sorted(reports, key=lambda report: report["node"])
    return [*fleet, *held, *reports, *spare], [
        event("budget.put", name="b", selector={"app": "x"}, max_unavailable=1),
        event("node.drain", selector={"zone": "a"}),
        *(report | {"node": "spare"} for report in in_turn),
        event("budget.delete", name="b"),
    ]


@scenario(500, is_flat=True)
def unmarking(size):
    unmark = [event("sync.unmark", object=f"workload/run{n}", set="s") for n in range(100)]
    return nodes(100) + singles(size, sync={"set": "s"}), unmark


@scenario(300)
def consolidating(size):
    return nodes(size) + singles(2 * size), [
        event("fleet.rebalance", goal="consolidate"),
        event("query.plan"),
        event("fleet.cancel"),
    ]


def _question(kind, fields=lambda size: {}):
    def make(size):
        rules = [
            event("rule.put", name=f"r{n}", kind="apart", workloads=[f"run{n}", f"b{n}"])
            for n in range(size // 10)
        ]
        return nodes(size) + singles(2 * size) + rules, [event(kind, **fields(size))]

    make.__name__ = kind.replace(".", "_")
    scenario(500)(make)


for _kind in "nodes", "workloads", "domains", "risks", "rules", "config", "marks":
    _question(f"query.{_kind}")
_question("query.history", lambda size: {"workload": "run0"})
_question("query.fail", lambda size: {"selector": {"zone": "a"}})
_question("query.simulate", lambda size: {"count": size, "needs": {"cpu": 1}})
_question("query.explain", lambda size: {"workload": "run0", "node": name(1)})
