"""Workloads on every node, and the pools that keep them off some."""

import orjson
import pytest

from placerd.core.exchange import Input
from tests.engine.lifecycle import Led, fleet, follow_ups


@pytest.mark.parametrize(
    ("topic", "all_pools", "outcome"),
    [("control", True, "placed"), ("requests", True, "invalid"), ("requests", False, "placed")],
)
def test_all_pools_is_for_the_control_topic(topic, all_pools, outcome):
    cell = fleet("a1", sim=Led()).cell
    request = {"type": "workload.place", "id": "r", "workload": "logs", "replicas": "all"}
    cell.handle(Input(orjson.dumps(request | {"all_pools": all_pools}), topic, 0, 0, 0))
    outputs = [orjson.loads(output.value) for output in cell.batch().outputs]
    [answer] = [output for output in outputs if output["type"] == "decision"]
    assert answer["outcome"] == outcome
    assert ("control topic" in answer.get("error", "")) == (outcome == "invalid")


def test_all_pools_is_not_for_a_count():
    assert fleet("a1").place("web", all_pools=True)["outcome"] == "invalid"


def test_dropping_all_pools_names_the_pool_that_it_leaves():
    sim = fleet("a1", "b1")
    sim.place("logs", replicas="all", all_pools=True)
    assert follow_ups(sim.send("pool.put", name="vip", nodes=["b1"], only_for={"t": ["x"]})) == []
    [warning] = sim.place("logs", replicas="all")["warnings"]
    assert "vip" in warning


def test_the_pool_is_named_even_if_the_replicas_number_is_used_again():
    sim = fleet("a1", "b1")
    sim.send("pool.put", name="vip", nodes=["b1"], only_for={"tenant": ["acme"]}, confine=True)
    sim.place("logs", replicas="all")
    decision = sim.place("logs", replicas="all", labels={"tenant": "acme"})
    assert ["vip" in warning for warning in decision["warnings"]] == [True]
