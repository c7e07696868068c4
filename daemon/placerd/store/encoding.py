"""A batch as MessagePack, which the commit script unpacks, and which the journal keeps compressed.

So neither side handles a record as a command argument. Redis's unpacker predates the binary type,
hence raw strings throughout.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from operator import itemgetter
from typing import Any

import cramjam
import msgpack
import orjson

from placerd.core.exchange import Output, Records

StoredPositions = Mapping[str, Mapping[int, tuple[int, int | None]]]
"""Input topic, then partition, then the next offset and the time of the record before it."""

_STORED = itemgetter(slice(5))
_pack: Callable[[Any], bytes] = msgpack.Packer(use_bin_type=False).pack  # it keeps its buffer
_ZSTANDARD = b"\x28\xb5\x2f\xfd"  # how its frames begin, and no MessagePack array does


def compressed(packed: bytes) -> bytes:
    """The records and outputs of a batch are much alike, so this is often a twentieth."""
    return bytes(cramjam.zstd.compress(packed, level=1))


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
    for name, written, deleted in _unpack(packed):
        rows = dict(zip(map(bytes.decode, written[::2]), written[1::2], strict=True))
        records[name.decode()] = rows | dict.fromkeys(map(bytes.decode, deleted))
    return records


def pack_outputs(outputs: Iterable[Output]) -> bytes:
    return _pack([*map(_STORED, outputs)])


def unpack_outputs(packed: bytes) -> list[Output]:
    return [Output(topic.decode(), *rest) for topic, *rest in _unpack(packed)]


def pack_positions(positions: StoredPositions) -> bytes:
    return orjson.dumps(positions, tuple, orjson.OPT_NON_STR_KEYS)


def unpack_positions(packed: bytes | str) -> StoredPositions:
    return {
        topic: {int(number): (offset, time_ms) for number, (offset, time_ms) in stored.items()}
        for topic, stored in orjson.loads(packed).items()
    }


def _unpack(packed: bytes) -> Any:
    """A backup file, and the journal of format 1, hold them uncompressed."""
    is_compressed = packed.startswith(_ZSTANDARD)
    return msgpack.unpackb(cramjam.zstd.decompress(packed) if is_compressed else packed, raw=True)
