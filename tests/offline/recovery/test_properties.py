"""Random stories are cut back to an earlier state, recovered, and compared with the truth."""

import json
from collections import Counter
from dataclasses import replace
from functools import cache
from random import Random

import pytest

from placerd.recovery.losses import Loss
from tests.offline.recovery.world import EMPTY, World
from tests.properties.lifecycle.drivers import ask
from tests.properties.lifecycle.ledger import cell_from
from tests.properties.lifecycle.stories import story
from tests.properties.seeds import EFFORT
from tests.support import heartbeat, place
from tests.support.stories.changes import change_story
from tests.support.stories.sharing import sharing_story
from tests.support.stories.whole_sets import WholeSets

# What follows from a node's silences, which no topic records.
TIMED = {"silent": False, "returns_ms": (), "flapping": False}
SEEDS = range(int(10 * EFFORT))


def lived(seed):
    return _world_of(seed), Random(seed)


@cache
def _world_of(seed):
    """A story with repeated requests, reused ids and invalid events among the rest."""
    random, world, asked = Random(seed), World(), []
    teller = sharing_story if seed % 10 == 9 else change_story if seed % 3 == 2 else story
    for event in teller(random):
        world.send(event)
        asked += [event] * ("id" in event)
        if asked and random.random() < 0.2:
            again = random.choice(asked)
            spoilt = [{}, {}, {"dry_run": "dry_run" not in again}, {"colour": "red"}]
            world.produce(again | random.choice(spoilt), key=random.choice([None, "elsewhere"]))
            world.work()
        if random.random() < 0.25:
            world.send(*_reports(world, random))
        if random.random() < 0.03:
            world.send({"type": "node.heartbeat", "node": "bad", "capacity": {"cpu": -1}})
    return world


def _reports(world, random):
    """Of one replica, and among them those that no decision answers."""
    workloads = ask(world.cell, "workloads")["workloads"]
    replicas = [(workload, placed) for workload in workloads for placed in workload["placements"]]
    for workload, placed in random.sample(replicas, min(1, len(replicas))):
        report = {"type": "replica.status", "workload": workload["workload"]}
        report |= {"node": placed["node"], "replica": placed["replica"]}
        report |= random.choice([{}, {"generation": workload["generation"]}])
        for state in random.choices(["started", "started", "failed"], k=random.randint(1, 2)):
            yield report | {"state": state}


def whole(world, stored, random):
    pass


def crashed_in_mid_publish(world, stored, random):
    outbox = [each for each in stored.outbox if each.value]
    published = min((each.seq - 1 for each in outbox), default=cell_from(stored.records).seq)
    highest = world.said()[-1]["seq"]
    for log in world.outputs.values():
        last = random.randint(published, highest + 20)
        log[:] = [each for each in log if each.seq <= last]


def inputs_expired(world, stored, random):
    for at, log in world.inputs.items():
        world.firsts[at] = random.randint(0, len(log))


def outputs_expired(world, stored, random):
    kept_from = random.randint(1, world.said()[-1]["seq"] + 10)
    for at, log in world.outputs.items():
        if at[0] != "risks":
            world.firsts[at] = sum(each.seq < kept_from for each in log)


def recoveries(seed, *cuts):
    """For three earlier states: the true world, a cut one that was recovered, and the losses."""
    truth, random = lived(seed)
    for stored in [EMPTY, *random.sample(truth.past, 2)]:
        world = truth.copy_of_topics()
        for cut in cuts:
            cut(world, stored, random)
        recovered, losses = world.recover(stored)
        if recovered is not stored:
            assert all(each in stored.outbox for each in recovered.outbox)
            world.start(recovered)
            yield truth, world, losses


def is_verdict(output):
    is_real = output["type"] in ("decision", "ack") and output["outcome"] != "invalid"
    return is_real and not output.keys() & {"duplicate", "dry_run"}


def decided_twice(outputs):
    verdicts = Counter((e["request"], e.get("cause")) for e in outputs if is_verdict(e))
    return {request for (request, _), count in verdicts.items() if request and count > 1}


def ids_sent(world):
    logs = (log for (topic, _), log in world.inputs.items() if topic != "heartbeats")
    return Counter(json.loads(record.value)["id"] for log in logs for record in log)


def ids_shown_by_decisions(world):
    """Of the commands that would do their work twice if they were sent again."""
    kinds = {f"workload.{verb}" for verb in ("move", "restart", "revert")}
    events = (json.loads(record.value) for log in world.inputs.values() for record in log)
    return {event["id"] for event in events if event["type"] in kinds}


