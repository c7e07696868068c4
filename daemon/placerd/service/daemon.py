"""A daemon's life: wait for the servers, follow the journal, lead when the lease is free."""

import asyncio
from contextlib import aclosing, suppress
from typing import NoReturn

import structlog
from redis.exceptions import OutOfMemoryError, RedisError

from placerd.recovery.copy.writer import Overtaken
from placerd.service.cell_copy import Empty
from placerd.service.context import Context
from placerd.service.http.routes import listening
from placerd.service.leading.errors import MissingRights, StateLost, TermOver
from placerd.service.leading.rights import require_rights
from placerd.service.leading.term import Term
from placerd.service.pauses import collect_for_ever, short_collections
from placerd.service.rivalry import OtherWriter
from placerd.service.settings import Settings
from placerd.service.tasks import until_first_ends
from placerd.service.telemetry.status import HALTS, Halt, Outage
from placerd.store import Damaged, HeadMoved, JournalGap, NewerFormat, connect, durability_warnings
from placerd_consumers import HeartbeatsLost, InputLost, KafkaUnavailable
from placerd_consumers.topics import watch_topics

FOLLOW_EVERY_S = 0.1
WATCH_TOPICS_EVERY_S = 2
RETRY_S = 0.5
HALTED_RETRY_S = 2
STOP_TIMEOUT_S = 10
RELEASE_TIMEOUT_S = 1

_ENDS_OF_TERMS = HeadMoved, TermOver, Overtaken, JournalGap, Damaged, HeartbeatsLost

log = structlog.get_logger()


async def serve(settings: Settings, stop: asyncio.Event) -> None:
    """Run one daemon until `stop` is set. It outlasts any outage of Kafka or Redis.

    Raises SettingsError if it cannot listen on its HTTP address.
    """
    async with connect(settings.redis, settings.redis_timeout_s) as redis:
        context = Context(settings, redis)
        async with listening(context) as (address, calls):
            log.info(
                "started",
                cell=settings.cell,
                kafka=settings.kafka,
                redis=_without_credentials(settings.redis),
                http=address,
                plugins=list(context.plugins.names),
            )
            with short_collections():
                await until_first_ends(Daemon(context, stop).run(), calls.run(), collect_for_ever())
    if context.spans:
        await asyncio.to_thread(context.spans.close)
    log.info("stopped")


def _without_credentials(url: str) -> str:
    """Masked here as well, since a program that embeds the daemon has its own log set-up."""
    return url.rpartition("@")[2].partition("?")[0]


class Daemon:
    def __init__(self, context: Context, stop: asyncio.Event) -> None:
        self._context = context
        self._status = context.status
        self._stop = stop
        self._may_hold_lease = False
        self._checked_redis = False
        self._has_rights = False

    async def run(self) -> None:
        try:
            await until_first_ends(self._supervise(), self._watch_kafka(), self._wait_for_stop())
        finally:
            await self._release_lease()

    async def _wait_for_stop(self) -> None:
        """Give a leader time to finish its batch; anything else can end at once."""
        await self._stop.wait()
        leads = self._status.role == "leader"
        self._status.become("stopping")
        if leads:
            await asyncio.sleep(STOP_TIMEOUT_S)

    async def _watch_kafka(self) -> NoReturn:
        settings = self._context.settings
        while True:
            counts = watch_topics(
                settings.connection, settings.cell, settings.layout, WATCH_TOPICS_EVERY_S
            )
            try:
                async with aclosing(counts):
                    async for partitions in counts:
                        self._context.partitions = partitions
                        self._status.clear("kafka")
            except Exception as error:
                if not isinstance(error, KafkaUnavailable):
                    self._context.report_failure("watching the topics", error)
                self._context.partitions = None
                self._status.report("kafka", error)
                await asyncio.sleep(RETRY_S)

    async def _supervise(self) -> None:
        while not self._stop.is_set():
            self._status.progress()
            try:
                await self._follow_then_lead()
            except _ENDS_OF_TERMS as cause:
                if isinstance(cause, Overtaken):
                    self._context.rivalry.overtaken()
                self._context.metrics.conflicts.inc(isinstance(cause, HeadMoved | Overtaken))
                log.warning("stepped down", cause=str(cause))
                self._status.become("standby")
            except Exception as error:
                await self._recover(error)

    async def _follow_then_lead(self) -> None:
        context = self._context
        if not self._checked_redis:
            await context.store.summary()  # in a Cluster, this finds the node to ask
            for warning in await durability_warnings(context.redis):
                log.warning(warning)
            self._checked_redis = True
        while True:
            is_whole = await self._follow()
            if partitions := context.partitions:
                if not self._has_rights:
                    await require_rights(context)
                    self._has_rights = True
                    self._status.clear("missing_rights")
                self._may_hold_lease = True  # even if the reply is lost
                if await context.lease.take():
                    return await Term(context, partitions, self._stop).run()
                self._may_hold_lease = False
                context.rivalry.replaced()
                self._status.become("standby")
                self._status.clear("internal")
            if is_whole:
                context.redis_answered()
            await asyncio.sleep(FOLLOW_EVERY_S)

    async def _follow(self) -> bool:
        """False if Redis has lost records, which is for the next leader to mend."""
        copy = self._context.copy
        cell_before, head_before = copy.cell, copy.head
        self._status.progress()
        try:
            cell, _ = await copy.catch_up()
        except Damaged as damage:
            may_be_new = isinstance(damage, Empty) and copy.cell is None
            if not (may_be_new or "lost_state" in self._status.problems):
                self._status.report("redis", damage)
            return may_be_new
        self._status.clear("newer_format")
        if cell is cell_before and copy.head != head_before:
            # Another daemon has passed the checks and is deciding.
            self._status.clear(*(halt for halt in HALTS if halt != "missing_rights"))
        return True

    async def _recover(self, error: Exception) -> None:
        """Say what is wrong, and let a daemon that is better placed take over."""
        problem, cause = _diagnose(error)
        if isinstance(error, OutOfMemoryError):
            with suppress(RedisError):
                await self._context.store.journal.trim()
        if problem == "internal":
            self._context.report_failure("the main loop", error)
            self._context.copy.cell = None  # memory can no longer be trusted
        if problem in HALTS:
            self._status.clear("redis", "internal")
        if problem in HALTS or self._status.role == "leader":
            self._status.become("standby")
        self._status.report(problem, cause)
        await self._release_lease()
        if not self._stop.is_set():
            await asyncio.sleep(HALTED_RETRY_S if problem in HALTS else RETRY_S)

    async def _release_lease(self) -> None:
        if self._may_hold_lease:
            with suppress(RedisError, TimeoutError):  # it lapses by itself
                await asyncio.wait_for(self._context.lease.release(), RELEASE_TIMEOUT_S)
                self._may_hold_lease = False


def _diagnose(error: Exception) -> tuple[Outage | Halt, str]:
    match error:
        case RedisError():
            return "redis", str(error)
        case KafkaUnavailable():
            return "kafka", str(error)
        case StateLost():
            return "lost_state", str(error)
        case MissingRights():
            return "missing_rights", str(error)
        case OtherWriter():
            return "other_writer", str(error)
        case NewerFormat():
            return "newer_format", str(error)
        case InputLost():
            return "lost_input", f"{error}. To go on from what is left, set skip_lost_input."
    return "internal", repr(error)
