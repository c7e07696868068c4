"""Hands whole batches to their partitions' leaders.

aiokafka's producer passes each through a queue and two tasks, which doubles the cost of a write,
and goes on retrying after its caller has given up, so that old records could follow newer ones.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError, LeaderNotAvailableError, for_code
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from placerd_consumers.brokers import Brokers
from placerd_consumers.hedging import all_ended

RETRY_S = 0.1
_ALL_REPLICAS = -1

Batches = Mapping[TopicPartition, bytes]


def new_batch(most_bytes: int) -> Any:
    """Uncompressed, and of no transaction. Its first record may have any size."""
    return DefaultRecordBatchBuilder(2, 0, 0, -1, -1, 0, most_bytes)


class Producer:
    """Call it under a deadline. Once a call has ended, nothing more of it is sent."""

    def __init__(self, brokers: Brokers, timeout_s: float) -> None:
        self._brokers = brokers
        self._timeout_ms = int(timeout_s * 1000)
        self._retry_for_s = timeout_s - 2 * RETRY_S  # so that an error can name the refusal

    async def partitions_of(self, topic: str) -> int:
        return len(await self._brokers._wait_on_metadata(topic))

    async def deliver(self, batches: Batches) -> dict[TopicPartition, int]:
        """Each batch's first offset, once all replicas have it. A retry can write it twice."""
        offsets: dict[TopicPartition, int] = {}
        last_try = time.monotonic() + self._retry_for_s
        while True:
            shares: dict[int | None, dict[TopicPartition, bytes]] = defaultdict(dict)
            for each in batches.keys() - offsets.keys():
                shares[self._brokers.cluster.leader_for_partition(each)][each] = batches[each]
            try:
                await all_ended(self._ask(*share, offsets) for share in shares.items())
                return offsets
            except KafkaError as error:
                if not error.retriable or time.monotonic() > last_try:
                    raise
            self._brokers.force_metadata_update()
            await asyncio.sleep(RETRY_S)

    async def _ask(
        self, leader: int | None, batches: Batches, offsets: dict[TopicPartition, int]
    ) -> None:
        if leader is None or leader < 0:
            raise LeaderNotAvailableError(next(iter(batches)).topic)
        topics = defaultdict(list)
        for (topic, partition), batch in batches.items():
            topics[topic].append((partition, batch))
        request = ProduceRequest(None, _ALL_REPLICAS, self._timeout_ms, [*topics.items()])
        refusals = []
        for topic, partitions in (await self._brokers.send(leader, request)).topics:
            for partition, code, offset, *_ in partitions:
                if code:
                    refusals.append((for_code(code), topic))
                else:
                    offsets[TopicPartition(topic, partition)] = offset
        for refusal, topic in refusals:
            raise refusal(topic)
