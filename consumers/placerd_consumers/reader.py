"""Reads output topics: from the beginning, or just their last records."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self

from aiokafka import TopicPartition

from placerd_consumers.connection import Connection, assign_paused
from placerd_consumers.outputs import output_in
from placerd_consumers.topics import OUTPUT_TOPICS, Partitions, partitions_of, topic_name
from placerd_consumers.writer import Record, traceparent_in

TAIL_RECORDS = 16


class Reader:
    """Reads every partition of some topics from the beginning, outside any consumer group."""

    def __init__(self, connection: Connection, consumer: Any, topics: dict[str, str]) -> None:
        self._connection = connection
        self._consumer = consumer
        self._topics = topics

    @classmethod
    @asynccontextmanager
    async def open(cls, connection: Connection, cell: str, *topics: str) -> AsyncIterator[Self]:
        """The topics, given by short name, must exist."""
        names = {topic_name(cell, topic): topic for topic in topics}
        async with connection.admin() as admin, connection.deadline("describe the topics"):
            assigned = [
                TopicPartition(found["topic"], partition["partition"])
                for found in await admin.describe_topics(list(names))
                for partition in found["partitions"]
            ]
        async with connection.consumer() as consumer:
            consumer.assign(assigned)
            async with connection.deadline("find the first records"):
                await consumer.seek_to_beginning()
            yield cls(connection, consumer, names)

    async def read(self, wait_s: float = 0.5) -> list[Record]:
        """The next records, as soon as there are any; none if `wait_s` passes first."""
        async with self._connection.deadline("read"):
            fetched = await self._consumer.getmany(timeout_ms=wait_s * 1000)
        return [
            Record(self._topics[each.topic], each.key, each.value, traceparent_in(each.headers))
            for records in fetched.values()
            for each in records
        ]


async def last_published_seq(connection: Connection, cell: str, partitions: Partitions) -> int:
    """The highest `seq` at the end of the output topics, or 0 if nothing was ever published."""
    outputs = partitions_of(cell, OUTPUT_TOPICS, partitions)
    async with connection.consumer(fetch_max_wait_ms=10) as consumer:
        assign_paused(consumer, outputs)
        async with connection.deadline("find the ends of the output topics"):
            firsts = await consumer.beginning_offsets(outputs)
            ends = await consumer.end_offsets(outputs)
        # Records that have expired still prove that seq 1 was given out.
        highest = int(any(firsts.values()))
        for output in outputs:
            held = range(firsts[output], ends[output])
            highest = max(highest, await _last_seq(connection, consumer, output, held))
    return highest


async def _last_seq(connection: Connection, consumer: Any, output: Any, held: range) -> int:
    """Read backwards, in growing steps, past tombstones and whatever else is not an output."""
    highest = 0
    step = TAIL_RECORDS
    while held and not highest:
        place = held[-step:].start
        consumer.seek(output, place)
        consumer.resume(output)
        while place < held.stop:
            # A deadline for each fetch, as there may be any amount to pass over.
            async with connection.deadline(f"read the end of {output.topic}"):
                while await consumer.position(output) == place:
                    for record in (await consumer.getmany(output, timeout_ms=100)).get(output, ()):
                        highest = max(highest, output_in(record.value).get("seq", 0))
                place = await consumer.position(output)
        held = held[:-step]
        step *= 8
    consumer.pause(output)
    return highest
