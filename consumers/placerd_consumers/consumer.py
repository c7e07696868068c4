"""One input topic, read from stored positions into a bounded buffer."""

import asyncio
from collections import deque
from collections.abc import Callable
from itertools import chain
from operator import attrgetter
from time import perf_counter, time_ns
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar

from aiokafka.errors import OffsetOutOfRangeError

from placerd_consumers.compression import refusal_in
from placerd_consumers.connection import Connection, assign_paused
from placerd_consumers.fetcher import Fetcher
from placerd_consumers.topics import InputTopic
from placerd_consumers.writer import traceparent_in

T = TypeVar("T")
Decoder = Callable[[bytes | str | None, InputTopic, int, int, int, bytes | None, bytes | None], T]
"""Given a record's value or why that was not read, and its topic, partition, offset, time in ms,
key and traceparent."""
Handler = Callable[[list[T], Callable[[], bool]], int]
"""Takes records in order until it is told that time is out. Returns how many; 0 holds the topic."""

BUFFER_RECORDS = 4000
BUFFER_BYTES = 8 << 20
DECODED_TOGETHER = 64
_LOG_APPEND_TIME = 1
_KEY, _VALUE, _HEADERS = map(attrgetter, ("key", "value", "headers"))


class Position(NamedTuple):
    """The next offset to handle, and the time of the record before it if that is known.

    Kafka gives this client no topic ids, so the time is what shows that a topic was made again.
    """

    offset: int
    time_ms: int | None = None


Positions = dict[str, dict[int, Position]]
"""Topic, then partition."""


class InputLost(Exception):
    """An input topic no longer holds the next record to handle."""


class HeartbeatsLost(Exception):
    """The same of the heartbeats. Nodes send them again, so seeking anew is remedy enough."""


class _Fetch(NamedTuple):
    partition: int
    records: list[Any]
    end: int  # beyond the last record if a transaction's marker follows it
    size: int
    decoded: list[Any]  # the first few of `records`


