"""What a successor knows from the stored records, in this format and the one before."""

import orjson
import pytest

from placerd.core.exchange import STATE_FORMAT
from tests.engine.lifecycle import Led, fleet, follow_ups, join, moves, risks, where


def report(sim, workload, node, state):
    return sim.send("replica.status", workload=workload, replica=0, node=node, state=state)


def test_priority_is_kept():
    sim = fleet("a1", sim=Led())
    sim.place("batch", needs={"cpu": 2})
    sim.place("urgent", needs={"cpu": 2}, priority=5)
    sim.send("node.drain", node="a1")
    sim.take_over()
    assert moves(join(sim, "b1", cpu=2)) == [("drain", "urgent", 0, "a1", "b1")]


@pytest.mark.parametrize(("ran_s", "ends_on"), [(599, []), (601, ["a1"])])
def test_the_ten_good_minutes_run_on(ran_s, ends_on):
    sim = fleet("a1", "b1", "c1", "d1", sim=Led())
    sim.place("vm")
    report(sim, "vm", "a1", "failed")
    report(sim, "vm", "b1", "failed")
    report(sim, "vm", "c1", "started")
    sim.at(300)
    sim.take_over()
    sim.at(ran_s)
    report(sim, "vm", "c1", "failed")
    assert where(sim, "vm") == ends_on


def test_a_handovers_timeout_runs_on():
    sim = fleet("a1", "b1", sim=Led())
    sim.place("vm", handover=True, handover_timeout_s=100)
    sim.send("node.drain", node="a1")
    assert moves(sim.at(50) + sim.take_over() + sim.at(99)) == []
    assert moves(sim.at(101)) == [("handover", "vm", 0, "b1", "a1")]


def test_parted_replicas_are_still_gathered_away_from_the_failure():
    sim = fleet("a1", "b1", sim=Led())
    sim.send("rule.put", name="pair", kind="together", workloads=["app", "db"])
    sim.place("app", handover=True)
    sim.place("db", handover=True)
    sim.send("node.drain", node="a1")
    report(sim, "app", "b1", "failed")
    sim.take_over()
    sim.send("node.cordon", node="b1")
    report(sim, "db", "b1", "started")
    sim.take_over()
    assert moves(sim.send("node.uncordon", node="b1")) == []
    sim.send("node.uncordon", node="a1")
    assert where(sim, "app") == where(sim, "db") == ["a1"]


def test_disk_is_counted_until_five_minutes_after_a_handover_ends():
    def fits_at(seconds):
        sim.at(seconds)
        sim.beat("b1", disk_free="100Gi")
        return sim.place("more", needs={"disk": "60Gi"}, dry_run=True)["outcome"] == "placed"

    sim = fleet("a1", sim=Led(), min_free_disk_percent=0)
    sim.place("vm", needs={"disk": "50Gi"}, handover=True)
    sim.beat("b1", capacity={"disk": "200Gi"}, disk_free="100Gi")
    sim.send("node.drain", node="a1")
    assert not fits_at(1000)
    report(sim, "vm", "b1", "started")
    sim.take_over()
    assert [fits_at(1299), fits_at(1300)] == [False, True]


def with_first_format():
    """A cell of format 2, to which records as format 1 wrote them are added."""
    sim = fleet("a1", "b1", "c1", sim=Led())
    sim.place("new", target="c1", priority=1)
    moving = {"spec": {"handover": True}, "generation": 2, "data": {"image": "v1"}}
    given_up = {"spec": {"replicas": 2, "needs": {"cpu": 1}}, "generation": 2}
    place = {"type": "workload.place", "id": "w", "workload": "big", "wait_s": 60}
    pool = {"type": "pool.put", "id": "p", "name": "fast", "labels": {"disk": "ssd"}}
    rule = {"type": "rule.put", "id": "k", "name": "split", "kind": "apart"}
    risk = {"kind": "replicas_missing", "subject": "web", "level": "warn", "message": "short"}
    risk |= {"labels": {}, "details": {"workload": "web"}, "since_ms": 0, "resolved_ms": None}
    wait = {"seq": 2, "deadline_ms": 60_000, "traceparent": None}
    old = {
        ("workloads", "vm"): moving
        | {"replicas": [[0, "b1", 0, 2, False]], "leaving": [[0, "a1", 0, 1, False]]},
        ("workloads", "web"): given_up
        | {"replicas": [[0, "c1", 0, 1, False]], "failures": [[1, ["a1", "b1", "c1"]]]},
        ("waits", "big"): wait | {"request": place | {"needs": {"cpu": 8}}},
        ("pools", "fast"): pool | {"nodes": ["c1"]},
        ("rules", "split"): rule | {"workloads": ["new", "other"]},
        ("risks", "replicas_missing/web"): risk,
    }
    for (table, key), record in old.items():
        sim.stored[table][key] = orjson.dumps(record)
    return sim, sim.take_over()


def test_both_formats_load_side_by_side_and_publish_nothing():
    sim, outputs = with_first_format()
    assert outputs == []
    assert [where(sim, name) for name in ("new", "vm", "web")] == [["c1"], ["b1"], ["c1"]]
    assert sim.place("other", selector={"disk": "ssd"})["rejected"] == {"selector": 2, "apart": 1}
    assert [(d["request"], d["outcome"]) for d in follow_ups(join(sim, "d1", cpu=8))] == [
        ("w", "placed")
    ]
    assert risks(sim.outputs) == []


def test_a_handover_of_the_first_format_ends_and_is_stored_in_the_newest():
    sim, _ = with_first_format()
    outputs = report(sim, "vm", "b1", "failed")
    assert moves(outputs) == [("handover", "vm", 0, "b1", "a1")]
    assert follow_ups(outputs)[0]["data"] == {"image": "v1"}
    formats = {key: orjson.loads(r).get("format") for key, r in sim.stored["workloads"].items()}
    assert formats == {"new": STATE_FORMAT, "vm": STATE_FORMAT, "web": None}
    assert sim.take_over() == []


def test_a_later_format_is_refused():
    sim = fleet("a1", sim=Led())
    sim.stored["workloads"]["vm"] = orjson.dumps({"format": STATE_FORMAT + 1})
    with pytest.raises(ValueError, match="upgrade placerd"):
        sim.take_over()
