"""Budgets and maintenance, where the cases are silent."""

import pytest

from tests.engine.lifecycle import (
    Led,
    fleet,
    follow_ups,
    join,
    listed,
    moves,
    report,
    risks,
    start,
    transitions,
    where,
)


def quorum(*nodes, **fields):
    sim = fleet(*nodes or ("a1", "a2", "a3"), sim=Led())
    sim.place("db", **{"replicas": 3, "max_unavailable": 1} | fields)
    start(sim, "db")
    return sim


@pytest.mark.parametrize("value", [-1, 1.5, "25", "101%", "2.5%", "25%\n", True, [1]], ids=repr)
def test_a_budget_is_a_count_or_a_whole_share(value):
    answer = fleet("a1").place("db", max_unavailable=value)
    assert (answer["outcome"] == "invalid") == (value != "25")


def test_a_rollout_and_a_drain_share_one_budget():
    sim = quorum()
    sim.place("db", replicas=3, max_unavailable=1, data="v2")
    join(sim, "a4")
    assert moves(sim.send("node.drain", node="a3")) == []
    for _ in range(5):
        assert listed(sim, "db")["available"] >= 2
        start(sim, "db")
    assert (listed(sim, "db")["rollout"], "a3" in where(sim, "db")) == (None, False)


def test_a_held_rebalance_goes_on_by_itself_under_a_new_leader():
    sim = quorum("a1")
    join(sim, "b1")
    join(sim, "c1")
    ack = sim.command("workload.rebalance", id="level", workload="db", level=True)
    assert (len(ack["moves"]), "max_unavailable of db" in ack["held"]) == (1, True)
    sim.take_over()
    [later] = follow_ups(start(sim, "db"))
    assert (later["cause"], later["caused_by"]) == ("rebalance", "level")
    assert sorted(where(sim, "db")) == ["a1", "b1", "c1"]
    start(sim, "db")
    assert sim.cell.state.workloads["db"].rebalancing is None


def etcd(sim):
    for number in 1, 2, 3:
        sim.place(f"etcd{number}", labels={"app": "etcd"}, target=f"a{number}")
        start(sim, f"etcd{number}")
    sim.send("budget.put", name="etcd", selector={"app": "etcd"}, max_unavailable=1)
    return sim


@pytest.mark.parametrize(
    "mend",
    [
        lambda sim: sim.beat("a3"),
        lambda sim: sim.send("workload.release", workload="etcd3"),
        lambda sim: sim.send("workload.scale", workload="etcd3", replicas=0),
        lambda sim: sim.send("workload.place", workload="etcd3"),
        lambda sim: report(sim, "etcd1", 0, "unhealthy"),
        lambda sim: sim.beat("a1", ready=False),
    ],
)
def test_a_drain_that_a_named_budget_holds_goes_on_when_that_allows(mend):
    sim = etcd(fleet("a1", "a2", "a3", "a4", sim=Led()))
    sim.beat("a3", ready=False)
    assert "the budget etcd" in sim.command("node.drain", node="a1", dry_run=True)["held"]
    assert moves(sim.send("node.drain", node="a1")) + sim.take_over() == []
    assert [move[1] for move in moves(mend(sim))] == ["etcd1"]


def test_the_ten_minutes_run_from_the_last_move_and_the_risk_names_the_budget():
    sim = etcd(fleet("a1", "a2", "a3", "a4", sim=Led()))
    for name in "etcd2", "etcd3":
        sim.send("workload.move", workload=name, replica=0, to="a1")
        start(sim, name)
    sim.send("node.drain", node="a1")
    sim.at(500)
    start(sim, "etcd1")
    assert risks(sim.at(1099), "drain") == []
    [risk] = risks(sim.at(1100), "drain")
    assert (risk["budget"], "the budget etcd" in risk["message"]) == ("etcd", True)
    assert sim.take_over() == []
    assert transitions(start(sim, "etcd2")) == [("drain_blocked/a1", "resolved", "warn")]


def test_an_unhealthy_replica_leaves_though_its_neighbour_may_not():
    sim = quorum("a1")
    join(sim, "a2")
    report(sim, "db", 2, "unhealthy")
    assert [move[2] for move in moves(sim.send("node.drain", node="a1"))] == [2]


def test_the_old_end_of_a_handover_says_whether_it_is_available():
    sim = quorum("a1", replicas=1, handover=True)
    join(sim, "a2")
    sim.send("node.drain", node="a1")
    assert report(sim, "db", 0, "unhealthy", node="a1") == []
    assert listed(sim, "db")["available"] == 0


