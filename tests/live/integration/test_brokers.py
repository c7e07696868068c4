"""Three real brokers, of which some are silent or down."""

import asyncio
import socket
import time
from contextlib import suppress

import pytest
from aiokafka.cluster import ClusterMetadata

from placerd.core.exchange import Input
from placerd.local import KafkaCluster, RedisServer, Servers
from placerd.local.server import HOST
from placerd_consumers import (
    Connection,
    Inputs,
    KafkaUnavailable,
    Layout,
    Record,
    Writer,
    ensure_topics,
)
from placerd_consumers.connection import assign_paused
from placerd_consumers.inspection import inspect_topics
from placerd_consumers.topics import NEEDED, existing_partitions, partitions_of
from tests.live.integration.test_consumers import take, write
from tests.support import heartbeat, place, wait_until
from tests.support.cell import LiveCell

# A client that waited for its deadline even once would take longer than any test here may.
PATIENT_S = 600
BROKERS = {
    "auto.create.topics.enable": "true",
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
    # A broker passes new topics to the controller that it last used, even a frozen one.
    "controller.socket.timeout.ms": 3000,
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with KafkaCluster(tmp_path_factory.mktemp("kafka"), config=BROKERS) as running:
        yield running


@pytest.fixture
def cell(cluster, tmp_path):
    with (
        RedisServer(tmp_path / "redis") as redis,
        LiveCell(Servers(cluster, redis), tmp_path) as it,
    ):
        yield it


def others_than(broker, cluster):
    return ",".join(each.address for each in cluster.brokers if each is not broker)


def partition_of(cell, topic):
    return cell.admin.list_topics(timeout=60).topics[cell.topic(topic)].partitions[0]


async def test_no_client_makes_a_broker_create_a_topic(cell):
    connection = Connection(cell.servers.kafka, 1)
    async with Connection(cell.servers.kafka, 60).admin() as admin:
        with pytest.raises(KafkaUnavailable, match="has no topic"):
            await existing_partitions(connection, admin, cell.name, "risks")
    async with Connection(cell.servers.kafka, 60).consumer() as consumer:
        assign_paused(consumer, partitions_of(cell.name, ["control"], {"control": 1}))
        async with Connection(cell.servers.kafka, 60).producer() as producer:
            with pytest.raises(KafkaUnavailable):
                async with connection.deadline("send"):
                    await producer.partitions_of(cell.topic("requests"))
    assert not [name for name in cell.admin.list_topics(timeout=60).topics if cell.name in name]


async def test_a_write_finds_a_leader_that_has_moved_or_names_the_refusal(cell, monkeypatch):
    await ensure_topics(Connection(cell.servers.kafka, 60), cell.name)
    leader_of = ClusterMetadata.leader_for_partition
    stale_answers = 2

    def at_first_another(metadata, partition):
        nonlocal stale_answers
        stale_answers -= 1
        leader = leader_of(metadata, partition)
        return leader % 3 + 1 if stale_answers >= 0 else leader

    monkeypatch.setattr(ClusterMetadata, "leader_for_partition", at_first_another)
    async with Writer.open(Connection(cell.servers.kafka, 60), cell.name) as writer:
        await writer.write([Record("decisions", b"k", b"once")])
        assert stale_answers < 0
        stale_answers = 1000
        monkeypatch.setattr(writer._producer, "_retry_for_s", 0.3)
        with pytest.raises(KafkaUnavailable, match="NotLeader"):
            await writer.write([Record("decisions", b"k", b"never")])
        stale_answers = 0
        await writer.write([Record("decisions", b"k", b"last")])
    wait_until(lambda: len(cell.messages("decisions")) >= 2, "both records")
    assert [each.value() for each in cell.messages("decisions")] == [b"once", b"last"]


async def test_reading_follows_each_partition_to_its_leader_once(cell, monkeypatch):
    connection = Connection(cell.servers.kafka, 60)
    partitions = await ensure_topics(connection, cell.name, Layout(partitions=3))
    sent = [Record("requests", b"%d" % number, b"%d" % number) for number in range(60)]
    await write(connection, cell, sent[:30])
    leader_of, stale_answers = ClusterMetadata.leader_for_partition, []

    def at_first_wrong(metadata, partition):
        leader = leader_of(metadata, partition)
        return stale_answers.pop()(leader) if stale_answers else leader

    monkeypatch.setattr(ClusterMetadata, "leader_for_partition", at_first_wrong)
    async with Inputs.open(connection, cell.name, partitions, Input) as inputs:
        await inputs.seek({})
        stale_answers += 4 * [lambda _: -1, lambda _: None, lambda leader: leader % 3 + 1]
        reading = asyncio.create_task(inputs.consumers["requests"].fetch_for_ever(lambda: None))
        read = await take(inputs, 30)
        await write(connection, cell, sent[30:])
        read += await take(inputs, 30)
        assert reading.cancel() and not stale_answers
    assert sorted(each.value for each in read) == sorted(each.value for each in sent)


def test_weaker_topics_than_the_brokers_allow_are_faults(cell):
    connection = Connection(cell.servers.kafka, 60)

    async def problems(name, layout):
        with suppress(KafkaUnavailable):  # the broker that answers may not know the topics yet
            async with connection.admin() as admin:
                report = await inspect_topics(connection, admin, name, layout, mend=True)
            return [fault.problem for fault in report.faults]

    def expect(name, layout, wanted):
        wait_until(lambda: asyncio.run(problems(name, layout)) == wanted, f"the faults {wanted}")

    single = f"{cell.name}-single"
    asyncio.run(ensure_topics(connection, single, Layout(replication=1)))
    expect(single, Layout(replication=1), [])
    expect(single, Layout(), ["has a replication factor of 1"] * len(NEEDED))
    cell.create_topics()
    expect(cell.name, Layout(), [])
    cell.configure("decisions", {"min.insync.replicas": "1"})
    expect(cell.name, Layout(), ["has min.insync.replicas=1"])


def test_silent_addresses_and_a_frozen_broker_hold_up_no_start_or_takeover(cell, cluster, tmp_path):
    """It leaves the broker frozen, so it comes last."""
    with socket.create_server((HOST, 0)) as silent:
        settings = {
            "kafka": f"{HOST}:{silent.getsockname()[1]},{cluster.address}",
            "kafka_timeout_s": PATIENT_S,
        }
        leader = cell.start_leader(**settings)
        standby = cell.start(**settings).wait_for_role("standby")
        cell.register(leader, heartbeat("only"))
        cell.decide(place("before"))

        frozen = cluster.broker(partition_of(cell, "requests").leader)
        frozen.freeze()
        since = time.monotonic()
        leader.kill()
        cell.reconnect(others_than(frozen, cluster))
        wait_until(lambda: partition_of(cell, "requests").leader != frozen.node_id, "an election")
        elected = time.monotonic()
        standby.wait_for_role("leader")
        print(f"Kafka took {elected - since:.1f} s, placerd {time.monotonic() - elected:.1f} more")
        assert cell.decide(place("after"))["outcome"] == "placed"
        assert standby.metric("placerd_leader_terms_total") == 1

    with LiveCell(cell.servers, tmp_path / "redis") as new:
        new.reconnect(others_than(frozen, cluster))
        daemon = new.start_leader(kafka_timeout_s=PATIENT_S)
        new.register(daemon, heartbeat("only"))
        assert new.decide(place("web"))["outcome"] == "placed"
        for topic in NEEDED:  # a broker that is down still counts
            assert len(partition_of(new, topic).replicas) == 3
            assert new.settings_of(topic)["min.insync.replicas"] == "2"
