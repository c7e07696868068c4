"""Outputs as endless streams, with repeats dropped."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import AsyncGenerator
from contextlib import aclosing

from placerd.client.background import Background, through_outages
from placerd.client.results import Decision, Risk, typed
from placerd.model.values import Json
from placerd_consumers import KafkaUnavailable, Record
from placerd_consumers.tail import Tail, output_in

REMEMBERED_KEYS = 250_000  # a repeat trails its original by no more than the daemon's outbox

log = logging.getLogger("placerd.client")
_Batch = tuple[list[tuple[Json, bytes | None]], bool]
"""New outputs with their traceparents, and whether the topic's backlog has been read."""


async def decisions(tail: Tail, tasks: Background, after: int) -> AsyncGenerator[Decision, None]:
    async with aclosing(_batches(tail, tasks)) as batches:
        async for outputs, _ in batches:
            for output, traceparent in outputs:
                is_news = output.get("outcome") != "invalid" and not output.get("duplicate")
                if output["seq"] > after and output.get("type") == "decision" and is_news:
                    yield typed(Decision, output, traceparent)


async def risks(tail: Tail, tasks: Background) -> AsyncGenerator[Risk, None]:
    backlog: dict[str, Json] | None = {}
    async with aclosing(_batches(tail, tasks)) as batches:
        async for outputs, caught_up in batches:
            news = [output for output, _ in outputs]
            if backlog is not None:
                backlog |= {output["key"]: output for output in news}
                if not caught_up:
                    continue
                news, backlog = (
                    [each for each in backlog.values() if each["state"] == "firing"],
                    None,
                )
            for output in news:
                yield typed(Risk, output)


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
        self._last_seqs: OrderedDict[bytes | None, int] = OrderedDict()
        self._is_cut_off = False

    def note(self, outage: KafkaUnavailable) -> None:
        if not self._is_cut_off:
            log.warning("the stream waits for Kafka: %s", outage)
        self._is_cut_off = True

    async def take(self, records: list[Record]) -> None:
        self._is_cut_off = False
        news = []
        for record in records:
            output = output_in(record.value)
            if output and output["seq"] > self._last_seqs.get(record.key, 0):
                self._remember(record.key, output["seq"])
                news.append((output, record.traceparent))
        await self.queue.put((news, self._tail.caught_up))

    def _remember(self, key: bytes | None, seq: int) -> None:
        self._last_seqs[key] = seq
        self._last_seqs.move_to_end(key)
        if len(self._last_seqs) > REMEMBERED_KEYS:
            self._last_seqs.popitem(last=False)
