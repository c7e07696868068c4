"""aiokafka's link to the brokers, changed so that a silent one holds up only its own partitions.

This overrides private methods, which is why aiokafka's version has a cap.
"""

import asyncio
import random
import time
from collections import defaultdict
from functools import partial
from typing import Any

from aiokafka.client import AIOKafkaClient, ConnectionGroup
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaConnectionError, KafkaError
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest

from placerd_consumers.compression import bounded
from placerd_consumers.hedging import first_answer

STALLED_AFTER_S = 1  # longer than any fetch waits for records
ASK_AGAIN_S = 0.05

_Link = tuple[int, int]
"""A broker's id, and the group of the connection to it."""


def metadata_request(topics: list[str] | None) -> Any:
    """Of all topics if None. By default, asking for a topic lets the broker create it."""
    return MetadataRequest(topics, allow_auto_topic_creation=False)


class Brokers(AIOKafkaClient):  # type: ignore[misc]
    _options: dict[str, Any]
    _turns: defaultdict[_Link, asyncio.Lock]
    _connecting: dict[_Link, asyncio.Timeout]
    _last_asked: tuple[list[str] | None, float] = (None, 0.0)

    @classmethod
    def adopt(cls, client: Any, options: dict[str, Any]) -> None:
        """Take over a client that has not started. aiokafka has no way to be given one."""
        client.__class__ = cls
        client._options = options
        client._turns = defaultdict(asyncio.Lock)
        client._connecting = {}

    async def bootstrap(self) -> None:
        attempts = [partial(self._greet, host, port) for host, port, _ in self.hosts]
        try:
            self.cluster.update_metadata(await first_answer(attempts))
        except (KafkaError, OSError) as error:
            raise KafkaConnectionError(f"no bootstrap server answers: {error!r}") from error
        self._sync_task = asyncio.create_task(self._keep_up())

    async def _greet(self, host: str, port: int) -> Any:
        opened = await create_conn(host, port, **self._options)
        try:
            metadata = await opened.send(metadata_request([]))
        finally:
            opened.close()
        if not metadata.brokers:
            raise KafkaConnectionError(f"{host}:{port} knows no broker yet")
        return metadata

    async def ask_any(self, request: Any) -> Any:
        """For a request that any broker can answer, and that is safe to repeat."""
        brokers = [broker.nodeId for broker in self.cluster.brokers()]
        random.shuffle(brokers)
        return await first_answer(partial(self.send, broker, request) for broker in brokers)

    async def send(self, node_id: int, request: Any, **options: Any) -> Any:
        response = await super().send(node_id, request, **options)
        if isinstance(request, FetchRequest):
            for _, partitions in response.topics:
                partitions[:] = [(*rest, bounded(batches or b"")) for *rest, batches in partitions]
        return response

    async def _metadata_update(self, cluster_metadata: Any, topics: set[str] | None) -> bool:
        names = None if topics is None else sorted(topics)
        # A consumer whose partition has no leader would ask again without a pause.
        if names == self._last_asked[0] and time.monotonic() < self._last_asked[1] + ASK_AGAIN_S:
            await asyncio.sleep(ASK_AGAIN_S)
        self._last_asked = names, time.monotonic()
        try:
            metadata = await self.ask_any(metadata_request(None if topics is None else [*topics]))
        except (KafkaError, OSError):
            cluster_metadata.failed_update(None)
            return False
        if not metadata.brokers:
            return False
        cluster_metadata.update_metadata(metadata)
        self._leave_the_departed()
        return True

    async def _get_conn(
        self, node_id: int, *, group: int = ConnectionGroup.DEFAULT, no_hint: bool = False
    ) -> Any:
        """aiokafka connects under one lock, so a silent broker would keep it from all others."""
        link = node_id, group
        if self._is_open(link):
            return self._conns[link]
        async with self._turns[link]:
            try:
                if not self._is_open(link):
                    self._conns[link] = await self._connect(link)
            except (KafkaError, OSError):
                self.force_metadata_update()
                return None
        return self._conns[link]

    def _is_open(self, link: _Link) -> bool:
        return link in self._conns and self._conns[link].connected()

    async def _connect(self, link: _Link) -> Any:
        broker = self.cluster.broker_metadata(link[0])
        if broker is None:
            raise KafkaConnectionError(f"broker {link[0]} has left the cluster")
        try:
            async with asyncio.timeout(None) as self._connecting[link]:
                return await create_conn(
                    broker.host,
                    broker.port,
                    on_close=self._on_connection_closed,
                    max_idle_ms=self._connections_max_idle_ms,
                    **self._options,
                )
        finally:
            del self._connecting[link]

    async def _keep_up(self) -> None:
        await asyncio.gather(self._md_synchronizer(), self._notice_stalls())

    async def _notice_stalls(self) -> None:
        """While a broker keeps us waiting, ask the others whether it has been replaced."""
        before: set[object] = set()
        while True:
            await asyncio.sleep(STALLED_AFTER_S)
            oldest = {each._requests[0][-1] for each in self._conns.values() if each._requests}
            awaited = {*oldest, *self._connecting.values()}
            if awaited & before:
                self.force_metadata_update()
            before = awaited

    def _leave_the_departed(self) -> None:
        """Fail what waits for a broker that the cluster gave up, so that it is sent elsewhere."""
        for (broker, _), opened in self._conns.items():
            if self.cluster.broker_metadata(broker) is None:
                opened.close()
        for (broker, _), limit in self._connecting.items():
            if self.cluster.broker_metadata(broker) is None and not limit.expired():
                limit.reschedule(0)
