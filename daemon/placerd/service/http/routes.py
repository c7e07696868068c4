"""The daemon's HTTP routes: metrics, health, questions, events and the console."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import orjson
import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError
from prometheus_client.aiohttp import make_aiohttp_handler

from placerd.client import Client
from placerd.core import Cell
from placerd.model.limits import EVENT_BYTES
from placerd.model.times import rfc3339
from placerd.model.values import Json
from placerd.service.context import Context
from placerd.service.descriptors import room_for_agents
from placerd.service.http import pages
from placerd.service.http.access import Access, caller, is_loopback
from placerd.service.http.assignments import AssignmentCalls
from placerd.service.http.crowd import Crowd
from placerd.service.http.gateway import Gateway
from placerd.service.http.recent import RecentDecisions
from placerd.service.http.replies import answered, as_json, refusal
from placerd.service.http.tokens import Grant, Tokens
from placerd.service.http.withholding import withhold_in_answer
from placerd.service.settings import Settings, SettingsError
from placerd.service.snapshots import Snapshot, SnapshotFailed
from placerd.service.telemetry.gauges import Gauges

BACKLOG = 4096  # after a restart, every agent connects at once
STATS_MAX_AGE_S = 1
STATS_WAIT_S = 0.5
LONGEST_REFUSAL_BYTES = 64 << 10
_LACKS_DATA = (
    "an agent would start this node's replicas without their data, so the listing must be brief "
    "or have an admin token (agents use /v1/nodes/NODE/assignments)"
)

log = structlog.get_logger()


class Listening(NamedTuple):
    address: str  # it tells the port if that was 0
    calls: AssignmentCalls  # for the daemon to run


@asynccontextmanager
async def listening(context: Context) -> AsyncIterator[Listening]:
    """Serve the routes."""
    settings = context.settings
    tokens = Tokens(settings.read_token(), settings.tokens_file)
    access = Access(tokens, settings.cell)
    client = Client(settings.connection, cell=settings.cell, timeout_s=settings.answer_timeout_s)
    recent = RecentDecisions(context)
    calls = AssignmentCalls(context, access)
    crowd = Crowd(settings.http_connections, room_for_agents(settings), settings.http_timeout_s)
    app = web.Application(client_max_size=EVENT_BYTES, middlewares=[crowd.limit, access.guard])
    if context.spans:
        app.middlewares.append(context.spans.trace)
    app.on_response_prepare.append(access.name_cell)
    app.add_routes(api_routes(Routes(context, access), Gateway(client, context), recent, calls))
    app.add_routes(pages.routes())
    async with client, aclosing(recent), _serving(app, crowd, settings) as addresses:
        access.is_on_loopback = all(is_loopback(address[0]) for address in addresses)
        if not (tokens.are_set or access.is_on_loopback):
            log.warning("/v1 is refused: beyond loopback it needs the setting token or token_file")
        host, port = addresses[0][:2]
        yield Listening(f"[{host}]:{port}" if ":" in host else f"{host}:{port}", calls)


def api_routes(
    routes: "Routes", gateway: Gateway, recent: RecentDecisions, calls: AssignmentCalls
) -> list[web.RouteDef]:
    return [
        web.get("/metrics", routes.metrics, name="metrics"),
        web.get("/healthz", routes.healthz, name="healthz"),
        web.get("/readyz", routes.readyz, name="readyz"),
        web.post("/v1/query", routes.query, name="query"),
        web.post("/v1/events", gateway.post, name="events"),
        web.get("/v1/status", routes.status, name="status"),
        web.get("/v1/decisions", recent.get_list, name="decisions"),
        web.get("/v1/decisions/{seq:[0-9]{1,18}}", recent.get_one, name="decision"),
        web.get("/v1/nodes/{node:.+}/assignments", calls.get, name="assignments"),
    ]


@asynccontextmanager
async def _serving(
    app: web.Application, crowd: Crowd, settings: Settings
) -> AsyncIterator[list[Any]]:
    server_log = logging.getLogger("aiohttp.server")
    server_log.addFilter(_is_not_about_a_malformed_request)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5, handler_cancellation=True)
    await runner.setup()
    assert runner.server
    crowd.watch(runner.server)
    try:
        try:
            await web.TCPSite(runner, *settings.http_address, backlog=BACKLOG).start()
        except OSError as error:
            raise SettingsError(
                f"cannot listen on {settings.http}: {error.strerror}; "
                "choose another address with --http"
            ) from None
        yield runner.addresses
    finally:
        await runner.cleanup()


def _is_not_about_a_malformed_request(record: logging.LogRecord) -> bool:
    """aiohttp would quote the line at fault, which may hold the token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


