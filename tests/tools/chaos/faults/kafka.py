"""A Kafka that is away, refuses outputs, or has lost input."""

import time

from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions

from tests.support import wait_until
from tests.tools.chaos.faults import brokers, outages

INPUTS = ("requests", "control", "heartbeats")
HALTING = ("requests", "control")  # lost heartbeats are passed over


def kafka_restarted(lab):
    lab.kafka.kill()
    lab.expect("kafka", lab.daemons.seats)
    lab.kafka.start()
    lab.time_answer()
    brokers.await_replicas(lab)


def kafka_stalled(lab):
    outages.stall(lab, "kafka", lab.kafka.brokers)
    brokers.await_replicas(lab)


def kafka_cut(lab):
    outages.cut(lab, "kafka")


def leader_isolated_from_kafka(lab):
    outages.isolate_leader(lab, "kafka")


def outputs_refused(lab):
    """Enough is sent meanwhile to fill the outbox."""
    _limit_decisions(lab, 10)
    lab.expect_of_leader("publishing")
    lab.load.burst(400)
    wait_until(lambda: lab.daemons.total("placerd_consumers_paused"), "the outbox to fill")
    _limit_decisions(lab, 4 << 20)
    lab.time_answer()


def _limit_decisions(lab, size):
    entry = ConfigEntry("max.message.bytes", str(size), incremental_operation=AlterConfigOpType.SET)
    topic = ConfigResource("topic", lab.cell.topic("decisions"), incremental_configs=[entry])
    lab.cell.admin.incremental_alter_configs([topic])[topic].result()


def partitions_added(lab):
    topic = lab.random.choice(INPUTS)
    name, count = lab.cell.topic(topic), len(lab.partitions(topic)) + 1
    terms = lab.daemons.total("placerd_leader_terms_total")
    lab.cell.admin.create_partitions([NewPartitions(name, count)])[name].result()
    wait_until(lambda: len(lab.partitions(topic)) == count, "the new partition")
    lab.recorder.reassign()
    wait_until(lambda: lab.daemons.total("placerd_leader_terms_total") > terms, "a new term")
    lab.time_answer()


def input_expired(lab):
    topic = lab.random.choice(HALTING)
    with outages.all_cut_from(lab, "kafka"):
        lab.load.probe("control")
        with lab.load:
            lab.recorder.catch_up()
            name = lab.cell.topic(topic)
            ends = [TopicPartition(name, number, OFFSET_END) for number in lab.partitions(topic)]
            for deletion in lab.cell.admin.delete_records(ends).values():
                deletion.result()
    _give_up_lost_input(lab)


def input_topic_made_again(lab):
    """The daemons themselves make it again."""
    topic = lab.random.choice(HALTING)
    name = lab.cell.topic(topic)
    with lab.load:
        with outages.all_cut_from(lab, "kafka"):  # or the pause in heartbeats would be silence
            lab.recorder.catch_up()
            lab.cell.admin.delete_topics([name])[name].result()
        lab.expect("lost_input", lab.daemons.seats)
        lab.load.reconnect()
        lab.recorder.reassign(forget=topic)
    _give_up_lost_input(lab)


def _give_up_lost_input(lab):
    """The runbook's remedy: one daemon skips the loss, and senders repeat what had no answer."""
    lab.expect("lost_input", lab.daemons.seats, 0.3)
    unanswered = lab.recorder.give_up()
    seat, since = lab.random.choice(lab.daemons.seats), time.monotonic()
    lab.daemons.start(seat, skip_lost_input=True)
    lab.load.repeat(unanswered)
    lab.time_answer(since)
    lab.await_all_answers()
    lab.recorder.backlog = 0  # what was erased will never be answered
    seat.daemon.terminate()
    lab.daemons.start(seat)


LOSING_INPUT = (input_expired, input_topic_made_again)
WEIGHTS = {
    kafka_restarted: 1,
    kafka_stalled: 1,
    kafka_cut: 3,
    leader_isolated_from_kafka: 2,
    outputs_refused: 2,
    partitions_added: 1,
    input_expired: 1,
    input_topic_made_again: 1,
}
