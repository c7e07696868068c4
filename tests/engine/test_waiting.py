"""Requests that wait for room."""

import pytest

from placerd.core import Cell
from placerd.core.exchange import Limits
from placerd.core.work.causes import wait as wait_cause
from tests.engine.lifecycle import Led, fleet, follow_ups, join, set_policy, where
from tests.support.scenario import Sim, nodes_of


def full_node(sim=None):
    sim = fleet("a1", sim=sim)
    sim.place("hog", needs={"cpu": 4})
    return sim


def wait(sim, name, cpu=1, **fields):
    answer = sim.place(name, **{"id": name, "needs": {"cpu": cpu}, "wait_s": 60} | fields)
    assert answer["outcome"] == "waiting"
    return answer


def ended(outputs):
    return [(d["request"], d["outcome"]) for d in follow_ups(outputs) if d["cause"] == "wait"]


def test_a_wait_holds_nothing_and_ends_with_its_own_request_id():
    sim = full_node()
    answer = wait(sim, "web", replicas=2)
    assert (answer["placements"], answer["generation"], answer["missing"]) == ([], 0, 2)
    assert follow_ups(join(sim, "b1", cpu=1)) == []
    sim.at(10)
    outputs = sim.send("workload.release", workload="hog")
    assert outputs[0]["outcome"] == "released"
    assert ended(outputs) == [("web", "placed")]
    [placed] = follow_ups(outputs)
    assert (placed["generation"], placed["time"]) == (placed["seq"], "1970-01-01T00:00:10.000Z")
    assert follow_ups(sim.at(1000)) == []


def test_higher_priority_goes_first_then_the_older_even_after_a_takeover():
    sim = full_node(Led())
    for name, priority, cpu in [("z", 0, 1), ("low", -1, 1), ("a", 0, 0.5), ("high", 5, 1)]:
        wait(sim, name, cpu, priority=priority)
    assert sim.take_over() == []
    order = ["high", "z", "a", "low"]
    assert [each["workload"] for each in sim.ask("query.workloads")["waiting"]] == order
    assert ended(join(sim, "b1")) == [(name, "placed") for name in order]


def test_a_request_that_cannot_fit_blocks_nobody():
    sim = full_node()
    wait(sim, "vast", cpu=100, priority=9)
    wait(sim, "small")
    assert ended(join(sim, "b1")) == [("small", "placed")]
    assert sim.place("fresh", needs={"cpu": 1})["outcome"] == "placed"


def test_waits_run_out_in_order_each_at_its_own_time():
    sim = full_node()
    wait(sim, "long", wait_s=90)
    wait(sim, "brief", wait_s=30)
    assert follow_ups(sim.at(29.999)) == []
    outputs = join(sim, "b1", cpu=0.5) + sim.beat("b1", time=100, capacity={"cpu": 8})
    assert ended(outputs) == [("brief", "rejected"), ("long", "rejected")]
    assert [d["time"][11:] for d in follow_ups(outputs)] == ["00:00:30.000Z", "00:01:30.000Z"]
    assert follow_ups(outputs)[0]["rejected"] == {"cpu": 2}


def test_a_deadline_passes_while_the_daemon_is_down():
    sim = full_node(Led())
    wait(sim, "web")
    sim.take_over()
    assert ended(sim.at(61)) == [("web", "rejected")]


@pytest.mark.parametrize("kind", ["workload.place", "workload.release"])
def test_a_newer_request_cancels_the_wait_before_it_is_answered(kind):
    sim = full_node()
    wait(sim, "web")
    assert follow_ups(sim.send(kind, workload="web", dry_run=True)) == []
    assert follow_ups(sim.send(kind, workload="web", if_generation=99)) == []
    cancelled, answer = sim.send(kind, id="newer", workload="web")
    assert ended([cancelled]) == [("web", "cancelled")]
    assert answer["request"] == "newer"
    assert follow_ups(join(sim, "b1") + sim.at(1000)) == []


def test_a_waiting_update_keeps_its_old_replicas():
    sim = fleet("a1")
    first = sim.place("web", needs={"cpu": 3})
    update = wait(sim, "web", cpu=3, replicas=2)
    assert (nodes_of(update), update["generation"]) == (["a1"], first["generation"])
    assert ended(join(sim, "b1")) == [("web", "placed")]
    assert where(sim, "web") == ["a1", "b1"]


