"""Faults that the long run found, each by itself."""

import asyncio
import gc

import pytest
from aiokafka.conn import AIOKafkaConnection
from aiokafka.protocol.metadata import MetadataRequest
from redis import Redis

from placerd.local import RedisServer
from placerd_consumers import Connection, Layout, Record, Writer, ensure_topics
from placerd_consumers.topics import OUTPUT_TOPICS
from tests.support import LiveCell, Proxy, heartbeat, place, wait_until


@pytest.fixture
def cell(servers, tmp_path):
    with LiveCell(servers, tmp_path) as cell:
        yield cell


def test_a_full_redis_is_reported_until_it_takes_a_commit_again(cell, tmp_path):
    with RedisServer(tmp_path / "redis") as server, Redis.from_url(server.url) as redis:
        daemon = cell.start_leader(redis=server.url)
        cell.register(daemon, heartbeat("only"))
        redis.config_set("maxmemory", 1)
        cell.send("requests", place("a"))
        daemon.wait_for_problem("redis", saying="maxmemory")
        wait_until(lambda: daemon.metric("placerd_leader_terms_total") >= 3, "more attempts")
        assert "redis" not in [x["problem"] for x in daemon.logs() if x["event"] == "recovered"]
        redis.config_set("maxmemory", 0)
        assert cell.answer("a")["outcome"] == "placed"
        daemon.wait_for_role("leader")


@pytest.mark.parametrize("outage", ["cut", "stalled"])
async def test_a_writer_closed_in_an_outage_leaves_nothing_behind(cell, monkeypatch, outage):
    await ensure_topics(Connection(cell.servers.kafka, 60), cell.name, Layout(partitions=2))
    records = [Record(topic, b"%d" % key, b"{}") for topic in OUTPUT_TOPICS for key in range(9)]
    complaints, before = [], asyncio.all_tasks()
    asyncio.get_running_loop().set_exception_handler(lambda _, said: complaints.append(said))
    with Proxy(int(cell.servers.kafka.rpartition(":")[2])) as proxy:
        init = AIOKafkaConnection.__init__
        monkeypatch.setattr(
            AIOKafkaConnection,
            "__init__",
            lambda self, host, _, **options: init(self, host, proxy.port, **options),
        )
        async with Writer.open(Connection(cell.servers.kafka, 60), cell.name) as writer:
            await writer.write(records)
            proxy.__exit__() if outage == "cut" else proxy.flowing.clear()
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(writer.write(records), 0.3)
        proxy.flowing.set()
    if ending := asyncio.all_tasks() - before:
        await asyncio.wait(ending, timeout=5)
    del writer, ending
    gc.collect()
    assert (complaints, asyncio.all_tasks()) == ([], before)


@pytest.mark.parametrize("kind", ["producer", "consumer", "admin"])
async def test_a_client_that_is_given_up_while_it_connects_leaves_no_socket(
    servers, monkeypatch, kind
):
    complaints, send = [], AIOKafkaConnection.send
    asyncio.get_running_loop().set_exception_handler(lambda _, said: complaints.append(said))

    def send_and_give_up(connection, request, *more, **options):
        if isinstance(request, MetadataRequest) and not using.cancelling():
            using.cancel()
        return send(connection, request, *more, **options)

    async def use():
        async with getattr(Connection(servers.kafka, 60), kind)():
            await asyncio.Future()

    monkeypatch.setattr(AIOKafkaConnection, "send", send_and_give_up)
    await asyncio.wait([using := asyncio.create_task(use())])
    assert using.cancelled()
    using = None
    gc.collect()
    assert [said["message"] for said in complaints] == []
