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
NEW_FOR_S = 2

_Connection = web.RequestHandler


class _Full(Exception):
    pass


class Crowd:
    """A client has `timeout_s` to send each request, and to read each reply's first MiB.

    Agents' connections are counted apart, so that neither kind crowds out the other. Until a new
    one has said which it is, it may borrow the agents' room for a moment.
    """

    def __init__(self, most_connections: int, most_agents: int, timeout_s: float) -> None:
        self._most = most_connections
        self._most_agents = most_agents
        self._timeout_s = timeout_s
        self._deadlines: dict[_Connection, asyncio.TimerHandle] = {}  # for the next request
        self._open: dict[_Connection, None] = {}
        self._idle: dict[_Connection, None] = {}  # of those, the longest first
        self._agents: set[_Connection] = set()
        self._new: dict[_Connection, asyncio.TimerHandle] = {}
        self._held_bytes = 0

    def watch(self, server: web.Server) -> None:
        """aiohttp has no signal for a connection's start or end, but tells its server."""
        made, lost = server.connection_made, server.connection_lost

        def on_made(connection: _Connection, transport: asyncio.Transport) -> None:
            made(connection, transport)
            self._greet(connection)

        def on_lost(connection: _Connection, error: BaseException | None = None) -> None:
            lost(connection, error)
            self._forget(connection)

        vars(server).update(connection_made=on_made, connection_lost=on_lost)

    def _greet(self, connection: _Connection) -> None:
        if self._new and len(self._new) + len(self._agents) >= self._most_agents:
            self._admit(next(iter(self._new)))
        loop = asyncio.get_running_loop()
        self._new[connection] = loop.call_later(NEW_FOR_S, self._admit, connection)
        self._await(connection)

    def _admit(self, connection: _Connection) -> None:
        """At the cap another goes, an idle one if there is any, so that a probe always gets in."""
        if not self._leave_agents_room(connection):
            return
        if len(self._open) >= self._most:
            self._drop(next(iter(self._idle or self._open)))
        self._open[connection] = None
        if connection in self._deadlines:
            self._idle[connection] = None

    def _admit_agent(self, connection: _Connection) -> bool:
        if connection not in self._agents and len(self._agents) >= self._most_agents:
            return False
        if self._leave_agents_room(connection) or connection in self._open:
            self._open.pop(connection, None)
            self._idle.pop(connection, None)
            self._agents.add(connection)
        return True

    def _leave_agents_room(self, connection: _Connection) -> bool:
        """Whether it was there."""
        if timer := self._new.pop(connection, None):
            timer.cancel()
        was_there = timer is not None or connection in self._agents
        self._agents.discard(connection)
        return was_there

    def _await(self, connection: _Connection) -> None:
        self._heard(connection)
        if connection in self._open:
            self._idle[connection] = None
        elif connection not in self._agents and connection not in self._new:
            return
        loop = asyncio.get_running_loop()
        self._deadlines[connection] = loop.call_later(self._timeout_s, self._drop, connection)

    def _heard(self, connection: _Connection) -> None:
        self._idle.pop(connection, None)
        if timer := self._deadlines.pop(connection, None):
            timer.cancel()

    def _forget(self, connection: _Connection) -> None:
        self._heard(connection)
        self._leave_agents_room(connection)
        self._open.pop(connection, None)

    def _drop(self, connection: _Connection) -> None:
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
        is_agent = request.match_info.route.name == "assignments"
        try:
            if not (is_agent and self._admit_agent(connection)):
                self._admit(connection)
                if is_agent:
                    return refusal(503, "unavailable", "the daemon is at its agent_connections")
            with self._holding(min(sent, EVENT_BYTES)):
                reply = await handler(request)
            if reply.status in (401, 403, 409):
                self._admit(connection)
            return await self._deliver(request, reply, is_counted=not is_agent)
        except _Full:
            return refusal(429, "unavailable", "too many long bodies are under way; try again")
        finally:
            if request.content.is_eof():  # or the first deadline still stands
                self._await(connection)

    async def _deliver(
        self, request: web.Request, reply: web.StreamResponse, is_counted: bool
    ) -> web.StreamResponse:
        body = reply.body if isinstance(reply, web.Response) else None
        if not (isinstance(body, bytes) and len(body) > CHUNK_BYTES and request.method != "HEAD"):
            return reply
        stream = web.StreamResponse(status=reply.status, headers=reply.headers)
        stream.content_length = len(body)
        # An event has taken effect by now, and a scrape matters most under strain.
        may_refuse = request.path not in ("/v1/events", "/metrics")
        with self._holding(len(body) * is_counted, may_refuse):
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
