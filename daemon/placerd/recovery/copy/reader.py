"""Finding where the copy stands, and reading the cell out of it."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from placerd.core.exchange import Output, Records
from placerd.recovery.copy.format import Frame, Label, Tip, joined, label_of
from placerd.store.encoding import unpack_outputs, unpack_records
from placerd_consumers import Connection, last_published_seq
from placerd_consumers.state_topic import StateTopic
from placerd_consumers.topics import OUTPUT_TOPICS, STATE_TOPIC, count_partitions


class End(NamedTuple):
    """The topic's offsets, and its last record that counts."""

    offsets: range
    label: Label | None

    @property
    def tip(self) -> Tip:
        return self.label.tip if self.label else Tip()

    @property
    def is_whole(self) -> bool:
        return self.tip.base is not None and self.tip.base in self.offsets

    def is_usable(self, published_seq: int) -> bool:
        """Whether Redis may be healed from it. It is behind if Kafka lost some of its records."""
        return self.is_whole and self.tip.seq >= published_seq


async def find_end(topic: StateTopic) -> End:
    """Read backwards, in growing steps. Nearly always the last record counts."""
    offsets = unread = await topic.offsets()
    step = 1
    label = None
    while unread and not label:
        async for record in topic.read(unread[-step:]):
            label = label_of(record) or label
        unread = unread[:-step]
        step *= 4
    return End(offsets, label)


async def has_usable_copy(connection: Connection, cell: str) -> bool:
    partitions = await count_partitions(connection, cell)
    if not partitions.keys() >= {STATE_TOPIC, *OUTPUT_TOPICS}:
        return False
    published_seq = await last_published_seq(connection, cell, partitions)
    async with StateTopic.open(connection, cell) as topic:
        return (await find_end(topic)).is_usable(published_seq)


class Reading:
    """The cell at the tip of a whole copy."""

    def __init__(self, topic: StateTopic, end: End) -> None:
        self.unpublished: list[Output] = []  # complete once `records` has ended
        self._topic = topic
        self._end = end

    async def records(self) -> AsyncIterator[Records]:
        """Later ones replace earlier ones."""
        tip = self._end.tip
        changes: Records = {}
        async for label, frame in self._frames():
            if label.snapshot is None:
                for records in map(unpack_records, frame.records):
                    for table, rows in records.items():
                        changes.setdefault(table, {}).update(rows)
                if label.tip.head.number > tip.published:
                    for outputs in frame.outputs:
                        self.unpublished += unpack_outputs(outputs)
            elif label.snapshot == tip.base:
                for packed in frame.records:
                    yield unpack_records(packed)
        yield changes  # last, as a piece may be older than a commit that lies before it

    async def _frames(self) -> AsyncIterator[tuple[Label, Frame]]:
        assert self._end.tip.base is not None
        parts: list[bytes] = []
        async for record in self._topic.read(range(self._end.tip.base, self._end.offsets.stop)):
            if label := label_of(record):
                if label.part == 0:
                    parts.clear()  # of a frame that its writer did not finish
                parts.append(record.value or b"")
                if label.part + 1 == label.parts == len(parts):
                    yield label, joined(parts)
