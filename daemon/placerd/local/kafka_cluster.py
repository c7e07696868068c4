"""Several Kafka nodes on loopback, each of them a broker and one of the controllers."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

from placerd.local.kafka import KafkaServer, Quorum


class KafkaCluster:
    """Each of `brokers` can be stopped, killed, frozen and started again by itself.

    The cluster works while most of them do. `config` is laid over every broker's properties.
    """

    def __init__(
        self, folder: Path, size: int = 3, *, config: Mapping[str, object] | None = None
    ) -> None:
        quorum = Quorum.of(size)
        replicated = {
            "offsets.topic.replication.factor": min(3, size),
            "transaction.state.log.replication.factor": min(3, size),
            **(config or {}),
        }
        self.brokers = [
            KafkaServer(folder / f"broker-{node}", config=replicated, quorum=quorum, node_id=node)
            for node in quorum.controllers
        ]

    @property
    def address(self) -> str:
        """All the bootstrap addresses, separated by commas."""
        return ",".join(broker.address for broker in self.brokers)

    def broker(self, node_id: int) -> KafkaServer:
        """The one that Kafka's metadata calls by this id."""
        return self.brokers[node_id - 1]

    def start(self) -> Self:
        """All are launched before any is awaited, as none serves without a majority."""
        try:
            with ThreadPoolExecutor() as pool:
                list(pool.map(KafkaServer.launch, self.brokers))
            for broker in self.brokers:
                broker.wait_until_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self) -> None:
        for broker in self.brokers:
            broker.kill()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()