def test_a_reboot_keeps_pins_in_place_and_pages_nobody():
    sim = fleet("a1", "b1", sim=Led())
    sim.place("vm", pin="a1", on_node_loss="replace")
    sim.place("logs", replicas="all")
    start(sim, "vm")
    preview = sim.command("node.drain", node="a1", in_place=True, dry_run=True)
    assert [[p["workload"] for p in preview[key]] for key in ("stopped", "removed")] == [
        ["vm"],
        ["logs"],
    ]
    sim.send("node.drain", node="a1", in_place=True)
    [node] = sim.ask("query.nodes", nodes=["a1"])["nodes"]
    assert (node["load"], node["stopped"], node["drain"]["in_place"]) == (1, 1, True)
    report(sim, "vm", 0)
    assert listed(sim, "vm")["available"] == 0
    outputs = sim.beat("a1", ready=False) + sim.listen(200) + sim.take_over()
    assert (moves(outputs), "critical" in {risk["level"] for risk in risks(outputs)}) == ([], False)
    sim.beat("a1")
    again = follow_ups(sim.send("node.uncordon", id="done", node="a1"))[0]
    assert (again["caused_by"], "stopped" in again["placements"][0]) == ("done", False)


def flap(sim, node):
    return [o for _ in range(3) for ready in (False, True) for o in sim.beat(node, ready=ready)]


def test_a_flapping_node_is_left_with_handovers_and_its_risks_stand_still():
    sim = quorum("a1", on_node_loss="replace", handover=True, max_unavailable=0)
    sim.place("kept")
    join(sim, "a2")
    assert [move[0] for move in moves(flap(sim, "a1"))] == ["node_loss"] * 2
    assert len(moves(report(sim, "db", 0))) == 1
    start(sim, "db")
    assert risks(flap(sim, "a1") + sim.take_over() + sim.at(299)) == []
    assert ("node_flapping/a1", "resolved", "warn") in transitions(sim.at(300))


def test_a_flapping_node_that_is_down_is_not_left_before_its_agent_has_fenced():
    sim = quorum("a1", replicas=1, on_node_loss="replace")
    flap(sim, "a1")
    sim.beat("a1", ready=False)
    assert moves(join(sim, "a2") + sim.listen(119)) == []
    assert len(moves(sim.listen(3))) == 1


def test_a_retired_node_is_remembered_until_it_returns_or_is_removed_again():
    sim = fleet("a1", "a2", sim=Led())
    for node in "a1", "a2":
        sim.send("node.remove", node=node, retire=True)
    sim.take_over()
    assert sim.command("node.remove", node="a2")["outcome"] == "applied"
    for node in "a1", "a2":
        join(sim, node)
    assert [node["cordoned"] for node in sim.ask("query.nodes")["nodes"]] == [True, False]
    assert sim.stored["retired"] == {}


@pytest.mark.parametrize("fields", [{}, {"node": "a1", "pattern": "a*"}], ids=str)
def test_a_node_command_takes_a_node_or_a_selection(fields):
    ack = fleet("a1").command("node.cordon", actor="ana", **fields)
    assert (ack["outcome"], ack["field"], ack["actor"]) == ("invalid", "node", "ana")


def test_a_refused_move_names_the_check():
    sim = quorum(needs={"cpu": 3})
    ack = sim.command("workload.move", workload="db", replica=0, to="a2")
    assert ack["error"].startswith("replica 0 cannot move to a2: cpu")


def test_the_configuration_can_be_sent_again():
    sim = etcd(fleet("a1", "a2", "a3"))
    sim.send("pool.put", name="p", nodes=["a1"], labels={"k": "v"}, actor="ana")
    sim.send("rule.put", name="r", kind="apart", workloads=["x", "y"])
    sim.send("profile.put", name="f")
    config = sim.ask("query.config")
    other = fleet()
    other.send("policy.set", policy=config["policy"])
    for kind in "pool", "rule", "profile", "budget":
        [entry] = config[f"{kind}s"]
        assert other.command(f"{kind}.put", **entry)["outcome"] == "applied"
    assert other.ask("query.config") | {"as_of": 0, "request": 0} == config | {
        "as_of": 0,
        "request": 0,
    }


@pytest.mark.parametrize(
    "command", [{"type": "node.cordon"}, {"type": "node.drain", "in_place": True}]
)
def test_a_zone_that_is_switched_off_for_maintenance_raises_nothing_critical(command):
    sim = fleet("a1", "a2", "a3", "b1", "b2", "b3")
    sim.place("logs", replicas="all", max_unavailable=1)
    if "in_place" in command:
        sim.place("disks", replicas=3, pin=["a1", "a2", "a3"])
        sim.beat("b3", ready=False)
    sim.send(**command, selector={"zone": "a"})
    outputs = [output for node in ("a1", "a2", "a3") for output in sim.beat(node, ready=False)]
    assert {risk["level"] for risk in risks(outputs)} == {"info", "warn"}
