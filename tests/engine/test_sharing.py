"""Jobs, gangs, preemption, reservations and quotas, where the cases are silent."""

from itertools import permutations

import orjson
import pytest

from placerd.core.exchange import read_ahead
from tests.engine.lifecycle import Led, fleet, follow_ups, join, listed, report, start, where

CPU = {size: {"needs": {"cpu": size}} for size in range(1, 9)}
URGENT = {"priority": 9, "preempt": True}


def victims(answer):
    return [(each["workload"], each["replica"]) for each in answer.get("victims", ())]


def waiting(sim):
    return sim.ask("query.workloads")["waiting"]


def test_what_has_completed_stays_so_until_there_is_a_new_revision():
    sim = fleet("a1", sim=Led())
    sim.place("job", replicas=3, max_unavailable=0)
    [decision] = follow_ups(report(sim, "job", 1, "completed", message="exit 0"))
    assert (decision["cause"], decision["message"], decision["missing"]) == (
        "completed",
        "exit 0",
        0,
    )
    sim.take_over()
    again = sim.command("workload.scale", workload="job", replicas=4)
    assert [each["replica"] for each in again["placements"]] == [0, 2, 3]
    assert listed(sim, "job")["budgets"][0]["unavailable"] == 3
    assert len(sim.place("job", replicas=4, data=2)["placements"]) == 4


def test_a_job_on_every_node_runs_once_on_each():
    sim = fleet("a1", "a2")
    sim.place("job", replicas="all")
    report(sim, "job", 0, "completed")
    assert (where(sim, "job"), listed(sim, "job")["missing"]) == (["a2"], 0)
    [last] = follow_ups(report(sim, "job", 1, "completed"))
    assert (last["outcome"], last["cause"]) == ("released", "completed")


def test_a_job_expires_under_a_new_leader_and_all_that_end_together_free_room_together():
    sim = fleet("a1", sim=Led())
    for name in "x", "y":
        sim.place(name, run_s=10, **CPU[2])
    sim.place("big", wait_s=99, priority=2, **CPU[4])
    sim.place("small", wait_s=99, priority=1, **CPU[2])
    sim.take_over()
    said = [(each["workload"], each["cause"]) for each in follow_ups(sim.at(10))]
    assert said == [("x", "expired"), ("y", "expired"), ("big", "wait")]


ROLES = [
    {"name": "wide", "needs": {"cpu": 3}},
    {"name": "half", "replicas": 2, "needs": {"cpu": 2}},
    {"name": "tiny", "needs": {"cpu": 1}},
]


@pytest.mark.parametrize("roles", [*permutations(ROLES)], ids=lambda roles: roles[0]["name"])
def test_roles_that_fit_only_one_way_are_placed_in_any_order(roles):
    sim = fleet("a1", "a2", sim=Led())
    assert sim.place("train", roles=roles)["outcome"] == "placed"
    sim.take_over()
    on = {p["role"]: p["node"] for p in listed(sim, "train")["placements"]}
    assert on["wide"] == on["tiny"] != on["half"]


def test_a_roles_selection_holds_beside_its_workloads_also_when_it_moves():
    sim = fleet()
    for node, labels in {"a1": "xp", "a2": "yq", "a3": "xq", "b1": "xq", "a4": "xq"}.items():
        join(sim, node, one=labels[0], two=labels[1])

    def required(key, value):
        return [{"kind": "node", "required": True, "match": [{"key": key, "values": [value]}]}]

    role = {"name": "r", "affinity": required("two", "q"), "pattern": "a*"}
    sim.place("train", roles=[role], affinity=required("one", "x"), pattern="*[1-4]")
    assert where(sim, "train") == ["a3"]
    sim.send("node.drain", node="a3")
    assert where(sim, "train") == ["a4"]


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"roles": ROLES, "replicas": 2}, "replicas"),
        ({"roles": ROLES, "needs": {"cpu": 1}}, "needs"),
        ({"roles": ROLES[:1] * 2}, "roles"),
        ({"gang": True, "replicas": 3, "min_replicas": 2}, "min_replicas"),
        ({"within": "rack", "replicas": "all"}, "within"),
        ({"run_s": 0}, "run_s"),
    ],
    ids=str,
)
def test_what_contradicts_itself_is_invalid(fields, field):
    assert fleet("a1").place("w", **fields)["field"] == field


def test_replicas_that_share_a_domain_leave_it_together():
    sim = fleet("a1", "a2", "b1", "b2")
    sim.place("pair", replicas=2, within="zone", **CPU[4])
    sim.send("node.drain", selector={"zone": "a"})
    assert sorted(where(sim, "pair")) == ["b1", "b2"]


