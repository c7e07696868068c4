"""The oracle on admission and room, and on which replicas may leave a node."""

import ast
from pathlib import Path

import pytest

from tests.properties.oracle.history import REPLACE, by_zone, decision
from tests.support import oracle

ACME = {"only_for": {"tenant": ["acme"]}}


def test_the_oracle_imports_only_itself_and_the_standard_library():
    for path in Path(oracle.__file__).parent.glob("*.py"):
        for statement in ast.walk(ast.parse(path.read_text())):
            if isinstance(statement, ast.Import | ast.ImportFrom):
                text = ast.unparse(statement)
                assert "placerd" not in text
                assert "tests" not in text or text.startswith("from tests.support.oracle")


@pytest.mark.parametrize(
    "selection",
    [
        {"selector": {"zone": "a"}},
        {"nodes": ["a1"]},
        {"exclude": ["b1"]},
        {"pattern": "a*"},
        {"regex": "a."},
        {"affinity": [{"required": True, "match": [{"key": "zone", "values": ["a"]}]}]},
        {"affinity": [{"required": True, "match": [{"field": "node", "values": ["a1"]}]}]},
    ],
)
def test_a_move_must_keep_the_selection(cell, selection):
    assert not cell.place("web", "a1", **selection)
    assert cell.drain("a1", web="b1") == {"selection"}


def test_a_relabelled_node_may_keep_its_replica_until_the_selection_changes(cell):
    cell.place("web", "a1", selector={"zone": "a"})
    assert not cell.beat("a1", labels={"zone": "z"})
    assert not cell.place("web", "a1", selector={"zone": "a"}, data=2)
    assert cell.place("web", "a1", selector={"zone": "b"}) == {"selection"}


def test_a_pool_keeps_others_out_and_may_confine_its_own(cell):
    cell.command("pool.put", name="p", nodes=["a1"], confine=True, **ACME)
    assert cell.place("web", "a1") == {"pool"}
    assert cell.place("api", "b1", labels={"tenant": "acme"}) == {"pool"}
    assert not cell.place("db", "a1", labels={"tenant": "acme"})
    assert not cell.place("logs", "a1", replicas="all", all_pools=True)


def test_a_strict_node_rule_binds_the_whole_group(cell):
    cell.rule("node", "db", nodes=["a1"], strict=True)
    cell.rule("together", "web", "db")
    assert cell.place("web", "b1") == {"node_rule"}


def test_closed_nodes_take_nothing(cell):
    cell.command("node.cordon", node="a1")
    cell.beat("b1", ready=False)
    assert cell.place("web", "a1") == {"closed_node"}
    assert cell.place("api", "b1") == {"closed_node"}


def test_a_silent_node_is_closed(cell):
    cell.command("policy.set", policy={"heartbeat_timeout_s": 30})
    cell.clock(31)
    assert cell.place("web", "a1") == {"closed_node"}


def test_a_node_needs_a_known_size_or_a_label_where_that_is_asked(cell):
    cell.beat("bare")
    assert cell.place("web", "bare", spread=by_zone(max=1)) == {"spread"}
    cell.command("policy.set", policy={"reject_unknown": True})
    assert cell.place("api", "bare") == {"unverified"}


@pytest.mark.parametrize("needs", [{"cpu": "2001m"}, {"memory": "4100Mi"}, {"gpu": 1}])
def test_a_node_must_not_be_overbooked(cell, needs):
    assert not cell.place("db", "a1", needs={"cpu": 2, "memory": "4Gi"})
    assert cell.place("web", "a1", needs=needs) == {"overbooked"}


def test_overcommit_allows_more_replicas_but_no_larger_one(cell):
    cell.command("pool.put", name="p", pattern="a*", policy={"cpu_overcommit_percent": 200})
    assert not cell.place("web", "a1 a1", needs={"cpu": 4})
    assert cell.place("db", "a2", needs={"cpu": 5}) == {"overbooked"}


