"""Rollouts, where the cases are silent."""

import orjson
import pytest

from placerd.core.exchange import Input, read_ahead
from placerd.model import limits
from placerd.model.outputs.changes import applied
from tests.engine.lifecycle import (
    Led,
    fleet,
    follow_ups,
    join,
    listed,
    report,
    risks,
    start,
    where,
)

WEB = {"replicas": 3, "max_unavailable": 1, "data": "v1"}
CANARY = {"rollout": {"canary": 1}}
AUTO = {"rollout": {"auto_revert": True}}


def running(*nodes, **fields):
    sim = fleet(*nodes or ("a1", "a2", "a3"), sim=Led())
    sim.place("web", **WEB | fields)
    start(sim, "web")
    return sim


def revisions(sim):
    return [each["revision"] for each in listed(sim, "web")["placements"]]


def state(sim):
    return (listed(sim, "web")["rollout"] or {}).get("state")


def finish(sim):
    for _ in range(10):
        start(sim, "web")
    assert state(sim) is None


def test_it_goes_on_under_a_new_leader_and_its_steps_say_who_asked():
    sim = running()
    sim.place("web", **WEB | {"data": "v2"}, id="ship", actor="ci", reason="release 2")
    assert sim.take_over() == []
    [step] = follow_ups(start(sim, "web"))
    said = [step[key] for key in ("cause", "request", "caused_by", "actor", "reason")]
    assert said == ["rollout", None, "ship", "ci", "release 2"]
    assert step["revisions"] == {"1": {"needs": {}, "data": "v1"}}
    assert step["rollout"] == {"state": "rolling", "updated": 2, "replicas": 3}


@pytest.mark.parametrize("halts", [False, True])
def test_scaling_resumes_nothing_and_is_not_what_a_revert_undoes(halts):
    sim = running(**CANARY)
    sim.place("web", **WEB | CANARY | {"data": "v2"})
    report(sim, "web", 0, "failed" if halts else "started")
    sim.command("workload.scale", workload="web", replicas=4)
    sim.place("web", **WEB | CANARY | {"data": "v2", "replicas": 5})
    start(sim, "web")
    assert (state(sim), revisions(sim)) == ("halted" if halts else "paused", [2, 1, 1, 2, 2])
    sim.take_over()
    sim.command("workload.revert", workload="web")
    finish(sim)
    assert revisions(sim) == [1] * 5


def test_a_failure_gives_its_message_and_a_promotion_tries_that_replica_again():
    sim = running()
    sim.place("web", **WEB | {"data": "v2"})
    outputs = report(sim, "web", 0, "failed", message="exit 3")
    assert follow_ups(outputs)[0]["message"] == "exit 3"
    assert "exit 3" in risks(outputs, "rollout_stalled")[0]["message"]
    assert listed(sim, "web")["placements"][0]["message"] == "exit 3"
    sim.command("workload.promote", workload="web")
    assert "failed" not in listed(sim, "web")["placements"][0]
    finish(sim)


def test_the_last_replica_can_still_halt_and_revert_it():
    auto = {"replicas": 1, "rollout": {"auto_revert": True}}
    sim = running(**auto)
    sim.place("web", **WEB | auto | {"data": "v2"})
    report(sim, "web", 0, "unhealthy")
    sim.at(600)
    assert (revisions(sim), listed(sim, "web")["data"]) == ([1], "v1")
    report(sim, "web", 0, "failed")
    assert (revisions(sim), state(sim)) == ([1], "halted")


@pytest.mark.parametrize(
    ("verb", "fields", "is_kept"),
    [
        ("scale", {"replicas": 3}, True),
        ("scale", {"replicas": 2}, True),
        ("place", WEB | AUTO | {"dry_run": True}, True),
        ("place", WEB | AUTO | {"nodes": []}, True),
        ("place", WEB | AUTO, False),
        ("place", WEB | AUTO | {"replicas": 2}, False),
        ("place", WEB | AUTO | {"sync": {"set": "s", "digest": "1"}}, False),
        ("place", WEB | AUTO | {"data": "v3"}, False),
        ("restart", {}, False),
    ],
)
def test_an_automatic_revert_is_listed_until_a_person_has_acted(verb, fields, is_kept):
    sim = running(**AUTO)
    sim.place("web", **WEB | AUTO | {"data": "v2"})
    report(sim, "web", 0, "failed", message="exit status 7")
    finish(sim)
    sim.take_over()
    given_up = listed(sim, "web")["auto_reverted"]
    assert given_up["revision"] == 2 and "exit status 7" in given_up["why"]
    sim.send(f"workload.{verb}", workload="web", **fields)
    sim.take_over()
    assert listed(sim, "web").get("auto_reverted") == (given_up if is_kept else None)


def test_a_spec_that_never_finished_is_not_gone_back_to():
    sim = running()
    for data in "v2", "v3":
        sim.place("web", **WEB | {"data": data})
    assert listed(sim, "web")["reverts_to"] == 1
    sim.command("workload.revert", workload="web")
    assert sim.command("workload.revert", workload="web")["outcome"] == "rejected"
    sim.place("web", **WEB | {"data": "v4"})
    assert (listed(sim, "web")["revision"], listed(sim, "web")["reverts_to"]) == (4, 1)


def test_a_revert_calls_off_a_surge_and_restarts_nothing():
    surge = {"max_unavailable": 0, "rollout": {"max_surge": 1}}
    sim = running(**surge)
    before = listed(sim, "web")["placements"]
    sim.place("web", **WEB | surge | {"data": "v2"})
    sim.command("workload.revert", workload="web")
    assert (listed(sim, "web")["placements"], state(sim)) == (before, None)


