"""Publishes records in order, in as few Kafka batches as they fit."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from typing import NamedTuple, Protocol, Self

from aiokafka import TopicPartition
from aiokafka.partitioner import murmur2

from placerd_consumers.connection import Connection
from placerd_consumers.producer import Producer, new_batch
from placerd_consumers.topics import topic_name

BATCH_BYTES = 512 << 10
LONGEST_TRACEPARENT = 256  # 55 today; anything far longer is not a trace id


class Record(NamedTuple):
    """A record on a topic named by its short name, such as `requests`."""

    topic: str
    key: bytes | None
    value: bytes | None
    traceparent: bytes | None = None


class Writable(Protocol):
    """Anything with a Record's fields, which saves copying into one."""

    @property
    def topic(self) -> str: ...
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def traceparent(self) -> bytes | None: ...


def traceparent_in(headers: Iterable[tuple[str, bytes | None]]) -> bytes | None:
    """The W3C trace header, if there is one of a plausible length."""
    for name, value in headers:
        if name == "traceparent" and value and len(value) <= LONGEST_TRACEPARENT:
            return value
    return None


def ends_seq_in(headers: Iterable[tuple[str, bytes | None]]) -> int | None:
    """The header that says up to which seq a tombstone ends its key."""
    for name, value in headers:
        if name == "seq" and value and value.isdigit() and len(value) < 20:
            return int(value)
    return None


class Writer:
    """Writes to a cell's topics. After an error, open a new one and write the records again."""

    def __init__(
        self, connection: Connection, cell: str, producer: Producer, batch_bytes: int
    ) -> None:
        self._connection = connection
        self._cell = cell
        self._producer = producer
        self._batch_bytes = batch_bytes

    @classmethod
    @asynccontextmanager
    async def open(
        cls, connection: Connection, cell: str, batch_bytes: int = BATCH_BYTES
    ) -> AsyncIterator[Self]:
        async with connection.producer() as producer:
            yield cls(connection, cell, producer, batch_bytes)

    async def write(self, records: Iterable[Writable]) -> None:
        """Return once Kafka has every record. Records with one key keep their order."""
        by_topic: dict[str, list[Writable]] = defaultdict(list)
        for record in records:
            by_topic[record.topic].append(record)
        async with self._connection.deadline("publish"):
            queues = {}
            for topic, its_records in by_topic.items():
                name = topic_name(self._cell, topic)
                count = await self._producer.partitions_of(name)
                for number, share in _partition(its_records, count).items():
                    queues[TopicPartition(name, number)] = _batches(share, self._batch_bytes)
            # One batch at a time for each partition, so that a failed one is never overtaken.
            while due := {each: b for each, queue in queues.items() if (b := next(queue, None))}:
                await self._producer.deliver(due)


def _batches(records: list[Writable], most_bytes: int) -> Iterator[bytes]:
    now_ms = int(time.time() * 1000)
    batch, offset = new_batch(most_bytes), 0
    for record in records:
        headers = [("traceparent", record.traceparent)] if record.traceparent else []
        if record.value is None and (seq := getattr(record, "seq", None)) is not None:
            headers.append(("seq", b"%d" % seq))
        while not batch.append(offset, now_ms, record.key, record.value, headers):
            yield batch.build()
            batch, offset = new_batch(most_bytes), 0
        offset += 1
    yield batch.build()


def _partition(records: list[Writable], count: int) -> dict[int, list[Writable]]:
    """Spread records as Kafka's Java client does; those without a key go to partition 0."""
    if count == 1:
        return {0: records}
    shares = defaultdict(list)
    for record in records:
        if record.value is None and record.topic == "risks":
            # Before partitions were added the key may have been in any other.
            for number in range(count):
                shares[number].append(record)
            continue
        number = 0 if record.key is None else (murmur2(record.key) & 0x7FFFFFFF) % count
        shares[number].append(record)
    return shares
