"""Reads what a cell's topics hold now, one partition at a time, up to an end fixed beforehand."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, Self

from aiokafka import TopicPartition

from placerd_consumers.connection import Connection, assign_paused
from placerd_consumers.topics import INPUT_TOPICS, OUTPUT_TOPICS, existing_partitions, topic_name
from placerd_consumers.writer import traceparent_in


class Span(NamedTuple):
    """The offsets that one partition holds, from `first` up to but not including `end`."""

    topic: str
    partition: int
    first: int
    end: int


class Logged(NamedTuple):
    value: bytes | None
    offset: int
    time_ms: int
    key: bytes | None
    traceparent: bytes | None


class History:
    def __init__(
        self, connection: Connection, cell: str, consumer: Any, partitions: dict[str, list[Any]]
    ) -> None:
        self._connection = connection
        self._cell = cell
        self._consumer = consumer
        self._partitions = partitions

    @classmethod
    @asynccontextmanager
    async def open(cls, connection: Connection, cell: str, *topics: str) -> AsyncIterator[Self]:
        """Of the topics given by short name, or else of all six."""
        async with connection.admin() as admin:
            partitions = {
                topic: await existing_partitions(connection, admin, cell, topic)
                for topic in topics or (*INPUT_TOPICS, *OUTPUT_TOPICS)
            }
        opening = connection.consumer(isolation_level="read_committed", fetch_max_wait_ms=10)
        async with opening as consumer:
            assign_paused(consumer, [each for found in partitions.values() for each in found])
            yield cls(connection, cell, consumer, partitions)

    async def spans(self, topics: Iterable[str]) -> list[Span]:
        asked = {each: topic for topic in topics for each in self._partitions[topic]}
        async with self._connection.deadline("find the ends of the topics"):
            firsts = await self._consumer.beginning_offsets(list(asked))
            ends = await self._consumer.end_offsets(list(asked))
        return [Span(asked[each], each.partition, firsts[each], ends[each]) for each in asked]

    async def offset_at(self, span: Span, time_ms: int) -> int:
        """The offset of the first record of that time or later, or else the span's end."""
        each = self._partition(span)
        async with self._connection.deadline(f"search {each.topic}"):
            found = (await self._consumer.offsets_for_times({each: time_ms}))[each]
        return max(span.first, min(span.end, found.offset)) if found else span.end

    async def read(self, span: Span, start: int) -> AsyncIterator[Logged]:
        each, consumer = self._partition(span), self._consumer
        while start < span.end:
            consumer.seek(each, start)
            consumer.resume(each)
            async with self._connection.deadline(f"read {each.topic}"):
                fetched = []
                while await consumer.position(each) == start:
                    fetched += (await consumer.getmany(each, timeout_ms=100)).get(each, ())
                start = await consumer.position(each)
            consumer.pause(each)
            for record in fetched:
                if record.offset < span.end:
                    trace = traceparent_in(record.headers)
                    yield Logged(record.value, record.offset, record.timestamp, record.key, trace)

    def _partition(self, span: Span) -> Any:
        return TopicPartition(topic_name(self._cell, span.topic), span.partition)
