"""Which input record each published answer belongs to. An answer names an id, not an offset."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from placerd.core.exchange import Input
from placerd.model.decode import decode, parse
from placerd.model.errors import Invalid
from placerd.model.events.base import Event, Request
from placerd.model.events.requests import WorkloadRequest
from placerd.model.values import Json, is_name

Partition = tuple[str, int]


@dataclass(slots=True, eq=False)
class Sent:
    """An input record, with what was published about it."""

    record: Input
    id: str | None = None
    event: Event | None = None  # None if it is invalid
    answer: Json | None = None
    is_dead: bool = False

    @classmethod
    def read(cls, record: Input) -> "Sent":
        sent = cls(record)
        with suppress(Invalid):
            raw = parse(record.value)
            sent.id = raw["id"] if is_name(raw.get("id")) else None
            sent.event = decode(raw, record.value or b"", record.topic)
        return sent

    @property
    def partition(self) -> Partition:
        return self.record.topic or "", self.record.partition


def pair(inputs: list[Sent], outputs: list[Json], waiting: set[str]) -> None:
    """Give each answer to one record at most. `waiting` has the ids that waited before these."""
    _pair_dead_letters(inputs, outputs)
    unanswered: dict[str | None, list[Sent]] = defaultdict(list)
    reached: dict[Partition, int] = {}
    for sent in inputs:
        unanswered[sent.id].append(sent)
        reached.setdefault(sent.partition, sent.record.offset)
    for answer in outputs:
        if answer.get("request") is None or answer.get("outcome", "invalid") == "invalid":
            continue
        if answer["request"] in waiting and is_verdict(answer):
            continue  # the end of a wait is a second answer to one record
        if answer["outcome"] == "waiting":
            waiting.add(answer["request"])
        if copies := [sent for sent in unanswered[answer["request"]] if _fits(sent, answer)]:
            # The copy that its partition would reach first passes the fewest other records.
            sent = min(copies, key=lambda copy: copy.record.offset - reached[copy.partition])
            sent.answer = answer
            reached[sent.partition] = max(reached[sent.partition], sent.record.offset + 1)


def _pair_dead_letters(inputs: list[Sent], outputs: list[Json]) -> None:
    by_source = {(*sent.partition, sent.record.offset): sent for sent in inputs}
    refusals = {each["seq"]: each for each in outputs if each.get("outcome") == "invalid"}
    for letter in (each for each in outputs if each["type"] == "dead_letter"):
        at = letter["source"]
        sent = by_source.get((at["topic"].rpartition(".")[2], at["partition"], at["offset"]))
        # In a topic that was made again, the offset belongs to another record.
        if sent and (sent.id, len(sent.record.value or b"")) == (letter["request"], letter["size"]):
            sent.is_dead, sent.answer = True, refusals.get(letter["seq"] + 1)


def _fits(sent: Sent, answer: Json) -> bool:
    event = sent.event
    if sent.answer or sent.is_dead or not isinstance(event, Request):
        return False
    workload = event.workload if isinstance(event, WorkloadRequest) else None
    return workload == answer.get("workload") and event.dry_run != is_remembered(answer)


def is_remembered(output: Json) -> bool:
    """Whether it is a decision or an ack of the kind whose id the cell keeps."""
    is_real = output["type"] in ("decision", "change", "ack") and "dry_run" not in output
    return is_real and output["outcome"] != "invalid"


def is_verdict(output: Json) -> bool:
    """Whether it tells of something that was decided then, and not earlier."""
    return is_remembered(output) and "duplicate" not in output
