"""Silence, replacement, the brake on it, and workloads that follow the fleet."""

import orjson
import pytest

from placerd.core.exchange import Input
from placerd.core.liveness import Liveness
from tests.engine.lifecycle import (
    Led,
    fleet,
    follow_ups,
    join,
    moves,
    risks,
    set_policy,
    transitions,
    where,
)

REPLACE = {"on_node_loss": "replace", "needs": {"cpu": 1}}
WEB_REPLACED = [("node_loss", "web", 0, "a1", "b1")]


def offline(sim):
    return [node["node"] for node in sim.ask("query.nodes")["nodes"] if not node["online"]]


def web_on_a_failed_node(**fields):
    sim = fleet("a1", "b1")
    sim.place("web", prefer="a1", **REPLACE | fields)
    sim.beat("a1", ready=False)
    return sim


def test_a_node_is_offline_only_after_more_than_the_timeout():
    sim = fleet("a1", heartbeat_timeout_s=30)
    assert sim.at(30) == []
    [risk] = risks(sim.at(1000), "node_offline")
    assert risk["time"] == "1970-01-01T00:00:30.001Z"
    sim.beat("a1")
    assert offline(sim) == []


def test_a_late_heartbeat_is_ignored_or_counts_from_its_own_time():
    sim = fleet(heartbeat_timeout_s=30)
    sim.beat("a1", time=10)
    sim.at(100)
    sim.beat("a1", time=5)
    sim.beat("a1", time=20)
    assert offline(sim) == ["a1"]
    assert transitions(sim.outputs, "node_offline") == [("node_offline/a1", "firing", "warn")]


def test_a_new_timeout_applies_to_the_silence_so_far():
    sim = fleet("a1", heartbeat_timeout_s=30)
    sim.at(20)
    set_policy(sim, heartbeat_timeout_s=10)
    assert offline(sim) == ["a1"]
    set_policy(sim, heartbeat_timeout_s=0)
    assert offline(sim) == []


def test_replacement_answers_nobody_and_comes_at_its_own_time():
    sim = web_on_a_failed_node(data={"image": "web:1"})
    assert follow_ups(sim.at(119.999)) == []
    [decision] = follow_ups(sim.at(500))
    assert decision["time"] == "1970-01-01T00:02:00.000Z"
    assert (decision["request"], decision["outcome"]) == (None, "placed")
    assert moves([decision]) == WEB_REPLACED
    assert decision["placements"] == [{"replica": 0, "node": "b1", "zone": "b", "revision": 1}]
    assert (decision["generation"], decision["missing"]) == (decision["seq"], 0)
    assert decision["data"] == {"image": "web:1"}
    assert (decision["eligible"], decision["rejected"]) == (1, {"offline": 1})
    assert follow_ups(sim.beat("a1")) == []


def test_the_delay_of_a_silent_node_starts_when_it_goes_offline():
    sim = fleet("a1", "b1", heartbeat_timeout_s=30)
    sim.place("web", prefer="a1", **REPLACE)
    for second in range(20, 200, 20):
        sim.beat("b1", time=second)
    assert [d["time"] for d in follow_ups(sim.outputs)] == ["1970-01-01T00:02:30.001Z"]


@pytest.mark.parametrize(
    "fields", [{"on_node_loss": "keep"}, {"movable": False}, {"nodes": ["a1"]}], ids=str
)
def test_replicas_that_stay_on_a_lost_node(fields):
    sim = web_on_a_failed_node(**fields)
    assert follow_ups(sim.at(10_000)) == []
    assert where(sim, "web") == ["a1"]


def test_a_pinned_replica_is_replaced_too():
    sim = fleet("a1", "b1")
    sim.place("web", pin="a1", **REPLACE)
    sim.beat("a1", ready=False)
    assert moves(sim.at(120)) == WEB_REPLACED


