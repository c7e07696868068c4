"""Finds the primary that holds a cell, behind Sentinel or in a Cluster.

redis-py's clients for these repeat calls, and change servers without telling the caller. Here each
change fails a call, so that nobody joins what it read from two histories.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from redis.asyncio import Redis
from redis.asyncio.connection import Connection, SSLConnection
from redis.exceptions import (
    AskError,
    ConnectionError,
    MovedError,
    ReadOnlyError,
    RedisError,
    ResponseError,
)

from placerd.store.url import Address

ASK_SENTINELS_EVERY_S = 1
WAIT_FOR_ALL_SENTINELS_S = 1  # one that is stalled delays a failover by this much
_KEYLESS = {"INFO", "PING", "SCAN", "KEYS", "SCRIPT LOAD"}

T = TypeVar("T")


class Primary(ABC):
    """Where all of a client's connections go."""

    def __init__(self) -> None:
        self.address: Address | None = None

    @abstractmethod
    async def locate(self) -> Address:
        """Called before each call to Redis."""

    def forget(self, address: Address) -> None:
        if self.address == address:
            self.address = None

    async def close(self) -> None:
        self.address = None


class SentinelPrimary(Primary):
    """Keeps asking, since a deposed primary that the sentinels cannot reach still takes writes."""

    def __init__(self, name: str, sentinels: dict[Address, Redis]) -> None:
        super().__init__()
        self._name = name
        self._sentinels = sentinels
        self._epoch = 0
        self._successor: tuple[int, Address] | None = None
        self._asked = 0.0
        self._asking: asyncio.Task[None] | None = None
        self._polls: set[asyncio.Task[Any]] = set()

    async def locate(self) -> Address:
        if self.address is None:
            self._epoch, self.address = await self._ask_all()
        if self._successor and self._successor[0] > self._epoch:
            before, (self._epoch, self.address) = self.address, self._successor
            if self.address != before:
                raise ConnectionError(f"Sentinel has made {_text(self.address)} the primary")
        self._successor = None
        is_due = time.monotonic() - self._asked > ASK_SENTINELS_EVERY_S
        if is_due and (self._asking is None or self._asking.done()):
            self._asking = asyncio.create_task(self._look_for_successor())
        return self.address

    async def _look_for_successor(self) -> None:
        try:
            self._successor = await self._ask_all()
        except ConnectionError:
            self._successor = None  # the primary does not need its sentinels

    async def _ask_all(self) -> tuple[int, Address]:
        """The answer with the highest epoch, as a sentinel that was cut off names the old one.

        Slow sentinels are passed over only once another has answered.
        """
        self._asked = time.monotonic()
        polls = self._poll_each(self._ask)
        await asyncio.wait(polls, timeout=WAIT_FOR_ALL_SENTINELS_S)
        for next_to_end in asyncio.as_completed(polls):
            await next_to_end
            answers = [each.result() for each in polls if each.done()]
            if found := [each for each in answers if not isinstance(each, str)]:
                return max(found)
        causes = "; ".join(map(str, answers))
        raise ConnectionError(f"no sentinel names a primary for {self._name!r}: {causes}")

    def _poll_each(self, ask: Callable[[Address], Coroutine[Any, Any, T]]) -> list[asyncio.Task[T]]:
        polls = [asyncio.create_task(ask(each)) for each in self._sentinels]
        for poll in polls:  # one that is stalled ends by its own deadline
            self._polls.add(poll)
            poll.add_done_callback(self._polls.discard)
        return polls

    async def require_majority(self, address: Address) -> None:
        """Raises ConnectionError unless most sentinels, listed or not, have no doubt of it."""
        polls = self._poll_each(lambda each: self._backs(each, address))
        backers, group = set[str](), len(polls)
        for answer in asyncio.as_completed(polls):
            if backing := await answer:
                backers.add(backing[0])
                group = max(group, backing[1])
                if 2 * len(backers) > group:
                    return
        raise ConnectionError(
            f"{len(backers)} of {group} sentinels confirm that {_text(address)} is the primary"
        )

    async def _backs(self, sentinel: Address, address: Address) -> tuple[str, int] | None:
        """If so, its id, since it may be listed under two names, and the size of its group."""
        redis: Any = self._sentinels[sentinel]
        identity = _text(sentinel)
        try:
            async with asyncio.timeout(WAIT_FOR_ALL_SENTINELS_S):
                with suppress(ResponseError):  # its user may not ask
                    identity = await redis.execute_command("SENTINEL", "MYID")
                state = await redis.sentinel_master(self._name)
        except (RedisError, TimeoutError):
            return None
        is_backing = (state["ip"], int(state["port"])) == address and state["flags"] == "master"
        return (identity, int(state["num-other-sentinels"]) + 1) if is_backing else None

    async def _ask(self, sentinel: Address) -> tuple[int, Address] | str:
        redis: Any = self._sentinels[sentinel]
        try:
            # In a failover, the first gives the new epoch with the old address.
            state = await redis.sentinel_master(self._name)
            host, port = await redis.sentinel_get_master_addr_by_name(self._name)
        except RedisError as error:
            return f"{_text(sentinel)}: {error}"
        return int(state["config-epoch"]), (host, int(port))

    async def close(self) -> None:
        if self._asking:
            self._asking.cancel()
        while self._polls:
            for poll in self._polls:
                poll.cancel()  # redis-py can lose one
            await asyncio.wait(self._polls, timeout=0.1)
        for sentinel in self._sentinels.values():
            await sentinel.aclose()