def test_both_ends_of_a_handover_hold_room(cell):
    cell.place("db", "a1", needs={"cpu": 3}, handover=True)
    assert not cell.rebalance("db", "b1<a1")
    assert cell.place("web", "a1", needs={"cpu": 2}) == {"overbooked"}
    assert cell.place("api", "b1", needs={"cpu": 2}) == {"overbooked"}


def test_a_shrunken_node_keeps_its_replicas_but_lets_none_grow(cell):
    cell.place("db", "a1", needs={"cpu": 3})
    assert not cell.beat("a1", capacity={"cpu": 2})
    assert not cell.place("db", "a1", needs={"cpu": 3}, data=2)
    assert cell.place("db", "a1", needs={"cpu": 3.5}) == {"overbooked"}


def test_a_pin_overrides_everything_but_only_for_its_own_replica(cell):
    fields = {"needs": {"cpu": 9}, "selector": {"zone": "b"}, "pin": ["a1"]}
    assert not cell.place("db", "a1", **fields)
    assert cell.place("db", "a1 a2", **fields) == {"overbooked", "selection"}


def test_a_handover_must_book_the_node_that_it_leaves(cell):
    cell.place("db", "a1", handover=True)
    assert cell.drain("a1", db="b1") == {"handover"}
    assert cell.drain("b1", db="c1<b2") == {"handover"}


def test_an_unmovable_replica_never_moves_and_survives_a_failure(cell):
    cell.place("db", "a1", movable=False)
    assert cell.drain("a1", db="b1") == {"unmovable"}
    assert cell.report("db", "b1", "failed", decision("db", "", "retry")) == {"unmovable"}


def test_a_pinned_replica_is_moved_only_by_a_drain_or_node_loss(cell):
    for name, node in ("db", "a1"), ("web", "a2"), ("api", "b1"), ("logs", "b2"):
        cell.place(name, node, pin=node, **REPLACE)
    assert not cell.drain("a1", db="c1")
    assert not cell.lose("a2", web="c1")
    assert cell.rebalance("api", "c1") == {"pinned"}
    assert cell.report("logs", "b2", "failed", decision("logs", "", "retry")) == {"pinned"}


def test_a_bad_release_must_stay_where_the_good_one_ran(cell):
    cell.place("web", "a1", data=1)
    cell.report("web", "a1", "started")
    cell.place("web", "a1", data=2)
    assert cell.report("web", "a1", "failed", decision("web", "b1", "retry")) == {"bad_release"}
    assert not cell.report("web", "b1", "failed", decision("web", "c1", "retry"))


def test_only_a_failure_or_the_node_of_an_agent_removes_a_replica_unasked(cell):
    cell.place("web", "a1")
    cell.place("logs", "a1 a2", replicas="all")
    assert cell.drain("a1", web="") == {"removed"}
    assert not cell.drain("a1", logs="- a2")
    assert cell.clock(1, decision("logs", "", "fleet")) == {"removed"}


def test_a_workload_must_have_been_asked_for(cell):
    assert cell.clock(1, decision("web", "a1", "fleet")) == {"unasked"}


def test_a_handover_may_go_back_after_its_workload_became_an_agent(cell):
    cell.place("logs", "a1", handover=True)
    cell.drain("a1", logs="b1<a1")
    cell.place("logs", "b1<a1", replicas="all")
    assert not cell.report("logs", "b1", "failed", decision("logs", "a1", "handover"))


def test_a_replica_that_is_sent_back_has_not_taken_its_old_node_whole(cell):
    cell.place("db", "a1")
    cell.place("db", "b1<a1", exact=True, needs={"cpu": 4}, handover=True)
    back = decision("db", "a1", "handover")
    back["placements"][0]["needs"] = {}
    assert not cell.report("db", "b1", "failed", back)
    assert not cell.place("web", "a1")
