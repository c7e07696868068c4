"""The Kafka package on a real broker."""

import asyncio
import json
from contextlib import asynccontextmanager

import confluent_kafka
import pytest

from placerd.core.exchange import Input
from placerd_consumers import (
    Connection,
    InputLost,
    Inputs,
    KafkaUnavailable,
    Layout,
    Position,
    Reader,
    Record,
    Writer,
    ensure_topics,
    last_published_seq,
)
from placerd_consumers.consumer import BUFFER_RECORDS


@pytest.fixture
def connection(servers):
    return Connection(servers.kafka, 60)


async def write(connection, cell, records):
    async with Writer.open(connection, cell.name) as writer:
        await writer.write(records)


@asynccontextmanager
async def fetching(connection, cell, stored=None, skip_lost=False):
    partitions = await ensure_topics(connection, cell.name)
    async with Inputs.open(connection, cell.name, partitions, Input) as inputs:
        await inputs.seek(stored or {}, skip_lost)
        fetches = [each.fetch_for_ever(lambda: None) for each in inputs.consumers.values()]
        running = asyncio.gather(*fetches, return_exceptions=True)
        try:
            yield inputs
        finally:
            running.cancel()
            await asyncio.wait([running])


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def onto(handled):
    def handle(records, out_of_time):
        taken = records[:1] if out_of_time() else records
        handled.extend(taken)
        return len(taken)

    return handle


async def take(inputs, count):
    handled = []

    def has_enough():
        inputs.drain(onto(handled), 1000, 60)
        inputs.refill()
        return len(handled) >= count

    await until(has_enough)
    return handled


async def test_missing_topics_are_named_when_they_may_not_or_cannot_be_made(connection, cell):
    with pytest.raises(KafkaUnavailable, match=f"{cell.name}.requests.*create_topics"):
        await ensure_topics(connection, cell.name, Layout(create=False))
    with pytest.raises(KafkaUnavailable, match=r"(?i)replication factor"):
        await ensure_topics(connection, cell.name, Layout(replication=3))


async def test_a_key_keeps_its_order_and_the_partition_that_other_clients_give_it(connection, cell):
    partitions = await ensure_topics(connection, cell.name, Layout(partitions=3))
    assert partitions.pop("state") == 1
    assert set(partitions.values()) == {3}
    records = [
        Record("decisions", b"key-%d" % (number % 10), b"%020000d" % number, b"trace")
        for number in range(200)
    ]
    await write(connection, cell, records)
    async with Reader.open(connection, cell.name, "decisions") as reader:
        read = []
        while len(read) < len(records):
            read += await reader.read()
    assert sorted(read, key=lambda each: each.key) == sorted(records)

    for record in records[:10]:
        cell.send("decisions", b"from librdkafka", key=record.key)
    await until(lambda: len(cell.messages("decisions")) == 210)
    assert len({(each.key(), each.partition()) for each in cell.messages("decisions")}) == 10


async def test_the_last_seq_is_found_behind_tombstones_and_garbage(connection, cell):
    partitions = await ensure_topics(connection, cell.name)
    assert await last_published_seq(connection, cell.name, partitions) == 0
    outputs = [json.dumps({"type": "ack", "seq": seq, "time": ""}).encode() for seq in (1, 2, 3)]
    records = [Record("decisions", b"k", value) for value in outputs[:2]]
    records += [Record("risks", b"k", outputs[2]), *[Record("risks", b"k", None)] * 200]
    records += [Record("dead-letters", None, value) for value in (b"?", b"[]", b'{"seq": 9}')]
    await write(connection, cell, records)
    assert await last_published_seq(connection, cell.name, partitions) == 3


