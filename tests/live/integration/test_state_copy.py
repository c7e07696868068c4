"""The copy's writer and reader, on real Kafka."""

from contextlib import AsyncExitStack

import pytest

from placerd.core.exchange import STATE_FORMAT, Output
from placerd.recovery.copy.format import RECORD_BYTES, Frame
from placerd.recovery.copy.reader import Reading, find_end
from placerd.recovery.copy.writer import Commit, CopyWriter, Overtaken
from placerd.store import Head, NewerFormat
from placerd.store.encoding import pack_outputs, pack_records
from placerd_consumers import Connection, KafkaUnavailable, ensure_topics
from placerd_consumers.state_topic import StateTopic


@pytest.fixture
async def join(cell):
    """Makes a writer that starts at the topic's present end."""
    connection = Connection(cell.servers.kafka, 60)
    await ensure_topics(connection, cell.name)
    async with AsyncExitStack() as stack:

        async def new_writer(name):
            topic = await stack.enter_async_context(StateTopic.open(connection, cell.name))
            return CopyWriter(topic, await find_end(topic), name)

        yield new_writer


@pytest.fixture
async def writer(join):
    """Of a whole, empty copy."""
    writer = await join("first")
    await writer.start_over(commit(1), published=1)
    await writer.end_snapshot(0, 0, published=1)
    return writer


def commit(number, **rows):
    outputs = pack_outputs([Output("decisions", b"k", b"v", number)])
    frame = Frame([pack_records({"ids": rows})], [outputs])
    return Commit(Head(number, f"c{number}"), number, {"requests": {0: (number, 7)}}, frame)


async def read(writer):
    """The records, and the seqs still to publish."""
    end = await find_end(writer.topic)
    assert end.is_whole
    reading, rows = Reading(writer.topic, end), {}
    async for records in reading.records():
        rows |= records.get("ids", {})
    return {key: row for key, row in rows.items() if row}, [o.seq for o in reading.unpublished]


def fail_append(monkeypatch, writer, number, arrives):
    append, calls = writer.topic.append, iter(range(1, 100))

    async def failing(key, value):
        if next(calls) != number:
            return await append(key, value)
        if arrives:
            await append(key, value)
        raise KafkaUnavailable("no answer")

    monkeypatch.setattr(writer.topic, "append", failing)


async def test_commits_of_any_size_come_back_with_their_unpublished_outputs(writer):
    large = bytes(range(256)) * (RECORD_BYTES // 100)
    await writer.add([commit(2, a=b"1", b=b"1"), commit(3, a=None)], published=1)
    await writer.add([commit(4, large=large)], published=3)
    assert await read(writer) == ({"b": b"1", "large": large}, [4])
    assert (await find_end(writer.topic)).tip[:3] == commit(4)[:3]


async def test_of_two_writers_only_the_first_counts_and_the_other_is_told_who(writer, join):
    second = await join("second")
    await second.add([commit(2, by=b"second")], published=1)
    for _ in range(2):
        with pytest.raises(Overtaken, match="second has written"):
            await writer.add([commit(2, by=b"first"), commit(3, more=b"first")], published=1)
    await second.add([commit(3, then=b"second")], published=3)
    assert await read(second) == ({"by": b"second", "then": b"second"}, [])


async def test_other_programs_records_count_for_nothing(writer, cell):
    for key in (None, b"[]", b'{"offset": 4}', b"\xff") * 3:
        cell.send("state", b"junk", key=key)
    assert await read(writer) == ({}, [])
    await writer.add([commit(2, a=b"1")], published=2)
    assert await read(writer) == ({"a": b"1"}, [])


@pytest.mark.parametrize("arrives", [False, True])
@pytest.mark.parametrize("part", [1, 2])
async def test_a_write_with_no_answer_counts_once(writer, monkeypatch, part, arrives):
    commits = [commit(2, large=b"x" * RECORD_BYTES)]
    fail_append(monkeypatch, writer, part, arrives)
    with pytest.raises(KafkaUnavailable):
        await writer.add(commits, published=1)
    assert (await read(writer))[1] == ([2] if arrives and part == 2 else [])
    await writer.add([*commits, commit(3)], published=1)
    assert await read(writer) == ({"large": b"x" * RECORD_BYTES}, [2, 3])


async def test_a_commit_beats_any_piece_and_an_unfinished_snapshot_is_ignored(writer):
    await writer.add([commit(2, gone=b"1", kept=b"1", changed=b"1")], published=2)
    base = writer.next_offset
    await writer.add([commit(3, gone=None, changed=b"2")], published=3)
    await writer.add_piece(
        base, pack_records({"ids": dict.fromkeys(["gone", "kept", "changed"], b"1")})
    )
    await writer.end_snapshot(base, 0, published=3)
    await writer.topic.trim(base)
    await writer.add_piece(writer.next_offset, pack_records({"ids": {"never": b"1"}}))
    assert await read(writer) == ({"kept": b"1", "changed": b"2"}, [])

    await writer.topic.trim(base + 1)
    assert not (await find_end(writer.topic)).is_whole


async def test_a_copy_is_usable_only_if_it_has_all_that_was_published(writer):
    await writer.add([commit(2)], published=1)
    end = await find_end(writer.topic)
    assert (end.is_usable(2), end.is_usable(3)) == (True, False)


async def test_a_copy_in_a_newer_format_is_refused(writer, cell):
    cell.send("state", b"", key=f'{{"offset": {writer.next_offset}, "format": {STATE_FORMAT + 1}}}')
    with pytest.raises(NewerFormat, match="Kafka holds"):
        await find_end(writer.topic)
