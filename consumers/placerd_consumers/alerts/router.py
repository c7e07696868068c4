"""Joins the risks topic, the ledger and the members."""

import asyncio
from collections.abc import Coroutine, Iterable
from datetime import UTC, datetime
from typing import Any, NoReturn

import structlog
from pydantic import ValidationError

from placerd_consumers.alerts.ledger import Ledger
from placerd_consumers.alerts.member import Address, Member
from placerd_consumers.alerts.translation import Risk, Translator
from placerd_consumers.connection import Connection, KafkaUnavailable
from placerd_consumers.latest import Latest
from placerd_consumers.tail import FellBehind, Received, Tail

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
                await self._follow_from_the_beginning()
            except (KafkaUnavailable, FellBehind) as error:
                if str(error) != self.kafka_problem:
                    _log.warning("cannot read the risks", cause=str(error))
                self.kafka_problem = str(error)
            await asyncio.sleep(RECONNECT_S)

    async def _follow_from_the_beginning(self) -> NoReturn:
        """The backlog fills a ledger that no member sees: a later record may resolve any risk."""
        tail = Tail(self._connection, self._translator.cell, "risks", after=0)
        ledger = Ledger()
        latest = Latest()

        async def take(records: list[Received]) -> None:
            nonlocal ledger
            self._enter(records, latest, ledger)
            if tail.caught_up:
                latest.forget_ended()
            if ledger is not self.ledger and tail.caught_up:
                self.ledger.adopt(ledger, datetime.now(UTC))
                ledger, self.kafka_problem = self.ledger, None
                _log.info("following the risks", cell=self._translator.cell, firing=ledger.firing)
            self._tell_members()

        await tail.follow(take)

    def _tell_members(self) -> None:
        for member in self.members:
            if member.delivered < self.ledger.version:
                member.news.set()
        self.ledger.prune(min(each.delivered for each in self.members), datetime.now(UTC))

    def _enter(self, records: list[Received], latest: Latest, ledger: Ledger) -> None:
        skipped = []
        for record in records:
            if record.value is None:
                if latest.admits(record):
                    ledger.bury(_key(record), datetime.now(UTC))
                continue
            try:
                risk = Risk.model_validate_json(record.value)
            except ValidationError as error:
                skipped.append((record, error))
            else:
                if latest.admits(record, risk.seq):
                    ledger.record(risk, self._translator.alert(risk))
        if skipped:
            _log_skipped(len(skipped), *skipped[0])


def _key(record: Received) -> str:
    return (record.key or b"").decode(errors="replace")


def _log_skipped(count: int, first: Received, error: ValidationError) -> None:
    fault = error.errors()[0]
    cause = ": ".join(map(str, (*fault["loc"][:1], fault["msg"])))
    _log.warning(
        "skipped records that are not risks", count=count, key=_key(first)[:300], cause=cause
    )
