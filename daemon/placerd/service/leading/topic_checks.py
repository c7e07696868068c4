"""Keeps a leader's cell told of what is wrong with its topics."""

import asyncio
from typing import Any, NoReturn

import structlog

from placerd.core import Cell
from placerd.core.exchange import TopicFault
from placerd.service.settings import Settings
from placerd_consumers import KafkaUnavailable
from placerd_consumers.inspection import inspect_topics

CHECK_EVERY_S = 10
RETRY_S = 1

log = structlog.get_logger()


class TopicChecks:
    """Only a term's first check changes anything, so as not to fight an operator or a tool."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._cell: Cell | None = None
        self._faults: list[TopicFault] | None = None
        self._may_mend = settings.create_topics
        self._is_failing = False

    def report_to(self, cell: Cell) -> None:
        """The checks begin before there is a cell, as a wrong setting may keep it from opening."""
        self._cell = cell
        if self._faults is not None:
            cell.note_topics(self._faults)

    async def run(self) -> NoReturn:
        """Deciding does not depend on this, so a failure never ends the term."""
        while True:
            try:
                async with self._settings.connection.admin() as admin:
                    while True:
                        await self._check(admin)
                        await asyncio.sleep(CHECK_EVERY_S)
            except KafkaUnavailable as error:
                if not self._is_failing:
                    log.warning("cannot check the topics' settings", cause=str(error))
                self._is_failing = True
            await asyncio.sleep(RETRY_S)

    async def _check(self, admin: Any) -> None:
        settings = self._settings
        report = await inspect_topics(
            settings.connection, admin, settings.cell, settings.layout, self._may_mend
        )
        self._may_mend = False
        self._is_failing = False
        for topic, changes in report.mended.items():
            log.warning("changed a topic's settings", topic=topic, settings=changes)
        self._faults = [TopicFault(*fault) for fault in report.faults]
        if self._cell:
            self._cell.note_topics(self._faults)
