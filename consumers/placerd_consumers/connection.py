"""How to reach Kafka. Every client is made here, so that all share settings and deadlines."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaConnectionError, KafkaError

from placerd_consumers.addresses import host_and_port
from placerd_consumers.admin import Admin
from placerd_consumers.brokers import Brokers, metadata_request
from placerd_consumers.hedging import own_task
from placerd_consumers.producer import Producer
from placerd_consumers.security import Security

CLOSE_TIMEOUT_S = 0.5


class KafkaUnavailable(Exception):
    """Kafka refused a call or did not answer in time. Trying again later may help."""


@dataclass(frozen=True, slots=True)
class Connection:
    """The bootstrap servers, separated by commas, and how long any call to them may take."""

    servers: str
    timeout_s: float = 10.0
    security: Security = field(default_factory=Security)

    @asynccontextmanager
    async def deadline(self, doing: str) -> AsyncIterator[None]:
        """Bound a call, since aiokafka retries many of them for ever."""
        with self.naming_errors(doing):
            async with asyncio.timeout(self.timeout_s):
                yield

    @contextmanager
    def naming_errors(self, doing: str) -> Iterator[None]:
        try:
            yield
        except (KafkaError, OSError) as error:
            cause = str(error) or f"no answer within {self.timeout_s:g} s"
            raise KafkaUnavailable(f"cannot {doing} at {self.servers}: {cause}") from error

    def admin(self) -> AbstractAsyncContextManager[Any]:
        """A started Admin."""
        shared = self._options()
        admin = Admin(bootstrap_servers=self._addresses, **shared)
        Brokers.adopt(admin._client, shared)
        return self._running(admin.start, admin.close)

    def consumer(self, **options: Any) -> AbstractAsyncContextManager[Any]:
        """A started AIOKafkaConsumer that neither commits nor skips anything by itself."""
        shared = self._options()
        consumer = AIOKafkaConsumer(
            bootstrap_servers=self._addresses,
            enable_auto_commit=False,
            auto_offset_reset="none",
            **shared,
            **options,
        )
        Brokers.adopt(consumer._client, shared)

        # If a fetch is backing off, stop() gives up and leaves the other fetches and its sockets.
        async def finish_stopping() -> None:
            for fetch in consumer._fetcher._pending_tasks if consumer._fetcher else ():
                fetch.cancel()
            await consumer._client.close()

        return self._running(consumer.start, consumer.stop, finish_stopping)

    @asynccontextmanager
    async def producer(self) -> AsyncIterator[Producer]:
        shared = self._options()
        brokers = Brokers(bootstrap_servers=self._addresses, **shared)
        Brokers.adopt(brokers, shared)
        async with self._running(brokers.bootstrap, brokers.close):
            yield Producer(brokers, self.timeout_s)

    @property
    def _addresses(self) -> list[str]:
        return [server.strip() for server in self.servers.split(",")]

    def _options(self) -> dict[str, Any]:
        return {
            "client_id": "placerd",
            "request_timeout_ms": int(self.timeout_s * 1000),
            **self._security_options(),
        }

    def _security_options(self) -> dict[str, Any]:
        try:
            return self.security.options()
        except ValueError as error:  # the file may be in the middle of being replaced
            raise KafkaUnavailable(f"cannot connect to Kafka at {self.servers}: {error}") from None

    @asynccontextmanager
    async def _running(
        self, start: Any, *stops: Callable[[], Awaitable[None]]
    ) -> AsyncIterator[Any]:
        # aiokafka can hang in starting and stopping, or raise a CancelledError of its own.
        starting = own_task(start())
        try:
            await self._start(starting)
            await asyncio.sleep(0)  # a client whose tasks have not begun cannot be stopped
            yield start.__self__
        finally:
            await asyncio.shield(_close(starting, stops))

    async def _start(self, starting: asyncio.Future[None]) -> None:
        async with self.deadline("connect to Kafka"):
            try:
                await asyncio.shield(starting)  # if cancelled, it can leave a socket open
            except KafkaConnectionError as error:
                # Each server may have failed in its own way, which asking again finds out.
                causes = await asyncio.gather(*map(self._refusal, self._addresses))
                cause = "; ".join(dict.fromkeys(filter(None, causes))) or error
                raise KafkaUnavailable(
                    f"cannot connect to Kafka at {self.servers}: {cause}"
                ) from None

    async def _refusal(self, server: str) -> str | None:
        options = self._options()
        options["request_timeout_ms"] //= 2
        try:
            opened = await create_conn(*host_and_port(server), **options)
            try:
                await opened.send(metadata_request([]))
            finally:
                opened.close()
        except (KafkaError, OSError) as error:
            return self.security.explain(error)
        return None


def assign_paused(consumer: Any, partitions: list[Any]) -> None:
    """Take these partitions, and learn their leaders, without fetching from them yet."""
    consumer.assign(partitions)
    consumer.pause(*partitions)
    for each in partitions:
        consumer.seek(each, 0)


async def _close(
    starting: asyncio.Future[None], stops: Iterable[Callable[[], Awaitable[None]]]
) -> None:
    if not starting.done():
        await _finish_or_cancel(starting)
    for stop in stops:
        await _finish_or_cancel(own_task(stop()))


async def _finish_or_cancel(task: asyncio.Future[None]) -> None:
    await asyncio.wait([task], timeout=CLOSE_TIMEOUT_S)
    task.cancel()