def test_a_repeated_id_gives_the_latest_outcome():
    sim = full_node()
    wait(sim, "web")
    assert wait(sim, "web")["duplicate"] is True
    assert ended(join(sim, "b1")) == [("web", "placed")]
    again = sim.place("web", id="web", needs={"cpu": 1}, wait_s=60)
    assert (again["outcome"], again["duplicate"], nodes_of(again)) == ("placed", True, ["b1"])


def test_a_dry_run_never_waits():
    sim = full_node()
    preview = sim.place("web", needs={"cpu": 1}, wait_s=60, dry_run=True)
    assert (preview["type"], preview["outcome"]) == ("preview", "rejected")
    assert sim.ask("query.workloads")["waiting"] == []


def test_past_the_cap_a_request_is_rejected_and_told_why():
    sim = full_node(Sim(Cell(limits=Limits(waiting_requests=2))))
    wait(sim, "one")
    wait(sim, "two")
    refused = sim.place("three", needs={"cpu": 1}, wait_s=60, priority=9)
    assert refused["outcome"] == "rejected"
    assert "limit of 2" in refused["why"]
    wait(sim, "two", id="two-again")
    sim.send("workload.release", workload="one")
    wait(sim, "three")


NEAR_DB = [{"kind": "workload", "required": True, "match": [{"key": "app", "values": ["db"]}]}]
COOL = [{"required": True, "match": [{"field": "metrics.load1", "op": "Lt", "values": [1]}]}]
HELPS = {
    "overcommit": ({"cpu": 6}, lambda sim: set_policy(sim, cpu_overcommit_percent=200)),
    "capacity": ({"cpu": 6}, lambda sim: join(sim, "a1", cpu=10)),
    "a smaller neighbour": ({"cpu": 7, "nodes": ["a1"]}, lambda sim: sim.place("hog")),
    "a label": ({"selector": {"disk": "ssd"}}, lambda sim: join(sim, "a1", 8, disk="ssd")),
    "a pool's label": (
        {"selector": {"disk": "ssd"}},
        lambda sim: sim.send("pool.put", name="fast", nodes=["a1"], labels={"disk": "ssd"}),
    ),
    "an uncordon": ({"nodes": ["b1"]}, lambda sim: sim.send("node.uncordon", node="b1")),
    "readiness": ({"nodes": ["c1"]}, lambda sim: sim.beat("c1")),
    "a peer": ({"affinity": NEAR_DB}, lambda sim: sim.place("db", labels={"app": "db"})),
    "a metric": ({"affinity": COOL}, lambda sim: sim.beat("a1", metrics={"load1": 0.5})),
}


@pytest.mark.parametrize(("fields", "change"), HELPS.values(), ids=HELPS)
def test_a_change_that_helps_ends_the_wait(fields, change):
    sim = fleet("a1", "b1", "c1", cpu=8)
    sim.place("hog", needs={"cpu": 4}, prefer="a1")
    sim.send("node.cordon", node="b1")
    sim.beat("c1", ready=False)
    wait(sim, "web", **fields)
    change(sim)
    assert ended(sim.outputs) == [("web", "placed")]


def test_idle_heartbeats_try_nothing_again(monkeypatch):
    def beat(second):
        load = {"metrics": {"load1": second}, "disk_free": "50Gi", "running": ["hog/0"]}
        capacity = {"cpu": 4, "memory": "64Gi", "disk": "100Gi"}
        return sim.beat("a1", time=second, capacity=capacity, labels={"zone": "a"}, **load)

    sim, tries, retry = full_node(), [], wait_cause.retry_wait
    beat(0)
    wait(sim, "plain")
    wait(sim, "spread", spread=[{"topology": "zone"}])
    wait(sim, "near", cpu=0, affinity=NEAR_DB)
    wait(sim, "disk", needs={"disk": "80Gi"})
    monkeypatch.setattr(wait_cause, "retry_wait", lambda *args: (tries.append(args), retry(*args)))
    assert [output for second in range(1, 20) for output in beat(second)] == []
    assert tries == []
    sim.send("workload.release", workload="hog")
    assert tries