async def test_a_flood_of_heartbeats_leaves_room_for_control_and_requests(connection, cell):
    await ensure_topics(connection, cell.name)
    counts = {"requests": 500, "control": 500, "heartbeats": 3 * BUFFER_RECORDS}
    records = [Record(topic, None, b"{}") for topic, count in counts.items() for _ in range(count)]
    await write(connection, cell, records)
    async with fetching(connection, cell) as inputs:
        await until(lambda: all(each.has_records for each in inputs.consumers.values()))
        batch = []
        inputs.drain(onto(batch), 80, budget_s=60)
        expected = ["heartbeats"] * 30 + ["control"] * 10 + ["requests"] * 40
        assert [each.topic for each in batch] == expected
        assert inputs.drain(onto(batch), 80, budget_s=0) == 3

        heartbeats = inputs.consumers["heartbeats"]
        assert heartbeats.drain(onto(batch), 10**6, float("inf")) < 2 * BUFFER_RECORDS
        batch += await take(inputs, len(records) - len(batch))
    for topic, count in counts.items():
        assert [each.offset for each in batch if each.topic == topic] == list(range(count))


async def test_a_compressed_batch_of_many_records_is_taken_as_there_is_room(connection, cell):
    await ensure_topics(connection, cell.name)
    count = 5 * BUFFER_RECORDS
    options = {"compression.type": "zstd", "linger.ms": 30_000, "batch.num.messages": count}
    producer = confluent_kafka.Producer({"bootstrap.servers": connection.servers} | options)
    producer.list_topics(cell.topic("requests"), 60)
    for _ in range(count):
        producer.produce(cell.topic("requests"), b"{}")
    assert producer.flush(60) == 0
    async with fetching(connection, cell) as inputs:
        await until(lambda: inputs.has_records)
        assert inputs.consumers["requests"].buffered < 2 * BUFFER_RECORDS
        assert [each.offset for each in await take(inputs, count)] == [*range(count)]


async def test_records_that_go_while_they_are_awaited_are_named(connection, cell):
    partitions = await ensure_topics(connection, cell.name)
    await write(connection, cell, 3 * [Record("requests", None, b"{}")])
    async with Inputs.open(connection, cell.name, partitions, Input) as inputs:
        await inputs.seek({})
        expired = confluent_kafka.TopicPartition(cell.topic("requests"), 0, 2)
        cell.admin.delete_records([expired])[expired].result()
        with pytest.raises(InputLost, match="requests partition 0 no longer holds offset 0"):
            await inputs.consumers["requests"].fetch_for_ever(lambda: None)


async def test_aborted_records_and_markers_are_passed_over(connection, cell):
    await ensure_topics(connection, cell.name)
    producer = confluent_kafka.Producer(
        {"bootstrap.servers": connection.servers, "transactional.id": cell.name}
    )
    producer.init_transactions(60)
    for value, end in (b"no", producer.abort_transaction), (b"yes", producer.commit_transaction):
        producer.begin_transaction()
        producer.produce(cell.topic("heartbeats"), value)
        producer.flush(60)
        end(60)
    async with fetching(connection, cell) as inputs:
        handled = []

        def at_end():
            inputs.drain(onto(handled), 10, 60)
            return inputs.positions()["heartbeats"][0].offset == 4

        await until(at_end)
    assert [each.value for each in handled] == [b"yes"]


async def test_a_position_is_resumed_only_in_the_topic_that_it_came_from(connection, cell):
    await ensure_topics(connection, cell.name)
    await write(connection, cell, [Record("requests", None, b"%d" % n) for n in range(4)])
    async with fetching(connection, cell) as inputs:
        time_ms = (await take(inputs, 4))[1].time_ms

    async def first_offset_from(position, **options):
        async with fetching(connection, cell, {"requests": {0: position}}, **options) as inputs:
            return (await take(inputs, 1))[0].offset

    assert await first_offset_from(Position(2, time_ms)) == 2
    for other_topics in Position(2, time_ms - 1), Position(5, time_ms):
        with pytest.raises(InputLost, match="made again"):
            await first_offset_from(other_topics)

    expired = confluent_kafka.TopicPartition(cell.topic("requests"), 0, 3)
    cell.admin.delete_records([expired])[expired].result()
    with pytest.raises(InputLost, match="dropped offsets 2 to 2"):
        await first_offset_from(Position(2, time_ms))
    assert await first_offset_from(Position(2, time_ms), skip_lost=True) == 3
