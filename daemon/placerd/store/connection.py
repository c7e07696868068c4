"""How to reach Redis. Every client is made here."""

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ResponseError


def connect(url: str, timeout_s: float) -> Redis:
    """A client that gives every call a deadline and never repeats one.

    After a lost reply the caller must look at what Redis holds, which a retry would hide.
    """
    client: Redis = Redis.from_url(
        url,
        socket_timeout=timeout_s,
        socket_connect_timeout=timeout_s,
        retry=Retry(NoBackoff(), 0),
    )
    return client


async def durability_warnings(redis: Redis) -> list[str]:
    """The ways in which this server's settings could lose a cell."""
    try:
        info = await redis.info()
    except ResponseError:
        return []  # this user may not run INFO
    warnings = []
    if info.get("maxmemory") and str(info.get("maxmemory_policy")).startswith("allkeys"):
        warnings.append("Redis may evict placements; set maxmemory-policy to noeviction")
    if not info.get("aof_enabled"):
        warnings.append("a restart of Redis would lose recent placements; set appendonly to yes")
    return warnings
