"""Reads single stretches of the decisions topic. Between reads it fetches nothing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self

from placerd_consumers import Connection
from placerd_consumers.connection import assign_paused
from placerd_consumers.tail import output_in

_FETCH_BYTES = 256 << 10


class DecisionLog:
    def __init__(self, connection: Connection, consumer: Any, partitions: list[Any]) -> None:
        self.partitions = partitions
        self._connection = connection
        self._consumer = consumer

    @classmethod
    @asynccontextmanager
    async def open(cls, connection: Connection, partitions: list[Any]) -> AsyncIterator[Self]:
        options = {"fetch_max_wait_ms": 10, "max_partition_fetch_bytes": _FETCH_BYTES}
        async with connection.consumer(**options) as consumer:
            assign_paused(consumer, partitions)
            yield cls(connection, consumer, partitions)

    async def offsets(self) -> dict[Any, range]:
        """What each partition holds now."""
        async with self._connection.deadline("find the ends of the decisions"):
            firsts = await self._consumer.beginning_offsets(self.partitions)
            ends = await self._consumer.end_offsets(self.partitions)
        return {each: range(firsts[each], ends[each]) for each in self.partitions}

    async def read(self, partition: Any, offsets: range, most_bytes: int) -> list[Any]:
        """The records at these offsets, or the first of them once they pass `most_bytes`."""
        consumer, records, place = self._consumer, list[Any](), offsets.start
        consumer.seek(partition, place)
        consumer.resume(partition)
        try:
            async with self._connection.deadline("read the decisions"):
                while place < offsets.stop and most_bytes > 0:
                    wanted = offsets.stop - place
                    fetched = await consumer.getmany(partition, timeout_ms=100, max_records=wanted)
                    for record in fetched.get(partition, ()):
                        records.append(record)
                        most_bytes -= len(record.value or b"")
                    place = await consumer.position(partition)
        finally:
            consumer.pause(partition)
        return records

    async def output_at(self, partition: Any, offset: int) -> tuple[int, bytes]:
        """Its seq and its bytes. The seq is 0 for what is not an output."""
        records = await self.read(partition, range(offset, offset + 1), most_bytes=1)
        value = records[0].value if records else b""
        return output_in(value).get("seq", 0), value

    async def search(self, seq: int) -> bytes | None:
        """Bisect. Repeats after a crash step back, but every step up passes each seq on its way."""
        for partition, offsets in (await self.offsets()).items():
            low, high = offsets.start, offsets.stop
            while low < high:
                middle = (low + high) // 2
                found, value = await self.output_at(partition, middle)
                if found == seq:
                    return value
                low, high = (middle + 1, high) if found < seq else (low, middle)
        return None
