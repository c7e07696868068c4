"""Polls the leaders of a topic's partitions, each again as soon as it has answered.

aiokafka's fetcher passes an answer through three tasks before it asks again. The event loop runs
only between steps, so requests that came during one step would miss the next one too.
"""

import asyncio
import random
from collections.abc import Awaitable, Callable
from itertools import islice
from typing import Any, NoReturn

from aiokafka import TopicPartition
from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.errors import KafkaError, OffsetOutOfRangeError, for_code
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.record.memory_records import MemoryRecords

from placerd_consumers.brokers import ASK_AGAIN_S, Brokers
from placerd_consumers.hedging import own_task

WAIT_MS = 500
PARTITION_BYTES = 1 << 20
FETCH_BYTES = 50 << 20
RECORDS_AT_ONCE = 4000  # a compressed batch can hold millions

Taker = Callable[[int, list[Any], int], None]
"""Given a partition, its next committed records, and the offset that follows."""


class _BareRecords(PartitionRecords):  # type: ignore[misc]
    """aiokafka would copy each into a Python object, which costs more than reading it did."""

    def _consumer_record(self, partition: TopicPartition, record: Any) -> Any:
        return record


class Fetcher:
    """Outlasts lost brokers and changes of leader. Raises only what asking again cannot mend."""

    def __init__(
        self,
        brokers: Brokers,
        topic: str,
        offsets: dict[int, int],
        take: Taker,
        until_room: Callable[[], Awaitable[None]],
    ) -> None:
        self._brokers = brokers
        self._topic = topic
        self._offsets = offsets
        self._take = take
        self._until_room = until_room
        self._shares: dict[int | None, list[int]] = {}  # by leader, or None

    async def run(self) -> NoReturn:
        polls: dict[int | None, asyncio.Future[None]] = {}
        stirred = asyncio.Event()

        def stir(cause: object) -> None:
            stirred.set()

        self._brokers.cluster.add_listener(stir)
        try:
            while True:
                stirred.clear()
                for leader in [leader for leader, poll in polls.items() if poll.done()]:
                    polls.pop(leader).result()
                self._share_out()
                for leader in self._shares.keys() - polls.keys():
                    polls[leader] = own_task(self._poll(leader))
                    polls[leader].add_done_callback(stir)
                await stirred.wait()
        finally:
            self._brokers.cluster.remove_listener(stir)
            for poll in polls.values():
                poll.cancel()

    def _share_out(self) -> None:
        self._shares = {}
        for number in self._offsets:
            leader = self._brokers.cluster.leader_for_partition(TopicPartition(self._topic, number))
            self._shares.setdefault(None if leader == -1 else leader, []).append(number)

    async def _poll(self, leader: int | None) -> None:
        while share := self._shares.get(leader):
            if leader is None or not await self._fetch(leader, share):
                self._brokers.force_metadata_update()
                await asyncio.sleep(ASK_AGAIN_S)

    async def _fetch(self, leader: int, share: list[int]) -> bool:
        """False if the leader is in doubt."""
        random.shuffle(share)  # only the first with records may exceed PARTITION_BYTES
        asked = {number: self._offsets[number] for number in share}
        wanted = [(number, offset, PARTITION_BYTES) for number, offset in asked.items()]
        request = FetchRequest(WAIT_MS, 1, FETCH_BYTES, READ_COMMITTED, [(self._topic, wanted)])
        try:
            response = await self._brokers.send(leader, request)
        except KafkaError as error:
            if not error.retriable:
                raise
            return False
        is_sure = bool(response.topics)
        for _, partitions in response.topics:
            for number, code, *fields, batches in partitions:
                if code:
                    is_sure = False
                    self._raise_if_lasting(for_code(code), number, asked[number])
                elif batches:
                    aborted = fields[-2 if response.API_VERSION >= 11 else -1]
                    await self._unpack(number, asked[number], batches, aborted)
        return is_sure

    def _raise_if_lasting(self, error: type[KafkaError], number: int, offset: int) -> None:
        if error.retriable or offset != self._offsets[number]:
            return
        problem = "no longer holds" if error is OffsetOutOfRangeError else "is refused at"
        raise error(f"{self._topic} partition {number} {problem} offset {offset}")

    async def _unpack(self, number: int, offset: int, batches: bytes, aborted: Any) -> None:
        partition, packed = TopicPartition(self._topic, number), MemoryRecords(batches)
        rest = _BareRecords(partition, packed, aborted, offset, None, None, True, READ_COMMITTED)
        while True:
            await self._until_room()
            if self._offsets[number] != offset:  # another leader has answered meanwhile
                return
            records = list(islice(rest, RECORDS_AT_ONCE))
            if rest.next_fetch_offset > offset:
                offset = self._offsets[number] = rest.next_fetch_offset
                self._take(number, records, offset)
            if len(records) < RECORDS_AT_ONCE:
                return
