"""`POST /v1/events`. It goes through Kafka like any producer, so it works on a standby too."""

import asyncio

from aiohttp import web

from placerd.client import Client, Invalid, Timeout
from placerd.model.catalogue import QUESTIONS, REPORTS
from placerd.model.decode import parse, type_in
from placerd.model.values import Json
from placerd.service.context import Context
from placerd.service.http.access import caller
from placerd.service.http.replies import answered, refusal
from placerd.service.http.stamping import Forbidden, stamped
from placerd.service.http.withholding import withhold

MOST_IN_FLIGHT = 256


class Gateway:
    def __init__(self, client: Client, context: Context) -> None:
        self._spans = context.spans
        self._client = client
        self._room = asyncio.Semaphore(MOST_IN_FLIGHT)

    async def post(self, request: web.Request) -> web.Response:
        if self._room.locked():
            return refusal(429, "unavailable", "too many events await an answer; try again")
        try:
            async with self._room:
                event = stamped(_request_or_command(await request.read()), caller())
                spans = self._spans
                trace = spans.traceparent() if spans else request.headers.get("traceparent")
                answer = await self._client.send(event, traceparent=trace)
        except web.HTTPRequestEntityTooLarge:
            return refusal(413, "invalid", "an event may be at most 1 MiB")
        except Invalid as error:
            return refusal(400, "invalid", str(error), field=error.field)
        except Forbidden as error:
            return refusal(403, "forbidden", str(error))
        except Timeout as late:
            status, outcome = (503, "unavailable") if late.accepted is False else (504, "unknown")
            return refusal(status, outcome, str(late), request=late.id, accepted=late.accepted)
        assert answer, "only reports have none"
        withhold(answer.raw, caller())
        return answered(answer.raw)


def _request_or_command(body: bytes) -> Json:
    event = parse(body)
    kind = type_in(event)
    if kind in QUESTIONS:
        raise Invalid(f"{kind} is a question; send it to /v1/query", "type")
    if kind in REPORTS:
        raise Invalid(f"{kind} is not a request or command; send it through Kafka", "type")
    return event