class TopicConsumer(Generic[T]):
    """Fetches ahead while there is room, so a handler that stops draining pauses it."""

    def __init__(
        self, connection: Connection, consumer: Any, topic: InputTopic, decode: Decoder[T]
    ) -> None:
        self.positions: dict[int, Position] = {}
        self.is_held = False  # until whoever held it says otherwise
        self._connection = connection
        self._consumer = consumer
        self._topic = topic
        self._decode = decode
        self._fetches: deque[_Fetch] = deque()
        # Totals, each with one writer, as `drain` may run on another thread.
        self._fetched_records = self._fetched_bytes = 0
        self._drained_records = self._drained_bytes = 0
        self._drained = asyncio.Event()

    @property
    def has_records(self) -> bool:
        return bool(self._fetches) and not self.is_held

    @property
    def buffered(self) -> int:
        return self._fetched_records - self._drained_records

    @property
    def _is_full(self) -> bool:
        return (
            self.buffered >= BUFFER_RECORDS
            or self._fetched_bytes - self._drained_bytes >= BUFFER_BYTES
        )

    async def seek(self, assigned: list[Any], stored: dict[int, Position], skip: bool) -> list[str]:
        """Go to the stored positions. Return the losses that were passed over, or raise the first.

        Lost heartbeats are always passed over.
        """
        losses = []
        are_heartbeats = self._topic == "heartbeats"
        assign_paused(self._consumer, assigned)
        async with self._connection.deadline(f"find the position in {assigned[0].topic}"):
            firsts = await self._consumer.beginning_offsets(assigned)
            ends = await self._consumer.end_offsets(assigned)
            for each in assigned:
                position = stored.get(each.partition, Position(firsts[each]))
                if loss := await self._loss(each, position, firsts[each], ends[each]):
                    losses.append(f"{each.topic} partition {each.partition} {loss}")
                    if are_heartbeats and position.offset >= firsts[each]:
                        position = await self._first_since(each, position.time_ms, ends[each])
                    else:
                        position = Position(firsts[each])
                self.positions[each.partition] = position
        if losses and not (skip or are_heartbeats):
            raise InputLost(losses[0])
        return losses

    async def _first_since(self, each: Any, time_ms: int | None, end: int) -> Position:
        """The log may only have lost its tail, and old heartbeats must not be heard again."""
        if time_ms is None:
            return Position(end)
        found = (await self._consumer.offsets_for_times({each: max(0, time_ms + 1)}))[each]
        return Position(found.offset if found else end)

    async def _loss(self, each: Any, position: Position, first: int, end: int) -> str | None:
        offset = position.offset
        if offset < first:
            return f"has dropped offsets {offset} to {first - 1}, which were never handled"
        if offset > end:
            return f"ends at offset {end}, before the stored offset {offset}: it was made again"
        if offset == first or position.time_ms is None:
            return None
        self._consumer.seek(each, offset - 1)
        self._consumer.resume(each)
        record = await self._consumer.getone(each)
        self._consumer.pause(each)
        if (record.offset, record.timestamp) != (offset - 1, position.time_ms):
            return f"holds another record at offset {offset - 1} than before: it was made again"
        return None

    async def fetch_for_ever(self, on_records: Callable[[], None]) -> NoReturn:
        def take(partition: int, records: list[Any], end: int) -> None:
            self._hold(partition, records, end)
            on_records()

        (name,) = {each.topic for each in self._consumer.assignment()}
        offsets = {number: position.offset for number, position in self.positions.items()}
        with self._connection.naming_errors(f"read {self._topic}"):
            try:
                await Fetcher(self._consumer._client, name, offsets, take, self._until_room).run()
            except OffsetOutOfRangeError as error:
                lost = HeartbeatsLost if self._topic == "heartbeats" else InputLost
                raise lost(*error.args) from error

    async def _until_room(self) -> None:
        while self._is_full:
            self._drained.clear()
            await self._drained.wait()

    def _hold(self, partition: int, records: list[Any], end: int) -> None:
        size = sum(map(len, filter(None, chain(map(_KEY, records), map(_VALUE, records)))))
        headers = chain.from_iterable(map(_HEADERS, records))
        size += sum([len(key) + len(value or b"") for key, value in headers])
        self._fetches.append(_Fetch(partition, records, end, size, []))
        self._fetched_records += len(records)
        self._fetched_bytes += size

    def drain(self, handle: Handler[T], most: int, until: float) -> int:
        """Handle buffered records in order: `most` of them, or until `perf_counter()` says so."""
        handled = 0
        while self._fetches:
            fetch = self._fetches[0]
            handled += self._drain_fetch(fetch, handle, most - handled, until)
            if fetch.records:
                break
            self._fetches.popleft()
            self._drained_bytes += fetch.size
            if fetch.end > self.positions[fetch.partition].offset:
                self.positions[fetch.partition] = Position(fetch.end)
            if handled >= most or perf_counter() >= until:
                break
        self._drained_records += handled
        return handled

    def refill(self) -> None:
        """Call after `drain`, on the event loop."""
        self._drained.set()

    def _drain_fetch(self, fetch: _Fetch, handle: Handler[T], most: int, until: float) -> int:
        records, decoded, handled = fetch.records, fetch.decoded, 0
        while records:
            if not decoded:
                self._decode_more(fetch)
            offered = decoded[: max(1, min(most - handled, DECODED_TOGETHER))]
            count = handle(offered, lambda: perf_counter() >= until)
            if not count:
                self.is_held = True
                break
            last = records[count - 1]
            del records[:count], decoded[:count]
            self.positions[fetch.partition] = Position(last.offset + 1, last.timestamp)
            handled += count
            if handled >= most or perf_counter() >= until:
                break
        return handled

    def decode_ahead(self) -> bool:
        """Decode a few of the records that are next. False if none was left."""
        fetch = next((f for f in self._fetches if len(f.decoded) < len(f.records)), None)
        if fetch is not None:
            self._decode_more(fetch)
        return fetch is not None

    def _decode_more(self, fetch: _Fetch) -> None:
        done = len(fetch.decoded)
        decode, topic, partition = self._decode, self._topic, fetch.partition
        for each in fetch.records[done : done + DECODED_TOGETHER]:
            trace = traceparent_in(headers) if (headers := each.headers) else None
            # Any other timestamp is from the sender's clock.
            is_brokers = each.timestamp_type == _LOG_APPEND_TIME
            time_ms = each.timestamp if is_brokers else time_ns() // 10**6
            if (value := each.value) is None:
                value = refusal_in(headers)
            fetch.decoded.append(
                decode(value, topic, partition, each.offset, time_ms, each.key, trace)
            )
