"""Bounds what a fetch expands to. Kafka limits only packed sizes, and aiokafka none."""

import mmap
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cramjam
from aiokafka.record.util import calc_crc32c, encode_varint

MOST_BYTES = 64 << 20

_HEAD = struct.Struct(">qiibIhiqqqhii")
_BEFORE_LENGTH_ENDS = 12
_BEFORE_CHECKSUM_ENDS = 21
_CODEC_BITS = 7
_SNAPPY = 2
_STREAMS = {1: cramjam.gzip, 3: cramjam.lz4, 4: cramjam.zstd}
_SNAPPY_BLOCKS = b"\x82SNAPPY\0"
_REFUSED = "placerd-refused"


class _Head(NamedTuple):
    """Of a record batch, in Kafka's format 2."""

    offset: int
    length: int
    leader_epoch: int
    format: int
    checksum: int
    attributes: int
    last_offset_delta: int
    first_time_ms: int
    last_time_ms: int
    producer: int
    producer_epoch: int
    sequence: int
    count: int  # type: ignore[assignment]


def bounded(batches: bytes) -> bytes:
    """The first few of them, if more would expand too far. The rest are then fetched again.

    A batch that is too large by itself becomes one record with no value, for `refusal_in`.
    """
    start = total = 0
    while start + _HEAD.size <= len(batches):
        head = _Head._make(_HEAD.unpack_from(batches, start))
        end = start + _BEFORE_LENGTH_ENDS + head.length
        if head.format != 2 or not start < end <= len(batches):
            break
        if codec := head.attributes & _CODEC_BITS:
            total += _expanded_size(codec, batches[start + _HEAD.size : end])
            if total > MOST_BYTES:
                return batches[:start] or _stand_in(head)
        start = end
    return batches


def refusal_in(headers: Iterable[tuple[str, bytes | None]]) -> str | None:
    """Why a record has no value, if it stands for a batch that was refused."""
    if (count := dict(headers).get(_REFUSED)) is None:
        return None
    return (
        f"a compressed batch, whose {int.from_bytes(count[:4]):,} record(s) end at this offset, "
        f"expands to over the limit of {MOST_BYTES >> 20} MiB and was not read"
    )


def _expanded_size(codec: int, packed: bytes) -> int:
    """Anything above the limit, if it is."""
    try:
        if codec == _SNAPPY:
            return sum(map(cramjam.snappy.decompress_raw_len, _snappy_blocks(packed)))
        with mmap.mmap(-1, MOST_BYTES, mmap.MAP_PRIVATE) as room:  # only what is used takes memory
            return int(_STREAMS[codec].decompress_into(packed, room))
    except cramjam.DecompressionError:  # the broker has checked it, so the room has run out
        return MOST_BYTES + 1


def _snappy_blocks(packed: bytes) -> Iterator[bytes]:
    """Java's producers write blocks, each after its length. Others write just one."""
    if not packed.startswith(_SNAPPY_BLOCKS):
        yield packed
        return
    end = 16
    while end < len(packed):
        start = end + 4
        end = start + int.from_bytes(packed[end:start])
        yield packed[start:end]


def _stand_in(head: _Head) -> bytes:
    """It keeps the offsets and the producer, so an aborted batch is still ignored."""
    record = bytearray(b"\0")
    for number in 0, head.last_offset_delta, -1, -1, 1:  # time, offset, key, value, headers
        encode_varint(number, record.append)
    for text in _REFUSED.encode(), head.count.to_bytes(4):
        encode_varint(len(text), record.append)
        record += text
    body = bytearray()
    encode_varint(len(record), body.append)
    body += record
    length = _HEAD.size - _BEFORE_LENGTH_ENDS + len(body)
    head = head._replace(length=length, attributes=head.attributes & ~_CODEC_BITS, count=1)
    checksum = calc_crc32c((_HEAD.pack(*head) + body)[_BEFORE_CHECKSUM_ENDS:])
    return _HEAD.pack(*head._replace(checksum=checksum)) + body
