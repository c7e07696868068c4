"""Each check of a shared fleet can fail, and passes the nearest history that is right."""

import pytest

from tests.properties.oracle.history import DB, REPLACE, History, by_zone, decision, near, risk

X, Y = {"team": "x"}, {"team": "y"}


def cpu(amount, **fields):
    return {"needs": {"cpu": amount}} | fields


def evict(cell, victims, name, on, listed=None, **fields):
    """`victims` has what is left of each workload."""
    formers = (each for w in victims for each in cell.oracle.layout[w].replicas.values())
    gone = [
        {"workload": each.spec.name, "replica": each.number, "node": each.node}
        for each in formers
        if victims[each.spec.name].split()[each.number] != each.node
    ]
    event = {"type": "workload.place", "id": name, "workload": name, "replicas": len(on.split())}
    outputs = [decision(each, left, "preempted") for each, left in victims.items()]
    answer = decision(name, on, "request", request=name, victims=gone if listed is None else listed)
    return cell.send(event | {"preempt": True, "priority": 2} | fields, *outputs, answer)


def wait(cell, name, **fields):
    event = {"type": "workload.place", "id": name, "workload": name, "wait_s": 900} | fields
    return cell.send(event, decision(name, "", "request", request=name, outcome="waiting"))


def release(cell, name, *outputs):
    event = {"type": "workload.release", "id": f"end-{name}", "workload": name}
    answer = decision(name, "", "request", request=event["id"], outcome="released")
    return cell.send(event, answer, *outputs)


def listing(cell, *waiting):
    answer = {"type": "answer", "workloads": [], "waiting": waiting}
    return {each.kind for each in cell.oracle.take({"type": "query.workloads"}, [answer])}


def asleep(cell):
    return {each.kind for each in cell.oracle.left_asleep()}


def quota(cell, labels, **fields):
    cell.command("quota.put", name=labels.get("team", "all"), selector=labels, **fields)


@pytest.fixture
def one():
    return History("a1")


def test_a_limit_binds_all_but_pins_and_moves(cell):
    quota(cell, {}, limit={"cpu": 3})
    quota(cell, X, max_priority=1)
    assert not cell.place("a", "a1", **cpu(3))
    assert cell.place("b", "a2", **cpu(1, labels=X)) == {"quota"}
    assert not cell.place("c", "a2", **cpu(1, pin="a2"))
    assert not cell.drain("a1", a="b1")
    assert cell.place("d", "b2", labels=X, priority=2) == {"quota"}


def test_what_is_not_preemptible_may_not_borrow(cell):
    quota(cell, X, guarantee={"cpu": 2})
    assert not cell.place("a", "a1", **cpu(2, labels=X, preemptible=False))
    assert cell.place("b", "a2", **cpu(1, labels=X, preemptible=False)) == {"quota"}


@pytest.mark.parametrize(
    ("fields", "kinds"),
    [
        ({}, set()),
        ({"priority": 2}, {"protected"}),
        ({"pin": "a1"}, {"protected"}),
        ({"movable": False}, {"protected"}),
        ({"preemptible": False}, {"protected"}),
        ({"max_unavailable": 0}, {"budget"}),
        ({"labels": X}, {"protected"}),
        ({"needs": {"cpu": 1}}, {"needless_victim", "dear_victims"}),
    ],
)
def test_who_may_be_a_victim(one, fields, kinds):
    quota(one, X, guarantee={"cpu": 4})
    one.place("low", "a1", **cpu(4) | fields)
    assert evict(one, {"low": "-"}, "high", "a1", **cpu(3)) == kinds


@pytest.mark.parametrize(
    ("theirs", "own", "kinds"), [(1, 3, set()), (2, 3, {"protected"}), (1, 2, {"protected"})]
)
def test_a_guarantee_reclaims_only_what_was_borrowed(one, theirs, own, kinds):
    quota(one, X, guarantee={"cpu": theirs})
    quota(one, Y, guarantee={"cpu": own})
    one.place("low", "a1 a1", **cpu(2, labels=X, priority=9))
    assert evict(one, {"low": "- -"}, "high", "a1", **cpu(3, labels=Y, preempt=False)) == kinds