def test_a_gang_whose_replica_fails_moves_whole_and_then_gives_up():
    sim = fleet("a1", "a2", "b1", "b2")
    sim.place("train", replicas=2, within="zone", gang=True, **CPU[4])
    report(sim, "train", 0, "failed")
    assert sorted(where(sim, "train")) == ["b1", "b2"]
    report(sim, "train", 0, "failed")
    assert (where(sim, "train"), listed(sim, "train")["missing"]) == ([], 2)


def test_victims_hear_first_and_a_later_replicas_victim_spares_an_earlier_ones():
    sim = fleet("a1")
    sim.place("big", **CPU[4])
    join(sim, "a2", cpu=2)
    sim.place("small", time=5, **CPU[2])
    outputs = sim.send("workload.place", id="r", workload="api", replicas=2, **CPU[2], **URGENT)
    first, answer = (each for each in outputs if each["type"] == "decision")
    assert (first["workload"], first["cause"], first["caused_by"]) == ("big", "preempted", "r")
    assert victims(answer) == [("big", 0)]


def test_a_gang_evicts_in_the_domain_where_that_costs_least():
    sim = fleet("a1", "a2", "b1", "b2")
    for node, priority in {"a1": 1, "a2": 5, "b1": 2, "b2": 2}.items():
        sim.place(node, target=node, priority=priority, **CPU[4])
    answer = sim.place("train", replicas=2, within="zone", gang=True, **CPU[4], **URGENT)
    assert victims(answer) == [("b1", 0), ("b2", 0)]


def test_a_rolled_update_evicts_for_each_step_in_its_turn():
    sim = fleet("a1", "a2")
    sim.place("api", replicas=2, max_unavailable=1, **CPU[2], **URGENT)
    start(sim, "api")
    sim.place("batch", replicas=2, **CPU[2])
    assert (
        sim.place("api", replicas=2, max_unavailable=1, **CPU[4], **URGENT)["outcome"] == "placed"
    )
    assert listed(sim, "batch")["missing"] == 1
    start(sim, "api")
    start(sim, "api")
    assert (listed(sim, "batch")["missing"], listed(sim, "api")["rollout"]) == (2, None)


def test_a_waiter_that_may_preempt_starts_when_a_budget_allows():
    sim = fleet("a1")
    sim.place("db", replicas=2, max_unavailable=1, **CPU[2])
    assert sim.place("api", wait_s=99, **CPU[2], **URGENT)["outcome"] == "waiting"
    report(sim, "db", 0)
    assert where(sim, "api") == ["a1"]


def teams(sim, **fields):
    for team in "ads", "search":
        sim.send("quota.put", name=team, selector={"team": team}, **fields)
    return sim


def test_a_reclaim_in_a_run_of_requests_follows_its_victims_answer():
    sim = teams(fleet("a1", sim=Led()), guarantee={"cpu": 2})
    asked = {"crawl": ("search", 4), "model": ("ads", 2)}
    events = [
        {"type": "workload.place", "id": name, "workload": name, "labels": {"team": team}}
        | CPU[size]
        for name, (team, size) in asked.items()
    ]
    records = [read_ahead(orjson.dumps(each), "requests", 0, 0, 0) for each in events]
    assert sim.cell.handle_all(records, lambda: False) == 2
    said = [(each["workload"], each["cause"]) for each in sim.at(0) if each["type"] == "decision"]
    assert said == [("crawl", "request"), ("crawl", "preempted"), ("model", "request")]


def test_priority_and_a_guarantee_do_not_take_turns_at_each_new_input():
    sim = teams(fleet("a1", cpu=6), guarantee={"cpu": 2})
    sim.place("small", labels={"team": "search"}, priority=1, **CPU[1])
    sim.place("large", labels={"team": "search"}, **CPU[4])
    sim.place("whole", labels={"team": "ads"}, **CPU[6], **URGENT)
    sim.place("idle")
    assert follow_ups(sim.send("workload.release", workload="idle") + join(sim, "a2", cpu=0)) == []


def test_one_tenants_rejection_is_not_repeated_to_another_and_its_hint_is_true():
    sim = teams(fleet("a1"), limit={"cpu": 1})
    answer = sim.place("x", labels={"team": "ads"}, **CPU[2])
    [raising] = [h["change"] for h in answer["hints"] if h["change"]["type"] == "quota.put"]
    assert sim.place("y", **CPU[2])["outcome"] == "placed"
    sim.send(**raising)
    assert sim.place("x", labels={"team": "ads"}, **CPU[2])["outcome"] == "placed"


@pytest.mark.parametrize(
    "fields",
    [{"labels": {"team": "ads"}} | CPU[3], {"labels": {"team": "search"}} | CPU[1]],
    ids=str,
)
def test_growing_in_place_and_joining_a_quota_keep_its_limit(fields):
    sim = teams(fleet("a1"), limit={"cpu": 2})
    sim.place("full", labels={"team": "search"}, **CPU[2])
    sim.place("w", labels={"team": "ads"}, **CPU[1])
    answer = sim.place("w", **fields)
    assert (answer["outcome"], answer["quota"]) == ("rejected", fields["labels"]["team"])