def test_coming_back_restarts_the_delay_and_staying_unready_does_not():
    sim = web_on_a_failed_node()
    sim.beat("a1", time=100)
    sim.beat("a1", time=110, ready=False)
    sim.beat("a1", time=200, ready=False)
    assert follow_ups(sim.outputs + sim.at(229)) == []
    assert moves(sim.at(230)) == WEB_REPLACED


def test_a_replica_with_nowhere_to_go_moves_when_room_appears():
    sim = web_on_a_failed_node()
    sim.place("hog", needs={"cpu": 4})
    assert follow_ups(sim.at(500)) == []
    assert moves(sim.send("workload.release", workload="hog")) == WEB_REPLACED


def test_replicas_on_the_lost_node_do_not_block_their_own_replacements():
    sim = fleet("a1", "a2", "b1")
    sim.place("web", replicas=2, spread=[{"topology": "zone", "max": 1}], **REPLACE)
    sim.beat("a1", ready=False)
    assert moves(sim.at(120)) == [("node_loss", "web", 0, "a1", "a2")]


def test_a_group_moves_as_one_to_a_node_that_takes_it_all():
    sim = fleet("a1", "c1")
    sim.command("rule.put", name="pair", kind="together", workloads=["app", "db"])
    sim.place("app", prefer="a1", **REPLACE)
    sim.place("db", **REPLACE)
    sim.place("other", needs={"cpu": 2}, pin="c1")
    join(sim, "b1", cpu=1.5)
    sim.beat("a1", ready=False)
    assert moves(sim.at(120)) == [("node_loss", name, 0, "a1", "c1") for name in ("app", "db")]


def test_paused_moves_happen_when_the_pause_ends():
    sim = web_on_a_failed_node()
    set_policy(sim, pause_moves=True)
    assert follow_ups(sim.at(500)) == []
    assert moves(set_policy(sim, pause_moves=False)) == WEB_REPLACED


@pytest.mark.parametrize(
    ("nodes", "down", "is_braked"), [(3, 2, False), (5, 3, True), (20, 11, False), (20, 12, True)]
)
def test_the_brake_needs_over_55_percent_and_three_nodes(nodes, down, is_braked):
    sim = fleet(*(f"a{number}" for number in range(nodes)))
    sim.place("web", prefer="a0", **REPLACE)
    for number in range(down):
        sim.beat(f"a{number}", ready=False)
    assert len(moves(sim.at(1000))) == (0 if is_braked else 1)
    assert len(risks(sim.outputs, "mass_outage")) == (1 if is_braked else 0)


def test_the_delay_starts_again_when_the_brake_ends():
    sim = fleet("a1", "a2", "a3", "b1")
    sim.place("web", prefer="a1", **REPLACE)
    for node in ("a1", "a2", "a3"):
        sim.beat(node, ready=False)
    sim.beat("a3", time=1000)
    assert follow_ups(sim.outputs + sim.at(1119)) == []
    assert [move[:4] for move in moves(sim.at(1120))] == [("node_loss", "web", 0, "a1")]


def test_an_all_workload_follows_the_fleet_but_stays_on_a_lost_node():
    sim = fleet()
    join(sim, "a1", role="log")
    sim.place("logs", replicas="all", selector={"role": "log"}, **REPLACE)
    [grown] = follow_ups(join(sim, "b1", role="log"))
    assert (grown["cause"], grown["request"], grown["generation"]) == ("fleet", None, grown["seq"])
    sim.beat("a1", ready=False)
    assert follow_ups(sim.at(1000) + sim.send("node.cordon", node="b1")) == []
    [shrunk] = follow_ups(join(sim, "b1", role="web"))
    assert (shrunk["cause"], shrunk["removed"]) == ("fleet", grown["placements"][1:])


