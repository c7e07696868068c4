"""The store on real Redis."""

import asyncio
from random import Random

import pytest
from redis.exceptions import OutOfMemoryError, ResponseError

from placerd.core import Cell
from placerd.core.exchange import STATE_FORMAT, Batch, Output
from placerd.local import RedisServer
from placerd.service.cell_copy import CellCopy
from placerd.store import (
    Damaged,
    Head,
    HeadMoved,
    JournalGap,
    Lease,
    NewerFormat,
    Scan,
    Store,
    connect,
    durability_warnings,
)

INCOMPRESSIBLE = Random(0).randbytes(1000)
OUTPUTS = [Output("decisions", b"web", b"{}", 1, b"trace"), Output("risks", b"\xff", None, 1)]


@pytest.fixture
async def redis(servers):
    async with connect(servers.redis, 60) as client:
        yield client


@pytest.fixture
def store(redis, cell):
    return Store(redis, cell.name)


def writing(**rows):
    return Batch({"nodes": rows}, [])


async def stored(store):
    tables = {}
    async for chunk in store.scan():
        for table, rows in chunk.items():
            tables.setdefault(table, {}).update(rows)
    return tables


async def commit_several(store, count):
    heads = [Head()]
    for _ in range(count):
        heads.append((await store.commit(heads[-1], writing(a=INCOMPRESSIBLE), {})).head)
    return heads


async def test_a_commit_stores_records_positions_and_a_journal_entry(store):
    many = {f"né-{number}": bytes([number % 256]) * (number % 300) for number in range(9000)}
    positions = {"requests": {0: (2**53 + 1, 1_700_000_000_000), 1: (5, None)}}
    first = await store.commit(Head(), Batch({"workloads": many, "ids": {}}, OUTPUTS), {})
    changes = {"workloads": dict.fromkeys(list(many)[1:]) | {"new": b"\0"}, "cell": {"": b"1"}}
    second = await store.commit(first.head, Batch(changes, []), positions)

    assert await stored(store) == {"cell": {"": b"1"}, "workloads": {"né-0": b"", "new": b"\0"}}
    summary = await store.summary()
    assert summary[:3] == (second.head, 0, positions)
    assert {table: n for table, n in summary.counts.items() if n} == {"cell": 1, "workloads": 2}
    entries = [each async for each in store.journal.between(Head(), second.head)]
    assert [each.records() for each in entries] == [{"workloads": many, "ids": {}}, changes]
    assert [each.outputs() for each in entries] == [OUTPUTS, []]


async def test_the_journal_is_compressed_and_the_tables_are_not(store, redis, cell):
    rows = {f"n{number}": b'{"zone":"a","number":%0200d}' % number for number in range(1000)}
    await store.commit(Head(), Batch({"nodes": rows}, OUTPUTS * 500), {})
    [(_, entry)] = await redis.xrange(cell.keys.journal)
    assert len(entry[b"records"]) < 20_000 and len(entry[b"outputs"]) < 1000
    assert await redis.hget(cell.keys.table("nodes"), "n7") == rows["n7"]


async def test_of_writers_racing_from_one_head_exactly_one_commits(store):
    results = await asyncio.gather(
        *(store.commit(Head(), writing(**{name: b"1"}), {}) for name in "abcdef"),
        return_exceptions=True,
    )
    [winner] = [each for each in results if not isinstance(each, HeadMoved)]
    assert await stored(store) == winner.records()


async def test_the_same_revision_of_another_history_is_not_the_head(store):
    heads = await commit_several(store, 2)
    with pytest.raises(HeadMoved):
        await store.commit(Head(2, "lost in a failover"), writing(a=b"2"), {})
    for start in (Head(1, "lost"), Head(2, "lost"), Head(3, "lost")):
        with pytest.raises(JournalGap):
            [each async for each in store.journal.between(start, heads[2])]


async def test_a_commit_that_cannot_finish_writes_nothing(store, redis, cell):
    await redis.set(cell.keys.table("ids"), "not a hash")
    with pytest.raises(ResponseError):
        await store.commit(Head(), Batch({"nodes": {"a": b"1"}, "ids": {"b": b"2"}}, []), {})
    assert await redis.keys(f"*{cell.name}*") == [cell.keys.table("ids").encode()]


