"""The demo's end of a cell's topics."""

import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self

import orjson

from placerd_consumers import Connection, Reader, Record, Writer

Event = dict[str, Any]


class Link:
    """Any task may send; one task at a time may ask or read the news."""

    def __init__(self, writer: Writer, reader: Reader) -> None:
        self._writer = writer
        self._reader = reader
        self._ids = (f"demo-{number}" for number in itertools.count(1))
        self._unread: list[Event] = []

    @classmethod
    @asynccontextmanager
    async def open(cls, connection: Connection, cell: str) -> AsyncIterator[Self]:
        async with (
            Writer.open(connection, cell) as writer,
            Reader.open(connection, cell, "decisions", "risks") as reader,
        ):
            yield cls(writer, reader)

    async def send(self, topic: str, *events: Event) -> None:
        await self._writer.write(Record(topic, _key(each), orjson.dumps(each)) for each in events)

    async def ask(self, topic: str, event: Event) -> Event:
        """Send a request or command and return its answer."""
        request = next(self._ids)
        await self.send(topic, event | {"id": request})
        while True:
            await self._receive()
            for output in self._unread:
                if output.get("request") == request:
                    self._unread.remove(output)
                    return output

    async def news(self) -> list[Event]:
        """The outputs that nobody asked for, as soon as there are any."""
        while not self._unread:
            await self._receive()
        news, self._unread = sorted(self._unread, key=lambda output: output["seq"]), []
        return news

    async def _receive(self) -> None:
        self._unread += [orjson.loads(r.value) for r in await self._reader.read() if r.value]


def _key(event: Event) -> bytes:
    return str(event.get("workload") or event.get("node") or "").encode()
