"""Questions and dry runs say what would happen, and change nothing."""

import json
from functools import partial
from random import Random

import pytest

from tests.properties.lifecycle.drivers import PARTITIONS, Replayed, ask, drain_outputs, handle
from tests.properties.lifecycle.invariants import successor
from tests.properties.lifecycle.ledger import cell_from, nodes_by_replica
from tests.properties.lifecycle.stories import story
from tests.properties.seeds import for_scenarios
from tests.support.stories.changes import change_story
from tests.support.stories.sharing import sharing_story

A_DAY_MS = 86_400_000


def effects(outputs):
    decisions = [output for output in outputs if output["type"] == "decision"]
    return {
        kind: [
            {"workload": made["workload"], **entry} for made in decisions for entry in made[kind]
        ]
        for kind in ("moves", "removed")
    }


def answer_to(event, outputs):
    return next(output for output in outputs if output.get("request") == event["id"])


def check_dry_runs(events):
    """One cell is asked before each event, and must decide as one that is never asked."""
    asked, undisturbed = Replayed(), Replayed()
    for event in events:
        preview = _rehearse(asked, event) if "id" in event and "dry_run" not in event else None
        outputs = asked.send(event)
        assert _unnumbered(outputs) == _unnumbered(undisturbed.send(event))
        if preview and preview["type"] == "ack":
            assert preview["outcome"] == answer_to(event, outputs)["outcome"]
            assert {kind: preview[kind] for kind in ("moves", "removed")} == effects(outputs)
        elif preview:
            assert preview["placements"] == answer_to(event, outputs)["placements"]


def _rehearse(run, event):
    before = run.ledger.records | {"cell": None}
    run.send({"type": "query.fail", "selector": {"zone": "x"}})
    run.send({"type": "query.simulate", "workload": "a", "needs": {"cpu": 1}, "count": 2})
    (preview,) = run.send(event | {"dry_run": True})
    assert run.ledger.records | {"cell": None} == before
    return preview


def _unnumbered(outputs):
    return [output | {"seq": None, "generation": None} for output in outputs]


def without_generations(make, random):
    return [{k: v for k, v in event.items() if k != "generation"} for event in make(random)]


def check_rebalances(events):
    run = Replayed()
    for event in events:
        run.send(event)
        if event["type"] not in ("workload.rebalance", "clock", "rule.put", "node.uncordon"):
            continue
        for name in run.ledger.workloads:
            copy = successor(run.cell, run.ledger.records)
            handle(copy, {"type": "workload.rebalance", "id": "once", "workload": name})
            if any(o.get("cause", "rebalance") != "rebalance" for o in drain_outputs(copy)):
                continue  # what followed may have made new room
            handle(copy, {"type": "workload.rebalance", "id": "twice", "workload": name})
            assert not effects(drain_outputs(copy))["moves"]


def check_simulations(events):
    run = Replayed()
    for event in events:
        if event["type"] == "workload.place":
            _check_simulation(successor(run.cell, run.ledger.records), event)
        run.send(event)


def _check_simulation(copy, event):
    fields = {k: v for k, v in event.items() if k not in ("type", "id", "wait_s", "dry_run")}
    drain_outputs(copy)
    for predicted in ask(copy, "simulate", **fields, count=3)["placed"]:
        name = predicted["workload"]
        if name in copy.state.waits:
            return
        handle(copy, {"type": "workload.place", **fields, "workload": name, "id": name})
        real, *follow_ups = drain_outputs(copy)
        assert (real["outcome"] == "placed") == ("placements" in predicted)
        assert real["placements"] == predicted.get("placements", [])
        if follow_ups:
            return


def check_failures(events):
    run = Replayed()
    for event in events:
        run.send(event)
        random = Random(json.dumps(event))
        if run.ledger.workloads and random.random() < 0.4:
            names = sorted(run.ledger.records["nodes"])
            _check_failure(
                _all_replaced(run), random.sample(names, min(len(names), random.randint(1, 2)))
            )


def _all_replaced(run):
    """A copy in which every workload is replaced, and every offline node has long been lost."""
    workloads = {name: json.loads(text) for name, text in run.ledger.records["workloads"].items()}
    for name, workload in workloads.items():
        workload["spec"]["on_node_loss"] = "replace"
        workloads[name] = json.dumps(workload).encode()
    copy = cell_from(run.ledger.records | {"workloads": workloads})
    copy.lead(run.cell.state.now_ms)
    policy = {"heartbeat_timeout_s": 0, "replace_after_s": 1, "pause_moves": False}
    handle(copy, {"type": "policy.set", "id": "calm", "policy": policy})
    _wait_a_day(copy)
    return copy


def _wait_a_day(cell):
    for elapsed_ms in (0, A_DAY_MS):
        cell.listened(dict.fromkeys(PARTITIONS, elapsed_ms))
    return drain_outputs(cell)


def _check_failure(copy, names):
    predicted = ask(copy, "fail", nodes=names)
    for name in names:
        handle(copy, {"type": "node.heartbeat", "node": name, "ready": False})
    at_once, later = drain_outputs(copy), _wait_a_day(copy)
    if predicted["mass_outage"]:
        assert all(decision["cause"] != "node_loss" for decision in later)
    elif not at_once and all(decision["cause"] == "node_loss" for decision in later):
        workloads = ask(copy, "workloads")["workloads"]
        real = {each["workload"]: nodes_by_replica(each["placements"]) for each in workloads}
        for entry in predicted["placed"]:
            assert real[entry["workload"]][entry["replica"]] == entry.get("node", entry["from"])


def check_idle_heartbeats(events):
    run, tried = Replayed(), []
    for event in events:
        run.send(event)
        if event["type"] == "node.heartbeat":
            backlog = run.cell.scheduler.runner.queue
            backlog.pop = lambda pop=backlog.pop: tried.append(chore := pop()) or chore
            assert run.send(event) == []
            assert tried == []
            del backlog.pop


def test_a_dry_run_predicts_the_real_one_and_changes_nothing():
    for_scenarios(5, partial(without_generations, story), check_dry_runs)
    for_scenarios(3, partial(without_generations, change_story), check_dry_runs)


@pytest.mark.stories
def test_so_it_does_on_a_shared_fleet():
    for_scenarios(2, partial(without_generations, sharing_story), check_dry_runs)


def test_a_second_rebalance_moves_nothing():
    for_scenarios(8, story, check_rebalances)


def test_query_simulate_predicts_real_requests():
    for_scenarios(8, story, check_simulations)


@pytest.mark.stories
def test_query_fail_predicts_what_losing_the_nodes_does():
    for_scenarios(8, story, check_failures)


def test_a_repeated_heartbeat_retries_nothing():
    for_scenarios(8, story, check_idle_heartbeats)
