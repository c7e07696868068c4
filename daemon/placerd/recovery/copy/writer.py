"""Adding to the copy. Each call returns only once what it wrote counts."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from typing import NamedTuple

from placerd.recovery.copy.format import Frame, Label, Tip, cut_up, key_of
from placerd.recovery.copy.reader import End, find_end
from placerd.store import Head
from placerd.store.encoding import StoredPositions
from placerd_consumers import KafkaUnavailable
from placerd_consumers.state_topic import StateTopic

TRIES = 5


class Overtaken(Exception):
    """The copy no longer ends where this writer left it, so it may write no more."""


class Commit(NamedTuple):
    """One commit, or several as one, with the cell as it is afterwards."""

    head: Head
    seq: int
    positions: StoredPositions
    frame: Frame


class _Write(NamedTuple):
    frame: Frame
    tip: Tip
    snapshot: int | None = None


class CopyWriter:
    """After KafkaUnavailable, the same call or any other may be made."""

    def __init__(self, topic: StateTopic, end: End, daemon: str) -> None:
        self.topic = topic
        self.tip = end.tip
        self.next_offset = end.offsets.stop
        self._last = end.label
        self._name = f"{daemon} {secrets.token_hex(4)}"  # an earlier term is another writer
        self._is_unsure = False
        self._turn = asyncio.Lock()

    async def add(self, commits: Sequence[Commit], published: int) -> None:
        """The commits must follow each other, and the first must follow or be in the copy."""

        def those_not_in_it() -> _Write | None:
            due = [each for each in commits if each.head.number > self.tip.head.number]
            if not due:
                return None
            records = [packed for each in due for packed in each.frame.records]
            outputs = [packed for each in due for packed in each.frame.outputs]
            head, seq, positions, _ = due[-1]
            size = self.tip.commit_bytes + sum(map(len, records + outputs))
            tip = self.tip._replace(
                head=head, seq=seq, positions=positions, published=published, commit_bytes=size
            )
            return _Write(Frame(records, outputs), tip)

        await self._persist(those_not_in_it)

    async def start_over(self, commit: Commit, published: int) -> None:
        """Give up what the copy holds. A snapshot that began before this makes it whole again."""
        tip = Tip(commit.head, commit.seq, commit.positions, published)
        await self._persist(lambda: _Write(commit.frame, tip))

    async def add_piece(self, snapshot: int, records: bytes) -> None:
        await self._persist(lambda: _Write(Frame([records]), self.tip, snapshot))

    async def end_snapshot(self, snapshot: int, size: int, published: int) -> None:
        def ending() -> _Write:
            tip = self.tip._replace(
                base=snapshot, snapshot_bytes=size, commit_bytes=0, published=published
            )
            return _Write(Frame(), tip, snapshot)

        await self._persist(ending)

    async def _persist(self, still_due: Callable[[], _Write | None]) -> None:
        async with self._turn:
            for _ in range(TRIES):
                if self._is_unsure:
                    await self._look_again()
                if (write := still_due()) is None or await self._try(write):
                    return
        raise KafkaUnavailable(f"another program keeps writing to {self.topic.name}")

    async def _try(self, write: _Write) -> bool:
        """One record at a time, so that none counts unless all of its frame before it do."""
        parts = cut_up(write.frame)
        for number, part in enumerate(parts):
            tip = write.tip if number + 1 == len(parts) else self.tip
            label = Label(self.next_offset, self._name, number, len(parts), write.snapshot, tip)
            self._is_unsure = True
            if await self.topic.append(key_of(label), part) != label.offset:
                return False
            self._stand_at(label, label.offset + 1)
        return True

    async def _look_again(self) -> None:
        """A record that did not count, or a repeat of one of ours, does no harm."""
        offsets, label = await find_end(self.topic)
        last_offset = self._last.offset if self._last else -1
        if label and label.writer == self._name and label.offset >= last_offset:
            self._stand_at(label, offsets.stop)
        elif _place(label) == _place(self._last):
            self._stand_at(self._last, offsets.stop)
        elif label and label.offset > last_offset:
            raise Overtaken(f"{writer_of(label)} has written to {self.topic.name}")
        else:
            raise Overtaken(f"{self.topic.name} has lost records")

    def _stand_at(self, label: Label | None, next_offset: int) -> None:
        self._last = label
        self.tip = label.tip if label else Tip()
        self.next_offset = next_offset
        self._is_unsure = False


def _place(label: Label | None) -> tuple[int, str] | None:
    return (label.offset, label.writer) if label else None


def writer_of(label: Label) -> str:
    return label.writer.rpartition(" ")[0]
