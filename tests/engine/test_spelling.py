"""Counts as people write them, pins with gaps, and causes that cannot be seen."""

import pytest

from placerd.model.stored import load_spec
from tests.support.scenario import Sim, nodes_of

COMPOSED, COMBINING = "Malm\u00f6", "Malmo\u0308"
RIVALS = [{"key": "app", "values": ["db"]}]


def fleet(*names, **labels):
    sim = Sim()
    for name in names:
        sim.beat(name, labels=labels, capacity={"cpu": 8, "memory": "8Gi"})
    return sim


@pytest.mark.parametrize("two", [2.0, "2", "2.0"])
def test_a_count_is_the_same_however_it_is_written(two):
    def request(count):
        spread = [{"topology": "node", "max": count}]
        return {"id": "r", "replicas": count, "priority": count, "spread": spread, "data": two}

    sim = fleet("a")
    assert nodes_of(sim.place("web", **request(two))) == ["a", "a"]
    assert sim.place("web", **request(2))["duplicate"]
    [web] = sim.ask("query.workloads", limit=two)["workloads"]
    assert (repr(web["spec"]["replicas"]), repr(web["data"])) == ("2", repr(two))


@pytest.mark.parametrize("count", [2.5, "1.000", "1,000", "1e3", "010", True, "", 1e300])
def test_what_is_not_plainly_a_count_is_invalid(count):
    assert fleet("a").place("web", replicas=count)["outcome"] == "invalid"


def test_a_null_in_a_pin_leaves_that_replica_free():
    def numbered(decision):
        return {each["replica"]: each["node"] for each in decision["placements"]}

    sim, pin = fleet("a", "b", "c"), ["c", None, "a"]
    assert numbered(sim.place("db", replicas=2, pin=pin)) == {0: "c", 2: "a"}
    assert numbered(sim.place("db", replicas=3, pin=pin)) == {0: "c", 1: "b", 2: "a"}
    assert sim.place("db", replicas=3, pin=pin)["moves"] == []
    [db] = sim.ask("query.workloads")["workloads"]
    assert load_spec(db["spec"]).pinned_nodes == tuple(pin)
    assert "too many" in sim.place("db", replicas=1, pin=pin)["error"]


@pytest.mark.parametrize(
    "fields",
    [
        {"selector": {"site": COMPOSED}},
        {"selector": {COMPOSED: "x"}},
        {"affinity": [{"match": [{"key": "site", "op": "NotIn", "values": [COMPOSED]}]}]},
        {"nodes": [COMPOSED]},
        {"exclude": [COMPOSED]},
        {"pin": COMPOSED},
    ],
    ids=str,
)
def test_accents_that_are_encoded_differently_are_named(fields):
    decision = fleet(COMBINING, site=COMBINING, **{COMBINING: "x"}).place("web", **fields)
    assert "encoded differently" in " ".join([decision["why"], *decision["warnings"]])


def test_accents_are_named_by_a_command_and_not_when_they_agree():
    sim = fleet(COMBINING, site=COMPOSED)
    assert "encoded differently" in sim.command("node.cordon", node=COMPOSED)["error"]
    assert sim.place("web", selector={"site": COMPOSED})["warnings"] == []


def test_an_anti_affinity_over_a_label_that_no_node_has_is_warned_of():
    sim = fleet("a", Rack="r1")
    apart = [{"kind": "workload-anti", "required": True, "topology": "rack", "match": RIVALS}]
    [warning] = sim.place("web", affinity=apart)["warnings"]
    assert warning == "no node has the label rack, so it makes no domains; did you mean Rack?"
    sim.beat("b", labels={"rack": "r2"})
    assert sim.place("web", affinity=apart)["warnings"] == []


def test_a_node_that_is_in_no_domain_says_which_label_it_lacks():
    decision = fleet("a").place("web", spread=[{"topology": "rack"}])
    assert decision["considered"][0]["reason"] == "spread: it has no label rack"
