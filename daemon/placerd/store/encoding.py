"""A batch as MessagePack, which the commit script unpacks and the journal keeps as it is.

So each record crosses the wire once, and neither side handles it as a command argument.
Redis's unpacker predates the binary type, hence raw strings throughout.
"""

from collections.abc import Iterable, Mapping
from itertools import chain
from operator import itemgetter
from typing import Any, cast

import msgpack
import orjson

from placerd.core.exchange import Output, Records

StoredPositions = Mapping[str, Mapping[int, tuple[int, int | None]]]
"""Input topic, then partition, then the next offset and the time of the record before it."""

_STORED = itemgetter(slice(5))


def pack_records(records: Records) -> bytes:
    """For each table: its name, its written keys and values in turn, and its deleted keys."""
    tables = []
    for name, rows in records.items():
        has_deleted = not all(rows.values())
        deleted = [key for key, value in rows.items() if value is None] if has_deleted else []
        written = [row for row in rows.items() if row[1] is not None] if deleted else rows.items()
        tables.append((name, list(chain.from_iterable(written)), deleted))
    return _pack(tables)


def unpack_records(packed: bytes) -> Records:
    records: Records = {}
    for name, written, deleted in msgpack.unpackb(packed, raw=True):
        rows = dict(zip(map(bytes.decode, written[::2]), written[1::2], strict=True))
        records[name.decode()] = rows | dict.fromkeys(map(bytes.decode, deleted))
    return records


def pack_outputs(outputs: Iterable[Output]) -> bytes:
    return _pack([*map(_STORED, outputs)])


def unpack_outputs(packed: bytes) -> list[Output]:
    return [Output(topic.decode(), *rest) for topic, *rest in msgpack.unpackb(packed, raw=True)]


def pack_positions(positions: StoredPositions) -> bytes:
    return orjson.dumps(positions, tuple, orjson.OPT_NON_STR_KEYS)


def unpack_positions(packed: bytes | str) -> StoredPositions:
    return {
        topic: {int(number): (offset, time_ms) for number, (offset, time_ms) in stored.items()}
        for topic, stored in orjson.loads(packed).items()
    }


def _pack(value: Any) -> bytes:
    return cast(bytes, msgpack.packb(value, use_bin_type=False))
