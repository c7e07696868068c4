"""Copies positions to a Kafka consumer group, for tools that chart lag. Nothing reads them back."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

from aiokafka import TopicPartition

from placerd_consumers.connection import Connection, assign_paused
from placerd_consumers.consumer import Positions
from placerd_consumers.topics import topic_name


async def report_positions(
    connection: Connection, cell: str, current: Callable[[], Positions], every_s: float
) -> NoReturn:
    """Commit to the group `placerd.<cell>` whenever the positions have changed."""
    async with connection.consumer(group_id=f"placerd.{cell}") as consumer:
        reported: dict[TopicPartition, int] = {}
        while True:
            offsets = {
                TopicPartition(topic_name(cell, topic), number): position.offset
                for topic, positions in current().items()
                for number, position in positions.items()
            }
            if offsets.keys() != reported.keys():
                assign_paused(consumer, list(offsets))
            if offsets != reported:
                async with connection.deadline("commit the group's offsets"):
                    await consumer.commit(offsets)
                reported = offsets
            await asyncio.sleep(every_s)
