"""Read-only questions, and whether what they predict then happens."""

import pytest

from tests.engine.lifecycle import fleet, join, moves
from tests.support.scenario import Sim

GI = 1 << 30
QUESTIONS = {
    "query.nodes": {},
    "query.workloads": {},
    "query.domains": {},
    "query.simulate": {"count": 9, "needs": {"cpu": 1}},
    "query.fail": {"selector": {"zone": "a"}},
    "query.risks": {},
    "query.rules": {"rules": [{"name": "r", "kind": "apart", "workloads": ["x"]}]},
}


def busy_fleet():
    sim = fleet("a1", "a2", "b1", "c1")
    replace = {"on_node_loss": "replace"}
    sim.place("web", replicas=4, needs={"cpu": 1, "memory": "1Gi"}, **replace)
    sim.place("db", needs={"cpu": 3, "memory": "8Gi"}, target="a1", **replace)
    sim.place("cache", needs={"cpu": 3, "memory": "4Gi"}, target="a2", **replace)
    sim.place("logs", replicas="all")
    return sim


@pytest.mark.parametrize("kind", QUESTIONS)
def test_a_question_has_no_seq_and_changes_nothing(kind):
    asked, unasked = busy_fleet(), busy_fleet()
    last_seq = asked.outputs[-1]["seq"]
    [answer] = asked.send(kind, id="q", **QUESTIONS[kind])
    assert (answer["type"], answer["request"], answer["as_of"]) == ("answer", "q", last_seq)
    assert "seq" not in answer
    drain = {"id": "q", "node": "a1"}
    assert asked.send("node.drain", **drain) == unasked.send("node.drain", **drain)


def test_domains_sum_what_was_reported():
    sim = Sim()
    labels = {"provider": "aws", "region": "eu", "zone": "a"}
    sim.beat("n1", labels=labels, capacity={"cpu": 1.5, "memory": "2Gi"}, disk_free="3Gi")
    sim.beat("n2", labels=labels, capacity={"cpu": 2}, ready=False)
    sim.beat("n3", labels=labels | {"region": "us"})
    sim.beat("n4", labels={"disk": "ssd"})
    sim.place("web", replicas=2, target="n1")
    sim.send("node.cordon", node="n1")
    answer = sim.ask("query.domains")
    assert answer["zones"][0] == {
        "name": "eu/a",
        "node_ids": ["n1", "n2"],
        "nodes": 2,
        "online_nodes": 1,
        "schedulable_nodes": 1,
        "replicas": 2,
        "cpu": 3.5,
        "memory": 2 * GI,
        "disk_free": 3 * GI,
        "gpu": 0,
        "gpu_free": 0,
        "gpu_stranded": 0,
        "unverified_nodes": 1,
    }
    names = [[each["name"] for each in answer[kind]] for kind in ("providers", "regions", "zones")]
    assert names == [["aws"], ["eu", "us"], ["eu/a", "us/a"]]
    assert (answer["unlabeled_nodes"], answer["total_nodes"]) == (1, 4)


def test_a_simulation_predicts_the_requests_that_follow():
    sim, request = busy_fleet(), {"replicas": 2, "needs": {"cpu": 1}}
    answer = sim.ask("query.simulate", count=4, **request)
    assert (answer["unplaced"], answer["zones"]) == (1, {"b": 3, "c": 3})
    for number, predicted in enumerate(answer["placed"]):
        decision = sim.place(f"w{number}", **request)
        assert decision["placements"] == predicted.get("placements", [])
    assert "cpu" in answer["placed"][3]["unplaced"]


def test_a_simulation_adds_to_a_workload_of_the_same_name():
    answer = busy_fleet().ask("query.simulate", workload="db", needs={"cpu": 3}, nodes=["a1"])
    assert answer["unplaced"] == 1


def test_query_fail_predicts_the_loss_in_the_order_of_a_drain():
    sim = busy_fleet()
    answer = sim.ask("query.fail", selector={"zone": "a"})
    assert [(each["workload"], each["from"], each.get("node")) for each in answer["placed"]] == [
        ("db", "a1", "b1"),
        ("cache", "a2", "c1"),
        ("web", "a1", None),
        ("web", "a2", None),
    ]
    assert (answer["unplaced"], answer["zones"]) == (2, {"b": 1, "c": 1})
    assert "cpu" in answer["placed"][2]["unplaced"]
    for node in ("a1", "a2"):
        sim.beat(node, ready=False)
    assert moves(sim.at(120)) == [
        ("node_loss", "db", 0, "a1", "b1"),
        ("node_loss", "cache", 0, "a2", "c1"),
    ]


def test_query_fail_tries_keep_workloads_and_ignores_the_pause_and_the_brake():
    sim = fleet("a1", "a2", "a3", "b1", pause_moves=True)
    sim.place("keep", target="a1")
    sim.place("rooted", target="a1", movable=False)
    answer = sim.ask("query.fail", pattern="a*")
    keep, rooted = answer["placed"]
    assert (keep["node"], rooted["unplaced"]) == ("b1", "it is not movable")
    assert answer["mass_outage"] is True


def test_workloads_can_be_asked_for_by_node_or_name():
    sim = busy_fleet()

    def names(**fields):
        return [each["workload"] for each in sim.ask("query.workloads", **fields)["workloads"]]

    assert names() == ["cache", "db", "logs", "web"]
    assert names(node="a1") == ["db", "logs", "web"]
    assert names(node="a1", workload="db") == ["db"]
    assert names(node="a1", workload="cache") == names(node="z9") == names(workload="x") == []


def test_a_selection_lists_closed_nodes_too():
    sim = busy_fleet()
    sim.send("node.cordon", node="a1")
    sim.beat("a2", ready=False)
    found = sim.ask("query.nodes", selector={"zone": "a"})["nodes"]
    assert [(n["node"], n["online"], n["cordoned"], n["load"]) for n in found] == [
        ("a1", True, True, 3),
        ("a2", False, False, 3),
    ]


def test_risks_are_sorted_and_current_in_a_replay():
    sim = busy_fleet()

    def keys():
        return [risk["key"] for risk in sim.ask("query.risks")["risks"]]

    assert keys() == ["zone_loss_unsurvivable/a"]
    join(sim, "d1", cpu=64)
    sim.beat("b1", ready=False)
    assert keys() == [
        "node_offline/b1",
        "replicas_missing/logs",
        "replicas_missing/web",
        "zone_offline/b",
    ]
