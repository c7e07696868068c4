"""The metrics that count and time the daemon's work. docs/monitoring.md lists them all."""

import time
from bisect import bisect_left
from collections import Counter as Tally
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from operator import attrgetter

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from placerd.core.exchange import Output
from placerd.model.quantities import BASIC
from placerd.model.words import PUBLISHED_CAUSES, Cause, Reason
from placerd.placement.checks import catalogue as checks

LATENCY_BUCKETS_S = (
    *(0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 0.5),
    *(1, 2.5, 5, 10, 30, 60),
)
WORK_BUCKETS_S = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
SIZE_BUCKETS = (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500)
_COUNTED_BY = attrgetter("type", "outcome", "cause", "reason")


class LatencyHistogram(Collector):
    """Takes a value and its count at once; the library's costs 2 µs for every decision."""

    def __init__(self) -> None:
        self._counts = [0] * (len(LATENCY_BUCKETS_S) + 1)
        self._sum_s = 0.0

    def observe(self, seconds: float, count: int) -> None:
        self._counts[bisect_left(LATENCY_BUCKETS_S, seconds)] += count
        self._sum_s += seconds * count

    def collect(self) -> Iterable[Metric]:
        bounds = [*map(floatToGoString, LATENCY_BUCKETS_S), "+Inf"]
        yield HistogramMetricFamily(
            "placerd_decision_latency_seconds",
            "From a request's Kafka timestamp until Kafka has its decision.",
            buckets=list(zip(bounds, accumulate(self._counts), strict=True)),
            sum_value=self._sum_s,
        )


class Metrics:
    """Has a registry of its own, so that several daemons can share a process."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._latency = LatencyHistogram()
        self.registry.register(self._latency)
        self.engine_time = self._histogram(
            "engine_duration_seconds", "Time spent deciding one batch.", WORK_BUCKETS_S
        )
        self.commit_time = self._histogram(
            "commit_duration_seconds", "Time spent committing one batch to Redis.", WORK_BUCKETS_S
        )
        self.batch_size = self._histogram("batch_records", "Inputs in one batch.", SIZE_BUCKETS)
        self._plugin_time = self._histogram(
            "plugin_duration_seconds",
            "Time spent in one call of a plugin.",
            WORK_BUCKETS_S,
            "plugin",
        )
        self._plugin_errors = self._counter("plugin_errors", "Exceptions in plugins.", "plugin")
        self._decisions = self._counter("decisions", "Decisions committed.", "outcome", "cause")
        self._rejections = self._counter("rejections", "Rejected decisions.", "reason")
        self._evictions = self._counter("evicted_replicas", "Replicas that made way.", "fate")
        self._acks = self._counter("commands", "Commands answered.", "outcome")
        self._dead_letters = self._counter("dead_letters", "Inputs that could not be used.")
        self._published = self._counter("published_records", "Outputs that Kafka confirmed.")
        self.conflicts = self._counter("commit_conflicts", "Commits refused as the head had moved.")
        self.failures = self._counter("failures", "Unexpected exceptions, plugins' included.")
        self.waiting_calls = self._gauge(
            "assignment_calls_waiting", "Calls that wait for a node's assignments to change."
        )
        self.terms = self._counter("leader_terms", "Times this daemon began to lead.")
        self.healings = self._counter("healings", "Times this daemon mended Redis from Kafka.")
        self.copy_bytes = self._gauge("state_copy_bytes", "What a healing would read from Kafka.")
        self.lag = self._gauge("consumer_lag_records", "Inputs not handled yet.", "topic")
        self.outbox_records = self._gauge("outbox_records", "Outputs committed, not yet in Kafka.")
        self.outbox_bytes = self._gauge("outbox_bytes", "The size of those, with their records.")
        self.paused = self._gauge("consumers_paused", "1 while the outbox is full.")
        self._start_at_zero()

    def _start_at_zero(self) -> None:
        """A series that first appears at 1 has no rate, so its first burst would not be charted."""
        for reason in (*checks.NAMES.values(), *BASIC, *Reason):
            self._rejections.labels(reason)
        for cause in set(PUBLISHED_CAUSES) - {Cause.EXPIRED}:
            self._decisions.labels("placed", cause)
        for cause in (Cause.COMPLETED, Cause.EXPIRED):
            self._decisions.labels("released", cause)
        for fate in ("moved", "removed"):
            self._evictions.labels(fate)
        for outcome in ("placed", "rejected", "waiting", "released", "invalid"):
            self._decisions.labels(outcome, "request")
        for outcome in ("applied", "rejected", "invalid"):
            self._acks.labels(outcome)

    def count_committed(self, outputs: Sequence[Output]) -> int:
        """Count a batch's outputs, and return how many are dead letters."""
        dead_letters = 0
        tally = Tally(map(_COUNTED_BY, outputs))
        if any(cause == Cause.PREEMPTED for _, _, cause, _ in tally):
            self._count_evictions(outputs)
        for (kind, outcome, cause, reason), count in tally.items():
            if kind == "decision":
                self._decisions.labels(outcome, cause).inc(count)
                if outcome == "rejected":
                    self._rejections.labels(reason or Reason.OTHER).inc(count)
            elif kind == "ack":
                self._acks.labels(outcome).inc(count)
            elif kind == "dead_letter":
                self._dead_letters.inc(count)
                dead_letters += count
        return dead_letters

    def _count_evictions(self, outputs: Sequence[Output]) -> None:
        for output in outputs:
            if output.steps and output.cause == Cause.PREEMPTED:
                self._evictions.labels("moved").inc(len(output.steps.moves))
                self._evictions.labels("removed").inc(len(output.steps.removed))

    def count_published(self, outputs: Sequence[Output]) -> None:
        self._published.inc(len(outputs))
        now_s = time.time()
        asked = [o.asked_ms for o in outputs if o.cause == "request" and o.type == "decision"]
        for asked_ms, count in Tally(asked).items():
            if asked_ms is not None:
                self._latency.observe(max(0.0, now_s - asked_ms / 1000), count)

    @contextmanager
    def watch_plugin(self, name: str) -> Iterator[None]:
        errors = self._plugin_errors.labels(name)
        with self._plugin_time.labels(name).time(), errors.count_exceptions():
            yield

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, "placerd", registry=self.registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, "placerd", registry=self.registry)

    def _histogram(
        self, name: str, meaning: str, buckets: Sequence[float], *labels: str
    ) -> Histogram:
        return Histogram(name, meaning, labels, "placerd", registry=self.registry, buckets=buckets)