def test_new_room_goes_to_all_then_drains_then_losses_then_waits_then_short_workloads():
    sim = fleet("a1", "a2", "a3", cpu=2)
    sim.place("all", replicas="all", needs={"cpu": 1})
    sim.place("lost", prefer="a1", **REPLACE)
    sim.place("drained", prefer="a2", needs={"cpu": 1})
    sim.place("a-short", replicas=2, min_replicas=1, needs={"cpu": 1})
    sim.place("waits", needs={"cpu": 1}, wait_s=1000)
    sim.beat("a1", ready=False)
    sim.send("node.drain", node="a2")
    assert follow_ups(sim.at(200)) == []
    assert [(d["cause"], d["workload"]) for d in follow_ups(join(sim, "b1", cpu=5))] == [
        ("fleet", "all"),
        ("drain", "drained"),
        ("drain", "all"),
        ("node_loss", "lost"),
        ("wait", "waits"),
        ("fleet", "a-short"),
    ]


def listening_fleet():
    sim = fleet("a1", "b1", sim=Led(), heartbeat_timeout_s=10, replace_after_s=5)
    sim.place("web", prefer="a1", **REPLACE)
    sim.listen(1)
    return sim


def test_time_that_was_not_listened_to_is_not_silence():
    sim = listening_fleet()
    assert sim.at(86_400) + sim.listen(10) == []
    sim.listen(1)
    assert offline(sim) == ["a1", "b1"]


def test_time_that_was_not_listened_to_replaces_nothing():
    sim = listening_fleet()
    sim.beat("a1", ready=False)
    assert follow_ups(sim.at(86_400) + sim.listen(5)) == []
    assert moves(sim.listen(1)) == WEB_REPLACED


def test_a_partition_that_lags_expires_nobody_while_another_does():
    sim = listening_fleet()
    sim.partition = 1
    sim.beat("b1")
    sim.listen(60, partitions=[0])
    assert offline(sim) == ["a1"]
    sim.listen(12, partitions=[1])
    assert offline(sim) == ["a1", "b1"]


def test_a_takeover_restarts_silence_and_revives_nobody():
    sim = listening_fleet()
    sim.listen(5)
    sim.beat("a1")
    sim.listen(8)
    assert offline(sim) == ["b1"]
    assert sim.take_over() + sim.listen(11) == []
    assert offline(sim) == ["b1"]
    sim.listen(1)
    assert offline(sim) == ["a1", "b1"]


def test_a_takeover_restarts_the_delay_and_still_replaces():
    sim = listening_fleet()
    sim.beat("a1", ready=False)
    sim.listen(4)
    assert sim.take_over() + sim.listen(5) == []
    assert moves(sim.listen(1)) == WEB_REPLACED


def test_heartbeats_are_ordered_by_offset_and_only_between_partitions_by_time():
    sim = fleet("a1", sim=Led())
    sim.at(100)
    sim.beat("a1")

    def is_online_after(ready, partition, time_ms):
        beat = orjson.dumps({"type": "node.heartbeat", "node": "a1", "ready": ready})
        sim.cell.handle(Input(beat, "heartbeats", partition, 0, time_ms))
        return sim.cell.state.fleet.by_name["a1"].online

    assert not is_online_after(False, partition=0, time_ms=50_000)
    assert not is_online_after(True, partition=1, time_ms=40_000)
    assert is_online_after(True, partition=1, time_ms=60_000)


def test_the_timer_of_a_node_that_keeps_reporting_never_falls_due(monkeypatch):
    sim = listening_fleet()
    judged = []
    monkeypatch.setattr(Liveness, "_judge", lambda _, node: judged.append(node.name))
    for _ in range(8):
        sim.send("node.heartbeat", node="a1")
        sim.listen(3)
    assert judged == ["b1"]


def test_a_name_is_looked_at_again_only_as_what_it_names():
    dirty = listening_fleet().cell.scheduler.assessor.dirty
    dirty.add_subjects(["a1", "b", "web"])
    assert (dirty.nodes, dirty.zones, dirty.rules, dirty.quotas) == ({"a1"}, {"b"}, set(), set())