def ids_answered(world):
    answers = (e for e in world.said() if "outcome" in e and e.get("cause", "request") == "request")
    return Counter(each["request"] for each in answers)


def published_placements(outputs):
    outputs = map(WholeSets().read, outputs)
    last = {e["workload"]: e for e in outputs if e["type"] == "decision" and "placements" in e}
    return {name: _held(each) for name, each in last.items() if each["generation"]}


def held_placements(cell):
    return {each["workload"]: _held(each) for each in ask(cell, "workloads")["workloads"]}


def _held(workload):
    fields = ("replica", "node", "from", "failed", "needs", "revision", "stopped")
    nodes = [[each.get(field) for field in fields] for each in workload["placements"]]
    return workload["generation"], nodes


def sizes(cell):
    ends = (
        end
        for workload in cell.state.workloads.values()
        for end in (*workload.replicas.values(), *workload.old_ends.values())
    )
    return {(e.workload.name, e.number, e.end, e.node.name): e.template.needs for e in ends}


def tenures(cell):
    return {name: each.tenure[:2] for name, each in cell.state.workloads.items()}


def definitions(cell):
    workloads = cell.state.workloads.items()
    return {name: (w.spec.spelt_min_replicas, *_meant(w)) for name, w in workloads}


def _meant(workload):
    spec = replace(workload.spec, min_replicas=None)
    return spec, workload.labels, workload.data, workload.priority


def differing(one, other):
    return {name for name in one | other if one.get(name) != other.get(name)}


def firing(cell):
    return {risk["key"] for risk in ask(cell, "risks")["risks"]}


@pytest.mark.parametrize("cut", [whole, crashed_in_mid_publish, inputs_expired])
@pytest.mark.parametrize("seed", SEEDS)
def test_consumers_see_one_history_with_no_jump(seed, cut):
    for _, world, losses in recoveries(seed, cut):
        assert held_placements(world.cell) == published_placements(world.said())
        world.work()
        if cut is not inputs_expired:
            assert set(ids_sent(world) - ids_answered(world)) <= set(losses.get(Loss.ANSWER, ()))
        if cut is whole:
            assert ids_answered(world) == ids_sent(world)
            assert Loss.ANSWER not in losses
        for (topic, _), log in list(world.inputs.items()):
            for record in list(log) if topic != "heartbeats" else ():
                world.produce(json.loads(record.value))
        world.work()
        said = world.said()  # which checks that no seq repeats
        assert not decided_twice(said)
        assert held_placements(world.cell) == published_placements(said)
        is_firing = {e["key"]: e["state"] == "firing" for e in said if e["type"] == "risk"}
        assert firing(world.cell) == set(filter(is_firing.get, is_firing))


@pytest.mark.parametrize("cut", [whole, inputs_expired])
@pytest.mark.parametrize("seed", SEEDS)
def test_with_every_output_the_same_room_is_booked_and_each_difference_is_named(seed, cut):
    for truth, world, losses in recoveries(seed, cut):
        cell, true = world.cell, truth.cell
        assert sizes(cell) == sizes(true)
        assert cut is not whole or tenures(cell) == tenures(true)
        unknown = losses.get(Loss.SPEC, {})
        assert differing(definitions(cell), definitions(true)) <= unknown.keys()
        assert not any(cell.state.workloads[name].spec.movable for name in unknown)
        waits = [{w.request.id for w in each.state.waits.values()} for each in (cell, true)]
        assert waits[1] == waits[0] | set(losses.get(Loss.WAIT, ()))
        applied = {e["request"] for e in truth.said() if e.get("outcome") == "applied"}
        done = ids_shown_by_decisions(truth)
        if named := list(losses.get(Loss.COMMAND, ())):
            real = [e["request"] for e in truth.said() if is_verdict(e) and e["request"] in applied]
            assert cut is inputs_expired or done.isdisjoint(named)
            real = [each for each in real if each in named or each not in done]
            assert named == real[-len(named) :]
            assert cell.state.policy.pause_moves
        else:
            assert cell.state.policy == true.state.policy
            for table in ("pools", "rules", "profiles", "quotas"):
                assert world.records[table] == truth.records[table]
        if cut is whole:
            for node in true.state.fleet.nodes if not named else ():
                found = cell.state.fleet.by_name[node.name].description
                assert found._replace(**TIMED) == node.description._replace(**TIMED)
            assert Loss.NODE not in losses


