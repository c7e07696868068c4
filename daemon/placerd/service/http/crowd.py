"""Bounds what clients can hold: connections, time, and the bytes of long bodies."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from aiohttp import web
from aiohttp.typedefs import Handler

from placerd.model.limits import EVENT_BYTES
from placerd.service.http.replies import refusal

HELD_BYTES = 32 << 20
CHUNK_BYTES = 64 << 10  # a body up to this size is not counted
SLOWEST_BYTES_PER_S = 1 << 20


class _Full(Exception):
    pass


class Crowd:
    """A client has `timeout_s` to send each request, and to read each reply's first MiB."""

    def __init__(self, most_connections: int, timeout_s: float) -> None:
        self._most = most_connections
        self._timeout_s = timeout_s
        self._awaited: dict[web.RequestHandler, asyncio.TimerHandle] = {}  # the longest first
        self._open: dict[web.RequestHandler, None] = {}
        self._held_bytes = 0

    def watch(self, server: web.Server) -> None:
        """aiohttp has no signal for a connection's start or end, but tells its server."""
        made, lost = server.connection_made, server.connection_lost

        def on_made(connection: web.RequestHandler, transport: asyncio.Transport) -> None:
            made(connection, transport)
            self._admit(connection)

        def on_lost(connection: web.RequestHandler, error: BaseException | None = None) -> None:
            lost(connection, error)
            self._forget(connection)

        vars(server).update(connection_made=on_made, connection_lost=on_lost)

    def _admit(self, connection: web.RequestHandler) -> None:
        """At the cap another goes, an idle one if there is any, so that a probe always gets in."""
        if len(self._open) >= self._most:
            self._drop(next(iter(self._awaited or self._open)))
        self._open[connection] = None
        self._await(connection)

    def _await(self, connection: web.RequestHandler) -> None:
        self._heard(connection)
        if connection in self._open:
            loop = asyncio.get_running_loop()
            self._awaited[connection] = loop.call_later(self._timeout_s, self._drop, connection)

    def _heard(self, connection: web.RequestHandler) -> None:
        if timer := self._awaited.pop(connection, None):
            timer.cancel()

    def _forget(self, connection: web.RequestHandler) -> None:
        self._heard(connection)
        self._open.pop(connection, None)

    def _drop(self, connection: web.RequestHandler) -> None:
        self._forget(connection)
        if connection.transport:
            connection.transport.abort()

    @web.middleware
    async def limit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        connection = request.protocol
        if request.content.is_eof():
            self._heard(connection)
        else:
            request.content.on_eof(lambda: self._heard(connection))
        sent = request.content_length or EVENT_BYTES * request.body_exists
        try:
            with self._holding(min(sent, EVENT_BYTES)):
                reply = await handler(request)
            return await self._deliver(request, reply)
        except _Full:
            return refusal(429, "unavailable", "too many long bodies are under way; try again")
        finally:
            if request.content.is_eof():  # or the first deadline still stands
                self._await(connection)

    async def _deliver(self, request: web.Request, reply: web.StreamResponse) -> web.StreamResponse:
        body = reply.body if isinstance(reply, web.Response) else None
        if not (isinstance(body, bytes) and len(body) > CHUNK_BYTES and request.method != "HEAD"):
            return reply
        stream = web.StreamResponse(status=reply.status, headers=reply.headers)
        stream.content_length = len(body)
        # An event has taken effect by now, and a scrape matters most under strain.
        may_refuse = request.path not in ("/v1/events", "/metrics")
        with self._holding(len(body), may_refuse):
            with suppress(TimeoutError, ConnectionError):
                async with asyncio.timeout(self._timeout_s + len(body) / SLOWEST_BYTES_PER_S):
                    await stream.prepare(request)
                    for start in range(0, len(body), CHUNK_BYTES):
                        await stream.write(body[start : start + CHUNK_BYTES])
                    await stream.write_eof()
                    return stream
            self._drop(request.protocol)
        return stream

    @contextmanager
    def _holding(self, size: int, may_refuse: bool = True) -> Iterator[None]:
        """The last to be let in may pass the limit, so that no answer is too long ever to get."""
        size = size if size > CHUNK_BYTES else 0
        if size and may_refuse and self._held_bytes >= HELD_BYTES:
            raise _Full
        self._held_bytes += size
        try:
            yield
        finally:
            self._held_bytes -= size
