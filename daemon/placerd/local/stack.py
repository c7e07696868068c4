"""Kafka and Redis together, with data that lasts as long as they do."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from placerd.local.kafka import KafkaServer
from placerd.local.redis import RedisServer


@dataclass(frozen=True, slots=True)
class Servers:
    kafka_server: KafkaServer
    redis_server: RedisServer

    @property
    def kafka(self) -> str:
        """The bootstrap address."""
        return self.kafka_server.address

    @property
    def redis(self) -> str:
        """The URL."""
        return self.redis_server.url

    def check(self) -> None:
        """Raise unless both are still running."""
        self.kafka_server.check()
        self.redis_server.check()


@contextmanager
def local_servers(
    kafka_port: int | None = None, redis_port: int | None = None
) -> Iterator[Servers]:
    """Run both servers, on free ports unless told which."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="placerd-")))
        kafka = KafkaServer(folder / "kafka", port=kafka_port)
        redis = RedisServer(folder / "redis", port=redis_port)
        yield Servers(
            redis_server=stack.enter_context(redis), kafka_server=stack.enter_context(kafka)
        )
