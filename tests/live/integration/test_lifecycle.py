"""Failing zones, downtime, waits, risks and questions, on real servers."""

import json
import threading
import time
from contextlib import contextmanager

from tests.engine.lifecycle import moves, transitions
from tests.support import heartbeat, place, wait_until
from tests.support.scenario import nodes_of

TIMEOUT_S = 3


def beat(node, cpu=4):
    return heartbeat(node, cpu, zone=node[0])


def set_policy(cell, **policy):
    ack = cell.decide({"type": "policy.set", "id": "policy", "policy": policy}, "control")
    assert ack["outcome"] == "applied"


@contextmanager
def reporting(cell, partitions):
    """Keep sending a heartbeat for each node in `partitions`, which the caller may change."""
    done = threading.Event()

    def report():
        while not done.wait(0.2):
            for node, partition in partitions.copy().items():
                cell.send("heartbeats", beat(node), partition=partition)

    thread = threading.Thread(target=report)
    thread.start()
    try:
        yield partitions
    finally:
        done.set()
        thread.join()


def states(cell):
    """What a consumer of the risks topic believes."""
    return {risk["key"]: risk["state"] for risk in cell.outputs("risks")}


def wait_for_risks(cell, state, *keys):
    wanted = dict.fromkeys(keys, state)
    wait_until(lambda: wanted.items() <= states(cell).items(), f"{keys} to be {state}")


def history(cell, key):
    return [risk["state"] for risk in cell.outputs("risks") if risk["key"] == key]


def test_a_silent_zone_raises_its_risks_and_loses_its_replace_workloads_then_recovers(cell):
    daemon, nodes = cell.start_leader(), ["a1", "a2", "b1", "c1"]
    cell.register(daemon, *map(beat, nodes))
    keys = ["zone_offline/a", "node_offline/a1", "node_offline/a2", "replicas_missing/db"]
    with reporting(cell, dict.fromkeys(nodes, 0)) as alive:
        cell.decide(place("web", prefer="a1", on_node_loss="replace"))
        cell.decide(place("db", prefer="a2"))
        set_policy(cell, heartbeat_timeout_s=TIMEOUT_S, replace_after_s=1)
        del alive["a1"], alive["a2"]
        wait_for_risks(cell, "firing", *keys)
        wait_until(lambda: moves(cell.outputs("decisions")), "a replacement")
        alive |= {"a1": 0, "a2": 0}
        wait_for_risks(cell, "resolved", *keys, "replicas_missing/web")

    [move] = moves(cell.outputs("decisions"))
    assert move == ("node_loss", "web", 0, "a1", "b1")
    assert set(states(cell)) == {*keys, "replicas_missing/web"}
    for key in states(cell):
        assert history(cell, key) == ["firing", "resolved"]


def test_downtime_takes_no_node_offline_and_a_node_alone_on_an_idle_partition_expires(cell):
    first = cell.start_leader(partitions=2)
    with reporting(cell, {"a1": 0, "a2": 0, "a3": 1}) as alive:
        wait_until(lambda: len(first.ask("query.nodes")["nodes"]) == 3, "the nodes to register")
        cell.decide(place("web", prefer="a1", on_node_loss="replace"))
        set_policy(cell, heartbeat_timeout_s=TIMEOUT_S, replace_after_s=0)
        assert first.terminate() == 0
        time.sleep(3 * TIMEOUT_S)  # the outage itself
        second = cell.start_leader()
        assert [node["online"] for node in second.ask("query.nodes")["nodes"]] == [True] * 3

        # Its expiry also shows that the others have outlasted a whole timeout of listening.
        del alive["a3"]
        wait_for_risks(cell, "firing", "node_offline/a3")
        assert [node["online"] for node in second.ask("query.nodes")["nodes"]] == [
            True,
            True,
            False,
        ]
    assert transitions(cell.outputs("risks")) == [("node_offline/a3", "firing", "warn")]
    assert moves(cell.outputs("decisions")) == []


