"""One term as leader, from the checks that precede it until the first error or a clean stop."""

import asyncio
import time
from typing import NoReturn

import orjson
import structlog

from placerd.core import Cell
from placerd.core.exchange import Input, read_ahead
from placerd.service.context import Context
from placerd.service.leading.batches import Batches
from placerd.service.leading.errors import TermOver
from placerd.service.leading.opening import Opening
from placerd.service.leading.outbox import Outbox
from placerd.service.leading.topic_checks import TopicChecks
from placerd.service.leading.upkeep import Upkeep
from placerd.service.snapshots import Snapshot, SnapshotFailed
from placerd.service.tasks import until_first_ends
from placerd.service.telemetry.status import HALTS
from placerd.store import Summary, memory_limit
from placerd_consumers import Inputs, KafkaUnavailable, Partitions, Position
from placerd_consumers.group import report_positions
from placerd_consumers.state_topic import StateTopic

TICK_S = 0.2
LISTEN_EVERY_S = 1
SAVE_CURSOR_EVERY_S = 0.25
REPORT_POSITIONS_EVERY_S = 2
SURVEY_EVERY_S = 20
RENEWALS_PER_LEASE = 5

log = structlog.get_logger()


class Term:
    """Any error ends it. The next starts from the servers alone, as one after a crash would."""

    def __init__(self, context: Context, partitions: Partitions, stop: asyncio.Event) -> None:
        self._context = context
        self._settings = context.settings
        self._partitions = partitions
        self._stop = stop
        self._wake = asyncio.Event()
        self._topic_checks = TopicChecks(self._settings)

    async def run(self) -> None:
        await until_first_ends(self._lead(), self._keep_lease(), self._topic_checks.run())

    async def _lead(self) -> None:
        settings = self._settings
        async with StateTopic.open(settings.connection, settings.cell) as topic:
            server = await self._context.witness.server()
            opened = await Opening(self._context, topic).run(self._partitions)
            cell, summary, unpublished, writer = opened
            await self._context.witness.vouch(server, summary.head)
            self._topic_checks.report_to(cell)
            redis_bytes = await memory_limit(self._context.redis)
            outbox = Outbox(self._context, writer, summary.published, redis_bytes, self._wake.set)
            try:
                outbox.inherit(unpublished)
                unpublished.clear()  # or they would be held for the whole term
                async with Inputs.open(
                    settings.connection, settings.cell, self._partitions, read_ahead
                ) as inputs:
                    await self._seek(inputs, summary)
                    self._announce()
                    await self._work(cell, inputs, outbox, Upkeep(self._context, writer, outbox))
            finally:
                outbox.close()
                self._context.metrics.lag.clear()
                self._context.metrics.copy_bytes.set(0)

    async def _seek(self, inputs: Inputs[Input], summary: Summary) -> None:
        stored = {
            topic: {number: Position(*position) for number, position in positions.items()}
            for topic, positions in summary.positions.items()
        }
        for loss in await inputs.seek(stored, self._settings.skip_lost_input):
            log.warning("skipping lost input", loss=loss)

    def _announce(self) -> None:
        self._context.status.clear(*HALTS)
        self._context.status.become("leader")
        self._context.metrics.terms.inc()

    async def _work(
        self, cell: Cell, inputs: Inputs[Input], outbox: Outbox, upkeep: Upkeep
    ) -> None:
        batches = Batches(self._context, cell, inputs, outbox, self._wake)
        await until_first_ends(
            self._decide(batches, outbox),
            *(each.fetch_for_ever(self._wake.set) for each in inputs.consumers.values()),
            batches.plan_for_ever(),
            outbox.copy_for_ever(),
            outbox.publish_for_ever(),
            upkeep.watch_redis(),
            upkeep.keep_copy(),
            self._save_cursor(outbox),
            self._tick(),
            self._listen(inputs, batches),
            self._survey(cell, batches),
            self._report_positions(batches),
        )

    async def _decide(self, batches: Batches, outbox: Outbox) -> None:
        await batches.run(self._stop)
        await outbox.flush()  # the next leader publishes the rest

    async def _keep_lease(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._settings.lease_s / RENEWALS_PER_LEASE)
            if not self._context.status.alive:
                raise TermOver("a step is stuck")
            if not await self._context.lease.renew():
                raise TermOver("the lease has lapsed")

    async def _save_cursor(self, outbox: Outbox) -> NoReturn:
        while True:
            await asyncio.sleep(SAVE_CURSOR_EVERY_S)
            await outbox.save_cursor()
            self._context.status.clear("internal")
            self._context.redis_answered()

    async def _tick(self) -> NoReturn:
        while True:
            await asyncio.sleep(TICK_S)
            self._wake.set()
            if self._context.partitions not in (None, self._partitions):
                raise TermOver("a topic has new partitions")

    async def _listen(self, inputs: Inputs[Input], batches: Batches) -> NoReturn:
        """Also what notices a Kafka outage, which to a consumer looks like an idle topic."""
        while True:
            asked_at_ms = time.monotonic_ns() // 1_000_000
            handled = inputs.positions()
            ends = await inputs.end_offsets()
            for topic, positions in handled.items():
                if any(ends[topic][each] < positions[each].offset for each in positions):
                    raise TermOver(f"the {topic} topic has become shorter")
            batches.listening.mark(ends["heartbeats"], asked_at_ms)
            self._wake.set()
            for topic, positions in inputs.positions().items():
                lag = sum(max(0, ends[topic][each] - positions[each].offset) for each in positions)
                self._context.metrics.lag.labels(topic).set(lag)
            await asyncio.sleep(LISTEN_EVERY_S)

    async def _survey(self, cell: Cell, batches: Batches) -> NoReturn:
        """Simulate the loss of each zone, off the loop, whenever the fleet has changed."""
        while True:
            await asyncio.sleep(1)
            started = time.monotonic()
            try:
                async with self._context.copy.lock:
                    if not cell.survey_due():
                        continue
                    cell.begin_survey()
                    snapshot = Snapshot(cell.survey) if cell.needs_survey() else None
                timeout_s = self._settings.simulation_timeout_s
                result = orjson.loads(await snapshot.result(timeout_s)) if snapshot else {}
                batches.survey_results.append(result)
            except SnapshotFailed as error:
                cell.survey_failed()
                self._context.report_failure("the survey of zone losses", error)
            await asyncio.sleep(started + SURVEY_EVERY_S - time.monotonic())

    async def _report_positions(self, batches: Batches) -> NoReturn:
        """Only lag tools need this, so a failure never ends the term."""
        settings, warned = self._settings, False
        while True:
            await asyncio.sleep(REPORT_POSITIONS_EVERY_S)
            try:
                await report_positions(
                    settings.connection,
                    settings.cell,
                    lambda: batches.committed_positions,
                    REPORT_POSITIONS_EVERY_S,
                )
            except KafkaUnavailable as error:
                if not warned:
                    log.warning("lag tools will see old offsets", cause=str(error))
                warned = True
