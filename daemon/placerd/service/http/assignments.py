"""`GET /v1/nodes/NODE/assignments`."""

import asyncio
import re
import time
from contextlib import suppress
from typing import Any, NoReturn

import orjson
from aiohttp import web

from placerd.model.errors import Invalid, shown
from placerd.service.assigning.board import Board, Unreadable, Watch
from placerd.service.assigning.promises import Promises
from placerd.service.context import Context
from placerd.service.http.access import Access
from placerd.service.http.replies import as_json, refusal
from placerd.service.tasks import until_first_ends

LONGEST_WAIT_S = 3600
OFFER_EVERY_S = 0.5
_SHORTEST_CATCH_UP_S = 0.5
_PARAMETERS = {
    "after": (re.compile(r"[0-9]{1,18}"), "a whole number"),
    "wait_s": (re.compile(r"[0-9]{1,9}(\.[0-9]{0,30})?(e-[0-9]{1,3})?"), "a number of seconds"),
}


class AssignmentCalls:
    def __init__(self, context: Context, access: Access) -> None:
        self._context = context
        self._access = access
        self._board = Board(context.copy)
        self._promises = Promises(context)
        self._unpromised: set[Watch] = set()

    async def run(self) -> None:
        try:
            await until_first_ends(self._board.review_for_ever(), self._offer_for_ever())
        finally:
            await self._promises.aclose()

    async def get(self, request: web.Request) -> web.Response:
        arrived = time.monotonic()
        try:
            after, wait_s = _parameters(request)
            reply = await self._answer(request.match_info["node"], after, wait_s, arrived)
        except Invalid as error:
            return refusal(400, "invalid", str(error), field=error.field)
        except Unreadable as error:
            return refusal(503, "unavailable", str(error))
        refused = self._access.refusal(request)  # its token may have been revoked meanwhile
        return reply if refused is None else refused

    async def _answer(
        self, node: str, after: int | None, wait_s: float, arrived: float
    ) -> web.Response:
        board = self._board
        self._require_cell(is_confirmed=True)  # for now
        ends = arrived + min(wait_s, self._promises.longest_wait_s(board.replace_after_s))
        if after is not None:
            await self._catch_up(after, max(ends, arrived + _SHORTEST_CATCH_UP_S))
            watch = await board.look(node)
            if watch.assigned and watch.is_told and after >= watch.since:
                await self._wait(watch, ends)
        confirmation = await self._promises.confirmed(arrived)
        watch = await board.look(node)  # after the confirmation, so that it is no older
        self._require_cell(confirmation is not None)
        self._require_seq(after or 0)
        if watch.assigned is None:
            return refusal(404, "not_found", f"the cell has no node {shown(node)}")
        safe_for_s = 0.0
        if confirmation and watch.assigned.has_whole_delay:
            safe_for_s = confirmation.safe_for_s(arrived, board.replace_after_s)
        watch.is_told = True
        watch.is_unpromised = not (confirmation and watch.assigned.has_whole_delay)
        body: dict[str, Any] = {
            "type": "assignments",
            "cell": self._context.settings.cell,
            "node": node,
            "as_of": board.as_of(watch),
            "replace_after_s": board.replace_after_s,
            "safe_for_s": safe_for_s,
            "replicas": orjson.Fragment(watch.assigned.replicas),
        }
        return as_json(body, 200)

    def _require_cell(self, is_confirmed: bool) -> None:
        if cause := self._context.why_unreadable(is_confirmed):
            raise Unreadable(cause)

    def _require_seq(self, after: int) -> None:
        if (seq := self._board.seq) < after:
            raise Unreadable(f"this daemon has the cell up to seq {seq}, which is before {after}")

    async def _catch_up(self, after: int, ends: float) -> None:
        pause_s = 0.02
        while self._board.seq < after and (left_s := ends - time.monotonic()) > 0:
            await asyncio.sleep(min(pause_s, left_s))
            pause_s = min(2 * pause_s, 1)
        self._require_seq(after)

    async def _wait(self, watch: Watch, ends: float) -> None:
        if (left_s := ends - time.monotonic()) <= 0:
            return
        call = self._board.expect(watch)
        if watch.is_unpromised:
            self._unpromised.add(watch)
        try:
            with suppress(TimeoutError), self._context.metrics.waiting_calls.track_inprogress():
                async with asyncio.timeout(left_s):
                    await call
        finally:
            watch.calls.discard(call)
            if not watch.calls:
                self._unpromised.discard(watch)

    async def _offer_for_ever(self) -> NoReturn:
        """An agent starts nothing fenced without a promise, so it is told when it can have one."""
        while True:
            await asyncio.sleep(OFFER_EVERY_S)
            if self._unpromised and await self._promises.confirmed(time.monotonic()):
                with suppress(Unreadable):
                    for watch in [*self._unpromised]:
                        now = (await self._board.look(watch.node)).assigned
                        if now and now.has_whole_delay:
                            watch.wake()


def _parameters(request: web.Request) -> tuple[int | None, float]:
    query = request.query
    for name, value in query.items():
        if name not in _PARAMETERS:
            raise Invalid(f"the only parameters are {' and '.join(_PARAMETERS)}")
        form, meaning = _PARAMETERS[name]
        if not form.fullmatch(value):
            raise Invalid(f"must be {meaning}, 0 or more, not {shown(value)}", name)
    wait_s = float(query.get("wait_s", 0))
    if wait_s > LONGEST_WAIT_S:
        raise Invalid(f"must be at most {LONGEST_WAIT_S}", "wait_s")
    return int(query["after"]) if "after" in query else None, wait_s
