"""Outputs as endless streams, with repeats dropped."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial

from pydantic import ValidationError

from placerd.client.background import Background, through_outages
from placerd.client.results import Change, Decision, Risk, T, typed, typed_ruling
from placerd.model.outputs.changes import Joiner
from placerd.model.values import Json
from placerd_consumers import KafkaUnavailable
from placerd_consumers.latest import Latest
from placerd_consumers.tail import Received, Tail, output_in

REMEMBERED_KEYS = 250_000  # a repeat trails its original by no more than the daemon's outbox

log = logging.getLogger("placerd.client")
_Batch = tuple[list[Received], bool]
"""Records, and whether the topic's backlog has been read."""


async def decisions(
    tail: Tail, tasks: Background, after: int, with_changes: bool
) -> AsyncGenerator[Decision | Change, None]:
    last_seqs: OrderedDict[bytes | None, int] = OrderedDict()
    types, parts = ("decision", "change")[: 1 + with_changes], Joiner()
    async with aclosing(_batches(tail, tasks)) as batches:
        async for records, _ in batches:
            for record in records:
                output = output_in(record.value)
                if output.get("type") not in types or output["seq"] <= last_seqs.get(record.key, 0):
                    continue
                whole = parts.take(output)
                decision = whole and _read(typed_ruling, whole, record)
                if not decision:
                    continue
                last_seqs[record.key] = decision.seq
                last_seqs.move_to_end(record.key)
                if len(last_seqs) > REMEMBERED_KEYS:
                    last_seqs.popitem(last=False)
                is_news = decision.outcome != "invalid" and not decision.duplicate
                if decision.seq > after and is_news:
                    yield decision


async def risks(tail: Tail, tasks: Background) -> AsyncGenerator[Risk, None]:
    latest = Latest()
    backlog: dict[bytes | None, Risk] | None = {}
    async with aclosing(_batches(tail, tasks)) as batches:
        async for records, caught_up in batches:
            for record in records:
                if record.value is None:
                    if latest.admits(record) and backlog:
                        backlog.pop(record.key, None)
                elif (risk := _risk_in(record)) and latest.admits(record, risk.seq):
                    if backlog is None:
                        yield risk
                    else:
                        backlog[record.key] = risk
            if caught_up:
                latest.forget_ended()
                for risk in (backlog or {}).values():
                    if risk.state == "firing":
                        yield risk
                backlog = None


def _risk_in(record: Received) -> Risk | None:
    output = output_in(record.value)
    return _read(partial(typed, Risk), output, record) if output.get("type") == "risk" else None


def _read(read: Callable[[Json, bytes | None], T], output: Json, record: Received) -> T | None:
    try:
        return read(output, record.traceparent)
    except ValidationError:
        log.warning(
            "skipped a record that is not a %s, with the seq %d", output["type"], output["seq"]
        )
        return None


async def _batches(tail: Tail, tasks: Background) -> AsyncGenerator[_Batch, None]:
    """The client's own task reads, so a stream that is dropped cannot leave a connection open."""
    feed = _Feed(tail)
    worker = tasks.start(lambda: through_outages(lambda: tail.follow(feed.take), feed.note))
    try:
        while True:
            getting = asyncio.ensure_future(feed.queue.get())
            try:
                yield await worker.result_of(getting)
            finally:
                getting.cancel()
    finally:
        if not worker.task.cancelling():
            worker.task.cancel()


class _Feed:
    def __init__(self, tail: Tail) -> None:
        self.queue: asyncio.Queue[_Batch] = asyncio.Queue(1)
        self._tail = tail
        self._is_cut_off = False

    def note(self, outage: KafkaUnavailable) -> None:
        if not self._is_cut_off:
            log.warning("the stream waits for Kafka: %s", outage)
        self._is_cut_off = True

    async def take(self, records: list[Received]) -> None:
        self._is_cut_off = False
        await self.queue.put((records, self._tail.caught_up))
