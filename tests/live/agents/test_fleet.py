"""Nine agents in three zones run real programs, through changes, lost nodes and outages.

The tests are one story. `make test` leaves out the marked parts, and `make fleet` tells it all.
"""

import time
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest

from placerd.local import KafkaServer, RedisServer, Servers
from placerd.local.server import HOST, free_port
from tests.live.agents.nodes import Nodes, frozen
from tests.support import LiveCell, Proxy, wait_until
from tests.support.command import descendants
from tests.support.runs import disturbed, doubles

NAMES = [f"{zone}{number}" for zone in "abc" for number in (1, 2, 3)]
REMOTE = "c3"  # it reaches everything through proxies
HEARTBEAT_TIMEOUT_S = 3
REPLACE_AFTER_S = 8
OUTAGE_S = HEARTBEAT_TIMEOUT_S + REPLACE_AFTER_S + 1  # a silent node would be replaced by then

# The fenced ones ignore SIGTERM, so they run for as long as they are let.
DB = {"replicas": 9, "on_node_loss": "replace", "max_unavailable": 3}
WORKLOADS = {
    "db": DB | {"pin": NAMES, "data": {"ignores_sigterm": True}},
    "web": {"replicas": 3, "handover": True, "rollout": {"max_surge": 3}, "pin": NAMES[::3]},
    "disk": {"movable": False, "pin": "a2"},
    "cache": {"on_node_loss": "replace", "fence": False, "pin": REMOTE},
}


def kafka_with_a_proxy(folder):
    """A client goes where the broker tells it to, so the proxy needs a listener of its own."""
    port, proxy = free_port(), Proxy(behind := free_port())
    config = {
        "advertised.listeners": f"PLAINTEXT://{HOST}:{port},PROXIED://{HOST}:{proxy.port}",
        "listener.security.protocol.map": ",".join(
            f"{name}:PLAINTEXT" for name in ("PLAINTEXT", "PROXIED", "CONTROLLER")
        ),
    }
    return KafkaServer(folder, port=port, listeners={"PROXIED": behind}, config=config), proxy


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    with ExitStack() as stack:
        kafka, to_kafka = kafka_with_a_proxy(folder / "kafka")
        servers = Servers(*map(stack.enter_context, (kafka, RedisServer(folder / "redis"))))
        cell = stack.enter_context(LiveCell(servers, folder))
        delays = {"heartbeat_timeout_s": HEARTBEAT_TIMEOUT_S, "replace_after_s": REPLACE_AFTER_S}
        fleet = stack.enter_context(Nodes(cell, folder, daemons=2, flap_hold_s=0, **delays))
        to_daemons = [Proxy(int(each.address.rpartition(":")[2])) for each in cell.daemons]
        fleet.proxies = [*map(stack.enter_context, (to_kafka, *to_daemons))]
        through, *http = (f"{HOST}:{proxy.port}" for proxy in fleet.proxies)
        for name in NAMES:
            fleet.add(name, **{"kafka": through, "http": http} if name == REMOTE else {})
        fleet.wait_until_online()
        for workload, spec in WORKLOADS.items():
            fleet.place(workload, **spec)
        settle(fleet)
        yield fleet


@pytest.fixture(autouse=True)
def no_fenced_replica_ever_runs_twice(fleet):
    yield
    assert doubles(fleet.runs.all("db")) == []


def settle(fleet, without=(), ignoring=()):
    """Until just what is placed runs, and has been reported, and none of it on those nodes."""

    def is_settled():
        placed = []
        for workload in fleet.daemon.ask("query.workloads")["workloads"]:
            if workload["rollout"] or workload["missing"]:
                return False
            for each in workload["placements"]:
                if each.get("stopped") or workload["workload"] in ignoring:
                    continue
                if each["state"] != "started" or "from" in each or each["node"] in without:
                    return False
                name = f"{workload['workload']}/{each['replica']}"
                placed.append((name, each["node"], each["revision"]))
        live = [run for run in fleet.runs.live() if run.given["workload"] not in ignoring]
        return sorted(placed) == sorted((r.name, r.node, r.given["revision"]) for r in live)

    wait_until(is_settled, "the fleet to settle", 60 + 2 * OUTAGE_S)