@pytest.mark.parametrize(("victim", "kinds"), [("new", set()), ("old", {"dear_victims"})])
def test_the_newest_of_equal_victims_goes(one, victim, kinds):
    one.place("old", "a1", **cpu(2))
    one.clock(10)
    one.place("new", "a1", **cpu(2))
    assert evict(one, {victim: "-"}, "high", "a1", **cpu(2)) == kinds


def test_victims_are_listed_and_somebody_takes_their_room(one):
    one.place("low", "a1 a1", **cpu(2))
    assert evict(one, {"low": "- a1"}, "high", "a1", listed=[], **cpu(2)) == {"victims"}
    assert one.clock(1, decision("low", "- -", "preempted")) == {"needless_victim"}


def test_a_victim_moves_only_to_where_it_fits():
    cell = History("a1 a2")
    cell.place("low", "a1", **cpu(4))
    cell.place("other", "a2", **cpu(1, priority=5))
    assert evict(cell, {"low": "a2"}, "high", "a1", **cpu(4)) == {"overbooked"}


def test_eviction_settles_and_unasked_it_strands_nobody():
    cell = History("a1 a2")
    cell.place("low", "a1", **cpu(4, labels=DB))
    cell.place("app", "a1", affinity=near())
    wait(cell, "first", **cpu(4, preempt=True, priority=1))
    wait(cell, "second", **cpu(4, preempt=True, priority=1))
    outputs = []
    for name, node, left in ("first", "a1", "a2"), ("second", "a2", "-"):
        victims = [{"workload": "low", "replica": 0, "node": node}]
        outputs += [decision("low", left, "preempted")]
        outputs += [decision(name, node, "wait", request=name, victims=victims)]
    assert cell.clock(1, *outputs) == {"evicted_twice", "stranded"}


def test_a_gang_is_whole_or_given_up(cell):
    assert cell.place("part", "a1 -", gang=True) == {"partial_gang"}
    cell.place("train", "b1 b2", gang=True, **REPLACE)
    assert cell.clock(1, decision("train", "- -", "node_loss")) == {"removed"}
    cell.place("train", "b1 b2", gang=True, nodes=["b1", "b2"], **cpu(4), **REPLACE)
    cell.lose("b1")
    assert cell.undone() == {"stuck"}
    assert not cell.clock(200, decision("train", "- -", "node_loss"))


@pytest.mark.parametrize(("most", "kinds"), [(1, set()), (2, {"stuck"})])
def test_a_gang_waits_with_the_replicas_that_it_is_tied_to(cell, most, kinds):
    cell.place("db", "a1 a1", labels=DB, max_unavailable=most)
    for replica in 0, 1:
        cell.report("db", "a1", "started", replica=replica)
    cell.place("train", "a1", gang=True, labels=DB, affinity=near(topology="zone"))
    cell.command("node.drain", risk("drain_blocked/a1"), node="a1")
    assert cell.undone() == kinds


def test_a_drain_may_wait_quietly_for_the_budget_of_a_tied_replica(cell):
    cell.place("db", "a1", labels=DB, max_unavailable=0)
    cell.place("web", "a2", affinity=near(topology="zone"))
    cell.command("node.drain", nodes=["a1", "a2"])
    assert not cell.undone()
    cell.clock(601)
    assert cell.undone() == {"unreported"}


@pytest.mark.parametrize(("last", "kinds"), [(0, {"bad_release"}), (1, set())])
def test_one_that_failed_on_a_new_release_goes_only_with_its_gang(cell, last, kinds):
    cell.place("train", "a1 a1", gang=True)
    cell.report("train", "a1", "started")
    cell.place("train", "a1 a1", gang=True, data=2)
    cell.report("train", "a1", "failed")
    given_up = decision("train", "- -", "retry")
    assert cell.report("train", "a1", "failed", given_up, replica=last) == kinds


def test_within_holds_when_placed_and_when_moved(cell):
    assert cell.place("split", "a1 b1", within="zone") == {"within"}
    assert cell.place("lost", "a1", within="rack") == {"within"}
    assert not cell.place("train", "b1 b2", within="zone")
    assert cell.drain("b2", train="b1 c1") == {"within"}


