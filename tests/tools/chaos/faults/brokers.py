"""One of three brokers that dies, freezes or hands its partitions to another."""

import asyncio
from contextlib import suppress

from aiokafka.protocol.admin import AlterPartitionReassignmentsRequest
from confluent_kafka import ElectionType, KafkaException, TopicPartition

from placerd_consumers import Connection
from tests.support import wait_until

BUSY_TOPICS = ("state", "state", "decisions", "requests", "heartbeats")
# Kafka replaces a silent broker well within the time for which a node may be silent.
CONFIG = {
    "broker.session.timeout.ms": 2000,
    "broker.heartbeat.interval.ms": 250,
    "controller.quorum.fetch.timeout.ms": 1000,
    "controller.quorum.election.timeout.ms": 500,
    "controller.quorum.election.backoff.max.ms": 250,
    "controller.quorum.request.timeout.ms": 1000,
    "controller.socket.timeout.ms": 2000,
    "replica.fetch.backoff.ms": 100,
}


def broker_killed(lab):
    broker = _busy_broker(lab)
    broker.kill()
    lab.time_answer()
    broker.start()
    await_replicas(lab)


def broker_frozen(lab):
    """It wakes in the belief that it still leads its partitions."""
    broker = _busy_broker(lab)
    broker.freeze()
    lab.time_answer()
    broker.thaw()
    await_replicas(lab)


def partition_leaders_changed(lab):
    """Every partition gets another leader, with all brokers up."""
    await_replicas(lab)
    wanted = {}
    for at, partition in _partitions(lab).items():
        others = [each for each in sorted(partition.replicas) if each != partition.leader]
        wanted[at] = [*lab.random.sample(others, len(others)), partition.leader]
    asyncio.run(_prefer(lab, wanted))

    def elected():
        # Again each time, as only a replica that is in sync can be elected.
        now = _partitions(lab)
        due = [TopicPartition(*at) for at in wanted if now[at].leader != wanted[at][0]]
        if due:
            with suppress(KafkaException):
                lab.cell.admin.elect_leaders(ElectionType.PREFERRED, due).result()
        return not due

    wait_until(elected, "the new leaders")
    lab.time_answer()


async def _prefer(lab, replicas):
    """Put the replicas in this order, which librdkafka has no call for."""
    topics = [(topic, [(number, order)]) for (topic, number), order in replicas.items()]
    async with Connection(lab.kafka.address, 60).admin() as admin:
        reply = await admin._send_request(AlterPartitionReassignmentsRequest(60_000, topics))
    assert reply.error_code == 0, reply


def await_replicas(lab):
    """Until all are in sync, so that the next fault is not a second one at the same time."""

    def in_sync():
        with suppress(KafkaException):
            partitions = _partitions(lab, timeout_s=2).values()
            return partitions and all(len(each.isrs) == len(each.replicas) for each in partitions)

    wait_until(in_sync, "the replicas to be in sync")


def _busy_broker(lab):
    await_replicas(lab)
    topic = lab.cell.topic(lab.random.choice(BUSY_TOPICS))
    return lab.kafka.broker(_partitions(lab)[topic, 0].leader)


def _partitions(lab, timeout_s=60):
    return {
        (name, number): partition
        for name, topic in lab.cell.admin.list_topics(timeout=timeout_s).topics.items()
        if lab.cell.name in name
        for number, partition in topic.partitions.items()
    }


WEIGHTS = {broker_killed: 2, broker_frozen: 3, partition_leaders_changed: 4}
