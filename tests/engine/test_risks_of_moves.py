"""What the risks say while moves are blocked or paused."""

import pytest

from tests.engine.lifecycle import Led, fleet, join, moves, risks, set_policy, transitions

HOUR_S = 3600


def named(outputs):
    return [(risk["time"][14:19], risk["workloads"]) for risk in risks(outputs, "drain_blocked")]


def blocked_drain(sim=None):
    sim = fleet("a1", sim=sim)
    for name in ("db", "queue", "web"):
        sim.place(name, needs={"cpu": 1})
    assert named(sim.send("node.drain", node="a1")) == [("00:00", ["db", "queue", "web"])]
    return sim


def release(sim, workload):
    return sim.send("workload.release", workload=workload)


def test_other_workloads_are_published_at_most_once_a_minute():
    sim = blocked_drain()
    assert named(sim.at(10) + release(sim, "db") + sim.at(59) + release(sim, "web")) == []
    assert named(sim.at(100)) == [("01:00", ["queue"])]
    sim.place("db", pin="a1")
    assert named(sim.at(1000)) == [("02:00", ["db", "queue"])]
    assert named(release(sim, "db")) == [("16:40", ["queue"])]
    assert {risk["since"] for risk in risks(sim.outputs, "drain_blocked")} == {
        "1970-01-01T00:00:00.000Z"
    }


def test_a_change_that_is_undone_within_the_minute_is_not_published():
    sim = blocked_drain()
    release(sim, "db")
    sim.place("db", pin="a1")
    assert named(sim.at(1000)) == []


@pytest.mark.parametrize("changes_first", [True, False])
def test_a_takeover_neither_loses_nor_hastens_a_change(changes_first):
    sim = blocked_drain(Led())
    steps = [lambda: release(sim, "db"), sim.take_over]
    early = sim.at(10) + [o for step in steps[:: 1 if changes_first else -1] for o in step()]
    assert named(early + sim.at(59)) == []
    assert named(sim.at(60)) == [("01:00", ["queue", "web"])]
    assert sim.take_over() + sim.at(1000) == []


def test_a_blocked_drain_gives_its_latest_refusal():
    def message():
        [risk] = [r for r in sim.ask("query.risks")["risks"] if r["kind"] == "drain_blocked"]
        return risk["message"]

    sim = fleet(sim=Led())
    join(sim, "a1", disk="ssd")
    join(sim, "a2")
    sim.send("rule.put", name="split", kind="apart", workloads=["db", "web"])
    sim.place("web", target="a2")
    sim.place("db", needs={"cpu": 2}, selector={"disk": "ssd"})
    sim.send("node.drain", node="a1")
    assert "selector" in message()
    join(sim, "a2", disk="ssd")
    latest = message()
    assert "apart" in latest
    assert "selector" not in latest
    sim.take_over()
    assert message() == latest


def paused(sim=None):
    sim = fleet("a1", "a2", sim=sim, pause_moves=True)
    sim.place("web", prefer="a1", on_node_loss="replace")
    return sim


def test_a_pause_that_holds_nothing_back_is_no_risk():
    sim = paused()
    sim.send("node.drain", node="a2")
    assert risks(sim.at(10 * HOUR_S), "moves_paused") == []


def test_the_hour_runs_from_the_drain_and_not_from_the_pause():
    sim = paused()
    sim.at(5000)
    sim.send("node.drain", node="a1")
    assert risks(sim.at(5000 + HOUR_S), "moves_paused") == []
    assert transitions(sim.at(5001 + HOUR_S)) == [("moves_paused/main", "firing", "info")]
    outputs = sim.send("node.uncordon", node="a1")
    assert transitions(outputs, "moves_paused") == [("moves_paused/main", "resolved", "info")]


def test_a_replacement_is_held_back_only_once_it_is_due():
    sim = paused()
    sim.beat("a1", ready=False)
    assert risks(sim.at(120 + HOUR_S), "moves_paused") == []
    assert transitions(sim.at(121 + HOUR_S)) == [("moves_paused/main", "firing", "info")]
    outputs = set_policy(sim, pause_moves=False)
    assert moves(outputs) == [("node_loss", "web", 0, "a1", "a2")]
    assert transitions(outputs, "moves_paused") == [("moves_paused/main", "resolved", "info")]


def test_a_replica_that_would_be_kept_anyway_is_not_held_back():
    sim = paused()
    sim.place("web")
    sim.beat("a1", ready=False)
    assert risks(sim.at(10 * HOUR_S), "moves_paused") == []
