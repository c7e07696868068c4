"""Redis loses a cell, or Kafka its copy, and the daemons mend it with no person."""

import json
import signal

import pytest
from confluent_kafka import TopicPartition

from placerd.local import RedisServer
from tests.support import heartbeat, place, wait_until
from tests.support.losses import (
    dump,
    empty_redis,
    empty_state_topic,
    lose_both_copies,
    put_back,
    records,
)

QUIET = {"checkpoint_s": 3600}  # so that nothing is committed unasked


def command(name, /, **fields):
    return {"type": name, "id": name} | fields


def fill(cell, daemon):
    """A node of ten cores that is full, and a record in every table."""
    cell.decide(command("policy.set", policy={"heartbeat_timeout_s": 0}), "control")
    cell.register(daemon, heartbeat("full", cpu=10), heartbeat("down") | {"ready": False})
    cell.decide(place("first", replicas=4))
    early = dump(cell)
    cell.decide(place("second", replicas=6, data={"text": "né"}))
    cell.decide(place("waits", wait_s=3600))
    cell.decide(command("pool.put", name="p", nodes=["down"]), "control")
    cell.decide(
        command("profile.put", name="q", weighers=[{"name": "metric", "args": {"name": "w"}}]),
        "control",
    )
    cell.decide(command("rule.put", name="r", kind="apart", workloads=["x", "y"]), "control")
    cell.wait_for_outputs("risks", 1)
    return early


LOSSES = {
    "emptied": lambda cell, early: empty_redis(cell),
    "rolled back": put_back,
    "a table": lambda cell, early: cell.redis.delete(cell.keys.table("workloads")),
    "a record": lambda cell, early: cell.redis.hdel(cell.keys.table("workloads"), "second"),
    "the summary": lambda cell, early: cell.redis.delete(cell.keys.summary),
}


def require_full(cell, name):
    assert cell.decide(place(name))["outcome"] == "rejected"


def test_a_leader_heals_each_loss_record_for_record_and_its_standby_follows(cell):
    leader = cell.start_leader(**QUIET)
    early = fill(cell, leader)
    daemons = leader, cell.start(**QUIET).wait_for_role("standby")
    assert len(records(cell)) == 10

    def healings():
        return sum(each.metric("placerd_healings_total") for each in daemons)

    for count, (name, lose) in enumerate(LOSSES.items(), 1):
        before = records(cell)
        lose(cell, early)
        wait_until(lambda count=count: healings() == count, f"the healing of: {name}")
        assert records(cell) == before
        require_full(cell, f"after-{count}")

    for daemon in daemons:
        wait_until(lambda daemon=daemon: daemon.health()["ok"], "a ready daemon")
        assert len(daemon.ask("query.workloads")["workloads"]) == 2
    said = [line for each in daemons for line in each.logs() if "healed" in line["event"]]
    assert any("workloads" in line["cause"] for line in said)
    assert not [line for each in daemons for line in each.logs() if line["level"] == "error"]
    cell.decide({"type": "workload.release", "id": "release", "workload": "first"})
    wait_until(lambda: cell.outputs("decisions")[-1]["request"] == "waits", "the wait to end")


@pytest.mark.parametrize("loss", ["emptied", "a table"])
def test_a_starting_daemon_never_takes_a_part_of_the_cell_for_the_whole(cell, loss):
    first = cell.start_leader(**QUIET)
    fill(cell, first)
    first.kill()
    LOSSES[loss](cell, None)
    cell.redis.set(cell.keys.lease, "someone else")
    daemon = cell.start(**QUIET)
    wait_until(lambda: daemon.health()["role"] == "standby", "it to find the lease taken")
    assert not daemon.health()["ok"]
    assert daemon.request("/v1/query", b'{"type": "query.workloads"}')[0] == 503

    cell.redis.delete(cell.keys.lease)
    require_full(cell, "next")
    assert daemon.metric("placerd_healings_total") == 1


def test_what_was_copied_and_not_published_is_published_after_two_healings(cell):
    daemon = cell.start_leader(**QUIET)
    cell.register(daemon, heartbeat("only", cpu=1))
    cell.configure("decisions", {"max.message.bytes": "10"})
    daemon.kill()
    cell.redis.delete(cell.keys.lease)
    daemon = cell.start_leader(create_topics=False, **QUIET)  # or it would mend the topic
    cell.send("requests", place("held"))
    daemon.wait_for_problem("publishing")
    for count in (1, 2):
        empty_redis(cell)
        daemon.wait_for_metric("placerd_healings_total", count)
    cell.configure("decisions", {"max.message.bytes": str(4 << 20)})
    require_full(cell, "next")
    assert [(each["request"], each["outcome"]) for each in cell.outputs("decisions")] == [
        ("held", "placed"),
        ("next", "rejected"),
    ]