def _shown(cell: Cell, question: bytes, grant: Grant) -> Json:
    answer = cell.ask(question)
    withhold_in_answer(answer, grant)
    return answer


class Routes:
    def __init__(self, context: Context, access: Access) -> None:
        self._context = context
        self._access = access
        self._gauges = Gauges(context.status, context.settings.metric_zones)
        context.metrics.registry.register(self._gauges)
        self._render_metrics = make_aiohttp_handler(context.metrics.registry)
        self._stats_expire = 0.0
        self._simulations = asyncio.Semaphore(context.settings.simulations)

    async def metrics(self, request: web.Request) -> web.StreamResponse:
        if self._context.status.role != "leader":
            self._gauges.stats, self._stats_expire = None, 0.0
        elif time.monotonic() >= self._stats_expire:
            await self._refresh_stats()
        return await self._render_metrics(request)

    async def _refresh_stats(self) -> None:
        """Keep the last figures if a commit hangs, since that is when a scrape matters most."""
        copy = self._context.copy
        with suppress(TimeoutError):
            async with asyncio.timeout(STATS_WAIT_S), copy.lock:
                self._gauges.stats = copy.cell.stats() if copy.cell else None
                self._stats_expire = time.monotonic() + STATS_MAX_AGE_S

    async def healthz(self, _request: web.Request) -> web.Response:
        return self._health(self._context.status.alive)

    async def readyz(self, _request: web.Request) -> web.Response:
        return self._health(self._context.status.ready and self._context.copy.cell is not None)

    def _health(self, ok: bool) -> web.Response:
        return as_json({"ok": ok} | self._summary(), 200 if ok else 503)

    async def status(self, _request: web.Request) -> web.Response:
        now = {"time": rfc3339(time.time_ns() // 1_000_000)}
        return as_json(self._summary() | self._access.rights() | now, 200)

    def _summary(self) -> dict[str, Any]:
        """Without the cell's lock, since a probe must be answered while a commit hangs."""
        context = self._context
        cell = context.copy.cell
        return {
            "cell": context.settings.cell,
            "role": context.status.role,
            "problems": context.status.problems,
            "pause_moves": cell.state.policy.pause_moves if cell else None,
        }

    async def query(self, request: web.Request) -> web.Response:
        try:
            return await self._answer(await request.read())
        except web.HTTPRequestEntityTooLarge:
            return refusal(413, "invalid", "a question may be at most 1 MiB")
        except SnapshotFailed as error:
            return refusal(503, "unavailable", f"the simulation failed: {error}")

    async def _answer(self, question: bytes) -> web.Response:
        copy, grant = self._context.copy, caller()
        async with copy.lock:
            if cause := self._context.why_unreadable():
                return refusal(503, "unavailable", cause)
            cell = copy.cell
            assert cell
            if not cell.is_slow(question):
                answer = cell.ask(question)
                if withhold_in_answer(answer, grant) and orjson.loads(question).get("node"):
                    return self._access.denial(grant, _LACKS_DATA)
                return answered(answer)
            if self._simulations.locked():
                return refusal(429, "unavailable", "too many simulations are running; try again")
            snapshot = Snapshot(partial(_shown, cell, question, grant))
        async with self._simulations:
            result = await snapshot.result(self._context.settings.simulation_timeout_s)
        if len(result) > LONGEST_REFUSAL_BYTES:  # parsing it would hold the loop
            return web.Response(body=result, content_type="application/json")
        return answered(orjson.loads(result))
