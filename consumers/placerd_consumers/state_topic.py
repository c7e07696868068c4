"""The first partition of a cell's `state` topic, as a log of keys and values."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Self

from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from placerd_consumers.connection import Connection
from placerd_consumers.history import History, Logged, Span
from placerd_consumers.producer import Producer, new_batch
from placerd_consumers.topics import STATE_TOPIC, topic_name


class StateTopic:
    def __init__(self, connection: Connection, cell: str, history: History) -> None:
        self.name = topic_name(cell, STATE_TOPIC)
        self._connection = connection
        self._history = history
        self._producing = AsyncExitStack()
        self._producer: Producer | None = None

    @classmethod
    @asynccontextmanager
    async def open(cls, connection: Connection, cell: str) -> AsyncIterator[Self]:
        async with History.open(connection, cell, STATE_TOPIC) as history:
            topic = cls(connection, cell, history)
            async with topic._producing:
                yield topic

    async def offsets(self) -> range:
        """What it holds now."""
        spans = await self._history.spans([STATE_TOPIC])
        return next(range(span.first, span.end) for span in spans if span.partition == 0)

    def read(self, offsets: range) -> AsyncIterator[Logged]:
        """One reading at a time."""
        return self._history.read(Span(STATE_TOPIC, 0, offsets.start, offsets.stop), offsets.start)

    async def append(self, key: bytes, value: bytes) -> int:
        """The record's offset. After an error the record may still arrive, at any time."""
        if self._producer is None:
            self._producer = await self._producing.enter_async_context(self._connection.producer())
        try:
            async with self._connection.deadline(f"write to {self.name}"):
                await self._producer.partitions_of(self.name)
                batch, first = new_batch(len(value)), TopicPartition(self.name, 0)
                batch.append(0, None, key, value, [])
                return (await self._producer.deliver({first: batch.build()}))[first]
        except Exception:
            self._producer = None
            await self._producing.aclose()  # its connection may be to a silent broker
            raise

    async def trim(self, offset: int) -> None:
        """Delete the records below this offset."""
        async with (
            self._connection.admin() as admin,
            self._connection.deadline(f"trim {self.name}"),
        ):
            await admin.delete_records({TopicPartition(self.name, 0): RecordsToDelete(offset)})
