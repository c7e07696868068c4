"""How to reach Redis. Every client is made here."""

from typing import Any, cast

from redis.asyncio import ConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ResponseError

from placerd.store import primary
from placerd.store.url import Address, RedisUrl, parse


def connect(url: str, timeout_s: float) -> Redis:
    """A client for one cell that gives every call a deadline and never repeats one.

    After a lost reply the caller must look at what Redis holds, which a retry would hide.
    In a Cluster, calls without a key and pipelines reach the cell's node once a key has been read.
    """
    parsed = parse(url)
    if not parsed.topology:
        return Redis.from_pool(_pool(parsed.options, timeout_s))
    found: primary.Primary
    kind: type[primary.PrimaryClient]
    if parsed.topology == "sentinel":
        options = parsed.sentinel_options | {"decode_responses": True}
        sentinels = _clients(parsed, options, timeout_s)
        kind, found = primary.PrimaryClient, primary.SentinelPrimary(parsed.primary_name, sentinels)
    else:
        seeds = _clients(parsed, parsed.options, timeout_s)
        kind, found = primary.ClusterClient, primary.ClusterPrimary(seeds)
    has_tls = "connection_class" in parsed.options
    following = primary.PrimaryTlsConnection if has_tls else primary.PrimaryConnection
    options = parsed.options | {"connection_class": following, "primary": found}
    client = cast(primary.PrimaryClient, kind.from_pool(_pool(options, timeout_s)))
    client.primary = found
    return client


def _clients(url: RedisUrl, options: dict[str, Any], timeout_s: float) -> dict[Address, Redis]:
    return {
        (host, port): Redis.from_pool(_pool(options | {"host": host, "port": port}, timeout_s))
        for host, port in url.servers
    }


def _pool(options: dict[str, Any], timeout_s: float) -> ConnectionPool:
    deadlines = {"socket_timeout": timeout_s, "socket_connect_timeout": timeout_s}
    options = deadlines | options
    options["retry"] = Retry(NoBackoff(), 0)
    return ConnectionPool(**options)


async def _info(redis: Redis) -> dict[str, Any]:
    try:
        info: dict[str, Any] = await redis.info()
    except ResponseError:
        return {}  # this user may not run INFO
    return info


async def memory_limit(redis: Redis) -> int:
    """0 if it has none, or does not tell."""
    return int((await _info(redis)).get("maxmemory", 0))


async def durability_warnings(redis: Redis) -> list[str]:
    """The ways in which this server's settings could interrupt a cell."""
    info = await _info(redis)
    warnings = []
    policy = info.get("maxmemory_policy", "noeviction")
    if info.get("maxmemory") and policy != "noeviction":
        what = "placements" if policy.startswith("allkeys") else "the lease"
        warnings.append(f"Redis may evict {what}; set maxmemory-policy to noeviction")
    if info and not info.get("aof_enabled"):
        warnings.append("a restart of Redis would lose recent placements; set appendonly to yes")
    return warnings
