"""The heartbeat, control and request consumers, and how they share a batch."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from time import perf_counter
from typing import Any, Generic, Self

from placerd_consumers.connection import Connection, assign_paused
from placerd_consumers.consumer import Decoder, Handler, Positions, T, TopicConsumer
from placerd_consumers.hedging import all_ended
from placerd_consumers.topics import INPUT_TOPICS, InputTopic, Partitions, partitions_of

Offsets = dict[str, dict[int, int]]
"""Topic, then partition."""

REQUESTS_SHARE = 0.5
CONTROL_SHARE = 0.125


class Inputs(Generic[T]):
    """Every partition of a cell's input topics, with no consumer group to rebalance.

    Each topic has its own connection: a broker answers one request at a time on each, so a
    shared one would make requests wait behind a heartbeat backlog or an idle topic's long poll.
    """

    def __init__(
        self,
        connection: Connection,
        assigned: dict[InputTopic, list[Any]],
        consumers: dict[InputTopic, TopicConsumer[T]],
        watcher: Any,
    ) -> None:
        self.consumers = consumers
        self._connection = connection
        self._assigned = assigned
        self._watcher = watcher

    @classmethod
    @asynccontextmanager
    async def open(
        cls, connection: Connection, cell: str, partitions: Partitions, decode: Decoder[T]
    ) -> AsyncIterator[Self]:
        assigned = {topic: partitions_of(cell, [topic], partitions) for topic in INPUT_TOPICS}
        async with AsyncExitStack() as stack:
            openings = [connection.consumer(isolation_level="read_committed") for _ in INPUT_TOPICS]
            openings.append(connection.consumer())
            *clients, watcher = await all_ended(map(stack.enter_async_context, openings))
            consumers = {
                topic: TopicConsumer(connection, client, topic, decode)
                for topic, client in zip(INPUT_TOPICS, clients, strict=True)
            }
            assign_paused(watcher, partitions_of(cell, INPUT_TOPICS, partitions))
            yield cls(connection, assigned, consumers, watcher)

    async def seek(self, stored: Positions, skip_lost: bool = False) -> list[str]:
        """Go to the stored positions, and return the losses passed over. Raises InputLost."""
        results = await all_ended(
            consumer.seek(self._assigned[topic], stored.get(topic, {}), skip_lost)
            for topic, consumer in self.consumers.items()
        )
        return [loss for losses in results for loss in losses]

    @property
    def has_records(self) -> bool:
        return any(consumer.has_records for consumer in self.consumers.values())

    def positions(self) -> Positions:
        """How far every partition has been handled."""
        return {topic: dict(consumer.positions) for topic, consumer in self.consumers.items()}

    def drain(self, handle: Handler[T], most: int, budget_s: float) -> int:
        """Handle one batch: heartbeats, control, then requests, keeping a share for the later."""
        heartbeats, control, requests = (self.consumers[topic] for topic in INPUT_TOPICS)
        before_requests = 1 - REQUESTS_SHARE * requests.has_records
        before_control = before_requests - CONTROL_SHARE * control.has_records
        turns = (heartbeats, before_control), (control, before_requests), (requests, 1.0)
        started, handled = perf_counter(), 0
        for consumer, share in turns:
            if consumer.has_records:
                room = int(most * share) - handled
                handled += consumer.drain(handle, room, started + budget_s * share)
        return handled

    def refill(self) -> None:
        """Call after `drain`, on the event loop."""
        for consumer in self.consumers.values():
            consumer.refill()

    async def decode_ahead(self) -> None:
        """Decode what is buffered, giving way to other tasks. It may be cancelled at any time."""
        for consumer in self.consumers.values():
            while consumer.decode_ahead():  # noqa: ASYNC110 (work, not polling)
                await asyncio.sleep(0)

    async def end_offsets(self) -> Offsets:
        """Ask the brokers where every partition ends now, open transactions included."""
        async with self._connection.deadline("find the ends of the input topics"):
            ends = await self._watcher.end_offsets(list(self._watcher.assignment()))
        return {
            topic: {each.partition: ends[each] for each in assigned}
            for topic, assigned in self._assigned.items()
        }