def test_waits_and_risks_outlive_a_restart_and_a_takeover(cell):
    first = cell.start_leader()
    set_policy(cell, heartbeat_timeout_s=0)
    full_disk = {"capacity": {"disk": "100Gi"}, "disk_free": "1Gi"}
    cell.register(first, beat("a1"), beat("a2") | {"ready": False}, beat("a3") | full_disk)
    cell.decide(place("hog", cpu=4, replicas=2, min_replicas=1))
    for name, priority in (("old", 0), ("new", 0), ("urgent", 1)):
        assert cell.decide(place(name, wait_s=3600, priority=priority))["outcome"] == "waiting"
    keys = ["node_offline/a2", "node_overdrawn/a3", "replicas_missing/hog"]
    wait_for_risks(cell, "firing", *keys)
    firing = first.ask("query.risks")["risks"]

    assert first.terminate() == 0
    second = cell.start_leader(lease_s=2)
    assert second.ask("query.risks")["risks"] == firing
    third = cell.start().wait_for_role("standby")
    second.kill()
    assert third.wait_for_role("leader").ask("query.risks")["risks"] == firing

    cell.send("heartbeats", beat("a2"))
    wait_for_risks(cell, "resolved", "node_offline/a2")
    assert [history(cell, key) for key in keys] == [["firing", "resolved"], ["firing"], ["firing"]]
    ends = cell.wait_for_outputs("decisions", 8)[5:]
    assert [(end["cause"], end["request"], nodes_of(end)) for end in ends] == [
        ("wait", name, ["a2"]) for name in ("urgent", "old", "new")
    ]


def test_the_survey_warns_of_a_zone_whose_loss_would_strand_replicas(cell):
    first, key = cell.start_leader(), "zone_loss_unsurvivable/a"
    set_policy(cell, heartbeat_timeout_s=0)
    cell.register(first, beat("a1"))
    cell.decide(place("db", cpu=3))
    cell.send("heartbeats", beat("b1", cpu=2))
    wait_for_risks(cell, "firing", key)
    assert "db" in cell.outputs("risks")[0]["message"]

    # A new term surveys at once, whereas this one would first pause.
    assert first.terminate() == 0
    cell.send("heartbeats", beat("b1", cpu=3))
    cell.start_leader()
    wait_for_risks(cell, "resolved", key)
    assert history(cell, key) == ["firing", "resolved"]


def test_every_question_is_answered_over_http(cell):
    daemon = cell.start_leader()
    set_policy(cell, heartbeat_timeout_s=0)
    cell.register(daemon, beat("a1"), beat("b1"), beat("b2") | {"ready": False})
    web = cell.decide(place("web", prefer="a1"))
    wait_for_risks(cell, "firing", "node_offline/b2")

    def each(field, entries):
        return [entry[field] for entry in entries]

    assert each("node", daemon.ask("query.nodes", pattern="b*")["nodes"]) == ["b1", "b2"]
    assert each("online_nodes", daemon.ask("query.domains")["zones"]) == [1, 1]
    assert each("key", daemon.ask("query.risks")["risks"]) == ["node_offline/b2"]
    simulated = daemon.ask("query.simulate", id="q", count=4, needs={"cpu": 2})
    assert (simulated["request"], simulated["unplaced"]) == ("q", 1)
    assert simulated["zones"] == {"a": 1, "b": 2}
    assert each("node", daemon.ask("query.fail", selector={"zone": "a"})["placed"]) == ["b1"]
    rules = [{"name": "r", "kind": "apart", "workloads": ["web"]}]
    assert each("code", daemon.ask("query.rules", rules=rules)["conflicts"]) == [
        "too_few_workloads"
    ]
    listed = daemon.ask("query.workloads", node="a1")
    starting = [placement | {"state": "starting"} for placement in web["placements"]]
    assert each("placements", listed["workloads"]) == [starting]
    assert listed["as_of"] == 3  # the ack, the risk and the decision

    status, body = daemon.request("/v1/query", json.dumps(place("sneak")).encode())
    assert (status, json.loads(body)["field"]) == (400, "type")
