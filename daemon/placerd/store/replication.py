"""Waits until Redis's replicas have a commit, so that a failover cannot take back what is said."""

from redis.asyncio import Redis
from redis.exceptions import RedisError

from placerd.store.journal import Head
from placerd.store.keys import Keys
from placerd.store.scripts import source


class NotReplicated(Exception):
    """Too few replicas have the commit so far. Asking again is safe."""


class Replication:
    def __init__(self, redis: Redis, cell: str, replicas: int, timeout_s: float) -> None:
        self._redis = redis
        self._keys = Keys(cell)
        self._replicas = replicas
        self._wait_ms = max(1, int(timeout_s * 500))  # it must end before the call's own deadline
        self._script = source("replicate")

    async def confirm(self, head: Head) -> None:
        """Return if enough replicas have this commit and all before it, whoever made them."""
        if not self._replicas:
            return
        keys = self._keys
        async with self._redis.pipeline(transaction=False) as on_one_connection:
            on_one_connection.eval(self._script, 2, keys.summary, keys.journal, *head)
            on_one_connection.wait(self._replicas, self._wait_ms)
            replies = await on_one_connection.execute(raise_on_error=False)
        for reply in replies:
            if isinstance(reply, Exception):
                raise reply  # redis-py's own message would quote the whole script
        is_there, copies = replies
        if not is_there:
            raise RedisError(f"Redis no longer has the commit of revision {head.number}")
        if copies < self._replicas:
            raise NotReplicated(
                f"{copies} of Redis's replicas confirmed a commit within {self._wait_ms} ms, and "
                f"redis_replicas is {self._replicas}. Bring a replica back, or lower the setting."
            )
