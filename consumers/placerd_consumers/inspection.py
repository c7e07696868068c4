"""Compares a cell's topics with what it needs, and sets right what is safe to change."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAuthorizationFailedError, for_code

from placerd_consumers.connection import Connection, KafkaUnavailable
from placerd_consumers.topics import (
    IN_SYNC_REPLICAS,
    NEEDED,
    REPLICAS,
    Layout,
    topic_name,
)


class Fault(NamedTuple):
    topic: str  # Kafka's name for it
    problem: str
    remedy: str


class Report(NamedTuple):
    faults: list[Fault]
    mended: dict[str, dict[str, str]]  # topic, then setting, then its new value


async def inspect_topics(
    connection: Connection, admin: Any, cell: str, layout: Layout, mend: bool
) -> Report:
    """With `mend`, what placerd needs is set if Kafka allows it. The rest are faults."""
    topics = {topic_name(cell, topic): topic for topic in NEEDED}
    async with connection.deadline("check the topics"):
        replicas, brokers = await _replicas(admin, list(topics))
        configs = await _configs(admin, list(topics))
        changes = {name: _lacking(NEEDED[topics[name]], found) for name, found in configs.items()}
        changes = {name: settings for name, settings in changes.items() if settings}
        taken = await admin.set_configs(changes) if mend and changes else ()
    mended = {name: changes.pop(name) for name in sorted(taken)}
    wanted = min(layout.replication or REPLICAS, brokers)
    faults: list[Fault] = []
    for name in topics:
        faults += _of_replicas(name, replicas[name], wanted)
        if name in configs:
            settings = changes.get(name, {}) | _safeguards(configs[name], min(replicas[name]))
            faults += _of_settings(name, configs[name], settings)
        else:
            remedy = "grant the daemon DescribeConfigs with deploy/kafka/acls.sh"
            faults.append(Fault(name, "has settings that the daemon may not read", remedy))
    return Report(faults, mended)


async def _replicas(admin: Any, names: list[str]) -> tuple[dict[str, list[int]], int]:
    """How many replicas each partition has, and how many brokers are up or hold one."""
    metadata = (await admin._get_cluster_metadata(names)).to_object()
    brokers = {broker["node_id"] for broker in metadata["brokers"]}
    replicas = {}
    for found in metadata["topics"]:
        _require_success(found["topic"], found["error_code"])
        replicas[found["topic"]] = [len(each["replicas"]) for each in found["partitions"]]
        brokers.update(*(each["replicas"] for each in found["partitions"]))
    return replicas, len(brokers)


async def _configs(admin: Any, names: list[str]) -> dict[str, dict[str, str]]:
    """Of the topics whose settings this client may read."""
    asked = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
    [response] = await admin.describe_configs(asked)
    configs = {}
    for code, _, _, name, entries in response.resources:
        if code != TopicAuthorizationFailedError.errno:
            _require_success(name, code)
            configs[name] = {setting: value for setting, value, *_ in entries if value is not None}
    return configs


def _require_success(name: str, code: int) -> None:
    if code:
        raise KafkaUnavailable(f"cannot check {name}: {for_code(code).__name__}")


def _lacking(needed: Mapping[str, str], found: Mapping[str, str]) -> dict[str, str]:
    """A setting that the server does not have, as a hosted one may not, is taken to be right."""
    return {
        setting: value
        for setting, value in needed.items()
        if not _serves(setting, found.get(setting, value), value)
    }


def _serves(setting: str, found: str, needed: str) -> bool:
    return int(found) >= int(needed) if setting == "max.message.bytes" else found == needed


def _safeguards(found: Mapping[str, str], replicas: int) -> dict[str, str]:
    """These trade availability for safety, so on a topic that exists they are left to a person."""
    settings = {}
    in_sync = int(found.get("min.insync.replicas", IN_SYNC_REPLICAS))
    if replicas >= REPLICAS and in_sync < IN_SYNC_REPLICAS:
        settings["min.insync.replicas"] = str(IN_SYNC_REPLICAS)
    if replicas > 1 and found.get("unclean.leader.election.enable") == "true":
        settings["unclean.leader.election.enable"] = "false"
    return settings


def _of_settings(name: str, found: Mapping[str, str], wanted: Mapping[str, str]) -> Iterator[Fault]:
    if wanted:
        has = " and ".join(f"{setting}={found[setting]}" for setting in wanted)
        added = ",".join(f"{setting}={value}" for setting, value in wanted.items())
        command = f"kafka-configs.sh --alter --topic {name} --add-config {added}"
        yield Fault(name, f"has {has}", f"run `{command}`")


def _of_replicas(name: str, replicas: list[int], wanted: int) -> Iterator[Fault]:
    if min(replicas) < wanted:
        command = "kafka-reassign-partitions.sh --execute --reassignment-json-file FILE"
        remedy = f"list {wanted} brokers for each partition in a file, and run `{command}`"
        yield Fault(name, f"has a replication factor of {min(replicas)}", remedy)
