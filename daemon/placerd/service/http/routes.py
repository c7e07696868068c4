"""The daemon's HTTP routes: metrics, health, questions, events and the console."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import Any

import orjson
import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError
from prometheus_client.aiohttp import make_aiohttp_handler

from placerd.client import Client
from placerd.model.limits import EVENT_BYTES
from placerd.model.times import rfc3339
from placerd.service.context import Context
from placerd.service.http import pages
from placerd.service.http.access import Access, is_loopback
from placerd.service.http.crowd import Crowd
from placerd.service.http.gateway import Gateway
from placerd.service.http.recent import RecentDecisions
from placerd.service.http.replies import answered, as_json, refusal
from placerd.service.settings import Settings, SettingsError
from placerd.service.snapshots import Snapshot, SnapshotFailed
from placerd.service.telemetry.gauges import Gauges

STATS_MAX_AGE_S = 1
STATS_WAIT_S = 0.5
LONGEST_REFUSAL_BYTES = 64 << 10

log = structlog.get_logger()


@asynccontextmanager
async def listening(context: Context) -> AsyncIterator[str]:
    """Serve the routes, and give the address, which tells the port if that was 0."""
    settings = context.settings
    token = settings.read_token()
    access = Access(token)
    client = Client(settings.connection, cell=settings.cell, timeout_s=settings.answer_timeout_s)
    recent = RecentDecisions(context)
    crowd = Crowd(settings.http_connections, settings.http_timeout_s)
    app = _application(Routes(context, access), Gateway(client), recent, crowd, access)
    async with client, aclosing(recent), _serving(app, crowd, settings) as addresses:
        access.is_on_loopback = all(is_loopback(address[0]) for address in addresses)
        if not (token or access.is_on_loopback):
            log.warning("/v1 is refused: beyond loopback it needs the setting token or token_file")
        host, port = addresses[0][:2]
        yield f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _application(
    routes: "Routes", gateway: Gateway, recent: RecentDecisions, crowd: Crowd, access: Access
) -> web.Application:
    app = web.Application(client_max_size=EVENT_BYTES, middlewares=[crowd.limit, access.guard])
    app.router.add_get("/metrics", routes.metrics)
    app.router.add_get("/healthz", routes.healthz)
    app.router.add_get("/readyz", routes.readyz)
    app.router.add_post("/v1/query", routes.query)
    app.router.add_post("/v1/events", gateway.post)
    app.router.add_get("/v1/status", routes.status)
    app.router.add_get("/v1/decisions", recent.get_list)
    app.router.add_get("/v1/decisions/{seq:[0-9]{1,18}}", recent.get_one)
    app.router.add_routes(pages.routes())
    return app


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
            await web.TCPSite(runner, *settings.http_address).start()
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

    async def status(self, request: web.Request) -> web.Response:
        now = {"time": rfc3339(time.time_ns() // 1_000_000)}
        return as_json(self._summary() | self._access.rights(request) | now, 200)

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
        copy, problems = self._context.copy, self._context.status.problems
        async with copy.lock:
            cell = copy.cell
            if untrue := problems.get("lost_state") or problems.get("newer_format"):
                return refusal(503, "unavailable", untrue)
            if cell is None or self._context.status.role == "starting":
                return refusal(503, "unavailable", "the daemon is still starting; see /readyz")
            if not cell.is_slow(question):
                return answered(cell.ask(question))
            if self._simulations.locked():
                return refusal(429, "unavailable", "too many simulations are running; try again")
            snapshot = Snapshot(partial(cell.ask, question))
        async with self._simulations:
            result = await snapshot.result(self._context.settings.simulation_timeout_s)
        if len(result) > LONGEST_REFUSAL_BYTES:  # parsing it would hold the loop
            return web.Response(body=result, content_type="application/json")
        return answered(orjson.loads(result))
