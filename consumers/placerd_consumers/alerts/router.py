"""Joins the risks topic, the ledger and the members."""

import asyncio
from collections.abc import Coroutine, Iterable
from datetime import UTC, datetime
from typing import Any, NoReturn

import structlog
from pydantic import ValidationError

from placerd_consumers.alerts.feed import Feed
from placerd_consumers.alerts.ledger import Ledger
from placerd_consumers.alerts.member import Address, Member
from placerd_consumers.alerts.translation import Risk, Translator
from placerd_consumers.connection import Connection, KafkaUnavailable

RECONNECT_S = 1

_log = structlog.get_logger()


class Router:
    """Stores nothing: the compacted topic is its state."""

    def __init__(
        self,
        connection: Connection,
        translator: Translator,
        addresses: Iterable[Address],
        resend_s: float,
    ) -> None:
        self.ledger = Ledger()
        self.members = [Member(address, self.ledger, resend_s) for address in addresses]
        self.kafka_problem: str | None = "the risks have not been read yet"
        self._connection = connection
        self._translator = translator

    def work(self) -> list[Coroutine[Any, Any, NoReturn]]:
        """To be run side by side until cancelled."""
        return [self._follow_for_ever(), *(each.deliver_for_ever() for each in self.members)]

    async def _follow_for_ever(self) -> NoReturn:
        """While Kafka is away, the members go on sending what was last known."""
        while True:
            try:
                async with Feed.open(self._connection, self._translator.cell) as feed:
                    await self._rebuild(feed)
                    await self._follow(feed)
            except KafkaUnavailable as error:
                if str(error) != self.kafka_problem:
                    _log.warning("cannot read the risks", cause=str(error))
                self.kafka_problem = str(error)
            await asyncio.sleep(RECONNECT_S)

    async def _rebuild(self, feed: Feed) -> None:
        """Read into a ledger that no member sees, since a later record may resolve any risk."""
        rebuilt = Ledger()
        async for records in feed.backlog():
            self._take(records, rebuilt)
        self.ledger.adopt(rebuilt, datetime.now(UTC))
        self.kafka_problem = None
        _log.info("following the risks", cell=self._translator.cell, firing=self.ledger.firing)

    async def _follow(self, feed: Feed) -> NoReturn:
        while True:
            for member in self.members:
                if member.delivered < self.ledger.version:
                    member.news.set()
            self.ledger.prune(min(each.delivered for each in self.members), datetime.now(UTC))
            self._take(await feed.read(), self.ledger)

    def _take(self, records: list[Any], ledger: Ledger) -> None:
        skipped = []
        for record in records:
            if record.value is None:
                ledger.bury((record.key or b"").decode(errors="replace"), datetime.now(UTC))
                continue
            try:
                risk = Risk.model_validate_json(record.value)
            except ValidationError as error:
                skipped.append((record, error))
            else:
                ledger.record(risk, self._translator.alert(risk))
        if skipped:
            _log_skipped(len(skipped), *skipped[0])


def _log_skipped(count: int, first: Any, error: ValidationError) -> None:
    fault = error.errors()[0]
    _log.warning(
        "skipped records that are not risks",
        count=count,
        partition=first.partition,
        offset=first.offset,
        cause=": ".join(map(str, (*fault["loc"][:1], fault["msg"]))),
    )