class ClusterPrimary(Primary):
    """A cell has one slot, so any node that is up can say where all of it is."""

    def __init__(self, seeds: dict[Address, Redis]) -> None:
        super().__init__()
        self.has_served = False
        self._seeds = seeds

    async def locate(self) -> Address:
        if self.address is None:
            self.address, self.has_served = await self._first_seed_up(), False
        return self.address

    async def _first_seed_up(self) -> Address:
        causes = []
        for address, seed in list(self._seeds.items()):
            self._seeds[address] = self._seeds.pop(address)  # next time, start with another
            try:
                async with seed:
                    pool: Any = seed.connection_pool
                    await pool.release(await pool.get_connection())
                return address
            except RedisError as error:
                causes.append(f"{_text(address)}: {error}")
        raise ConnectionError(f"no node of the cluster can be used: {'; '.join(causes)}")


class PrimaryConnection(Connection):
    def __init__(self, *, primary: Primary, **options: Any) -> None:
        super().__init__(**options)
        self._primary = primary

    async def connect(self) -> None:
        address = await self._primary.locate()
        if address != (self.host, self.port):
            await self.disconnect(nowait=True)
            self.host, self.port = address
        try:
            await super().connect()  # type: ignore[no-untyped-call]
        except RedisError:
            self._primary.forget(address)
            raise

    async def read_response(self, *arguments: Any, **options: Any) -> Any:
        try:
            return await super().read_response(*arguments, **options)
        except MovedError as moved:
            self._primary.address = moved.host or self.host, moved.port
            raise
        except ReadOnlyError:
            self._primary.forget((self.host, self.port))
            raise


class PrimaryTlsConnection(PrimaryConnection, SSLConnection):
    pass


class PrimaryClient(Redis):
    primary: Primary

    async def aclose(self, close_connection_pool: bool | None = None) -> None:
        await self.primary.close()
        await super().aclose(close_connection_pool)


class ClusterClient(PrimaryClient):
    primary: ClusterPrimary

    async def execute_command(self, *arguments: Any, **options: Any) -> Any:
        execute: Any = super().execute_command
        try:
            try:
                reply = await execute(*arguments, **options)
            except MovedError:
                if self.primary.has_served:
                    raise
                reply = await execute(*arguments, **options)  # the seed did not run it
        except AskError as error:  # MovedError is one
            moves = "has moved" if isinstance(error, MovedError) else "is moving"
            raise ConnectionError(f"the cell's slot {moves} to {_text(error.node_addr)}") from None
        self.primary.has_served |= arguments[0] not in _KEYLESS
        return reply


def _text(address: Address) -> str:
    return f"{address[0]}:{address[1]}"
