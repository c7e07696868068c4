"""The oracle on constraints between replicas."""

import pytest

from tests.properties.oracle.history import DB, REPLACE, away, by_zone, decision, near, risk


@pytest.mark.parametrize("mover", ["db", "web"])
def test_anti_affinity_binds_both_ways(cell, mover):
    cell.place("db", "a1", labels=DB)
    assert not cell.place("web", "b1", affinity=away(topology="zone"))
    assert cell.rebalance(mover, {"db": "b2", "web": "a2"}[mover]) == {"anti_affinity"}


def test_an_update_must_not_keep_replicas_that_it_sets_against_each_other(cell):
    cell.place("db", "a1 a1", labels=DB)
    assert cell.place("db", "a1 a1", labels=DB, affinity=away()) == {"anti_affinity"}


def test_an_update_cannot_help_its_own_old_ends(cell):
    cell.place("db", "a1 a1", labels=DB)
    assert not cell.place("db", "a1 b1<a1", labels=DB, affinity=away(), handover=True)


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        ("anti_affinity", {"labels": DB}, {"affinity": away()}),
        ("apart", {}, {}),
        ("exact", {"exact": True, "needs": {"cpu": 4}}, {}),
        ("max", {"labels": DB}, {"labels": DB, "spread": by_zone(max=1, selector=DB)}),
    ],
)
def test_an_old_end_keeps_others_out(cell, kind, first, second):
    if kind == "apart":
        cell.rule("apart", "db", "web")
    cell.place("db", "a1", handover=True, **first)
    assert not cell.rebalance("db", "b1<a1")
    assert cell.place("web", "a1", **second) == {kind}


def test_an_old_end_does_not_keep_out_its_own_new_end(cell):
    fields = {"labels": DB, "affinity": away(topology="zone"), "spread": by_zone(max=1)}
    cell.place("db", "a1", handover=True, **fields)
    assert not cell.drain("a1", db="a2<a1")


def test_an_exact_replica_needs_an_empty_node_of_its_size(cell):
    cell.place("web", "a1")
    assert cell.place("db", "a1", exact=True, needs={"cpu": 4}) == {"exact"}
    assert cell.place("api", "b1", exact=True, needs={"cpu": 2}) == {"exact"}


def test_a_rule_may_find_replicas_in_breach(cell):
    cell.place("db", "a1")
    cell.place("web", "a1")
    assert not cell.rule("apart", "db", "web")
    assert not cell.place("web", "a1", data=2)


@pytest.mark.parametrize(
    ("moved", "kinds"),
    [
        ({"db": "b1", "web": "b1"}, set()),
        ({"db": "b1"}, {"together"}),
        ({"db": "b1", "web": "b2"}, {"together"}),
    ],
)
def test_a_group_moves_as_one_plan(cell, moved, kinds):
    cell.rule("together", "db", "web")
    cell.place("db", "a1")
    cell.place("web", "a1")
    assert cell.drain("a1", **moved) == kinds


def test_a_new_member_must_join_its_group(cell):
    cell.rule("together", "db", "web")
    cell.place("db", "a1")
    assert cell.place("web", "a2") == {"together"}


def test_each_plan_of_an_event_is_judged_by_itself(cell):
    cell.place("db", "a1", needs={"cpu": 3})
    cell.place("web", "b1", needs={"cpu": 3})
    assert cell.drain("a1", db="b1", web="c1") == {"overbooked"}


@pytest.fixture
def pair(cell):
    cell.place("db", "a1", labels=DB, **REPLACE)
    assert not cell.place("web", "a2", affinity=near(topology="zone"))
    return cell


def test_a_follower_must_arrive_beside_an_anchor(pair):
    assert pair.drain("a2", web="b1") == {"affinity"}


def test_a_drain_must_not_strand_a_follower(pair):
    assert pair.drain("a1", db="b1") == {"stranded"}


def test_giving_up_an_anchor_must_not_strand_a_follower(pair):
    assert pair.report("db", "a1", "failed", decision("db", "", "retry")) == {"stranded"}


def test_affinity_is_judged_on_the_whole_plan(pair):
    assert not pair.drain("a1", web="b2", db="b1")


def test_node_loss_may_strand_a_follower(pair):
    assert not pair.lose("a1", db="b1")


def test_a_request_may_strand_a_follower(pair):
    assert not pair.place("db", "b1", labels=DB, selector={"zone": "b"})


def test_an_old_end_anchors_nobody(cell):
    cell.place("db", "a1", labels=DB, handover=True)
    cell.rebalance("db", "b1<a1")
    assert cell.place("web", "a1", affinity=near()) == {"affinity"}


def test_only_the_first_replica_may_start_a_group(cell):
    assert not cell.place("db", "a1", labels=DB, affinity=near())
    assert cell.place("db-2", "b1", labels=DB, affinity=near()) == {"affinity"}


@pytest.mark.parametrize(
    ("risks", "kinds"), [([risk("rule_violated/web")], set()), ([], {"unreported"})]
)
def test_a_failed_handover_may_part_a_tie_if_that_is_reported(cell, risks, kinds):
    cell.place("db", "a1", labels=DB, handover=True)
    cell.place("web", "a1", affinity=near(), handover=True)
    assert not cell.drain("a1", db="b1<a1", web="b1<a1")
    assert cell.report("db", "b1", "failed", decision("db", "a1", "handover"), *risks) == kinds


@pytest.mark.parametrize("kind", ["max", "max_skew"])
def test_a_spread_binds_new_replicas_moves_and_updates(cell, kind):
    spread = by_zone(**{kind: 1})
    assert cell.place("api", "a1 a2", spread=spread) == {kind}
    assert not cell.place("web", "a1 b1 c1", spread=spread)
    assert cell.rebalance("web", "a1 a2 c1") == {kind}
    cell.place("db", "a1 a2")
    assert cell.place("db", "a1 a2", spread=spread) == {kind}


def test_a_replica_that_stays_on_a_drained_node_still_counts(cell):
    cell.place("db", "a1 b1", spread=by_zone(max=1))
    cell.drain("b1")
    assert cell.drain("a1", db="b2 b1") == {"max"}


def test_a_dead_zone_is_not_the_emptiest(cell):
    cell.beat("c1", ready=False)
    assert not cell.place("web", "a1 a2 b1 b2", spread=by_zone())


def test_an_old_skew_may_stay_but_not_widen(cell):
    cell.beat("c1", ready=False)
    cell.place("web", "a1 a1 b1", spread=by_zone())
    assert not cell.beat("c1")
    assert not cell.drain("a1", web="a2 a2 b1")
    assert cell.drain("b1", web="a2 a2 a2") == {"max_skew"}


def test_scaling_down_must_keep_a_spread(cell):
    cell.place("web", "a1 b1 c1 a2", spread=by_zone())
    assert cell.place("web", "a1 b1 - a2", replicas=3, spread=by_zone()) == {"max_skew"}


def test_a_spread_with_a_selector_binds_the_moves_of_others_but_not_their_requests(cell):
    cell.place("db", "a1", labels=DB, spread=by_zone(max=1, selector=DB))
    cell.place("db-2", "b1", labels=DB)
    assert cell.drain("b1", **{"db-2": "a2"}) == {"max"}
    assert not cell.place("db-3", "a2", labels=DB)
