"""OpenTelemetry spans for a request's way through the daemon. Imported only if they are wanted."""

import time
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode, get_current_span, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from placerd.core.exchange import Output

_EXPORT_TIMEOUT_S = 2  # an absent collector delays a stop by this much
_STAGES = ("queue", "decide", "commit", "publish")
_TRACED_ROUTES = ("events", "query")
_W3C = TraceContextTextMapPropagator()


class _Commit(NamedTuple):
    number: int
    answers: list[Output]
    times_ns: tuple[int, int, int]  # when its batch began, was decided and was committed


class Spans:
    """Their attributes are placerd's own words and names, never anything from a request's body."""

    def __init__(self, endpoint: str, cell: str) -> None:
        resource = Resource.create({"service.name": "placerd", "placerd.cell": cell})
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        url = endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
        exporter = OTLPSpanExporter(url, timeout=_EXPORT_TIMEOUT_S)
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("placerd")
        self._unpublished: deque[_Commit] = deque()

    @web.middleware
    async def trace(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.match_info.route.name not in _TRACED_ROUTES:
            return await handler(request)
        with self._tracer.start_as_current_span(
            f"{request.method} {request.path}",
            _W3C.extract(request.headers),
            SpanKind.SERVER,
            {"http.request.method": request.method, "http.route": request.path},
            record_exception=False,  # its text may quote the request
            set_status_on_exception=False,
        ) as span:
            reply = await handler(request)
            span.set_attribute("http.response.status_code", reply.status)
            if reply.status >= 500:
                span.set_status(StatusCode.ERROR)
            return reply

    def traceparent(self) -> str | None:
        """That of the HTTP request which is being handled."""
        carrier: dict[str, str] = {}
        _W3C.inject(carrier)
        return carrier.get("traceparent")

    def committed(
        self, number: int, outputs: Sequence[Output], began_ns: int, decided_ns: int
    ) -> None:
        if answers := [
            o for o in outputs if o.traceparent and o.type in ("decision", "preview", "ack")
        ]:
            self._unpublished.append(
                _Commit(number, answers, (began_ns, decided_ns, time.time_ns()))
            )

    def published(self, number: int) -> None:
        while self._unpublished and self._unpublished[0].number <= number:
            self._record(self._unpublished.popleft(), (time.time_ns(),))

    def left_unpublished(self) -> None:
        """The next leader publishes them, and knows nothing of their past."""
        while self._unpublished:
            self._record(self._unpublished.popleft(), ())

    def _record(self, commit: _Commit, published_ns: tuple[int, ...]) -> None:
        began_ns = commit.times_ns[0]
        for answer in commit.answers:
            parent = _W3C.extract({"traceparent": (answer.traceparent or b"").decode("latin-1")})
            if not get_current_span(parent).get_span_context().is_valid:
                continue
            asked_ns = min(began_ns, answer.asked_ms * 1_000_000) if answer.asked_ms else began_ns
            times_ns = asked_ns, *commit.times_ns, *published_ns
            span = self._tracer.start_span(
                f"placerd {answer.type}", parent, SpanKind.CONSUMER, _about(answer), None, asked_ns
            )
            if span.is_recording():
                inside = set_span_in_context(span)
                for stage, (start_ns, end_ns) in zip(_STAGES, pairwise(times_ns), strict=False):
                    self._tracer.start_span(stage, inside, start_time=start_ns).end(end_ns)
            span.end(times_ns[-1])

    def close(self) -> None:
        self._provider.shutdown()


def _about(answer: Output) -> dict[str, str | int]:
    about: dict[str, str | int] = {
        "placerd.seq": answer.seq,
        "placerd.key": (answer.key or b"").decode(),
        "placerd.outcome": str(answer.outcome),
        "placerd.cause": str(answer.cause),
        "placerd.reason": str(answer.reason),
    }
    return {name: value for name, value in about.items() if value}
