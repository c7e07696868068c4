"""The oracle on budgets, revisions and rollouts."""

import pytest

from tests.properties.oracle.history import DB, REPLACE, decision, risk

V1 = {"1": {"data": "v1"}}


def running(cell, name="db", on="a1 b1", **fields):
    assert not cell.place(name, on, data="v1", **fields)
    for number, node in enumerate(on.split()):
        cell.report(name, node, "started", replica=number)


def shown(state="rolling", revision=2, revisions=V1):
    return {"revision": revision, "revisions": revisions, "rollout": {"state": state}}


def rolling(cell, on="a1@2 b1", **fields):
    fields = fields or {"max_unavailable": 1}
    running(cell, **fields)
    return cell.place("db", on, shown(), data="v2", **fields)


def step(nodes, cause="rollout", **fields):
    return decision("db", nodes, cause, **shown(**fields))


def listed(cell, nodes, states, rollout, revision=2):
    entry = decision("db", nodes, None, revision=revision, available=states.count("started"))
    for placement, state in zip(entry["placements"], states.split(), strict=True):
        placement["state"] = state
    entry["rollout"] = rollout and {"state": rollout}
    answer = {"type": "answer", "workloads": [entry]}
    return {each.kind for each in cell.oracle.take({"type": "query.workloads"}, [answer])}


@pytest.mark.parametrize(
    "fields", [{"max_unavailable": 1}, {"max_unavailable": "10%"}, {"rollout": {}}]
)
def test_a_second_drain_must_wait_for_the_first_replica_to_start(cell, fields):
    running(cell, **fields)
    assert not cell.drain("a1", db="a2 b1")
    assert cell.drain("b1", db="a2 b2") == {"budget"}


def test_a_named_budget_counts_all_its_workloads(cell):
    cell.command("budget.put", name="quorum", selector=DB, max_unavailable=1)
    running(cell, "one", "a1", labels=DB)
    running(cell, "two", "b1", labels=DB, max_unavailable=1)
    assert not cell.drain("a1", one="a2")
    assert cell.drain("b1", two="b2") == {"budget"}


@pytest.mark.parametrize(("state", "found"), [("unhealthy", set()), ("started", {"budget"})])
def test_a_replica_that_does_not_serve_is_free(cell, state, found):
    running(cell, max_unavailable=0)
    cell.report("db", "a1", state)
    assert cell.drain("a1", db="a2 b1") == found


def test_a_starting_replica_is_not_free_unless_the_drain_is_forced(cell):
    cell.place("db", "a1 b1", max_unavailable=1)
    assert not cell.command("node.drain", decision("db", "a2 b1", "drain"), node="a1", force=True)
    assert cell.drain("b1", db="a2 b2") == {"budget"}


def test_a_handover_is_free(cell):
    running(cell, max_unavailable=0, handover=True)
    assert not cell.drain("a1", db="a2<a1 b1")
    assert not cell.report("db", "a2", "started", decision("db", "a2 b1", "handover"))


def test_a_restart_and_a_drain_share_the_budget(cell):
    assert not rolling(cell)
    assert cell.command("node.drain", step("a1@2 b2", "drain"), node="b1") == {"budget"}


def test_a_rollout_may_not_restart_all_at_once(cell):
    assert rolling(cell, "a1@2 b1@2") == {"budget"}


def test_a_stop_is_a_disruption_and_needs_a_drain_in_place(cell):
    running(cell, max_unavailable=1, movable=False)
    assert cell.drain("a1", db="a1! b1") == {"stopped"}
    both = decision("db", "a1! b1!", "drain")
    assert cell.command("node.drain", both, node="b1", in_place=True) == {"budget"}


def test_a_drain_in_place_must_stop_and_an_uncordon_start_again(cell):
    running(cell, max_unavailable=1, movable=False)
    cell.command("node.drain", node="a1", in_place=True)
    assert cell.undone() == {"stuck"}
    cell.clock(1, decision("db", "a1! b1", "drain"))
    assert not cell.undone()
    cell.command("node.uncordon", node="a1")
    assert cell.undone() == {"stuck"}


