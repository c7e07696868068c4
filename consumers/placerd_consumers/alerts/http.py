"""The router's metrics and health."""

from collections.abc import Iterator

from aiohttp import web
from prometheus_client import CollectorRegistry, Metric
from prometheus_client.aiohttp import make_aiohttp_handler
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from placerd_consumers.alerts.router import Router


class _Metrics(Collector):
    def __init__(self, router: Router) -> None:
        self._router = router

    def collect(self) -> Iterator[Metric]:
        router = self._router
        yield GaugeMetricFamily(
            "placerd_alerts_firing", "Risks forwarded as firing alerts.", router.ledger.firing
        )
        yield CounterMetricFamily(
            "placerd_alerts_delivery_failures_total",
            "Deliveries that an Alertmanager refused or did not answer. Each is tried again.",
            sum(member.failures for member in router.members),
        )
        yield GaugeMetricFamily(
            "placerd_alerts_unreachable_members",
            "Alertmanagers whose last delivery failed.",
            sum(bool(member.problem) for member in router.members),
        )
        yield GaugeMetricFamily(
            "placerd_alerts_following",
            "1 while the risks topic has been read to its end and Kafka answers.",
            not router.kafka_problem,
        )


def application(router: Router) -> web.Application:
    async def healthz(_request: web.Request) -> web.Response:
        """Always 200: a restart mends no outage, and would forget what must be sent again."""
        problems = {member.address.url: member.problem for member in router.members}
        problems["kafka"] = router.kafka_problem
        found = {name: problem for name, problem in problems.items() if problem}
        return web.json_response({"ok": True, "problems": found})

    registry = CollectorRegistry()
    registry.register(_Metrics(router))
    app = web.Application()
    app.router.add_get("/metrics", make_aiohttp_handler(registry))
    app.router.add_get("/healthz", healthz)
    return app
