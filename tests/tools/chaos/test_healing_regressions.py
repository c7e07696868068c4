"""Faults of healing that the long run found, each by itself."""

import asyncio

import pytest

from placerd.recovery.copy.format import Label, Tip
from placerd.recovery.copy.reader import End
from placerd.recovery.copy.writer import Overtaken
from placerd.service import daemon
from placerd.service.context import Context
from placerd.service.leading.errors import TermOver
from placerd.service.leading.opening import Opening
from placerd.service.leading.term import Term
from placerd.service.rivalry import MOST_LOSSES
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


@pytest.mark.parametrize("shares_redis", [True, False])
async def test_only_a_writer_with_another_redis_is_a_rival(
    cell, context, monkeypatch, shares_redis
):
    """In each term it heals, freezes, and wakes to find that another has written to the copy."""
    stop, terms = asyncio.Event(), []

    async def heal_and_be_overtaken(term):
        terms.append(term)
        if len(terms) > MOST_LOSSES:
            stop.set()
        label = Label(len(terms), "other 1", 0, 1, None, Tip())
        context.rivalry.before_healing(End(range(len(terms) + 1), label))
        if shares_redis:
            cell.redis.set(cell.keys.lease, "other")
        raise Overtaken("other has written")

    async def take_at_the_second_try():
        if not (taken := await take()):
            cell.redis.delete(cell.keys.lease)
        return taken

    take = context.lease.take
    monkeypatch.setattr(context.lease, "take", take_at_the_second_try)
    monkeypatch.setattr(Term, "run", heal_and_be_overtaken)
    await asyncio.wait_for(daemon.Daemon(context, stop).run(), 60)
    assert ("other_writer" in context.status.problems) != shares_redis