def test_a_release_elsewhere_lets_a_waiter_into_its_quota():
    sim = teams(fleet("a1", "a2", sim=Led()), limit={"cpu": 2})
    sim.place("first", labels={"team": "ads"}, nodes=["a1"], **CPU[2])
    sim.place("next", labels={"team": "ads"}, nodes=["a2"], wait_s=99, reserve=True, **CPU[2])
    assert (waiting(sim)[0]["quota"], waiting(sim)[0]["reserved"]) == ("ads", [])
    [failed] = sim.ask("query.explain", workload="next", node="a2")["failed"]
    assert failed["check"] == "quota"
    sim.send("workload.release", workload="first")
    assert where(sim, "next") == ["a2"]


def test_held_room_outlives_a_leader_names_its_holder_and_opens_when_that_is_cancelled():
    sim = fleet("a1", sim=Led())
    sim.place("job", run_s=100, **CPU[2])
    sim.place("big", wait_s=999, reserve=True, **CPU[4])
    sim.take_over()
    assert waiting(sim)[0]["starts"] == "1970-01-01T00:01:40.000Z"
    answer = sim.place("small", wait_s=999, **CPU[1])
    assert "room is held for big" in answer["why"]
    assert {"type": "workload.place", "run_s": 100} in [hint["change"] for hint in answer["hints"]]
    assert sim.place("job", run_s=100, dry_run=True, **CPU[3])["outcome"] == "placed"
    assert sim.place("job", **CPU[3])["outcome"] == "rejected"
    sim.send("workload.release", workload="big")
    assert where(sim, "small") == ["a1"]


def test_reservations_hold_different_room_and_a_gang_holds_one_domain():
    sim = fleet("a1", "a2", "b1", "b2")
    for node, run_s in {"a1": 10, "a2": 90, "b1": 50, "b2": 50}.items():
        sim.place(node, target=node, run_s=run_s, **CPU[3])
    for name in "first", "second", "third":
        sim.place(name, replicas=2, within="zone", wait_s=999, reserve=True, **CPU[4])
    assert [each["reserved"] for each in waiting(sim)] == [["b1", "b2"], ["a1", "a2"], []]
    sim.at(50)
    assert [each["reserved"] for each in waiting(sim)] == [["a1", "a2"], ["b1", "b2"]]


def test_a_short_job_backfills_from_behind_a_long_one():
    sim = fleet("a1")
    sim.place("first", run_s=100, **CPU[2])
    sim.place("second", run_s=100, **CPU[2])
    sim.place("big", wait_s=999, reserve=True, **CPU[4])
    for name, run_s in ("long", 500), ("longer", 600), ("short", 50):
        sim.place(name, wait_s=999, run_s=run_s, **CPU[2])
    sim.send("workload.release", workload="second")
    assert where(sim, "short") == ["a1"]
    assert [each["workload"] for each in waiting(sim)] == ["big", "long", "longer"]


def test_waiting_preemptors_start_once_room_and_a_victim_are_enough_and_the_rest_expire():
    sim = fleet("a1")
    sim.place("high", priority=9, **CPU[2])
    sim.place("low", **CPU[2])
    for name in "first", "second", "third":
        sim.place(name, labels={"job": name}, priority=5, preempt=True, wait_s=10, **CPU[4])
    sim.send("workload.release", workload="high")
    assert (where(sim, "first"), where(sim, "low")) == (["a1"], [])
    sim.send("clock", time=11)
    assert waiting(sim) == []


def test_a_gang_stays_with_its_anchors_until_their_budget_lets_them_all_go():
    sim = fleet("a1")
    db = {"labels": {"app": "db"}, "replicas": 2}
    match = [{"key": "app", "values": ["db"]}]
    near = [{"kind": "workload", "required": True, "topology": "zone", "match": match}]
    sim.place("db", **db, max_unavailable=1)
    start(sim, "db")
    sim.place("train", gang=True, labels=db["labels"], affinity=near)
    join(sim, "a2")
    assert not follow_ups(sim.send("node.drain", node="a1"))
    sim.place("db", **db, max_unavailable=2)
    assert (where(sim, "db"), where(sim, "train")) == (["a2", "a2"], ["a2"])


def test_a_short_workloads_risk_blames_its_quota_only_while_that_is_full():
    def message():
        return {r["key"]: r["message"] for r in sim.ask("query.risks")["risks"]}[key]

    sim, key = fleet("a1", "b1", sim=Led()), "replicas_missing/web"
    sim.command("quota.put", name="all", selector={}, limit={"cpu": 6})
    sim.place("web", replicas=2, min_replicas=1, nodes=["a1"], **CPU[3])
    assert "found no node" in message()
    sim.place("other", nodes=["b1"], **CPU[1])
    assert "over its limit of 6 cpu" in message()
    sim.send("workload.release", workload="other")
    assert "found no node" in message()


