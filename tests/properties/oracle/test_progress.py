"""The oracle on what a cell leaves undone, and on what it is right to leave."""

import pytest

from tests.properties.oracle.history import DB, REPLACE, History, by_zone, decision, near, risk


def blocked(cell, node):
    cell.command("node.drain", risk(f"drain_blocked/{node}"), node=node)
    return cell.undone()


def test_a_drain_must_move_what_has_somewhere_to_go(cell):
    cell.place("web", "a1")
    assert blocked(cell, "a1") == {"stuck"}


@pytest.mark.parametrize(
    "fields", [{"movable": False}, {"nodes": ["a1"]}, {"needs": {"cpu": 5}, "pin": "a1"}]
)
def test_a_drain_may_be_blocked(cell, fields):
    cell.place("web", "a1", **fields)
    assert not blocked(cell, "a1")


def test_a_blocked_drain_must_say_so(cell):
    cell.place("web", "a1", movable=False)
    cell.drain("a1")
    assert cell.undone() == {"unreported"}


def test_a_drain_must_go_on_once_a_spread_allows_it():
    cell = History("a1 b1")
    cell.place("web", "a1 b1", spread=by_zone(max=1))
    assert not blocked(cell, "a1")
    cell.beat("a2", labels={"zone": "a"})
    assert cell.undone() == {"stuck"}


def test_an_anchor_waits_for_room_beside_a_follower_that_stays(cell):
    cell.place("db", "a1", labels=DB, needs={"cpu": 4})
    cell.place("web", "a2", affinity=near(topology="zone"), needs={"cpu": 1})
    assert not blocked(cell, "a1")
    cell.beat("a3", labels={"zone": "a"})
    assert cell.undone() == {"stuck"}


@pytest.mark.parametrize("tie", ["affinity", "together"])
def test_tied_replicas_must_move_once_a_node_takes_them_all(tie):
    cell = History("a1 b1")
    cell.place("other", "b1", needs={"cpu": 1})
    if tie == "together":
        cell.rule("together", "db", "web")
    cell.place("db", "a1", labels=DB, needs={"cpu": 2})
    cell.place("web", "a1", needs={"cpu": 2}, affinity=near() if tie == "affinity" else [])
    assert not blocked(cell, "a1")
    cell.beat("c1")
    assert cell.undone() == {"stuck"}


def test_an_agent_must_leave_a_drained_node_that_holds_nothing_else(cell):
    cell.place("logs", "a1 a2", replicas="all")
    cell.drain("a1")
    assert cell.undone() == {"stuck"}


def test_replacement_is_owed_after_the_delay_and_only_where_asked_for(cell):
    cell.place("db", "a1")
    cell.place("web", "b1", **REPLACE)
    cell.lose("a1")
    cell.beat("b1", ready=False)
    assert not cell.undone()
    cell.clock(240)
    assert cell.undone() == {"stuck"}


def test_a_lost_anchor_must_be_replaced_whatever_its_follower_does(cell):
    cell.place("db", "a1", labels=DB, **REPLACE)
    cell.place("web", "a1", affinity=near())
    cell.lose("a1")
    assert cell.undone() == {"stuck"}


def test_the_brake_holds_replacement_back_and_restarts_the_delay(cell):
    cell.place("web", "a1", **REPLACE)
    for node in "a1", "a2", "b1":
        cell.lose(node)
    assert not cell.undone()
    cell.beat("b1")
    assert not cell.undone()
    cell.clock(500)
    assert cell.undone() == {"stuck"}


def test_nothing_is_owed_during_a_pause(cell):
    cell.place("web", "a1")
    cell.command("policy.set", policy={"pause_moves": True})
    assert not blocked(cell, "a1")


def test_a_node_that_failed_a_handover_need_not_be_tried_again():
    cell = History("a1 b1")
    cell.place("web", "a1", handover=True)
    cell.drain("a1", web="b1<a1")
    cell.report("web", "b1", "failed", decision("web", "a1", "handover"))
    assert not blocked(cell, "a1")
    cell.beat("c1")
    assert cell.undone() == {"stuck"}


def test_a_parted_group_must_be_gathered_once_the_last_handover_ends(cell):
    cell.rule("together", "db", "web")
    cell.place("db", "a1", handover=True)
    cell.place("web", "a1", handover=True)
    cell.drain("a1", db="b1<a1", web="b1<a1")
    cell.command("node.uncordon", node="a1")
    cell.report("db", "b1", "failed", decision("db", "a1", "handover"), risk("rule_violated/db"))
    assert not cell.undone()
    cell.report("web", "b1", "started", decision("web", "b1", "handover"))
    assert cell.undone() == {"not_gathered"}
    assert not cell.clock(1, decision("web", "a1<b1", "handover"))
    cell.report("web", "a1", "started", decision("web", "a1", "handover"))
    assert not cell.undone()