def test_a_drain_that_a_budget_holds_must_say_so_in_time_and_go_on_when_it_can(cell):
    running(cell, max_unavailable=1)
    cell.drain("a1", db="a2 b1")
    cell.drain("b1")
    assert not cell.undone()
    cell.clock(700)
    assert cell.undone() == {"unreported"}
    cell.clock(701, risk("drain_blocked/b1"))
    cell.report("db", "a2", "started")
    assert cell.undone() == {"stuck"}


def test_a_rollout_must_take_each_step_that_it_can_and_then_end(cell):
    rolling(cell)
    assert not cell.undone()
    cell.report("db", "a1", "started")
    assert cell.undone() == {"stalled"}
    assert not cell.clock(1, step("a1@2 b1@2"))
    assert not cell.undone()
    cell.report("db", "b1", "started", replica=1)
    assert cell.undone() == {"endless"}
    assert not listed(cell, "a1@2 b1@2", "started started", None)
    assert not cell.undone()


@pytest.mark.parametrize(
    ("state", "kind"), [(None, "abandoned"), ("paused", "stalled"), ("halted", "stalled")]
)
def test_a_rollout_needs_a_reason_to_stand_still(cell, state, kind):
    rolling(cell)
    assert listed(cell, "a1@2 b1", "starting started", state) == {kind}


def test_a_halted_rollout_takes_no_step(cell):
    rolling(cell)
    cell.clock(601)
    assert not listed(cell, "a1@2 b1", "starting started", "halted")
    assert cell.report("db", "a1", "started", step("a1@2 b1@2")) == {"step"}


def test_a_canary_goes_no_further_unasked(cell):
    assert rolling(cell, "a1@2 b1@2", max_unavailable=2, rollout={"canary": 1}) == {"step"}


def revert(cell, nodes):
    back = step(nodes, revision=1, revisions={})
    return cell.command("workload.revert", back, workload="db")


def test_a_revert_may_not_restart_a_replica_that_never_changed(cell):
    rolling(cell, max_unavailable=2)
    assert not revert(cell, "a1 b1")
    assert not listed(cell, "a1 b1", "starting started", "rolling", revision=1)
    assert listed(cell, "a1 b1", "starting starting", "rolling", revision=1) == {"state"}


def test_a_revert_may_not_move_one_either(cell):
    rolling(cell, max_unavailable=2)
    assert revert(cell, "a1 b2") == {"needless"}


@pytest.mark.parametrize(("number", "found"), [(3, set()), (2, {"revision"})])
def test_a_number_that_was_reverted_is_not_given_out_again(cell, number, found):
    rolling(cell, max_unavailable=2)
    revert(cell, "a1 b1")
    said = shown(revision=number)
    assert cell.place("db", f"a1@{number} b1", said, data="v3", max_unavailable=2) == found


def test_an_older_revision_keeps_its_content(cell):
    rolling(cell, max_unavailable=2)
    other = step("a1@2 b2", "drain", revisions={"1": {"data": "other"}})
    assert cell.command("node.drain", other, node="b1") == {"revision"}


def test_a_drained_replica_keeps_its_revision(cell):
    rolling(cell, max_unavailable=2)
    assert cell.command("node.drain", step("a1@2 b2@2", "drain"), node="b1") == {"kept_revision"}


@pytest.mark.parametrize(("to", "found"), [("b2", {"overbooked"}), ("c1", set())])
def test_a_replica_takes_the_room_of_its_own_revision(cell, to, found):
    cell.place("other", "b2", needs={"cpu": 2})
    running(cell, max_unavailable=2, needs={"cpu": 3})
    large = {"1": {"data": "v1", "needs": {"cpu": 3}}}
    cell.place("db", "a1@2 b1", shown(revisions=large), max_unavailable=2, needs={"cpu": 1})
    moved = step(f"a1@2 {to}", "drain", revisions=large)
    moved["placements"][1]["needs"] = {"cpu": 3}
    assert cell.command("node.drain", moved, node="b1") == found


def test_a_flapping_node_is_left_and_takes_nothing_until_it_is_steady(cell):
    running(cell, max_unavailable=0, **REPLACE)
    for _ in range(3):
        cell.beat("a1", ready=False)
        cell.beat("a1")
    assert cell.undone() == {"stuck"}
    assert not cell.clock(1, decision("db", "a2 b1", "node_loss"))
    assert cell.place("early", "a1") == {"closed_node"}
    cell.clock(301)
    assert not cell.place("late", "a1")