def test_a_pin_outside_every_domain_leaves_the_others_to_share_one(cell):
    cell.beat("bare", capacity={"cpu": 4})
    assert not cell.place("train", "bare a1 a2", within="zone", pin=["bare"])
    assert cell.place("split", "bare a1 b1", within="zone", pin=["bare"]) == {"within"}
    assert cell.place("astray", "b1 a1 a2", within="zone", pin=["b1"]) == {"within"}


def test_each_role_has_its_own_needs_and_selection(cell):
    roles = [{"name": "lead", "nodes": ["a1"]}, {"name": "work", **cpu(3, replicas=2)}]
    assert not cell.place("w", "a1 a1 a2", roles=roles)
    assert cell.place("v", "b1 b1 b1", roles=roles) == {"selection", "overbooked"}


def test_a_role_answers_for_a_skew_only_among_the_domains_that_it_may_use(cell):
    roles = [{"name": "lead"}, {"name": "work", "nodes": ["a1", "b1"], "replicas": 3}]
    fields = {"roles": roles, "spread": by_zone(max_skew=1)}
    assert not cell.place("w", "b2 a1 b1 a1", **fields)
    assert not cell.place("w", "b2 a1 b1 a1", data=2, **fields)
    assert cell.place("v", "c1 a1 a1 a1", **fields) == {"max_skew"}


def test_a_job_ends_when_it_says_so_or_its_time_is_over(cell):
    def expired(name):
        return decision(name, "", "expired", outcome="released")

    for name in "early", "timely", "late":
        cell.place(name, "a1", run_s=100)
    assert cell.clock(50, expired("early")) == {"expiry"}
    assert not cell.clock(100, expired("timely"))
    cell.clock(101)
    assert asleep(cell) == {"expiry"}
    cell.place("batch", "a1 a2")
    done = decision("batch", "- a2", "completed", removed=[{"replica": 0}])
    assert not cell.report("batch", "a1", "completed", done)
    assert cell.clock(102, decision("batch", "", "completed", outcome="released")) == {"removed"}


@pytest.mark.parametrize(
    ("fields", "kinds"),
    [
        ({}, {"reserved"}),
        ({"run_s": 101}, {"reserved"}),
        ({"run_s": 100}, set()),
        ({"priority": 1}, set()),
        ({"needs": {"memory": "1Gi"}}, set()),
    ],
)
def test_held_room_is_only_for_earlier_work_and_backfill(one, fields, kinds):
    one.place("job", "a1", **cpu(2, run_s=100))
    wait(one, "big", **cpu(4, reserve=True))
    held = {"workload": "big", "reserved": ["a1"]}
    listing(one, held)
    assert one.place("small", "a1", **cpu(1) | fields) | listing(one, held) == kinds


@pytest.mark.parametrize("obstacle", ["room", "quota", "victim"])
def test_what_could_be_placed_does_not_stay_asleep(one, obstacle):
    quota(one, X, limit={"cpu": 2 if obstacle == "quota" else 9})
    size = 2 if obstacle == "quota" else 4
    one.place("old", "a1", **cpu(size, labels=X, preemptible=False))
    assert not wait(one, "new", **cpu(2, labels=X, preempt=True, priority=1))
    assert not asleep(one)
    if obstacle == "victim":
        one.place("old", "a1", **cpu(size, labels=X))
    else:
        release(one, "old")
    assert asleep(one) == {"asleep"}


def test_nor_does_a_short_workload_and_nothing_that_fits_is_refused(one):
    one.place("short", "a1 -", **cpu(2, min_replicas=1))
    assert asleep(one) == {"asleep"}
    assert wait(one, "fits", **cpu(2)) == {"refused"}


@pytest.mark.parametrize(("first", "kinds"), [("y", set()), ("x", {"order"})])
def test_room_goes_to_the_tenant_with_the_lower_share(one, first, kinds):
    quota(one, X)
    one.place("held", "a1", **cpu(2, labels=X))
    one.place("old", "a1", **cpu(2))
    wait(one, "x", **cpu(2, labels=X))
    wait(one, "y", **cpu(2, labels=Y))
    assert not listing(one, {"workload": "x"}, {"workload": "y"})
    assert listing(one, {"workload": "y"}, {"workload": "x"}) == {"order"}
    assert release(one, "old", decision(first, "a1", "wait", request=first)) == kinds
