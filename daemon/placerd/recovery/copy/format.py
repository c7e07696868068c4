"""The records of the `state` topic. Every released format must stay readable.

A frame is a run of commits, or a piece of a snapshot. It is cut into records, each keyed by a
label. A record counts only at the offset that its label names, so its writer knew all before it.
"""

from collections.abc import Sequence
from types import MappingProxyType
from typing import NamedTuple

import msgpack
import orjson

from placerd.core.exchange import STATE_FORMAT
from placerd.store import Head, NewerFormat
from placerd.store.encoding import StoredPositions, pack_positions, unpack_positions
from placerd_consumers.history import Logged

RECORD_BYTES = 1_000_000  # with its label, under what a broker takes by default


class Tip(NamedTuple):
    """What the copy holds, as of one record."""

    head: Head = Head()
    seq: int = 0
    positions: StoredPositions = MappingProxyType({})
    published: int = 0  # the outputs of every commit up to this one are in their topics
    base: int | None = None  # the offset at which the last whole snapshot began
    snapshot_bytes: int = 0
    commit_bytes: int = 0  # since that snapshot ended


class Label(NamedTuple):
    offset: int
    writer: str
    part: int
    parts: int
    snapshot: int | None  # the offset at which it began, if this frame is a piece of one
    tip: Tip


class Frame(NamedTuple):
    """Records and outputs, each packed as the journal has them."""

    records: Sequence[bytes] = ()
    outputs: Sequence[bytes] = ()


def cut_up(frame: Frame) -> list[bytes]:
    body = msgpack.packb(frame._asdict())
    return [body[start : start + RECORD_BYTES] for start in range(0, len(body), RECORD_BYTES)]


def joined(parts: list[bytes]) -> Frame:
    return Frame(**msgpack.unpackb(b"".join(parts)))


def key_of(label: Label) -> bytes:
    tip = label.tip._asdict()
    tip["head"] = tuple(label.tip.head)
    tip["positions"] = orjson.Fragment(pack_positions(label.tip.positions))
    return orjson.dumps({"format": STATE_FORMAT} | label._asdict() | {"tip": tip})


def label_of(record: Logged) -> Label | None:
    """None for a record that does not count."""
    try:
        fields = orjson.loads(record.key or b"")
        if fields["offset"] != record.offset:
            return None
        if (written_in := fields.pop("format")) > STATE_FORMAT:
            raise NewerFormat("Kafka", written_in)
        tip = fields.pop("tip")
        tip["head"] = Head(*tip["head"])
        tip["positions"] = unpack_positions(orjson.dumps(tip["positions"]))
        return Label(**fields, tip=Tip(**tip))
    except (ValueError, LookupError, TypeError):  # another program's
        return None