@pytest.mark.parametrize(("most", "nodes"), [(2, ["c1", "c1"]), (1, ["a1", "a2"])])
def test_a_gang_that_is_placed_afresh_may_be_its_own_company(most, nodes):
    sim = fleet("a1", "a2", "b1", cpu=2)
    match = [{"key": "app", "values": ["x"]}]
    near = [{"kind": "workload", "required": True, "topology": "zone", "match": match}]
    fields = {"labels": {"app": "x"}, **CPU[2]}
    sim.place("train", replicas=2, gang=True, affinity=near, max_unavailable=most, **fields)
    start(sim, "train")
    sim.place("other", **fields)
    join(sim, "c1")
    sim.send("node.drain", node="a1")
    assert where(sim, "train") == nodes


def test_a_role_leaves_a_zone_to_one_that_has_no_other_if_a_skew_would_follow():
    roles = [{"name": "log", "exclude": ["a2"]}, {"name": "work", "selector": {"zone": "a"}}]
    fields = {"roles": roles, "spread": [{"topology": "zone", "max_skew": 1}]}
    sim = fleet("a1", "a2", "b1")
    sim.place("train", **fields)
    assert where(sim, "train") == ["b1", "a1"]


def test_a_rollout_does_not_grow_what_is_not_preemptible_into_borrowing():
    sim = fleet("a1", cpu=16)
    sim.command("quota.put", name="all", selector={}, guarantee={"cpu": 4})
    firm = {"replicas": 2, "max_unavailable": 1, "preemptible": False}
    sim.place("db", **firm, **CPU[1])
    start(sim, "db")
    sim.place("db", **firm, **CPU[2])
    sim.place("other", **CPU[1])
    start(sim, "db")
    assert listed(sim, "db")["rollout"]["updated"] == 1
    sim.send("workload.release", workload="other")
    assert listed(sim, "db")["rollout"]["updated"] == 2


@pytest.mark.parametrize(
    ("quota", "cpu"), [({"limit": {"cpu": 4}}, 1), ({"guarantee": {"cpu": 4}}, 1), ({}, 3)]
)
def test_one_that_went_back_before_it_could_grow_is_drained_in_a_size_that_its_quota_allows(
    quota, cpu
):
    sim = fleet("a1", cpu=2)
    sim.command("quota.put", name="all", selector={}, **quota)
    firm = {"handover": True, "preemptible": False}
    sim.place("db", **firm, **CPU[1])
    join(sim, "b1")
    sim.place("db", **firm, **CPU[3])
    report(sim, "db", 0, "failed")
    sim.place("other", nodes=["b1"], **CPU[2])
    join(sim, "c1")
    assert where(sim, "db") == ["a1"]
    sim.send("node.drain", node="a1")
    [moved] = listed(sim, "db")["placements"]
    assert (moved["node"], moved.get("needs", {"cpu": 3})) == ("c1", {"cpu": cpu})


def test_a_gang_that_waits_for_its_budget_replaces_alone_those_that_can_be():
    sim = fleet("a1", "b1", "c1", cpu=2, replace_after_s=10)
    spec = {"replicas": 3, "gang": True, "on_node_loss": "replace", "max_unavailable": 1, **CPU[1]}
    sim.place("train", **spec, exclude=["c1"])
    assert where(sim, "train") == ["a1", "b1", "a1"]
    sim.beat("a1", ready=False)
    sim.at(20)
    assert where(sim, "train") == ["b1", "b1", "a1"]


def test_a_drain_of_several_spares_a_victim_that_a_later_one_makes_needless():
    sim = fleet("a1", cpu=3)
    sim.place("urgent", replicas=3, **URGENT, **CPU[1])
    join(sim, "b1", cpu=5)
    sim.place("large", **CPU[4])
    sim.place("small", **CPU[1])
    *_, moved = follow_ups(sim.send("node.drain", node="a1"))
    assert (victims(moved), where(sim, "urgent")) == ([("large", 0)], ["b1"] * 3)


def test_a_rollout_does_not_grow_into_held_room_until_that_is_let_go():
    sim = fleet("a1", cpu=6)
    web = {"replicas": 2, "max_unavailable": 1}
    sim.place("web", **web, **CPU[2])
    start(sim, "web")
    sim.place("web", **web, **CPU[3])
    sim.place("big", priority=1, reserve=True, wait_s=900, **CPU[6])
    start(sim, "web")
    assert listed(sim, "web")["rollout"]["updated"] == 1
    sim.send("workload.release", workload="big")
    assert listed(sim, "web")["rollout"]["updated"] == 2
