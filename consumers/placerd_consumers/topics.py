"""A cell's topics: their names, their settings and their creation."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from aiokafka import TopicPartition
from aiokafka.admin import NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from placerd_consumers.connection import Connection, KafkaUnavailable

InputTopic = Literal["heartbeats", "control", "requests"]
INPUT_TOPICS: tuple[InputTopic, ...] = get_args(InputTopic)
OUTPUT_TOPICS = ("decisions", "risks", "dead-letters")
STATE_TOPIC = "state"

Partitions = dict[str, int]
"""How many partitions each topic has, by short name."""

# Twice the limit on an event, so that one somewhat over it is answered with a dead letter.
_INPUT_CONFIG = {"message.timestamp.type": "LogAppendTime", "max.message.bytes": str(2 << 20)}
_OUTPUT_CONFIG = {"max.message.bytes": str(4 << 20)}
# The daemon trims it itself, as only it knows which records are no longer needed.
_STATE_CONFIG = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_CONFIGS: dict[str, dict[str, str]] = {
    **dict.fromkeys(INPUT_TOPICS, _INPUT_CONFIG),
    "decisions": _OUTPUT_CONFIG,
    "risks": _OUTPUT_CONFIG | {"cleanup.policy": "compact"},
    "dead-letters": _OUTPUT_CONFIG,
    STATE_TOPIC: _OUTPUT_CONFIG | _STATE_CONFIG,
}


@dataclass(frozen=True, slots=True)
class Layout:
    """Whether and how missing topics are created."""

    create: bool = True
    partitions: int = 1
    replication: int | None = None  # three, or every broker if there are fewer


def topic_name(cell: str, topic: str) -> str:
    """Kafka's name for a topic such as `requests`."""
    return f"placerd.{cell}.{topic}"


def partitions_of(cell: str, topics: Iterable[str], partitions: Partitions) -> list[Any]:
    """Every TopicPartition of these topics."""
    return [
        TopicPartition(topic_name(cell, topic), number)
        for topic in topics
        for number in range(partitions[topic])
    ]


async def ensure_topics(
    connection: Connection, cell: str, layout: Layout | None = None
) -> Partitions:
    """Create the topics that are missing, and wait until all can be used."""
    async with connection.admin() as admin:
        return await _ensure(connection, admin, cell, layout or Layout())


async def watch_topics(
    connection: Connection, cell: str, layout: Layout, every_s: float
) -> AsyncGenerator[Partitions, None]:
    """Ensure the topics, then keep counting their partitions until Kafka fails."""
    async with connection.admin() as admin:
        yield await _ensure(connection, admin, cell, layout)
        while True:
            await asyncio.sleep(every_s)
            async with connection.deadline("describe the topics"):
                partitions = await _count_partitions(admin, cell)
            yield partitions


async def existing_partitions(
    connection: Connection, admin: Any, cell: str, topic: str
) -> list[Any]:
    """Every TopicPartition of one topic, found in a way that cannot make the broker create it."""
    name = topic_name(cell, topic)
    async with connection.deadline(f"describe {name}"):
        found = await admin.describe_topics([name]) if name in await admin.list_topics() else []
    if not (found and found[0]["partitions"]):
        raise KafkaUnavailable(
            f"{connection.servers} has no topic {name} that this client may use; "
            "check the cell's name, and that its daemon has started"
        )
    return partitions_of(cell, [topic], {topic: len(found[0]["partitions"])})


async def _ensure(connection: Connection, admin: Any, cell: str, layout: Layout) -> Partitions:
    async with connection.deadline("create the topics"):
        # Asking for a topic by name would let the broker create it with its own settings.
        present = set(await admin.list_topics())
        missing = [topic for topic in _CONFIGS if topic_name(cell, topic) not in present]
        if missing:
            await _create(admin, cell, missing, layout)
        while missing and not {topic_name(cell, topic) for topic in missing} <= present:
            await asyncio.sleep(0.02)
            present = set(await admin.list_topics())
        return await _count_partitions(admin, cell)


async def _create(admin: Any, cell: str, topics: list[str], layout: Layout) -> None:
    if not layout.create:
        names = ", ".join(topic_name(cell, topic) for topic in topics)
        raise KafkaUnavailable(f"topics {names} are missing; create them or set create_topics")
    replication = layout.replication or min(3, len((await admin.describe_cluster())["brokers"]))
    response = await admin.create_topics(
        [
            NewTopic(
                topic_name(cell, topic),
                1 if topic == STATE_TOPIC else layout.partitions,
                replication,
                topic_configs=_CONFIGS[topic],
            )
            for topic in topics
        ]
    )
    for name, code, message in response.topic_errors:
        if code not in (0, TopicAlreadyExistsError.errno):
            raise KafkaUnavailable(f"cannot create {name}: {message or for_code(code).__name__}")


async def _count_partitions(admin: Any, cell: str) -> Partitions:
    short_names = {topic_name(cell, topic): topic for topic in _CONFIGS}
    partitions = {}
    for found in await admin.describe_topics(list(short_names)):
        if code := found["error_code"]:
            raise KafkaUnavailable(f"cannot use {found['topic']}: {for_code(code).__name__}")
        partitions[short_names[found["topic"]]] = len(found["partitions"])
    return partitions
