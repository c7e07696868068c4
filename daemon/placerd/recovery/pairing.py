"""Which input record each published answer belongs to. An answer names an id, not an offset."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from placerd.core.exchange import Input
from placerd.core.request_ids import UNKNOWN_CONTENT, digest
from placerd.core.state import State
from placerd.model.decode import decode, parse
from placerd.model.errors import Invalid
from placerd.model.events.base import Event, Request
from placerd.model.values import Json, is_name

Partition = tuple[str, int]


@dataclass(slots=True, eq=False)
class Sent:
    """An input record, with what was published about it."""

    record: Input
    raw: Json
    event: Event | None  # None if it is invalid in any state
    answer: Json | None = None
    letter: Json | None = None

    @classmethod
    def read(cls, record: Input) -> "Sent":
        sent = cls(record, {}, None)
        with suppress(Invalid):
            sent.raw = parse(record.value)
            sent.event = decode(sent.raw, record.value or b"", record.topic)
        return sent

    @property
    def id(self) -> str | None:
        request_id: str = self.raw.get("id", "")
        return request_id if is_name(request_id) else None

    @property
    def partition(self) -> Partition:
        return self.record.topic or "", self.record.partition

    @property
    def was_handled(self) -> bool:
        return bool(self.answer or self.letter)


def source_of(letter: Json) -> tuple[str, int, int]:
    source = letter["source"]
    return source["topic"].rpartition(".")[2], source["partition"], source["offset"]


def pair(state: State, inputs: Iterable[Sent], outputs: list[Json]) -> dict[int, Sent]:
    """Fill in each input's `answer` and `letter`, and return the inputs by the seq of those."""
    pairing = _Pairing(state, inputs)
    for output in outputs:
        if output["type"] == "dead_letter":
            pairing.take_letter(output)
    for output in outputs:
        if output["type"] != "dead_letter" and output.get("request") is not None:
            pairing.take_answer(output)
    return pairing.by_seq


class _Pairing:
    def __init__(self, state: State, inputs: Iterable[Sent]) -> None:
        self.by_seq: dict[int, Sent] = {}
        self._state = state
        self._by_source: dict[tuple[str, int, int], Sent] = {}
        self._unanswered: dict[str | None, list[Sent]] = defaultdict(list)
        self._reached: dict[Partition, int] = {}
        self._contents: dict[str, int] = {}
        self._waiting = {wait.request.id for wait in state.waits.values()}
        for sent in inputs:
            self._by_source[(*sent.partition, sent.record.offset)] = sent
            self._unanswered[sent.id].append(sent)
            self._reached.setdefault(sent.partition, sent.record.offset)

    def take_letter(self, letter: Json) -> None:
        sent = self._by_source.get(source_of(letter))
        # In a topic that was made again, the offset belongs to another record.
        if sent and (sent.id, len(sent.record.value or b"")) == (letter["request"], letter["size"]):
            sent.letter, self.by_seq[letter["seq"]] = letter, sent

    def take_answer(self, answer: Json) -> None:
        request_id = answer["request"]
        if answer.get("cause") == "wait" and request_id in self._waiting:
            return
        if answer["outcome"] == "waiting":
            self._waiting.add(request_id)
        candidates = self._unanswered.get(request_id, [])
        sent = min((c for c in candidates if self._fits(c, answer)), key=self._lead, default=None)
        if sent is None:
            return
        candidates.remove(sent)
        sent.answer, self.by_seq[answer["seq"]] = answer, sent
        self._reached[sent.partition] = max(self._reached[sent.partition], sent.record.offset + 1)
        if isinstance(sent.event, Request) and is_remembered(answer):
            self._contents[request_id] = digest(sent.event.body)

    def _lead(self, sent: Sent) -> tuple[int, int]:
        """Of several copies, the one that its partition would have reached first."""
        return sent.record.offset - self._reached[sent.partition], sent.record.time_ms

    def _fits(self, sent: Sent, answer: Json) -> bool:
        event = sent.event
        if sent.letter:
            return bool(sent.letter["seq"] + 1 == answer["seq"])
        if not isinstance(event, Request):
            return event is None and answer["outcome"] == "invalid" and _is_about(sent, answer)
        if event.dry_run != _is_dry_run(answer) or not _is_about(sent, answer):
            return False
        seen = self._state.ids.get(event.id)
        content = self._contents.get(event.id, seen.digest if seen else None)
        if answer["outcome"] == "invalid":
            return content != digest(event.body)
        return "duplicate" not in answer or content in (None, UNKNOWN_CONTENT, digest(event.body))


def _is_about(sent: Sent, answer: Json) -> bool:
    if sent.raw.get("type") not in ("workload.place", "workload.release"):
        return bool(answer["type"] == "ack")
    name = sent.raw.get("workload")
    if answer["type"] == "ack" or answer["workload"] != (name if is_name(name) else None):
        return False
    is_release = sent.raw["type"] == "workload.release"
    return answer["outcome"] in ("rejected", "invalid") or is_release == (
        answer["outcome"] == "released"
    )


def _is_dry_run(answer: Json) -> bool:
    return answer["type"] == "preview" or "dry_run" in answer


def is_remembered(answer: Json) -> bool:
    """Whether the cell keeps this answer's request id."""
    return answer["outcome"] != "invalid" and not _is_dry_run(answer)
