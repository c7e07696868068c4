"""Hands each answer on the decisions topic to the call that awaits it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from placerd.client.background import Background, Worker, through_outages
from placerd.client.results import Ack, Change, Decision, typed_answer
from placerd.model.outputs.changes import Joiner
from placerd.model.values import Json
from placerd_consumers import Connection, KafkaUnavailable
from placerd_consumers.tail import Received, Tail, output_in

IDLE_S = 5
"""How long to go on reading other senders' decisions, in case another call comes."""


@dataclass(slots=True)
class Expectation:
    dry_run: bool
    outlasts_wait: bool
    is_waiting: bool = False
    answer: asyncio.Future[tuple[Json, bytes | None]] = field(default_factory=asyncio.Future)

    parts: Joiner = field(default_factory=Joiner)

    def offer(self, record: Json, traceparent: bytes | None) -> None:
        if not (output := self.parts.take(record)):
            return
        # A dry run and the real one may share an id.
        if self.answer.done() or self.dry_run != (
            output.get("type") == "preview" or "dry_run" in output
        ):
            return
        if self.outlasts_wait and output.get("outcome") == "waiting":
            self.is_waiting = True
        elif self.is_waiting or output.get("cause") != "wait":
            self.answer.set_result((output, traceparent))


class _Idle(Exception):
    pass


class Answers:
    def __init__(self, connection: Connection, cell: str, tasks: Background) -> None:
        self.outage: KafkaUnavailable | None = None
        self._connection = connection
        self._cell = cell
        self._tasks = tasks
        self._expected: dict[str, Expectation] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._last_needed = 0.0
        self._worker: Worker | None = None
        self._found_place: asyncio.Future[None]

    @asynccontextmanager
    async def expecting(self, request_id: str, expectation: Expectation) -> AsyncIterator[Worker]:
        """Inside, the answer cannot be missed. Calls with one id take turns."""
        async with self._turns.setdefault(request_id, asyncio.Lock()):
            self._expected[request_id] = expectation
            try:
                if self._worker is None or self._worker.task.done():
                    self._found_place = asyncio.Future()
                    self._worker = self._tasks.start(self._listen)
                worker = self._worker
                await worker.result_of(self._found_place)
                yield worker
            finally:
                del self._expected[request_id]
                self._last_needed = time.monotonic()

    async def _listen(self) -> None:
        tail = Tail(self._connection, self._cell, "decisions", after=None)
        with suppress(_Idle):
            await through_outages(lambda: tail.follow(self._take), self._note)

    def _note(self, outage: KafkaUnavailable) -> None:
        self.outage = outage
        self._stop_if_idle()

    async def _take(self, records: list[Received]) -> None:
        self.outage = None
        if not self._found_place.done():
            self._found_place.set_result(None)
        self._stop_if_idle()
        if not self._expected:
            return
        for record in records:
            output = output_in(record.value)
            if expectation := self._expected.get(output.get("request") or ""):
                expectation.offer(output, record.traceparent)

    def _stop_if_idle(self) -> None:
        if not self._expected and time.monotonic() - self._last_needed > IDLE_S:
            self._worker = None
            raise _Idle


async def answer_to(expectation: Expectation, listener: Worker) -> Decision | Change | Ack:
    return typed_answer(*await listener.result_of(expectation.answer))
