"""Whether the Redis that answers is the one on which the cell goes on."""

from typing import NamedTuple

from redis.asyncio import Redis
from redis.exceptions import ConnectionError

from placerd.store.journal import Head
from placerd.store.keys import Keys
from placerd.store.primary import ClusterPrimary, SentinelPrimary
from placerd.store.scripts import script


class Testimony(NamedTuple):
    head: Head
    holder: str  # of the lease
    server: str  # its run id, which a restart or a failover changes; empty if it does not tell
    vouched: str  # the server on which the last term began


class Witness:
    def __init__(self, redis: Redis, cell: str) -> None:
        self._primary = getattr(redis, "primary", None)
        self._keys = Keys(cell)
        self._script = script(redis, "vouch")

    @property
    def is_cluster(self) -> bool:
        """A Cluster's deposed primary cannot tell that it is."""
        return isinstance(self._primary, ClusterPrimary)

    async def ask(self) -> Testimony:
        """Raises RedisError unless it is a primary, and most of any sentinels name it."""
        if not isinstance(self._primary, SentinelPrimary):
            return await self._call("")
        address = await self._primary.locate()
        await self._primary.require_majority(address)
        testimony = await self._call("")
        if self._primary.address != address:
            raise ConnectionError("the primary has changed")
        return testimony

    async def vouch(self, server: str, head: Head) -> None:
        """Note that this server has all that the copy in Kafka has, if it is still at `head`."""
        await self._call(f"{server} {head.commit}")

    async def server(self) -> str:
        return (await self._call("")).server

    async def _call(self, vouched: str) -> Testimony:
        reply = await self._script([self._keys.summary, self._keys.lease], [vouched])
        number, commit, *rest = map(bytes.decode, reply)
        return Testimony(Head(int(number), commit), *rest)