def test_nothing_is_published_while_the_copy_cannot_be_written(cell):
    daemon = cell.start_leader(**QUIET)
    cell.register(daemon, heartbeat("only", cpu=1))
    cell.decide(place("before", needs={"cpu": 0.5}))
    cell.configure("state", {"max.message.bytes": "10"})
    cell.send("requests", place("held", needs={"cpu": 0.5}))
    daemon.wait_for_problem("publishing", saying="state")
    assert daemon.metric("placerd_outbox_records") == 1
    cell.configure("state", {"max.message.bytes": str(4 << 20)})
    assert cell.answer("held")["outcome"] == "placed"


def test_a_copy_that_is_lost_is_written_again_and_can_heal(cell):
    daemon = cell.start_leader(**QUIET)
    fill(cell, daemon)
    before = records(cell)

    def copies():
        return sum(line["event"] == "copied the cell to Kafka" for line in daemon.logs())

    empty_state_topic(cell)
    wait_until(lambda: copies() == 2, "a new copy")
    name = cell.topic("state")
    cell.admin.delete_topics([name])[name].result()
    wait_until(lambda: copies() == 3, "a new topic and a new copy")
    empty_redis(cell)
    daemon.wait_for_metric("placerd_healings_total", 1)
    assert records(cell) == before


def test_with_both_copies_gone_it_halts_and_answers_no_question(cell):
    daemon = cell.start_leader(**QUIET)
    cell.register(daemon, heartbeat("only", cpu=1))
    cell.decide(place("a"))
    saved = dump(cell)
    lose_both_copies(cell)
    cell.send("requests", place("b"))

    daemon.wait_for_problem("lost_state", saying="placerd recover")
    assert daemon.metric("placerd_halted", reason="lost_state") == 1
    assert daemon.request("/v1/query", b'{"type": "query.nodes"}')[0] == 503
    assert not records(cell)
    put_back(cell, saved)
    assert cell.answer("b")["outcome"] == "rejected"
    daemon.wait_for_role("leader")


def test_the_topic_follows_the_size_of_the_state_and_still_heals(cell):
    daemon = cell.start_leader(snapshot_after_bytes=1, remembered_ids=10, **QUIET)
    cell.decide(command("policy.set", policy={"heartbeat_timeout_s": 0}), "control")
    cell.register(daemon, heartbeat("only", cpu=50))
    partition, sent = TopicPartition(cell.topic("state"), 0), 0

    def churn_until_trimmed_past(offset):
        nonlocal sent
        for number in range(sent, sent := sent + 20):
            release = {"type": "workload.release", "id": f"r{number}", "workload": f"w{number - 9}"}
            cell.send("requests", place(f"w{number}"), release)
        cell.answer(f"r{sent - 1}")
        return cell.offsets(partition).start > offset

    for _ in range(2):
        end = cell.offsets(partition).stop
        wait_until(lambda end=end: churn_until_trimmed_past(end), "a snapshot and a trim")
    before = records(cell)
    empty_redis(cell)
    daemon.wait_for_metric("placerd_healings_total", 1)
    assert records(cell) == before
    assert len(daemon.ask("query.workloads")["workloads"]) == 9


def test_of_two_daemons_with_a_redis_each_one_halts_and_names_the_other(cell, tmp_path):
    with RedisServer(tmp_path / "redis") as other_redis:
        first = cell.start_leader()
        cell.register(first, heartbeat("only", cpu=3))
        daemons, sent = (first, cell.start(redis=other_redis.url)), []

        def halted():
            sent.append(f"w{len(sent)}")
            cell.decide(place(sent[-1]))
            return [each for each in daemons if "other_writer" in each.health()["problems"]]

        [loser] = wait_until(halted, "one of them to halt")
        [winner] = set(daemons) - {loser}
        assert f"/{winner.process.pid}/" in loser.health()["problems"]["other_writer"]
    decisions = cell.outputs("decisions")
    assert [each["request"] for each in decisions] == sent
    assert sum(len(each["placements"]) for each in decisions) == 3


def test_a_leader_that_wakes_after_a_healing_publishes_nothing_of_the_lost_redis(cell):
    """The state topic refuses its commit until it is frozen."""
    sleeper = cell.start_leader(**QUIET)
    cell.register(sleeper, heartbeat("only", cpu=1))
    cell.decide(command("policy.set", policy={"heartbeat_timeout_s": 0}), "control")
    cell.configure("state", {"max.message.bytes": "10"})
    cell.send("requests", place("a"))
    sleeper.wait_for_problem("publishing")
    sleeper.process.send_signal(signal.SIGSTOP)
    cell.configure("state", {"max.message.bytes": str(4 << 20)})
    empty_redis(cell)
    cell.start_leader(**QUIET)
    cell.answer("a")

    sleeper.process.send_signal(signal.SIGCONT)
    sleeper.wait_for_role("standby")
    require_full(cell, "b")
    values = {each.value() for each in cell.messages("decisions")}
    assert sorted(json.loads(value)["seq"] for value in values) == [1, 2, 3]