@contextmanager
def cut_off(fleet):
    for proxy in fleet.proxies:
        proxy.flowing.clear()
    try:
        yield
    finally:
        for proxy in fleet.proxies:
            proxy.flowing.set()


@pytest.mark.parametrize("part", ["kafka", "redis", "daemons"])
def test_no_single_outage_stops_a_replica(fleet, part):
    pids = {
        "kafka": [fleet.cell.servers.kafka_server.pid],
        "redis": [fleet.cell.servers.redis_server.pid],
        "daemons": [daemon.process.pid for daemon in fleet.cell.daemons],
    }
    before = fleet.runs.live()
    with frozen(*pids[part]):
        time.sleep(OUTAGE_S)  # its length is the fault
    fleet.place(f"after-{part}", replicas=2, on_node_loss="replace")
    settle(fleet)
    fleet.send("workload.release", workload=f"after-{part}")
    settle(fleet)
    assert before and disturbed(before, fleet.runs.all()) == []


@pytest.mark.fleet
def test_a_version_is_shipped_within_its_budget(fleet):
    since = time.monotonic()
    fleet.place("db", **DB, data={"ignores_sigterm": True, "version": 2})
    fleet.place("web", **WORKLOADS["web"] | {"pin": None, "data": {"version": 2}})
    settle(fleet)
    for workload, count, least in (("db", 9, 6), ("web", 3, 3)):
        runs = fleet.runs.all(workload)
        assert [run.given["data"]["version"] for run in runs if run.is_live] == [2] * count
        for stop in (run.last_seen for run in runs if not run.is_live and run.last_seen > since):
            others = [r for r in runs if r.started < stop and (r.is_live or r.last_seen > stop)]
            assert len(others) >= least


def test_lost_nodes_stop_their_fenced_replicas_before_they_start_elsewhere(fleet):
    dead_node, dead_agent, frozen_agent = "b2", "a2", "b3"
    lost = {dead_node, dead_agent, frozen_agent, REMOTE}
    assert lost <= {run.node for run in fleet.runs.live("db")}
    fleet.send("workload.release", workload="web")  # it would be kept on a lost node
    settle(fleet)
    since, before = time.monotonic(), fleet.runs.live("db")
    kept = fleet.runs.live("disk")
    for process in [
        psutil.Process(fleet.agents[dead_node].pid),
        *descendants(fleet.agents[dead_node]),
    ]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    for node in (dead_node, dead_agent):
        fleet.agents[node].kill()
        fleet.agents[node].wait()
    with frozen(fleet.agents[frozen_agent].pid), cut_off(fleet):
        settle(fleet, without=lost, ignoring=["cache", "disk"])
        wait_until(lambda: len(fleet.runs.live("cache")) == 2, "a second copy of the cache")
    fleet.start(dead_node)
    fleet.start(dead_agent)
    fleet.wait_until_online()
    settle(fleet)

    stopped = disturbed(before, fleet.runs.all())
    assert {run.node for run in stopped} == lost
    assert {run.node for run in stopped if run.got_sigterm} >= lost - {dead_node}
    assert not [run for run in fleet.runs.all("db") if run.started > since and run.node in lost]
    assert [run.node for run in kept] == [dead_agent]
    assert disturbed(kept, fleet.runs.all()) == []
    # The checker can fail: it sees the one replica that was not fenced run twice.
    [(left, _)] = doubles(fleet.runs.all("cache"))
    assert left.node == REMOTE


@pytest.mark.fleet
def test_a_zone_is_patched(fleet):
    zone = set(NAMES[:3])
    fleet.place("web", **WORKLOADS["web"])
    fleet.place("db", **DB, data={"ignores_sigterm": True, "version": 2})  # no longer pinned
    settle(fleet)
    moving = {run.name for run in fleet.runs.live("db") if run.node in zone}
    fleet.send("node.drain", selector={"zone": "a"}, in_place=True)
    settle(fleet, without=zone)
    assert moving and moving <= {run.name for run in fleet.runs.live("db")}
    assert not [run for run in fleet.runs.live() if run.node in zone]
    fleet.send("node.uncordon", selector={"zone": "a"})
    fleet.wait_for("disk", node="a2", state="started", stopped=None)
    assert len(fleet.runs.all("disk")) == 2
