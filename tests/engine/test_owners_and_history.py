"""Whose a workload is, and what it remembers of its changes."""

import orjson
import pytest

from placerd.core.exchange import Input
from placerd.model import limits
from tests.engine.lifecycle import Led, fleet, listed


@pytest.mark.parametrize("held", ["shop", None])
@pytest.mark.parametrize("kind", ["workload.place", "workload.release", "workload.scale"])
def test_another_owner_is_rejected_even_by_a_new_leader(kind, held):
    sim = fleet("a1", sim=Led())
    sim.place("api", owner=held)
    sim.take_over()
    fields = {"replicas": 2} if kind == "workload.scale" else {}
    answer = sim.command(kind, workload="api", owner="data", **fields)
    assert (answer["outcome"], (held or "no owner") in answer["why"]) == ("rejected", True)
    assert sim.command(kind, workload="api", owner=held, **fields)["outcome"] != "rejected"


def test_a_waiting_request_cannot_be_cancelled_by_another_owner():
    sim = fleet("a1")
    sim.place("api", owner="shop", needs={"cpu": 99}, wait_s=60)
    assert sim.place("api", owner="data")["outcome"] == "rejected"
    assert sim.ask("query.workloads")["waiting"][0]["owner"] == "shop"


def test_taking_over_needs_the_control_topic_and_a_revert_does_not_give_it_back():
    sim = fleet("a1", sim=Led())
    sim.place("api", owner="shop", data=1)
    event = {
        "type": "workload.place",
        "id": "t",
        "workload": "api",
        "owner": "x",
        "take_over": True,
    }
    sim.cell.handle(Input(orjson.dumps(event), "requests", 0, 0, 0))
    assert sim.at(0)[-1]["field"] == "take_over"
    sim.feed(orjson.dumps(event))
    assert sim.command("workload.revert", workload="api")["outcome"] == "applied"
    assert listed(sim, "api")["owner"] == "x"


def test_a_workload_that_was_shown_without_its_data_cannot_be_sent_back():
    answer = fleet("a1").place("api", withheld=["data"])
    assert (answer["field"], "erase" in answer["error"]) == ("withheld", True)


def history(sim):
    return sim.ask("query.history", workload="api")


def test_history_keeps_the_last_changes_and_says_whether_that_is_all():
    sim = fleet("a1", sim=Led())
    first = sim.place("api", id="born", reason="launch")
    sim.place("api", dry_run=True, replicas=2)
    sim.place("api", needs={"cpu": 99})
    sim.take_over()
    [change] = history(sim)["changes"]
    assert change == {key: first[key] for key in change}
    assert (change["request"], change["reason"], history(sim)["complete"]) == (
        "born",
        "launch",
        True,
    )
    for data in range(limits.HISTORY + 5):
        last = sim.place("api", data=data)
    sim.take_over()
    answer = history(sim)
    assert [each["seq"] for each in answer["changes"]] == [last["seq"] - n for n in range(20)]
    assert not answer["complete"]
    sim.send("workload.release", workload="api")
    assert (history(sim)["exists"], sim.stored["history"]) == (False, {})


def test_a_long_list_of_steps_is_cut_and_counted():
    sim = fleet("a1")
    sim.place("api", replicas=limits.HISTORY_STEPS + 8)
    sim.command("workload.scale", workload="api", replicas=1)
    change = history(sim)["changes"][0]
    assert (len(change["removed"]), change["more_removed"]) == (limits.HISTORY_STEPS, 7)
