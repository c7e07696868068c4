"""Calls a cell's daemons over HTTP: whichever of them answers, and none of another cell."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple
from urllib.parse import quote

import aiohttp
import orjson

from placerd.client.errors import QueryFailed, WrongCell
from placerd.model.values import Json

CELL_HEADER = "Placerd-Cell"
PATIENCE_S = 2
"""How late an answer may be before the next daemon is asked as well."""


class _Reply(NamedTuple):
    url: str
    status: int
    body: Json
    names_its_cell: bool

    def failure(self) -> QueryFailed:
        problem = str(self.body.get("error") or "that is not a placerd daemon's reply")
        return QueryFailed(f"{self.url} answered {self.status}: {problem}", self.status, problem)


_Attempt = Callable[[str], Awaitable[Json]]
"""A call to the daemon at one address."""


class Daemons:
    """It stays with the one that answered last."""

    def __init__(self, addresses: Sequence[str], cell: str, token: str | None) -> None:
        self._addresses, self._cell = list(addresses), cell
        self._headers = {CELL_HEADER: cell}
        if token:
            self._headers["Authorization"] = f"Bearer {token.strip()}"

    async def ask(self, question: Mapping[str, object], timeout_s: float) -> Json:
        body = orjson.dumps(dict(question))
        return await self._any(partial(self._read, path="/v1/query", body=body), timeout_s)

    async def status(self, timeout_s: float) -> Json:
        return await self._any(self._status, timeout_s)

    async def health(self, timeout_s: float) -> Json:
        """That of a daemon that is ready or, if none is, of one that says why not."""
        unready: list[Json] = []

        async def attempt(address: str) -> Json:
            reply = await self._call(address, "/readyz")
            if "cell" not in reply.body or "ok" not in reply.body:
                raise QueryFailed(f"{reply.url} is not a placerd daemon's")
            if not reply.body["ok"]:
                unready.append(reply.body)
                raise QueryFailed(f"{reply.url} is not ready")
            return reply.body

        try:
            return await self._any(attempt, timeout_s)
        except QueryFailed:
            if not unready:
                raise
            return unready[0]

    async def assignments(
        self, node: str, after: int | None, wait_s: float, timeout_s: float
    ) -> Json:
        until = time.monotonic() + wait_s

        async def attempt(address: str) -> Json:
            path = f"/v1/nodes/{quote(node, safe='')}/assignments"
            path += f"?wait_s={max(0, until - time.monotonic()):.3f}"
            return await self._read(address, path + ("" if after is None else f"&after={after}"))

        answer = await self._any(attempt, timeout_s, wait_s)
        if not answer.get("safe_for_s"):  # another may be able to promise
            self._addresses.append(self._addresses.pop(0))
        return answer

    async def send(self, event: bytes, traceparent: str | None, timeout_s: float) -> Json:
        """The event has its id, so it takes effect once, however many daemons get it."""

        async def attempt(address: str) -> Json:
            await self._status(address)  # a daemon of 0.1.0 would not refuse another cell's
            reply = await self._call(address, "/v1/events", event, traceparent)
            if "seq" not in reply.body:
                raise reply.failure()
            return reply.body

        return await self._any(attempt, timeout_s)

    async def _any(self, attempt: _Attempt, timeout_s: float, wait_s: float = 0) -> Json:
        """The first answer. One that is late is not given up, as it may only be a long one."""
        untried, failures = list(self._addresses), list[QueryFailed]()
        calls: dict[asyncio.Future[Json], str] = {}
        started = time.monotonic()
        patience_s = min(PATIENCE_S, timeout_s / len(untried))
        try:
            while (untried or calls) and (spent_s := time.monotonic() - started) < (
                limit_s := wait_s + timeout_s
            ):
                if untried:
                    calls[asyncio.ensure_future(attempt(untried[0]))] = untried[0]
                    del untried[0]
                pause_s = max(0, wait_s - spent_s) + patience_s if untried else limit_s - spent_s
                done, _ = await asyncio.wait(calls, timeout=pause_s, return_when="FIRST_COMPLETED")
                for call in done:
                    address = calls.pop(call)
                    try:
                        answer = call.result()
                    except QueryFailed as failure:
                        if _is_final(failure):
                            raise
                        failures.append(failure)
                    else:
                        self._addresses.sort(key=lambda each: each != address)
                        return answer
        finally:
            for call in calls:
                call.cancel()
            await asyncio.gather(*calls, return_exceptions=True)
        late = f"no answer within {wait_s + timeout_s:g} s"
        raise _joined(failures + [QueryFailed(f"cannot ask {a}: {late}") for a in calls.values()])

    async def _read(self, address: str, path: str, body: bytes | None = None) -> Json:
        reply = await self._call(address, path, body)
        if "type" in reply.body and not (reply.names_its_cell or reply.status in (401, 403)):
            await self._status(address)
        if reply.status != 200 or reply.body.get("type") not in ("answer", "assignments"):
            raise reply.failure()
        return reply.body

    async def _status(self, address: str) -> Json:
        reply = await self._call(address, "/v1/status")
        if reply.status != 200 or "cell" not in reply.body:
            raise reply.failure()
        return reply.body

    async def _call(
        self, address: str, path: str, body: bytes | None = None, traceparent: str | None = None
    ) -> _Reply:
        url = (address if "://" in address else f"http://{address}").rstrip("/") + path
        try:
            async with aiohttp.request(
                "GET" if body is None else "POST",
                url,
                data=body,
                headers=self._headers | ({"traceparent": traceparent} if traceparent else {}),
                timeout=aiohttp.ClientTimeout(),
                allow_redirects=False,
            ) as response:
                content = _object_in(await response.read())
        except (aiohttp.ClientError, ValueError) as error:
            cause = getattr(error, "os_error", error)
            raise QueryFailed(f"no daemon at {address}: {cause}") from None
        served = response.headers.get(CELL_HEADER, content.get("cell", self._cell))
        if served != self._cell:
            raise WrongCell(address, str(served), self._cell)
        names_its_cell = CELL_HEADER in response.headers
        return _Reply(url.partition("?")[0], response.status, content, names_its_cell)


def _object_in(text: bytes) -> Json:
    try:
        value = orjson.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _is_final(failure: QueryFailed) -> bool:
    """Whether every daemon would say the same. Tokens, and what a standby knows, may differ."""
    return failure.status in (400, 413)


def _joined(failures: list[QueryFailed]) -> QueryFailed:
    """Of the kind of the one that tells most: a refusal, then another cell, then an outage."""
    if len(failures) == 1:
        return failures[0]
    chief = max(failures, key=lambda f: (f.is_refusal, isinstance(f, WrongCell), bool(f.status)))
    chief.args = ("; ".join(map(str, failures)),)
    return chief
