"""Random stories are cut back to an earlier state, recovered, and compared with the truth."""

import json
from collections import Counter
from functools import cache
from random import Random

import pytest

from placerd.recovery.losses import Loss
from tests.offline.recovery.world import EMPTY, World
from tests.properties.lifecycle.drivers import ask
from tests.properties.lifecycle.ledger import cell_from
from tests.properties.lifecycle.stories import story
from tests.properties.seeds import EFFORT

SEEDS = range(int(6 * EFFORT))


def lived(seed):
    return _world_of(seed), Random(seed)


@cache
def _world_of(seed):
    """A story with repeated requests, reused ids and invalid events among the rest."""
    random, world, asked = Random(seed), World(), []
    for event in story(random):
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


def earlier_states(world, random):
    return [EMPTY, *random.sample(world.past, 2)]


def comparable(records):
    """Without what a new leader works out again: risks' wording, and the clock."""
    tables = {
        table: {key: row if table == "ids" else json.loads(row) for key, row in rows.items()}
        for table, rows in records.items()
    }
    tables["cell"].get("progress", {}).pop("now_ms", None)
    for risk in tables["risks"].values():
        del risk["message"], risk["details"]
    for node in tables["nodes"].values():
        node["silent"] &= node["ready"]
    for workload in tables["workloads"].values():
        for replica in workload["replicas"]:
            del replica["since_ms"]  # a replica put back on its own node renews it unseen
    return tables


def answers_by_id(outputs):
    return Counter(
        each["request"]
        for each in outputs
        if "outcome" in each and each.get("cause", "request") == "request"
    )


def requests_by_id(world):
    logs = (log for (topic, _), log in world.inputs.items() if topic != "heartbeats")
    return Counter(json.loads(record.value)["id"] for log in logs for record in log)


def published_placements(outputs):
    last = {e["workload"]: e for e in outputs if e["type"] == "decision" and "placements" in e}
    return {name: _held(each) for name, each in last.items() if each["generation"]}


def held_placements(cell):
    return {each["workload"]: _held(each) for each in ask(cell, "workloads")["workloads"]}


def _held(workload):
    fields = ("replica", "node", "from", "failed")
    nodes = [[each.get(field) for field in fields] for each in workload["placements"]]
    return workload["generation"], nodes


def check_the_story_goes_on(world, recovered):
    """A consumer of the outputs sees one history, with no jump where the recovery was."""
    before = world.said()
    world.start(recovered)
    assert held_placements(world.cell) == published_placements(world.said())
    world.work()
    after = world.said()
    assert held_placements(world.cell) == published_placements(after)
    firing = {e["key"]: e["state"] == "firing" for e in after if e["type"] == "risk"}
    assert {risk["key"] for risk in ask(world.cell, "risks")["risks"]} == set(
        filter(firing.get, firing)
    )
    return before, after


@pytest.mark.parametrize("seed", SEEDS)
def test_with_whole_topics_the_true_state_comes_back(seed):
    lived_world, random = lived(seed)
    world = lived_world.copy_of_topics()
    for each in random.sample(lived_world.past, 3):
        world.publish(output for output in each.outbox if output.topic != "risks")  # again
    for stored in earlier_states(lived_world, random):
        recovered, losses = world.recover(stored)
        if recovered is stored:
            continue
        assert not losses
        assert not any(each.value for each in recovered.outbox)  # a tombstone may be repeated
        assert comparable(recovered.records) == comparable(lived_world.records)
        assert recovered.positions == {at: len(log) for at, log in world.inputs.items()}
        assert world.recover(recovered)[0] is recovered


@pytest.mark.parametrize("seed", SEEDS)
def test_after_a_crash_in_mid_publish_each_request_has_one_answer(seed):
    lived_world, random = lived(seed)
    for stored in earlier_states(lived_world, random):
        world = lived_world.copy_of_topics()
        outbox = [each for each in stored.outbox if each.value]
        published = min((each.seq - 1 for each in outbox), default=cell_from(stored.records).seq)
        for log in world.outputs.values():
            last = random.randint(published, lived_world.cell.seq + 20)
            log[:] = [each for each in log if each.seq <= last]
        recovered, losses = world.recover(stored)
        assert losses.keys() <= {Loss.OVERDRAWN, Loss.COMMAND}
        _, after = check_the_story_goes_on(world, recovered)
        assert answers_by_id(after) == requests_by_id(world)
        first_answers = Counter(
            each["request"]
            for each in after
            if each["type"] in ("decision", "ack") and each.get("cause", "request") == "request"
            if each["outcome"] != "invalid" and not each.keys() & {"duplicate", "dry_run"}
        )
        assert max(first_answers.values(), default=1) == 1
        ended = Counter(each["request"] for each in after if each.get("cause") == "wait")
        assert max(ended.values(), default=1) == 1
        letters = Counter(json.dumps(each["source"]) for each in after if "source" in each)
        assert max(letters.values(), default=1) == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_with_inputs_expired_the_placements_still_stand(seed):
    lived_world, random = lived(seed)
    for stored in earlier_states(lived_world, random):
        world = lived_world.copy_of_topics()
        for at, log in world.inputs.items():
            world.firsts[at] = random.randint(0, len(log))
        recovered, _ = world.recover(stored)
        before, after = check_the_story_goes_on(world, recovered)
        assert not answers_by_id(e for e in after[len(before) :] if _is_first_answer(e))


def _is_first_answer(output):
    is_dry_run = output["type"] == "preview" or "dry_run" in output
    return not (is_dry_run or "duplicate" in output or output.get("outcome") == "invalid")


@pytest.mark.parametrize("seed", SEEDS)
def test_with_outputs_expired_nobody_is_answered_twice_and_each_doubt_is_named(seed):
    lived_world, random = lived(seed)
    truth = held_placements(lived_world.cell)
    for stored in earlier_states(lived_world, random):
        world = lived_world.copy_of_topics()
        kept_from = random.randint(1, lived_world.cell.seq + 10)
        for at, log in world.outputs.items():
            if at[0] != "risks":
                world.firsts[at] = sum(each.seq < kept_from for each in log)
        recovered, losses = world.recover(stored)
        if recovered is stored:
            continue
        world.start(recovered)
        held = held_placements(world.cell)
        world.work()
        new = [each for each in world.said() if each["seq"] > lived_world.cell.seq]
        assert not answers_by_id(filter(_is_first_answer, new))
        doubted = {name for names in losses.values() for name in names}
        if Loss.DECISIONS in losses:  # these left no trace, so the plan can name only their time
            gone = [each for each in lived_world.said() if each["seq"] < kept_from]
            doubted |= {e["workload"] for e in gone if e.get("cause", "request") != "request"}
        assert {name for name in truth | held if truth.get(name) != held.get(name)} <= doubted
