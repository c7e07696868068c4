"""All that a cell stores: its inventory, and what it has said and promised."""

from typing import NamedTuple

from placerd.core.exchange import Limits, Output
from placerd.core.request_ids import RequestIds
from placerd.model.events import Place
from placerd.model.times import rfc3339
from placerd.model.values import Json, encoded
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.explain.hints import Obey
from placerd.placement.plan.rejections import Rejections
from placerd.placement.plugins import Plugins
from placerd.state.undo import put

OUTPUT_BYTES = 1_000_000  # leaves room for the key and headers within Kafka's default 1 MiB


class TooLarge(Exception):
    """An output that Kafka would refuse, and that would then block all after it."""


class Origin(NamedTuple):
    """What an answer needs to know of the record that it answers."""

    time_ms: int
    traceparent: bytes | None = None


class Wait(NamedTuple):
    request: Place
    seq: int
    deadline_ms: int
    traceparent: bytes | None


class Risk(NamedTuple):
    kind: str
    subject: str
    level: str
    message: str
    labels: dict[str, str]
    details: Json
    since_ms: int = 0
    resolved_ms: int | None = None  # kept for a day, until its key is tombstoned

    @property
    def key(self) -> str:
        return f"{self.kind}/{self.subject}"


class State(CachedInventory):
    def __init__(self, name: str, limits: Limits, plugins: Plugins) -> None:
        super().__init__(plugins)
        self.name = name
        self.limits = limits
        self.seq = 0
        self.outputs: list[Output] = []
        self.ids = RequestIds(self.log, limits.remembered_ids)
        self.rejections = Rejections(self)
        self.waits: dict[str, Wait] = {}  # by workload
        self.risks: dict[str, Risk] = {}  # by key
        self.firing: dict[str, dict[str, Risk]] = {}  # by subject, then kind
        self.obey: Obey = lambda change: False  # only a leader knows what would follow

    def stamp(self, kind: str) -> Json:
        """The start of the next output."""
        return {"type": kind, "seq": self.seq + 1, "time": rfc3339(self.now_ms)}

    def publish(self, output: Output) -> None:
        self.log.change("output", output, False, True, self._set_published)

    def put_wait(self, workload: str, wait: Wait | None) -> None:
        self.log.change("waits", workload, self.waits.get(workload), wait, self._set_wait)

    def put_risk(self, key: str, risk: Risk | None) -> None:
        self.log.change("risks", key, self.risks.get(key), risk, self._set_risk)

    def _set_published(self, output: Output, is_published: bool) -> None:
        if is_published:
            self.outputs.append(output)
        else:
            self.outputs.pop()
        if output.value is not None:
            self.seq += 1 if is_published else -1

    def _set_wait(self, workload: str, wait: Wait | None) -> None:
        put(self.waits, workload, wait)

    def _set_risk(self, key: str, risk: Risk | None) -> None:
        kind, _, subject = key.partition("/")
        put(self.risks, key, risk)
        of_subject = self.firing.get(subject, {})
        put(of_subject, kind, risk if risk and risk.resolved_ms is None else None)
        put(self.firing, subject, of_subject or None)


def encode(body: Json, most_bytes: int = OUTPUT_BYTES) -> bytes:
    value = encoded(body)
    if len(value) > most_bytes:
        raise TooLarge(
            f"its answer would be {len(value):,} bytes, over the limit of {most_bytes:,}"
        )
    return value
