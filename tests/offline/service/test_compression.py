"""Fetches of several batches, with snappy in blocks as Java's producers write it."""

import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords

from placerd_consumers import compression


def batch(codec, *sizes):
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 1 << 30)
    for offset, size in enumerate(sizes):
        builder.append(offset, 0, None, b" " * size, [])
    return bytes(builder.build())


@pytest.mark.parametrize("codec", [1, 2, 3, 4])
def test_a_fetch_ends_before_it_expands_too_far(codec, monkeypatch):
    monkeypatch.setattr(compression, "MOST_BYTES", 1 << 20)
    small, large = batch(codec, 400_000), batch(codec, 600_000, 600_000, 1)
    assert compression.bounded(small * 2 + small[:70]) == small * 2 + small[:70]
    assert compression.bounded(small * 3) == small * 2
    assert compression.bounded(small + large) == small

    refused = MemoryRecords(compression.bounded(large + small)).next_batch()
    assert refused.validate_crc()
    [record] = refused
    assert (record.offset, record.value) == (2, None)
    assert "3 record(s)" in compression.refusal_in(record.headers)
