"""Reads the risks topic from its beginning, and notices when it must be read anew."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self

from aiokafka import TopicPartition

from placerd_consumers.connection import Connection, KafkaUnavailable, assign_paused
from placerd_consumers.topics import topic_name

BATCH_RECORDS = 1000
CHECK_S = 2


class Feed:
    """Needs no consumer group and no other topic. After an error, open a new one."""

    def __init__(self, connection: Connection, admin: Any, consumer: Any, topic: str) -> None:
        self._connection = connection
        self._admin = admin
        self._consumer = consumer
        self._topic = topic
        self._check_at = 0.0

    @classmethod
    @asynccontextmanager
    async def open(cls, connection: Connection, cell: str) -> AsyncIterator[Self]:
        topic = topic_name(cell, "risks")
        async with connection.admin() as admin, connection.consumer() as consumer:
            feed = cls(connection, admin, consumer, topic)
            async with connection.deadline(f"find {topic}"):
                # Asking for it by name would let the broker create it, and not compacted.
                present = topic in await admin.list_topics()
                if not (present and (partitions := await feed._partitions())):
                    raise KafkaUnavailable(f"{topic} is missing, or this user may not describe it")
                assign_paused(consumer, list(partitions))
                await consumer.seek_to_beginning()
            consumer.resume(*partitions)
            yield feed

    async def backlog(self) -> AsyncIterator[list[Any]]:
        """The records up to the topic's present end."""
        for partition, end in (await self._ends()).items():
            while await self._position(partition) < end:
                yield await self.read()

    async def read(self) -> list[Any]:
        """The next ConsumerRecords; none if half a second passes first."""
        if time.monotonic() >= self._check_at:
            await self._ends()  # a fetch hides an outage, which looks like an idle topic
        async with self._connection.deadline(f"read {self._topic}"):
            fetched = await self._consumer.getmany(timeout_ms=500, max_records=BATCH_RECORDS)
        return [record for records in fetched.values() for record in records]

    async def _position(self, partition: Any) -> int:
        async with self._connection.deadline(f"find the position in {self._topic}"):
            return int(await self._consumer.position(partition))

    async def _ends(self) -> dict[Any, int]:
        async with self._connection.deadline(f"find the end of {self._topic}"):
            partitions = await self._partitions()
            if partitions != self._consumer.assignment():
                raise KafkaUnavailable(f"the partitions of {self._topic} have changed")
            ends: dict[Any, int] = await self._consumer.end_offsets(list(partitions))
        self._check_at = time.monotonic() + CHECK_S
        return ends

    async def _partitions(self) -> set[Any]:
        [found] = await self._admin.describe_topics([self._topic])
        return {TopicPartition(self._topic, each["partition"]) for each in found["partitions"]}
