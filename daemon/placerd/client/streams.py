"""Outputs as endless streams, with repeats dropped."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import AsyncGenerator
from contextlib import aclosing

from pydantic import ValidationError

from placerd.client.background import Background, through_outages
from placerd.client.results import Decision, Risk, T, typed
from placerd_consumers import KafkaUnavailable
from placerd_consumers.latest import Latest
from placerd_consumers.tail import Received, Tail, output_in

REMEMBERED_KEYS = 250_000  # a repeat trails its original by no more than the daemon's outbox

log = logging.getLogger("placerd.client")
_Batch = tuple[list[Received], bool]
"""Records, and whether the topic's backlog has been read."""


async def decisions(tail: Tail, tasks: Background, after: int) -> AsyncGenerator[Decision, None]:
    last_seqs: OrderedDict[bytes | None, int] = OrderedDict()
    async with aclosing(_batches(tail, tasks)) as batches:
        async for records, _ in batches:
            for record in records:
                decision = _read(Decision, "decision", record)
                if decision is None or decision.seq <= last_seqs.get(record.key, 0):
                    continue
                last_seqs[record.key] = decision.seq
                last_seqs.move_to_end(record.key)
                if len(last_seqs) > REMEMBERED_KEYS:
                    last_seqs.popitem(last=False)
                if (
                    decision.seq > after
                    and decision.outcome != "invalid"
                    and not decision.duplicate
                ):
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
                elif (risk := _read(Risk, "risk", record)) and latest.admits(record, risk.seq):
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


def _read(kind: type[T], type_name: str, record: Received) -> T | None:
    output = output_in(record.value)
    if output.get("type") != type_name:
        return None
    try:
        return typed(kind, output, record.traceparent)
    except ValidationError:
        log.warning("skipped a record that is not a %s, with the seq %d", type_name, output["seq"])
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
