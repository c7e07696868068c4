"""The demo's end of a cell's topics."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self

import orjson

from placerd.client import Client
from placerd.service import Settings
from placerd_consumers import Reader

Event = dict[str, Any]


class Link:
    """A client, and one reader of both decisions and risks, so that they are shown in order."""

    def __init__(self, client: Client, reader: Reader) -> None:
        self.client = client
        self._reader = reader
        self._answered: set[int] = set()

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings) -> AsyncIterator[Self]:
        connection, cell, token = settings.connection, settings.cell, settings.read_token()
        async with (
            Client(connection, cell=cell, http=settings.http, token=token, timeout_s=120) as client,
            Reader.open(connection, cell, "decisions", "risks") as reader,
        ):
            yield cls(client, reader)

    async def ask(self, event: Event) -> Event:
        """Send a request or command and return its answer."""
        answer = await self.client.send(event)
        assert answer, "only reports have none"
        self._answered.add(answer.seq)
        return answer.raw

    async def news(self) -> list[Event]:
        """The next outputs that the demo did not ask for, if any."""
        outputs = [orjson.loads(each.value) for each in await self._reader.read() if each.value]
        news = [output for output in outputs if output["seq"] not in self._answered]
        return sorted(news, key=lambda output: output["seq"])
