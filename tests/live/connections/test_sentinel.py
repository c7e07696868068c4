"""Sentinel, and waiting for replicas before publishing."""

import asyncio

import pytest
from redis.exceptions import ConnectionError, RedisError

from placerd.core.exchange import Batch
from placerd.store import Head, Store, connect
from placerd.store.primary import WAIT_FOR_ALL_SENTINELS_S
from placerd.store.replication import NotReplicated, Replication
from tests.support import heartbeat, place, wait_until
from tests.support.sentinel import NAME, SentinelRedis


def test_nothing_is_published_before_a_replica_has_it_not_even_by_the_next_leader(cell, tmp_path):
    with SentinelRedis(tmp_path, down_after_ms=500) as group:
        settings = {"redis": group.url, "redis_replicas": 1, "redis_timeout_s": 1}
        first, second = cell.start_leader(**settings), cell.start(**settings)
        cell.register(first, heartbeat("a", cpu=2))
        assert cell.decide(place("before"))["outcome"] == "placed"
        group.sentinels[0].kill()
        old = group.fail_over()
        cell.send("requests", place("held"), place("too-much"))
        leader = wait_until(lambda: holding_back(first) or holding_back(second), "a held output")
        assert leader.terminate() == 0
        heir = second if leader is first else first
        wait_until(lambda: holding_back(heir), "the heir to hold it too")
        assert [each["request"] for each in cell.outputs("decisions")] == ["before"]
        group.rejoin(old)
        assert cell.answer("held")["outcome"] == "placed"
        assert cell.answer("too-much")["outcome"] != "placed"
        heir.wait_for_role("leader")


def holding_back(daemon):
    return "redis_replicas is 1" in daemon.health()["problems"].get("publishing", "") and daemon


async def test_a_client_leaves_a_deposed_primary_that_is_still_up_and_says_so(tmp_path):
    with SentinelRedis(tmp_path, sentinels=1) as group:
        async with connect(f"{group.url}/2", 60) as redis:
            store, replication = Store(redis, "main"), Replication(redis, "main", 1, 60)
            kept = await store.commit(Head(), Batch({}, []), {})
            await replication.confirm(kept.head)
            with pytest.raises(NotReplicated, match="1 of Redis's replicas"):
                await Replication(redis, "main", 2, 0.1).confirm(kept.head)
            [successor] = group.replicas
            with group.client(group.sentinels[0]) as sentinel:
                sentinel.execute_command("SENTINEL FAILOVER", NAME)
            with pytest.raises(ConnectionError, match=f"{successor.port} the primary"):
                async with asyncio.timeout(60):
                    while await store.summary():  # noqa: ASYNC110
                        await asyncio.sleep(0.02)
            info = await redis.info()
            assert (info["tcp_port"], "db2" in info) == (successor.port, True)
            with pytest.raises(RedisError, match="no longer has the commit"):
                await Replication(redis, "main", 1, 0.1).confirm(Head(1, "of another history"))
        async with connect(group.url + "x", 60) as misnamed:
            with pytest.raises(ConnectionError, match="No such master"):
                await misnamed.ping()


async def test_a_slow_sentinel_is_awaited_unless_another_has_answered(tmp_path):
    with SentinelRedis(tmp_path, sentinels=2, down_after_ms=60_000) as group:
        slow, stalled = group.sentinels
        slow.freeze()
        stalled.freeze()
        async with connect(group.url, 3600) as redis, asyncio.timeout(60):
            call = asyncio.create_task(redis.info())
            done, _ = await asyncio.wait([call], timeout=1.5 * WAIT_FOR_ALL_SENTINELS_S)
            assert not done
            slow.thaw()
            assert (await call)["tcp_port"] == group.servers[0].port
