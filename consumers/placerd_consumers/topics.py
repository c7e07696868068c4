"""A cell's topics: their names, their settings and their creation."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from aiokafka import TopicPartition
from aiokafka.admin import NewTopic
from aiokafka.errors import (
    InvalidReplicationFactorError,
    TopicAlreadyExistsError,
    UnknownTopicOrPartitionError,
    for_code,
)

from placerd_consumers.connection import Connection, KafkaUnavailable

InputTopic = Literal["heartbeats", "control", "requests"]
INPUT_TOPICS: tuple[InputTopic, ...] = get_args(InputTopic)
OUTPUT_TOPICS = ("decisions", "risks", "dead-letters")
STATE_TOPIC = "state"

Partitions = dict[str, int]
"""How many partitions each topic has, by short name."""

REPLICAS = 3
IN_SYNC_REPLICAS = 2
_LOOKS = 5
_LOOKS_FOR_NEW = 250

# Twice the limit on an event, so that one somewhat over it is answered with a dead letter.
_INPUT_CONFIG = {
    "message.timestamp.type": "LogAppendTime",
    "max.message.bytes": str(2 << 20),
    "cleanup.policy": "delete",
}
_OUTPUT_CONFIG = {"max.message.bytes": str(4 << 20), "cleanup.policy": "delete"}
NEEDED: dict[str, dict[str, str]] = {
    **dict.fromkeys(INPUT_TOPICS, _INPUT_CONFIG),
    "decisions": _OUTPUT_CONFIG,
    "risks": _OUTPUT_CONFIG | {"cleanup.policy": "compact"},
    "dead-letters": _OUTPUT_CONFIG,
    # The daemon trims it itself, as only it knows which records are no longer needed.
    STATE_TOPIC: _OUTPUT_CONFIG | {"retention.ms": "-1", "retention.bytes": "-1"},
}
"""Each topic's settings. A larger `max.message.bytes` will do as well."""
_AT_CREATION = {
    "heartbeats": {"retention.ms": str(86_400_000)},
    STATE_TOPIC: {"segment.bytes": str(64 << 20)},  # a trim frees only whole segments
}


@dataclass(frozen=True, slots=True)
class Layout:
    """Whether and how missing topics are created."""

    create: bool = True
    partitions: int = 1
    replication: int | None = None  # three, or every broker, up or down, if there are fewer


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


async def count_partitions(connection: Connection, cell: str) -> Partitions:
    """Of those of the cell's topics that exist."""
    short_names = {topic_name(cell, topic): topic for topic in NEEDED}
    async with connection.admin() as admin, connection.deadline("describe the topics"):
        described = await admin.describe_topics(list(short_names))
    absent = UnknownTopicOrPartitionError.errno
    return _counted(short_names, [each for each in described if each["error_code"] != absent])


async def existing_partitions(
    connection: Connection, admin: Any, cell: str, topic: str
) -> list[Any]:
    """Every TopicPartition of one topic."""
    name = topic_name(cell, topic)
    async with connection.deadline(f"describe {name}"):
        found = await admin.describe_topics([name])
    if not (found and found[0]["partitions"]):
        raise KafkaUnavailable(
            f"{connection.servers} has no topic {name} that this client may use; "
            "check the cell's name, and that its daemon has started"
        )
    return partitions_of(cell, [topic], {topic: len(found[0]["partitions"])})


async def _ensure(connection: Connection, admin: Any, cell: str, layout: Layout) -> Partitions:
    async with connection.deadline("create the topics"):
        present = set(await admin.list_topics())
        if missing := [topic for topic in NEEDED if topic_name(cell, topic) not in present]:
            await _create(admin, cell, missing, layout)
        return await _count_partitions(admin, cell, are_new=bool(missing))


async def _create(admin: Any, cell: str, topics: list[str], layout: Layout) -> None:
    if not layout.create:
        names = ", ".join(topic_name(cell, topic) for topic in topics)
        raise KafkaUnavailable(f"topics {names} are missing; create them or set create_topics")
    # Metadata lists only the brokers that are up. The controller also counts those that are
    # down, so it is asked for the most replicas first.
    for replicas in [layout.replication] if layout.replication else range(REPLICAS, 0, -1):
        wanted = [_new_topic(cell, topic, layout.partitions, replicas) for topic in topics]
        refusals = [
            (name, code, message or for_code(code).__name__)
            for name, code, message in (await admin.create_topics(wanted)).topic_errors
            if code not in (0, TopicAlreadyExistsError.errno)
        ]
        if not refusals:
            return
        name, code, cause = refusals[0]
        # The same code says that all brokers are fenced, which passes.
        if code != InvalidReplicationFactorError.errno or "fenced" in cause:
            break
    raise KafkaUnavailable(f"cannot create {name}: {cause}")


def _new_topic(cell: str, topic: str, partitions: int, replicas: int) -> Any:
    config = NEEDED[topic] | _AT_CREATION.get(topic, {})
    if replicas >= REPLICAS:
        config["min.insync.replicas"] = str(IN_SYNC_REPLICAS)
    count = 1 if topic == STATE_TOPIC else partitions
    return NewTopic(topic_name(cell, topic), count, replicas, topic_configs=config)


async def _count_partitions(admin: Any, cell: str, are_new: bool = False) -> Partitions:
    short_names = {topic_name(cell, topic): topic for topic in NEEDED}
    # Brokers learn of a new topic one by one.
    for _ in range(_LOOKS_FOR_NEW if are_new else _LOOKS):
        described = await admin.describe_topics(list(short_names))
        if all(each["error_code"] != UnknownTopicOrPartitionError.errno for each in described):
            break
        await asyncio.sleep(0.02)
    return _counted(short_names, described)


def _counted(short_names: dict[str, str], described: list[Any]) -> Partitions:
    partitions = {}
    for found in described:
        if code := found["error_code"]:
            raise KafkaUnavailable(f"cannot use {found['topic']}: {for_code(code).__name__}")
        partitions[short_names[found["topic"]]] = len(found["partitions"])
    return partitions
