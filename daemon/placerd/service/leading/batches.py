"""The leader's loop: take what is ready, run the step, commit, hand the outputs to the outbox."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any, NoReturn

import structlog
from redis.exceptions import OutOfMemoryError, ResponseError

from placerd.core import Cell
from placerd.core.exchange import Batch, Input
from placerd.service.context import Context
from placerd.service.leading.listening import ListeningClock
from placerd.service.leading.outbox import Outbox
from placerd.service.leading.planning import Planner
from placerd.service.pauses import Sparing
from placerd.service.telemetry.logs import Throttle
from placerd.service.worker import HOLD_LOOP_S
from placerd.store import Entry
from placerd.store.encoding import StoredPositions
from placerd_consumers import Inputs

FOLLOW_UP_SLICE_S = 0.01
CHECKPOINT_SLICE = 250
TURNS_BETWEEN_BATCHES = 8
FLOOD_RECORDS = 500
SPARED_RECORDS = 16
GIVE_WAY_S = 0.015

log = structlog.get_logger()


class Batches:
    """The only code that changes a leader's cell. A step must not touch the event loop."""

    def __init__(
        self,
        context: Context,
        cell: Cell,
        inputs: Inputs[Input],
        outbox: Outbox,
        wake: asyncio.Event,
    ) -> None:
        self.listening = ListeningClock()
        self.committed_positions = inputs.positions()
        self.survey_results: deque[dict[str, Any]] = deque()
        self._planner = Planner(context, cell)
        self._sparing = Sparing()
        self._context = context
        self._cell = cell
        self._inputs = inputs
        self._outbox = outbox
        self._wake = wake
        self._catch_up_ends = perf_counter() + context.settings.catch_up_s
        self._next_checkpoint = perf_counter() + context.settings.checkpoint_s
        self._last_step_s = 0.0
        self._dead_letter_logs = Throttle(every_s=10)

    async def run(self, stop: asyncio.Event) -> None:
        """Decide until `stop` is set, then save the readings that are only in memory."""
        await self._batch(self._take_over)
        while not stop.is_set():
            self._context.status.progress()
            await self._give_way()
            self._wake.clear()
            if not self._outbox.full and await self._batch(self._step_sparingly):
                # Sending a batch or a fetch takes several turns of the event loop. With one
                # turn for each batch, the sockets would stand idle whenever there is a backlog.
                for _ in range(TURNS_BETWEEN_BATCHES):
                    await asyncio.sleep(0)
            else:
                await self._wake.wait()
        while await self._batch(self._checkpoint):
            pass

    async def _give_way(self) -> None:
        """Let the last batch's answers out first, as a step would hold up each of their hops.

        A slow Kafka is waited for only briefly, and in a flood not at all.
        """
        if self._waiting_requests < FLOOD_RECORDS:
            with self._decoding_ahead():
                await self._outbox.until_sent(min(GIVE_WAY_S, 2 * self._last_step_s))

    @property
    def _waiting_requests(self) -> int:
        return self._inputs.consumers["requests"].buffered

    async def plan_for_ever(self) -> NoReturn:
        await self._planner.plan_for_ever(self._resume_control)

    def _resume_control(self) -> None:
        self._inputs.consumers["control"].is_held = False
        self._wake.set()

    async def _batch(self, step: Callable[[], bool]) -> bool:
        """Run a step and commit it or undo it. True if the step left work for the next."""
        copy = self._context.copy
        async with copy.lock:
            began_ns = time.time_ns()
            checkpoint_was_due = self._next_checkpoint
            try:
                more, batch = await copy.worker.run(lambda: (step(), self._cell.batch()))
                self._inputs.refill()
                self._planner.after_step()
                changed = bool(batch.outputs) or any(batch.records.values())
                # Heartbeats that change nothing stored can be read again after a crash.
                if changed or (self._next_checkpoint != checkpoint_was_due and self._has_read_on()):
                    with self._decoding_ahead():
                        await self._commit(batch, began_ns)
            except BaseException:
                await copy.worker.run(self._cell.rollback)
                raise
            self._cell.commit()
        return more

    @contextmanager
    def _decoding_ahead(self) -> Iterator[None]:
        """Under a backlog, put a wait for Redis or Kafka to use."""
        inputs = self._inputs
        decoding = asyncio.create_task(inputs.decode_ahead()) if inputs.has_records else None
        try:
            yield
        finally:
            if decoding:
                decoding.cancel()

    def _has_read_on(self) -> bool:
        return self._inputs.positions() != self.committed_positions

    def _take_over(self) -> bool:
        self._cell.lead(_now_ms())
        return True

    def _step_sparingly(self) -> bool:
        if self._waiting_requests < SPARED_RECORDS:
            return self._step()
        loop_resumes = perf_counter() + HOLD_LOOP_S
        with self._sparing.step(lambda: self._cell.is_usual and perf_counter() < loop_resumes):
            return self._step()

    def _step(self) -> bool:
        started = perf_counter()
        self._cell.advance(_now_ms())
        heartbeats = self._inputs.consumers["heartbeats"]
        # Before any input, so that a node's delay starts only once its being offline is committed.
        if elapsed_ms := self.listening.advance(heartbeats.positions):
            behind_ms = self.listening.behind_ms(elapsed_ms, time.monotonic_ns() // 1_000_000)
            self._cell.listened(elapsed_ms, behind_ms)
        catching_up = not self.listening.caught_up and started < self._catch_up_ends
        handled = self._handle_inputs(catching_up)
        if catching_up:
            more = heartbeats.has_records
        else:
            more = self._follow_up() or self._inputs.has_records
        more |= self.listening.is_due(heartbeats.positions)
        if started >= self._next_checkpoint:
            more |= self._checkpoint(CHECKPOINT_SLICE + 2 * handled)  # to outrun the heartbeats
        if handled or more:
            self._last_step_s = perf_counter() - started
            self._context.metrics.engine_time.observe(self._last_step_s)
        if handled:
            self._context.metrics.batch_size.observe(handled)
        return more

    def _handle_inputs(self, heartbeats_only: bool) -> int:
        settings, handle = self._context.settings, self._planner.handle
        if heartbeats_only:
            until = perf_counter() + settings.batch_s
            return self._inputs.consumers["heartbeats"].drain(handle, settings.batch_records, until)
        return self._inputs.drain(handle, settings.batch_records, settings.batch_s)

    def _follow_up(self) -> bool:
        unsettled = self._cell.settle(_time_slice())
        while self.survey_results:
            self._cell.accept_survey(self.survey_results.popleft())
        return self._cell.assess(_time_slice()) or unsettled

    def _checkpoint(self, most: int = 10 * CHECKPOINT_SLICE) -> bool:
        more = self._cell.checkpoint(most)
        if not more:
            self._next_checkpoint = perf_counter() + self._context.settings.checkpoint_s
        return more

    async def _commit(self, batch: Batch, began_ns: int) -> None:
        context, started, decided_ns = self._context, perf_counter(), time.time_ns()
        positions = self._inputs.positions()
        try:
            entry = await self._commit_making_room(batch, positions)
        except ResponseError:
            context.refused_head = context.copy.head
            raise
        context.copy.moved(self._cell, entry.head, self._cell.state.log.changes)
        self.committed_positions = positions
        if context.spans:
            context.spans.committed(entry.head.number, batch.outputs, began_ns, decided_ns)
        self._outbox.add(entry, batch.outputs, self._cell.seq, positions)
        context.metrics.commit_time.observe(perf_counter() - started)
        dead_letters = context.metrics.count_committed(batch.outputs)
        if dead_letters and self._dead_letter_logs.allows():
            log.warning("unusable input was sent to the dead-letters topic", records=dead_letters)
        if context.settings.log_level == "debug":  # even a dropped line costs microseconds
            log.debug("committed", revision=entry.head.number, outputs=len(batch.outputs))

    async def _commit_making_room(self, batch: Batch, positions: StoredPositions) -> Entry:
        store, head = self._context.store, self._context.copy.head
        try:
            return await store.commit(head, batch, positions)
        except OutOfMemoryError:  # Redis refuses the script as a whole, so trying again is safe
            await self._outbox.flush()
            await store.journal.trim()
            return await store.commit(head, batch, positions)


def _now_ms() -> int:
    return time.time_ns() // 1_000_000


def _time_slice() -> Callable[[], bool]:
    until = perf_counter() + FOLLOW_UP_SLICE_S
    return lambda: perf_counter() >= until
