"""Writes records to one input topic, in the order given and in batches."""

import asyncio
from dataclasses import dataclass, field
from itertools import islice

from placerd.client.background import Background, Worker, through_outages
from placerd_consumers import Connection, KafkaUnavailable, Record, Writer
from placerd_consumers.topics import existing_partitions

BATCH_RECORDS = 1000


@dataclass(eq=False, slots=True)
class Delivery:
    record: Record
    was_tried: bool = False
    accepted: asyncio.Future[None] = field(default_factory=asyncio.Future)


class Sender:
    """Each topic has its own, so that one that Kafka refuses holds up no other."""

    def __init__(self, connection: Connection, cell: str, topic: str, tasks: Background) -> None:
        self.outage: KafkaUnavailable | None = None
        self._connection = connection
        self._cell = cell
        self._topic = topic
        self._tasks = tasks
        self._queue: dict[Delivery, None] = {}
        self._has_work = asyncio.Event()
        self._worker: Worker | None = None

    async def deliver(self, delivery: Delivery) -> None:
        """Return once Kafka has the record. Once cancelled, it is not tried again."""
        if self._worker is None or self._worker.task.done():
            self._worker = self._tasks.start(lambda: through_outages(self._write, self._note))
        self._queue[delivery] = None
        self._has_work.set()
        try:
            await self._worker.result_of(delivery.accepted)
        finally:
            self._queue.pop(delivery, None)

    def _note(self, outage: KafkaUnavailable) -> None:
        self.outage = outage

    async def _write(self) -> None:
        await self._until_work()
        async with self._connection.admin() as admin:
            await existing_partitions(self._connection, admin, self._cell, self._topic)
        async with Writer.open(self._connection, self._cell) as writer:
            while True:
                await self._until_work()
                batch = list(islice(self._queue, BATCH_RECORDS))
                for delivery in batch:
                    delivery.was_tried = True
                await writer.write(delivery.record for delivery in batch)
                self.outage = None
                for delivery in batch:
                    self._queue.pop(delivery, None)
                    delivery.accepted.set_result(None)

    async def _until_work(self) -> None:
        while not self._queue:
            self._has_work.clear()
            await self._has_work.wait()
