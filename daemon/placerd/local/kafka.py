"""One Apache Kafka node that is both broker and KRaft controller."""

import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from placerd.local.kafka_jars import kafka_home
from placerd.local.process import Command, run_to_end
from placerd.local.programs import java
from placerd.local.server import HOST, Server, free_port

_LOGGING = Path(__file__).with_name("kafka-log4j2.properties")
# On two cores the optimising compiler costs more CPU than it saves in a run of a few minutes, and
# takes it from the daemon. A serial collector has no threads that compete either.
_JVM_OPTIONS = ("-Xms256m", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
_DEFAULTS = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 8 * 2**20,
    "auto.create.topics.enable": "false",
}
# After a crash the broker cannot register until its old session lapses, by default in 9 s. A
# first start keeps that default, which a busy machine is less likely to overrun.
_QUICK_RETURN = {"broker.session.timeout.ms": 3000, "broker.heartbeat.interval.ms": 250}


class Quorum(NamedTuple):
    """What the nodes of one cluster must agree on before any starts."""

    cluster_id: str
    controllers: dict[int, str]  # each node's id, from 1, and its controller's address

    @classmethod
    def of(cls, size: int) -> Self:
        cluster_id = uuid.uuid4().hex[:21] + "A"  # 16 bytes as base64, never led by a dash
        return cls(cluster_id, {node: f"{HOST}:{free_port()}" for node in range(1, size + 1)})


class KafkaServer(Server):
    """Serves plain text at `address`.

    `listeners` adds ports by security protocol (`{"SASL_SSL": 19093}`), `config` is laid over
    the broker's properties at each start, and `format_args` go to the storage tool (`--add-scram`).
    """

    name = "Kafka"
    ready_line = b"Kafka Server started"

    def __init__(
        self,
        folder: Path,
        *,
        port: int | None = None,
        listeners: Mapping[str, int] | None = None,
        config: Mapping[str, object] | None = None,
        format_args: Sequence[str] = (),
        quorum: Quorum | None = None,
        node_id: int = 1,
    ) -> None:
        super().__init__(folder, port)
        self.config = dict(config or {})
        self._listeners = {"PLAINTEXT": self.port, **(listeners or {})}
        self._format_args = format_args
        self.node_id = node_id
        self._quorum = quorum or Quorum.of(1)
        self._data = self.folder / "data"

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    def prepare(self) -> Command:
        file = self.folder / "server.properties"
        file.write_text("".join(f"{key}={value}\n" for key, value in self._properties().items()))
        if not self._is_formatted():
            self._format(file)
        return [*_jvm(), "kafka.Kafka", file]

    def _is_formatted(self) -> bool:
        return (self._data / "meta.properties").exists()

    def _properties(self) -> dict[str, object]:
        served = ",".join(f"{name}://{HOST}:{port}" for name, port in self._listeners.items())
        protocols = ",".join(f"{name}:{name}" for name in self._listeners)
        controllers = self._quorum.controllers
        voters = ",".join(f"{node}@{address}" for node, address in controllers.items())
        return {
            **_DEFAULTS,
            "node.id": self.node_id,
            "controller.quorum.voters": voters,
            "listeners": f"{served},CONTROLLER://{controllers[self.node_id]}",
            "advertised.listeners": served,
            "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
            "log.dirs": self._data,
            **(_QUICK_RETURN if self._is_formatted() else {}),
            **self.config,
        }

    def _format(self, properties: Path) -> None:
        cluster_id = self._quorum.cluster_id
        tool = ["kafka.tools.StorageTool", "format", "-t", cluster_id, *self._format_args]
        if not run_to_end([*_jvm(), *tool, "-c", properties], self.log):
            raise self.failure("could not format its storage")


def _jvm() -> Command:
    jars = kafka_home() / "libs" / "*"
    return [java(), *_JVM_OPTIONS, f"-Dlog4j2.configurationFile={_LOGGING}", "-cp", jars]
