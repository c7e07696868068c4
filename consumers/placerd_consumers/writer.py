"""Publishes records in order, in as few Kafka batches as they fit."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, Protocol, Self

from aiokafka.partitioner import murmur2

from placerd_consumers.connection import Connection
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

    def __init__(self, connection: Connection, cell: str, producer: Any) -> None:
        self._connection = connection
        self._cell = cell
        self._producer = producer

    @classmethod
    @asynccontextmanager
    async def open(
        cls, connection: Connection, cell: str, batch_bytes: int = BATCH_BYTES
    ) -> AsyncIterator[Self]:
        async with connection.producer(max_batch_size=batch_bytes) as producer:
            yield cls(connection, cell, producer)

    async def write(self, records: Iterable[Writable]) -> None:
        """Return once Kafka has every record. Records with one key keep their order."""
        by_topic: dict[str, list[Writable]] = defaultdict(list)
        for record in records:
            by_topic[record.topic].append(record)
        async with self._connection.deadline("publish"):
            queues = []
            for topic, its_records in by_topic.items():
                name = topic_name(self._cell, topic)
                count = len(await self._producer.partitions_for(name))
                queues += [(name, *share) for share in _partition(its_records, count).items()]
            if len(queues) == 1:
                await self._send(*queues[0])
                return
            # Wait for all, or the others would outlive the producer when one fails.
            sends = (self._send(*queue) for queue in queues)
            for error in await asyncio.gather(*sends, return_exceptions=True):
                if error:
                    raise error

    async def _send(self, name: str, partition: int, records: list[Writable]) -> None:
        """Send one batch at a time, so that a failed one is never overtaken."""
        now_ms = int(time.time() * 1000)
        batch = self._producer.create_batch()
        for record in records:
            headers = [("traceparent", record.traceparent)] if record.traceparent else []
            if record.value is None and (seq := getattr(record, "seq", None)) is not None:
                headers.append(("seq", b"%d" % seq))
            while not batch.append(
                key=record.key, value=record.value, timestamp=now_ms, headers=headers
            ):
                await self._deliver(batch, name, partition)
                batch = self._producer.create_batch()
        await self._deliver(batch, name, partition)

    async def _deliver(self, batch: Any, name: str, partition: int) -> None:
        delivery = await self._producer.send_batch(batch, name, partition=partition)
        # A failure that comes after the caller gave up would be logged as never retrieved.
        delivery.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(delivery)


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
