"""Follows one output topic, and keeps its place across lost connections."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, NoReturn

from aiokafka.errors import OffsetOutOfRangeError

from placerd_consumers.connection import Connection, assign_paused
from placerd_consumers.outputs import output_in as output_in
from placerd_consumers.topics import existing_partitions, topic_name
from placerd_consumers.writer import ends_seq_in, traceparent_in

CHECK_EVERY_S = 5
FIRST_STEP_BACK = 64


class FellBehind(Exception):
    """The topic no longer holds the next record to read."""


class Received(NamedTuple):
    key: bytes | None
    value: bytes | None
    traceparent: bytes | None
    partition: int
    time_ms: int
    ends_seq: int | None  # a tombstone's: it ends its key's records up to this one


class Tail:
    """Starts at or before the first output above the seq `after`, or at the end if that is None."""

    def __init__(self, connection: Connection, cell: str, topic: str, after: int | None) -> None:
        self._connection = connection
        self._cell = cell
        self._topic = topic
        self._after = after
        self._offsets: dict[Any, int] = {}
        self._first_ends: dict[Any, int] = {}

    @property
    def caught_up(self) -> bool:
        """Whether all that the topic held at the start has been read."""
        return all(self._offsets[each] >= end for each, end in self._first_ends.items())

    async def follow(self, take: Callable[[list[Received]], Awaitable[None]]) -> NoReturn:
        """Pass on each batch, and an empty one as soon as the place is found.

        After KafkaUnavailable, call it again to go on from the same place.
        """
        connection = self._connection
        async with connection.admin() as admin, connection.consumer() as consumer:
            while True:
                # Asking again finds new partitions, and tells an outage from an idle topic.
                partitions = await existing_partitions(connection, admin, self._cell, self._topic)
                if set(partitions) != consumer.assignment():
                    await self._assign(consumer, partitions)
                    await take([])
                until = time.monotonic() + CHECK_EVERY_S
                while time.monotonic() < until:
                    await take(await self._read(consumer))

    async def _assign(self, consumer: Any, partitions: list[Any]) -> None:
        assign_paused(consumer, partitions)
        async with self._connection.deadline(f"find the place in {partitions[0].topic}"):
            starts = await consumer.beginning_offsets(partitions)
            if not self._offsets:
                ends = self._first_ends = await consumer.end_offsets(partitions)
                for each in partitions:
                    starts[each] = await self._start(consumer, each, starts[each], ends[each])
        self._offsets = starts | self._offsets
        for each in partitions:
            consumer.seek(each, self._offsets[each])
        consumer.resume(*partitions)

    async def _start(self, consumer: Any, partition: Any, first: int, end: int) -> int:
        """Look back, in growing steps, for an output that is not wanted any more."""
        if self._after is None:
            return end
        step = FIRST_STEP_BACK
        while self._after and end - step > first:
            consumer.seek(partition, end - step)
            consumer.resume(partition)
            record = await consumer.getone(partition)
            consumer.pause(partition)
            if 0 < output_in(record.value).get("seq", 0) <= self._after:
                return end - step
            step *= 4
        return first

    async def _read(self, consumer: Any) -> list[Received]:
        name = topic_name(self._cell, self._topic)
        async with self._connection.deadline(f"read {name}"):
            try:
                fetched = await consumer.getmany(timeout_ms=500, max_records=1000)
            except OffsetOutOfRangeError as error:
                raise FellBehind(f"{name} no longer holds the next record to read") from error
            self._offsets = {each: await consumer.position(each) for each in consumer.assignment()}
        return [
            Received(
                each.key,
                each.value,
                traceparent_in(each.headers),
                each.partition,
                each.timestamp or 0,
                ends_seq_in(each.headers) if each.value is None else None,
            )
            for records in fetched.values()
            for each in records
        ]
