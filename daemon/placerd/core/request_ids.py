"""The most recent request ids, each with its content's digest and its latest outcome."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from itertools import count
from typing import NamedTuple

from placerd.model.errors import Invalid
from placerd.model.events.base import Request
from placerd.model.words import Outcome
from placerd.state.undo import Kind, UndoLog

OUTCOMES = tuple(Outcome)  # up to eight, as they are packed into three bits
_ENCODED = [outcome.encode() for outcome in OUTCOMES]
_RECORD = b"%d %x %b"
_DIGEST = (1 << 64) - 1
_HASHER = blake2b(digest_size=8)
_REQUEST_ID = Kind.REQUEST_ID  # looking up a member is slow
UNKNOWN_CONTENT = 0  # the digest of a request that a recovery knew only by its answer


def digest(body: bytes) -> int:
    hasher = _HASHER.copy()  # quicker than making one
    hasher.update(body)
    return int.from_bytes(hasher.digest())


class Seen(NamedTuple):
    seq: int  # of the first answer; the oldest id is forgotten first
    digest: int
    outcome: Outcome


def _pack(seq: int, digest: int, outcome: Outcome) -> int:
    """One integer takes a quarter of a tuple's memory, and there are a million."""
    return (seq << 64 | digest) << 3 | OUTCOMES.index(outcome)


class RequestIds:
    def __init__(self, log: UndoLog, most: int) -> None:
        self._log, self._most = log, most
        self._packed: dict[str, int] = {}
        self._oldest_first: deque[str] = deque()
        self._is_sorted = False
        self.known = self._packed.keys()

    def get(self, request_id: str) -> Seen | None:
        packed = self._packed.get(request_id)
        if packed is None:
            return None
        return Seen(packed >> 67, packed >> 3 & _DIGEST, OUTCOMES[packed & 7])

    def seen_before(self, request_id: str, content: int) -> Seen | None:
        seen = self.get(request_id)
        if seen and seen.digest not in (content, UNKNOWN_CONTENT):
            raise Invalid("was used before, for a request with other content", "id")
        return seen

    def remember(self, request_id: str, seq: int, digest: int, outcome: Outcome) -> None:
        self._log.change(_REQUEST_ID, request_id, None, _pack(seq, digest, outcome), self._set)
        if len(self._packed) > self._most:
            self._forget_oldest(1)

    def remember_all(
        self, requests: Sequence[Request], first_seq: int, outcomes: Iterable[Outcome]
    ) -> dict[str, bytes | None]:
        """New ids that were answered in a row. Gives their records, and None for each that goes."""
        packed, codes = self._packed, map(OUTCOMES.index, outcomes)
        records: dict[str, bytes | None] = {}
        ids = [request.id for request in requests]
        self._log.note_all(_REQUEST_ID, ids, None, self._set)
        self._oldest_first += ids
        for seq, request, code in zip(count(first_seq), requests, codes):
            content = digest(request.body)
            packed[request.id] = (seq << 64 | content) << 3 | code
            records[request.id] = _RECORD % (seq, content, _ENCODED[code])
        records.update(dict.fromkeys(self._forget_oldest(len(ids))))
        return records

    def _forget_oldest(self, newcomers: int) -> list[str]:
        """Two for each works off the excess after the limit was lowered, without a pause."""
        packed, changes, setter = self._packed, self._log.changes, self._set
        excess = min(2 * newcomers, len(packed) - self._most)
        gone = [self._oldest_first.popleft() for _ in range(excess)]
        for request_id in gone:
            changes.append((_REQUEST_ID, request_id, packed.pop(request_id), setter))
        return gone

    def conclude(self, request_id: str, outcome: Outcome) -> None:
        """Give a waiting request its final outcome."""
        if seen := self.get(request_id):
            packed = _pack(seen.seq, seen.digest, outcome)
            self._log.change(
                Kind.REQUEST_ID, request_id, self._packed[request_id], packed, self._set
            )

    def _set(self, request_id: str, packed: int | None) -> None:
        order, old = self._oldest_first, self._packed.get(request_id)
        if old is not None and packed is not None and old >> 3 == packed >> 3:
            self._packed[request_id] = packed
            return
        if old is not None:
            del self._packed[request_id]
            if order[-1] == request_id:
                order.pop()
            else:
                order.remove(request_id)  # it is at or near the front
        if packed is not None:
            is_oldest = order and packed < self._packed[order[0]]
            (order.appendleft if is_oldest else order.append)(request_id)
            self._packed[request_id] = packed

    def encode(self, request_id: str) -> bytes | None:
        if (packed := self._packed.get(request_id)) is None:
            return None
        return _RECORD % (packed >> 67, packed >> 3 & _DIGEST, _ENCODED[packed & 7])

    def load(self, records: Mapping[str, bytes | None]) -> None:
        """Take stored records: in any order before `sort`, and from the journal after it."""
        decoded = [(_decode(record), key) for key, record in records.items()]
        if self._is_sorted:
            for packed, request_id in sorted(decoded, key=lambda pair: pair[0] or 0):
                self._set(request_id, packed)
            return
        for packed, request_id in decoded:
            if packed is None:
                self._packed.pop(request_id, None)
            else:
                self._packed[request_id] = packed

    def sort(self) -> None:
        self._is_sorted = True
        self._oldest_first = deque(sorted(self._packed, key=self._packed.__getitem__))


def _decode(record: bytes | None) -> int | None:
    if record is None:
        return None
    seq, content, outcome = record.decode().split()
    return _pack(int(seq), int(content, 16), Outcome(outcome))
