"""Faults of healing that the long run found, each by itself."""

import pytest

from placerd.service.context import Context
from placerd.service.leading.errors import TermOver
from placerd.service.leading.opening import Opening
from placerd.service.settings import Settings
from placerd.store import connect
from placerd.store.replacement import Replacement
from placerd_consumers.state_topic import StateTopic
from placerd_consumers.topics import count_partitions
from tests.support import LiveCell, losses, place


@pytest.fixture
def cell(servers, tmp_path):
    with LiveCell(servers, tmp_path) as cell:
        yield cell


@pytest.fixture
async def context(cell):
    settings = Settings(kafka=cell.servers.kafka, redis=cell.servers.redis, cell=cell.name)
    async with connect(settings.redis, 60) as redis:
        yield Context(settings, redis)


async def open_term(context):
    connection, name = context.settings.connection, context.settings.cell
    partitions = await count_partitions(connection, name)
    async with StateTopic.open(connection, name) as topic:
        assert await context.lease.take()
        return await Opening(context, topic).run(partitions)


async def test_a_loss_right_after_a_healing_is_healed_too(cell, context, monkeypatch):
    cell.start_with_two_zones()
    earlier = losses.dump(cell)
    seq = cell.decide(place("web"))["seq"]
    cell.daemons[0].terminate()
    swap_as = Replacement.swap_as
    second_losses = [
        lambda: losses.put_back(cell, earlier),
        lambda: losses.empty_redis(cell),
        lambda: cell.redis.delete(cell.keys.table("nodes")),
        lambda: cell.redis.delete(cell.keys.journal),
    ]

    async def swap_and_lose(*arguments):
        await swap_as(*arguments)
        second_losses.pop()()

    with monkeypatch.context() as patch:
        patch.setattr(Replacement, "swap_as", swap_and_lose)
        while second_losses:
            losses.empty_redis(cell)
            with pytest.raises(TermOver):
                await open_term(context)
    assert (await open_term(context)).cell.seq >= seq