def test_a_start_of_the_surge_before_does_not_end_the_next_one():
    surge = {"replicas": 1, "max_unavailable": 0, "rollout": {"max_surge": 1}}
    sim = running("a1", "a2", **surge)
    second = sim.place("web", **WEB | surge | {"data": "v2"})
    sim.place("web", **WEB | surge | {"data": "v3"})
    assert report(sim, "web", 0, generation=second["generation"]) == []
    assert listed(sim, "web")["placements"][0]["from"] == "a1"


def test_a_drained_replica_takes_the_size_of_its_own_revision():
    small = CANARY | {"replicas": 2, "needs": {"cpu": 1}}
    sim = running("a1", "a2", **small)
    sim.place("web", **WEB | small | {"needs": {"cpu": 4}})
    start(sim, "web")
    join(sim, "a3", cpu=1)
    sim.send("node.drain", node="a2")
    moved = listed(sim, "web")["placements"][1]
    assert (moved["node"], moved["revision"], moved["needs"]) == ("a3", 1, {"cpu": 1})


def test_an_added_replica_leaves_the_room_that_the_others_grow_into():
    fixed = {"replicas": 1, "needs": {"cpu": 1}, "movable": False}
    sim = running("a1", **fixed)
    join(sim, "a2", cpu=3)
    sim.place("other", target="a2", needs={"memory": "60Gi"})
    sim.send("policy.set", policy={"region_spread_weight": 0})
    sim.place("web", **WEB | fixed | {"replicas": 2, "needs": {"cpu": 3}, "prefer": "a1"})
    finish(sim)
    assert (where(sim, "web"), revisions(sim)) == (["a1", "a2"], [2, 2])


def test_new_anti_affinity_is_rolled_without_alarm():
    sim = running("a1", labels={"app": "web"})
    join(sim, "a2")
    join(sim, "a3")
    apart = [{"kind": "workload-anti", "required": True, "match": [{"key": "app", "op": "Exists"}]}]
    answer = sim.place("web", **WEB, labels={"app": "web"}, affinity=apart)
    assert len(answer["moves"]) == 1
    finish(sim)
    assert (sorted(where(sim, "web")), risks(sim.outputs, "rule")) == (["a1", "a2", "a3"], [])


def test_an_offline_replica_does_not_keep_it_from_ending():
    sim = running(max_unavailable=2)
    sim.beat("a3", ready=False)
    sim.place("web", **WEB | {"data": "v2", "max_unavailable": 2})
    for number in 0, 1:
        report(sim, "web", number)
    assert (state(sim), revisions(sim)) == (None, [2, 2, 2])


def test_changes_add_up_to_the_listing_at_each_step():
    spec = WEB | {"changes_only": True, "replicas": "all", "needs": {"cpu": 1}}
    sim = running(**spec)
    sim.place("web", **spec | {"needs": {"cpu": 2}})
    for _ in range(3):
        held = []
        for change in (each for each in sim.outputs if each["type"] == "change"):
            held = applied(held, change)
        sim.take_over()
        shown = listed(sim, "web")["placements"]
        assert held == [{key: p[key] for key in p.keys() - {"state"}} for p in shown]
        start(sim, "web")
    assert (state(sim), revisions(sim)) == (None, [2, 2, 2])


def test_reports_in_a_row_are_answered_by_one_step():
    sim = running(replicas=8, max_unavailable=4)
    first = sim.place("web", **WEB | {"replicas": 8, "max_unavailable": 4, "data": "v2"})
    reports = [
        {"type": "replica.status", "workload": "web", "state": "started"} | each
        for each in first["placements"][:4]
    ]
    records = [read_ahead(orjson.dumps(each), "heartbeats", 0, 0, 0) for each in reports]
    sim.cell.handle_all(records, lambda: False)
    assert [step["rollout"]["updated"] for step in follow_ups(sim.at(0))] == [8]


def test_older_revisions_have_a_limit():
    most = limits.OLDER_REVISIONS
    sim = running(replicas=1, max_unavailable=0, rollout={"max_surge": 1, "canary": 1})
    for count in range(2, most + 3):
        spec = {"replicas": count, "data": count, "max_unavailable": 1} | CANARY
        answer = sim.place("web", **spec)
    assert (answer["outcome"], len(answer["revisions"])) == ("rejected", most)
    assert "limit of 16 older revisions" in answer["why"]


def test_only_the_control_topic_scales_a_pin_up():
    sim = running(pin="a1")
    outcomes = []
    for number, (topic, replicas) in enumerate([("requests", 4), ("requests", 2), ("control", 4)]):
        event = {"type": "workload.scale", "id": f"s{number}", "workload": "web"}
        sim.cell.handle(Input(orjson.dumps(event | {"replicas": replicas}), topic, 0, 0, 0))
        outcomes.append(sim.at(0)[0]["outcome"])
    assert outcomes == ["rejected", "placed", "placed"]


def test_scaling_what_is_not_there_is_rejected():
    answer = fleet("a1").command("workload.scale", workload="web", replicas=2)
    assert (answer["outcome"], answer["why"]) == ("rejected", "there is no workload 'web'")


def test_a_large_set_is_stepped_a_hundredth_at_a_time_or_after_a_lull():
    large = {"replicas": 300, "max_unavailable": 10}
    sim = fleet("a1")
    sim.place("web", **large)
    started = {"node": "a1", "workload": "web", "state": "started"}
    for number in range(300):
        sim.send("replica.status", replica=number, **started)
    sim.place("web", **large, data="v2")
    steps = [follow_ups(sim.send("replica.status", replica=n, **started)) for n in range(4)]
    steps.append(follow_ups(sim.at(1)))
    assert [[step["rollout"]["updated"] for step in each] for each in steps] == [
        [],
        [],
        [13],
        [],
        [14],
    ]
