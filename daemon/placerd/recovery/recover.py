"""`placerd recover` against real servers: gather the evidence, make a plan, carry it out."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol, cast

import orjson
from redis.asyncio import Redis

from placerd.core import Cell
from placerd.core.exchange import Input, InputTopic, Limits, Output, Records
from placerd.core.records.tables import TABLES
from placerd.recovery.backups import ATTEMPTS, copy_records, unpublished
from placerd.recovery.copy.reader import has_usable_copy
from placerd.recovery.errors import RecoveryError
from placerd.recovery.losses import Loss, Losses
from placerd.recovery.published import Published, time_of
from placerd.recovery.rebuild import Rebuild, Rebuilt
from placerd.recovery.report import describe
from placerd.store import Head, JournalGap, Store, Summary
from placerd.store.replacement import Replacement
from placerd_consumers import Connection
from placerd_consumers.history import History, Span
from placerd_consumers.topics import INPUT_TOPICS, OUTPUT_TOPICS

CLOCK_SKEW_MS = 3_600_000  # outputs are read from this long before the stored state

Positions = dict[str, dict[int, tuple[int, int | None]]]


class Settings(Protocol):
    """What a recovery needs of the daemon's settings."""

    @property
    def cell(self) -> str: ...
    @property
    def connection(self) -> Connection: ...
    @property
    def limits(self) -> Limits: ...


@dataclass(frozen=True, slots=True)
class RecoveryPlan:
    lines: list[str]
    head: Head
    output_ends: list[int]
    stored: Records
    rebuilt: Rebuilt
    positions: Positions


async def make_plan(settings: Settings, redis: Redis) -> RecoveryPlan | None:
    """None if Redis is not behind, or the daemons can heal it. It changes nothing."""
    store, losses = Store(redis, settings.cell), Losses()
    summary = await store.summary()  # a newer format is refused before Kafka is asked anything
    if not summary.is_restored and await has_usable_copy(settings.connection, settings.cell):
        return None
    if summary.damage:
        raise RecoveryError(f"{summary.damage}. First `placerd restore --replace` a backup.")
    async with History.open(settings.connection, settings.cell) as history:
        # The topics come first, or a cell that is deciding would seem to be behind them.
        outputs = await history.spans(OUTPUT_TOPICS)
        stored, summary, outbox = await _read_store(store, losses)
        cell = Cell(settings.cell, settings.limits)
        cell.load(stored)
        cell.loaded()
        published = await _read_outputs(history, outputs, cell, outbox)
        if not (published.is_ahead or losses):
            return None
        positions: Positions = defaultdict(dict)
        inputs = await history.spans(INPUT_TOPICS)
        for span in inputs:
            positions[span.topic][span.partition] = await _start(history, span, summary, losses)
        requests = [each async for each in _read(history, inputs, positions, "control", "requests")]
        rebuild = Rebuild(cell, published, requests, losses, time.time_ns() // 1_000_000)
        async for record in _read(history, inputs, positions, "heartbeats"):
            rebuild.hear(record)
    rebuilt = rebuild.finish()
    for (topic, partition), position in rebuilt.positions.items():
        positions[topic][partition] = position
    lines = describe(cell, published, stored, rebuilt, losses)
    return RecoveryPlan(
        lines, summary.head, [span.end for span in outputs], stored, rebuilt, positions
    )


async def carry_out(settings: Settings, redis: Redis, plan: RecoveryPlan) -> None:
    """All at once, and only if neither Redis nor the output topics have moved since the plan."""
    await Store(redis, settings.cell).summary()
    async with Replacement(redis, settings.cell) as replacement:
        await replacement.stage(plan.stored)
        await replacement.stage(plan.rebuilt.records)
        async with History.open(settings.connection, settings.cell) as history:
            if [span.end for span in await history.spans(OUTPUT_TOPICS)] != plan.output_ends:
                raise RecoveryError(
                    "more was published after the plan was made, so nothing was changed. Check "
                    "that no daemon leads this cell from another Redis, and run this again."
                )
        await replacement.swap(plan.head, plan.positions, plan.rebuilt.outbox)


async def _read_store(store: Store, losses: Losses) -> tuple[Records, Summary, list[Output]]:
    for _ in range(ATTEMPTS):
        stored: Records = {table: {} for table in TABLES}
        summary = None
        try:
            summary = await copy_records(store, partial(_lay_over, stored))
            return stored, summary, await unpublished(store, summary)
        except JournalGap:
            if summary and (await store.summary())[:2] == summary[:2]:
                losses.add(Loss.OUTBOX, str(summary.published))
                return stored, summary, []
    raise RecoveryError("Redis changes faster than it can be read; a daemon seems to be deciding")


def _lay_over(stored: Records, records: Records) -> None:
    for table, rows in records.items():
        stored[table] |= rows


async def _read_outputs(
    history: History, spans: list[Span], cell: Cell, outbox: list[Output]
) -> Published:
    published = Published(cell.seq, outbox, spans)
    oldest = next((each.value for each in outbox if each.value), None)
    since_ms = time_of(orjson.loads(oldest)) if oldest else cell.state.now_ms
    for span in spans:
        start = await history.offset_at(span, max(0, since_ms - CLOCK_SKEW_MS))
        async for record in history.read(span, start):
            published.take(span, record.offset, record.key, record.value)
    return published


async def _start(
    history: History, span: Span, summary: Summary, losses: Losses
) -> tuple[int, int | None]:
    """The stored position, or the first record if the partition no longer leads on from it."""
    offset, time_ms = summary.positions.get(span.topic, {}).get(span.partition, (0, None))
    where = f"{span.topic} partition {span.partition}"
    if offset < span.first:
        losses.add(Loss.INPUT, f"{where} offsets {offset} to {span.first - 1}")
        return span.first, None
    is_same = offset <= span.end
    if is_same and offset > span.first and time_ms is not None:
        before = history.read(span._replace(end=offset), offset - 1)
        is_same = [each.time_ms async for each in before] == [time_ms]
    if is_same:
        return offset, time_ms
    losses.add(Loss.INPUT, f"{where} from offset {offset} until it was made again")
    return span.first, None


async def _read(
    history: History, spans: list[Span], positions: Positions, *topics: str
) -> AsyncIterator[Input]:
    for span in spans:
        if span.topic in topics:
            topic, (start, _) = cast(InputTopic, span.topic), positions[span.topic][span.partition]
            async for record in history.read(span, start):
                yield Input(record.value, topic, span.partition, *record[1:])
