"""The shortest stories that once broke a property."""

import pytest

from tests.properties.lifecycle.drivers import Daemon, Replayed, ask, drain_outputs, handle, never
from tests.properties.lifecycle.ledger import cell_from, nodes_by_replica
from tests.properties.lifecycle.test_invariants import check_daemon, check_replay, check_surveys
from tests.properties.lifecycle.test_predictions import check_rebalances


def beat(node, zone=None, cpu=None, **more):
    more |= {"labels": {"zone": zone}} if zone else {}
    more |= {"capacity": {"cpu": cpu, "memory": "8Gi"}} if cpu else {}
    return {"type": "node.heartbeat", "node": node, **more}


def place(workload, **more):
    return {"type": "workload.place", "workload": workload, **more}


def command(kind, /, **more):
    return {"type": kind, **more}


def rule(name, kind, workloads, **more):
    return command("rule.put", name=name, kind=kind, workloads=workloads, **more)


def status(node, workload, state, replica=0):
    return command("replica.status", node=node, workload=workload, replica=replica, state=state)


def clock(time):
    return {"type": "clock", "time": time}


def numbered(events):
    """With ids, on a cell whose nodes never fall silent."""
    events = [command("policy.set", policy={"heartbeat_timeout_s": 0}), *events]
    unnamed = ("node.heartbeat", "replica.status", "clock")
    return [e if e["type"] in unnamed else e | {"id": f"r{n}"} for n, e in enumerate(events)]


def run_of(events):
    run = Replayed()
    for event in numbered(events):
        run.send(event)
    return run


QUIET = [{"required": True, "match": [{"field": "metrics.load1", "op": "Lt", "values": [1]}]}]
ONE_CPU = {"cpu": 1}

STORIES = {
    "a handover ends on a node that is being drained": [
        beat("n1"),
        place("a", handover=True),
        beat("n2"),
        command("node.drain", node="n1"),
        command("node.drain", node="n2"),
        status("n2", "a", "started"),
    ],
    "the delay changes while a replica is offline": [
        beat("n1"),
        place("a", on_node_loss="replace"),
        beat("n1", ready=False),
        command("policy.set", policy={"replace_after_s": 400}),
    ],
    "a waiting update's own full node comes to match": [
        beat("n1", cpu=1, metrics={"load1": 2}),
        place("a", needs=ONE_CPU),
        place("a", needs=ONE_CPU, affinity=QUIET, wait_s=600),
        beat("n1", metrics={"load1": 0}),
    ],
    "one of two crowded workloads comes under a rule": [
        beat("n1", "x"),
        place("a", replicas=2),
        place("b", replicas=2),
        rule("k", "node", ["b"], nodes=["n1"], strict=True),
        beat("n2", "y"),
    ],
    "a rule opens a zone to a crowded workload, which then closes": [
        beat("n1", "x"),
        beat("n2", "y"),
        rule("k", "node", ["a"], nodes=["n1"], strict=True),
        place("a", replicas=2),
        rule("k", "node", ["a"], nodes=["n1", "n2"], strict=True),
        command("node.cordon", node="n2"),
    ],
    "a request forgets the failures that made a zone unsurvivable": [
        beat("n1", "x"),
        beat("n2", "y"),
        place("a"),
        status("n1", "a", "failed"),
        clock(100),
        place("a"),
    ],
    "a split group has a better node than either of its own": [
        beat("n1"),
        beat("n2"),
        beat("n3"),
        place("a"),
        place("b"),
        rule("k1", "together", ["a", "b"]),
        rule("k2", "node", ["a"], nodes=["n3"]),
        clock(1),
    ],
}


@pytest.mark.parametrize("name", STORIES)
def test_every_property_holds_when(name):
    for check in (check_replay, check_surveys, check_daemon, check_rebalances):
        check(numbered(STORIES[name]))


def test_the_reading_that_breaks_a_rule_is_stored_with_its_risk():
    daemon = Daemon()
    for event in numbered([beat("n1", metrics={"load1": 0}), place("a", affinity=QUIET)]):
        daemon.send(event)
    daemon.come_to_rest()
    handle(daemon.cell, beat("n1", metrics={"load1": 2}))
    daemon.cell.assess(never)
    daemon.commit(readings=0)
    assert list(daemon.ledger.risks) == ["rule_violated/a"]
    daemon.standby.lead(0)
    daemon.standby.assess(never)
    assert drain_outputs(daemon.standby) == []


def test_a_rebalance_avoids_the_node_that_a_replica_failed_on():
    preferring_n1 = [beat("n1"), beat("n2"), rule("k", "node", ["a"], nodes=["n1"]), place("a")]
    run = run_of(
        [*preferring_n1, status("n1", "a", "failed"), command("workload.rebalance", workload="a")]
    )
    assert nodes_by_replica(run.ledger.workloads["a"]["placements"]) == {0: "n2"}


def test_query_fail_gives_no_room_to_replicas_that_are_kept_on_lost_nodes():
    nodes = [beat("n1", "x", 1), beat("n2", "y", 1), beat("n3", "z", 1)]
    run = run_of(
        [*nodes, place("a", replicas=2, needs=ONE_CPU), beat("n1", ready=False), clock(500)]
    )
    for cell in (run.cell, cell_from(run.ledger.records)):
        assert [entry.get("node") for entry in ask(cell, "fail", nodes=["n2"])["placed"]] == ["n3"]


def test_a_dry_run_does_not_resume_a_drain_that_was_just_called_off():
    blocked = [beat("n1"), beat("n2"), place("a"), command("node.cordon", node="n2")]
    cell = cell_from(run_of([*blocked, command("node.drain", node="n1")]).ledger.records)
    cell.lead(0)
    drain_outputs(cell)
    cell.scheduler.runner.review(["a"])  # so that it is busy, and puts off what follows
    handle(cell, command("node.uncordon", id="off", node="n1"))
    handle(cell, command("node.uncordon", id="dry", node="n2", dry_run=True))
    assert [output.get("moves") for output in drain_outputs(cell)] == [None, []]


@pytest.mark.parametrize("leaving", [command("node.drain", node="n2"), beat("n2", zone="other")])
def test_a_replica_of_all_that_is_removed_in_mid_handover_frees_both_ends(leaving):
    run = run_of(
        [
            beat("n1", "a"),
            place("a", handover=True),
            beat("n2", "b"),
            place("a", handover=True, selector={"zone": "b"}),
            place("a", handover=True, selector={"zone": "b"}, replicas="all"),
            leaving,
        ]
    )
    assert [node["load"] for node in ask(run.cell, "nodes")["nodes"]] == [0, 0]


def test_a_rebalance_does_not_mend_the_provider_by_crowding_a_zone():
    def node(name, zone, provider):
        return beat(name, labels={"zone": zone, "provider": provider})

    run = run_of(
        [node("n1", "y", "p"), node("n2", "z", "p"), place("a", replicas=2), node("n3", "y", "q")]
    )
    outputs = run.send(command("workload.rebalance", workload="a", id="mend"))
    moves = [move for output in outputs if "cause" in output for move in output["moves"]]
    assert moves == [{"replica": 0, "from": "n1", "to": "n3"}]