async def test_a_newer_format_is_refused(store, redis, cell):
    await commit_several(store, 1)
    await redis.hset(cell.keys.summary, "format", STATE_FORMAT + 1)
    with pytest.raises(NewerFormat, match="Upgrade"):
        await store.summary()


@pytest.mark.parametrize(
    ("keep_s", "keep_bytes", "left"), [(60, 10**6, 5), (-1, 10**6, 2), (60, 2000, 2)]
)
async def test_only_the_published_journal_is_trimmed(store, redis, cell, keep_s, keep_bytes, left):
    await commit_several(store, 5)
    lease = Lease(redis, cell.name, 60)
    await lease.take()
    await store.journal.mark_published(lease.holder, 3, keep_s, keep_bytes)
    assert (await store.summary()).published == 3
    assert await redis.xlen(cell.keys.journal) == left
    assert len([each async for each in store.journal.after(5 - left, 5)]) == left
    with pytest.raises(JournalGap):
        [each async for each in store.journal.after(4 - left, 5)]


async def test_the_cursor_moves_only_forwards_within_the_journal_for_the_holder(store, redis, cell):
    await commit_several(store, 3)
    lease = Lease(redis, cell.name, 60)
    await lease.take()
    for holder, revision in (lease.holder, 2), (lease.holder, 1), (lease.holder, 4), ("other", 3):
        await store.journal.mark_published(holder, revision, 60, 10**6)
        assert (await store.summary()).published == 2


async def test_a_lease_has_one_holder_and_is_not_renewed_once_gone(redis, cell):
    first, second = Lease(redis, cell.name, 60), Lease(redis, cell.name, 60)
    assert await first.take()
    await second.release()
    assert [await second.take(), await second.renew(), await first.renew()] == [False, False, True]
    assert 0 < await redis.pttl(cell.keys.lease) <= 60_000
    await first.release()
    assert [await first.renew(), await second.take()] == [False, True]


async def test_a_full_or_careless_redis_is_noticed(redis, tmp_path):
    config = {"maxmemory": 1, "maxmemory-policy": "allkeys-lru", "appendonly": "no"}
    with RedisServer(tmp_path, config=config) as server:
        async with connect(server.url, 60) as full:
            assert len(await durability_warnings(full)) == 2
            with pytest.raises(OutOfMemoryError):
                await Store(full, "main").commit(Head(), writing(a=None), {})
    assert await durability_warnings(redis) == []


async def test_a_cell_loads_although_the_journal_is_trimmed_meanwhile(store, redis, cell):
    lease, scan, head = Lease(redis, cell.name, 60), store.scan, Head()

    async def register(name):
        nonlocal head
        await store.journal.mark_published(lease.holder, head.number, 60, keep_bytes=0)
        node = b'{"labels": {}, "capacity": {}}'
        head = (await store.commit(head, writing(**{name: node}), {})).head

    async def slow_scan():
        scans.append(head)
        assert len(scans) == 1, "it had to start again"
        async for records in scan():
            for name in "bcd":
                await register(name)
                yield records

    scans, store.scan = [], slow_scan
    await lease.take()
    await register("a")
    loaded, _ = await CellCopy(store, Cell, lambda: None).catch_up()
    assert sorted(loaded.state.fleet.by_name) == list("abcd")


async def test_a_scan_that_is_cut_short_is_not_the_cell(store):
    await store.commit(Head(), writing(**{f"n{number}": b"x" for number in range(5000)}), {})
    scan = store.scan

    async def first_chunk_thrice():  # as if a failover had made the cursor mean something else
        chunk = await anext(scan())
        for _ in range(3):
            yield chunk

    store.scan = first_chunk_thrice
    with pytest.raises(JournalGap, match=r"found 2,0\d\d of its 5,000 records"):
        [part async for part in Scan(store).parts()]


async def test_later_commits_do_not_hide_an_evicted_table(store, redis, cell):
    first = await store.commit(Head(), writing(a=b"1", b=b"1"), {})
    await redis.delete(cell.keys.table("nodes"))
    await store.commit(first.head, writing(a=b"2", c=b"1"), {})
    with pytest.raises(Damaged, match="2 records of nodes, where there were 4"):
        await CellCopy(store, Cell, lambda: None).catch_up()