@pytest.mark.parametrize("cuts", [[outputs_expired], [outputs_expired, inputs_expired]])
@pytest.mark.parametrize("seed", SEEDS)
def test_with_outputs_expired_each_doubt_is_named(seed, cuts):
    for truth, world, losses in recoveries(seed, *cuts):
        logs = (log[world.firsts[at] :] for at, log in world.outputs.items())
        kept = {output.seq for log in logs for output in log if output.value}
        said = truth.said()
        # A change says nothing of the set to one who has missed the changes before it.
        partial = {each["workload"] for each in said if "added" in each and each["seq"] not in kept}
        shown = published_placements(
            each for each in said if each["seq"] in kept and each.get("workload") not in partial
        )
        held = held_placements(world.cell)
        assert shown.items() <= held.items()
        if Loss.DECISIONS not in losses:
            assert held == held_placements(truth.cell)
        if Loss.INPUT not in losses:
            changed = differing(definitions(world.cell), definitions(truth.cell))
            assert changed <= {*losses.get(Loss.SPEC, ())}
        world.work()
        assert decided_twice(world.said()) <= {*losses.get(Loss.ANSWER, ())}


def command(kind, request_id, /, **fields):
    return {"type": kind, "id": request_id, **fields}


def recovered_from(stored, world):
    recovered, losses = world.recover(stored)
    already = len(world.said())
    world.start(recovered)
    world.work()
    return [each for each in world.said()[already:] if each["type"] == "decision"], losses


def test_a_drain_that_was_called_off_since_the_backup_moves_nothing():
    world = World()
    world.send(heartbeat("n1"), place("web"), command("node.drain", "drain", node="n1"))
    backup = world.past[-1]
    world.send(command("node.uncordon", "undo", node="n1"), heartbeat("n2"))
    decisions, _ = recovered_from(backup, world)
    assert not decisions
    assert '    "undo" {"node": "n1", "type": "node.uncordon"}' in world.plan
    assert '    "pause_moves"' in world.plan


def test_a_forgotten_pool_costs_no_workload_its_replicas():
    world = World()
    pool = command("pool.put", "pool", name="edge", nodes=["n1"], labels={"tier": "edge"})
    world.send(heartbeat("n1"), pool, place("agent", replicas="all", selector={"tier": "edge"}))
    decisions, losses = recovered_from(EMPTY, world)
    assert not decisions
    assert list(losses[Loss.SPEC]) == ["agent"]


def test_a_risk_of_something_forgotten_is_resolved():
    world = World()
    apart = command("rule.put", "rule", name="apart", kind="apart", workloads=["a", "b"])
    world.send(heartbeat("n1"), place("a"), place("b"), apart)
    assert firing(world.cell)
    recovered_from(EMPTY, world)
    assert not firing(world.cell)


def test_a_node_that_died_since_the_backup_takes_no_replica():
    world = World()
    world.send(heartbeat("dead"), place("first"), {"type": "clock", "time": 100})
    world.send(heartbeat("alive"))
    world.produce(place("second", nodes=["dead"]))
    [decision], _ = recovered_from(EMPTY, world)
    assert decision["outcome"] == "rejected"


def test_a_report_that_came_while_the_cell_was_halted_is_left_to_the_daemon():
    world = World()
    world.send(heartbeat("n1"), place("web", movable=False))
    report = {"type": "replica.status", "workload": "web", "replica": 0, "node": "n1"}
    world.produce(report | {"state": "failed"})
    world.produce(heartbeat("n1"))
    [decision], _ = recovered_from(EMPTY, world)
    assert decision["placements"][0]["failed"]


def test_a_dropped_wait_is_shown_as_text_and_its_repeat_learns_that_it_ended():
    world, request = World(), place("web", wait_s=600, data="\x9b2J\u202e")
    world.send(request)
    recovered_from(EMPTY, world)
    assert all(line.isprintable() for line in world.plan)
    assert json.loads(world.plan[-1].removeprefix('    "web" '))["data"] == request["data"]
    world.send(request)
    assert (world.said()[-1]["outcome"], world.said()[-1]["duplicate"]) == ("cancelled", True)


def test_the_old_end_of_a_handover_keeps_the_size_that_it_had():
    world = World()
    world.send(heartbeat("small", cpu=2), place("web", needs={"cpu": 1}, handover=True))
    world.send(heartbeat("large", cpu=8), place("web", id="grow", needs={"cpu": 4}, handover=True))
    truth = sizes(world.cell)
    assert len(set(truth.values())) == 2
    recovered_from(EMPTY, world)
    assert sizes(world.cell) == truth


def test_the_end_of_a_wait_is_not_taken_for_the_answer_to_its_repeat():
    world, request = World(), place("web", wait_s=600)
    world.send(request, heartbeat("n1"))
    world.produce(request)
    [decision], _ = recovered_from(EMPTY, world)
    assert (decision["outcome"], decision["duplicate"]) == ("placed", True)
