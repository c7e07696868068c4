"""Topics that others have made, changed or written to."""

import asyncio
import json
import time
from contextlib import aclosing

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions, NewTopic

from placerd.client import Client
from placerd.core.exchange import Output
from placerd_consumers import Connection, Writer
from tests.live.alerts.support import risk
from tests.support import heartbeat, place, wait_until

HOUR_MS = 3_600_000


def make(cell, topic, partitions=1, **settings):
    config = {name.replace("_", "."): str(value) for name, value in settings.items()}
    name = cell.topic(topic)
    cell.admin.create_topics([NewTopic(name, partitions, 1, config=config)])[name].result()


def misconfigured(daemon):
    risks = daemon.ask("query.risks")["risks"]
    return next((each for each in risks if each["kind"] == "topic_misconfigured"), None)


def test_a_term_sets_right_what_it_needs_and_leaves_the_rest(cell):
    make(cell, "requests", cleanup_policy="compact", retention_ms=5 * HOUR_MS)
    make(cell, "risks", max_message_bytes=9 << 20)
    make(cell, "state", partitions=2, max_message_bytes=10)  # too small for a term to open
    daemon = cell.start_leader()

    expected = {
        "requests": {
            "cleanup.policy": "delete",
            "message.timestamp.type": "LogAppendTime",
            "max.message.bytes": str(2 << 20),
            "retention.ms": str(5 * HOUR_MS),
        },
        "risks": {"cleanup.policy": "compact", "max.message.bytes": str(9 << 20)},
        "state": {"retention.ms": "-1"},
        "heartbeats": {"retention.ms": str(24 * HOUR_MS), "min.insync.replicas": "1"},
    }
    wait_until(
        lambda: all(want.items() <= cell.settings_of(t).items() for t, want in expected.items()),
        "the topics' settings",
    )
    changed = {line["topic"] for line in daemon.logs() if "changed a topic" in line["event"]}
    assert changed == {cell.topic(each) for each in ("requests", "risks", "state")}


def test_a_senders_clock_decides_nothing_on_topics_that_may_not_be_changed(cell):
    cell.create_topics()
    for topic in "heartbeats", "requests":
        cell.configure(topic, {"message.timestamp.type": "CreateTime"})
    daemon = cell.start_leader(create_topics=False)
    message = wait_until(lambda: misconfigured(daemon), "the risk")["message"]
    assert f"{cell.topic('requests')} has message.timestamp.type=CreateTime" in message
    command = f"--topic {cell.topic('requests')} --add-config message.timestamp.type=LogAppendTime"
    assert command in message

    long_ago = int(time.time() * 1000) - HOUR_MS
    cell.register(daemon, heartbeat("only", cpu=1))
    cell.decide(place("first"))
    assert cell.decide(place("late", wait_s=300), timestamp=long_ago)["outcome"] == "waiting"
    cell.send("heartbeats", heartbeat("only", cpu=2), timestamp=long_ago)
    assert cell.wait_for_outputs("decisions", 3)[-1]["outcome"] == "placed"

    assert daemon.terminate() == 0
    cell.start_leader()
    states = [each["state"] for each in cell.wait_for_outputs("risks", 2)]
    assert states == ["firing", "resolved"]


def test_lost_heartbeats_and_strangers_records_halt_nothing(cell):
    daemon = cell.start_leader()
    cell.register(daemon, heartbeat("first", cpu=1))
    cell.decide(place("a"))
    assert daemon.terminate() == 0
    cell.send("heartbeats", heartbeat("expired"), heartbeat("second", cpu=1))
    before = TopicPartition(cell.topic("heartbeats"), 0, 2)
    cell.admin.delete_records([before])[before].result()
    strangers = b'{"seq": 999}', b'{"seq": 999, "type": "order", "time": "now"}', b"\xff"
    for topic in "decisions", "risks", "dead-letters":
        cell.send(topic, *strangers, key="stranger")

    daemon = cell.start_leader()

    def nodes():
        return {each["node"] for each in daemon.ask("query.nodes")["nodes"]}

    wait_until(lambda: nodes() == {"first", "second"}, "the heartbeat that is left")
    assert "dropped offsets 1 to 1" in daemon.log_file.read_text()

    name = cell.topic("heartbeats")
    cell.admin.delete_topics([name])[name].result()
    wait_until(lambda: "was made again" in daemon.log_file.read_text(), "the second loss")
    cell.register(daemon.wait_for_role("leader"), heartbeat("third"))
    assert "stopped deciding" not in daemon.log_file.read_text()


async def firing_before(last, cell):
    """The workloads at risk when a client starts to follow, which ends with `last`."""
    client = Client(cell.servers.kafka, cell=cell.name)
    async with client, aclosing(client.risks()) as risks, asyncio.timeout(60):
        seen = {(await anext(risks)).workload}
        fresh = risk(last)
        cell.send("risks", fresh, key=fresh["key"])
        while last not in seen:
            seen.add((await anext(risks)).workload)
    return seen - {last}


@pytest.mark.parametrize("old", [0, 1, 2])
async def test_added_partitions_revive_no_risk(cell, old):
    await asyncio.to_thread(cell.create_topics)
    name = cell.topic("risks")
    cell.admin.create_partitions([NewPartitions(name, 3)])[name].result()
    wait_until(lambda: len(cell.admin.list_topics(name).topics[name].partitions) == 3, "partitions")
    new = (old + 1) % 3

    def publish(record, partition):
        cell.send("risks", record, key=record["key"], partition=partition)
        return record

    for workload in "resolved", "buried", "by-hand", "again", "standing":
        last = publish(risk(workload), old)
    publish(risk("resolved", "resolved"), new)
    cell.send("risks", None, key="replicas_missing/by-hand", partition=new)
    keys = b"replicas_missing/buried", b"replicas_missing/again"
    async with Writer.open(Connection(cell.servers.kafka, 60), cell.name) as writer:
        await writer.write(Output("risks", key, None, last["seq"]) for key in keys)
    publish(risk("again"), new)
    broken = json.dumps({"type": "risk", "seq": 10**9, "time": "now"})
    cell.send("risks", broken, b'{"seq": 1}', key="replicas_missing/standing")

    assert await firing_before("last", cell) == {"again", "standing"}
    wait_until(lambda: len(cell.messages("risks")) == 17, "every record")
    buried = [each for each in cell.messages("risks") if each.key() == keys[0] and not each.value()]
    assert {each.partition() for each in buried} == {0, 1, 2}
