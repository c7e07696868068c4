"""All that a cell stores: its inventory, and what it has said and promised."""

from collections.abc import Mapping
from typing import NamedTuple

from placerd.core.exchange import Limits, Output, Records
from placerd.core.request_ids import RequestIds
from placerd.model.events.requests import Place
from placerd.model.outputs.parts import (
    RiskDetails,
)
from placerd.model.outputs.published import (
    Stamp,
)
from placerd.model.times import milliseconds, rfc3339
from placerd.model.values import encoded
from placerd.model.wording import ASK_FOR_CHANGES
from placerd.model.words import Level
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.plan.express import Express
from placerd.placement.plan.rejections import Rejections
from placerd.placement.plugins import Plugins
from placerd.placement.rebalancing.planner import Planned
from placerd.state.fleet_plan import Progress, Route
from placerd.state.nodes import Node
from placerd.state.reservations import Holds, Reservation
from placerd.state.undo import Kind, put
from placerd.state.workloads import Workload

OUTPUT_BYTES = 1_045_000  # leaves room for the key and headers within Kafka's default 1 MiB


class TooLarge(Exception):
    """An output that Kafka would refuse, and that would then block all after it."""


class Origin(NamedTuple):
    """What a handler needs to know of its event's record."""

    time_ms: int
    traceparent: bytes | None = None
    partition: int = 0
    is_privileged: bool = True  # it did not come on `requests`


class Wait(NamedTuple):
    request: Place
    seq: int
    deadline_ms: int
    traceparent: bytes | None
    reserved: Holds | None = None

    @property
    def since_ms(self) -> int:
        return self.deadline_ms - milliseconds(self.request.wait_s)


class Mark(NamedTuple):
    set: str
    digest: str
    owner: str | None
    covers_data: bool


class Risk(NamedTuple):
    kind: str
    subject: str
    level: Level
    message: str
    labels: dict[str, str]
    details: RiskDetails
    since_ms: int = 0
    resolved_ms: int | None = None  # kept for a day, until its key is tombstoned
    published_ms: int = 0
    published_workloads: list[str] = []  # noqa: RUF012  # those that it named then

    @property
    def key(self) -> str:
        return f"{self.kind}/{self.subject}"

    def resolved(self, now_ms: int) -> "Risk":
        """The little that is kept of it."""
        return Risk(self.kind, self.subject, self.level, "", {}, {}, self.since_ms, now_ms)


class Ready(NamedTuple):
    """The records of a stretch of the undo log, as they were at its end."""

    start: int
    stop: int
    records: Records


class State(CachedInventory):
    def __init__(self, name: str, limits: Limits, plugins: Plugins) -> None:
        super().__init__(plugins)
        self.name = name
        self.limits = limits
        self.seq = 0
        self.outputs: list[Output] = []
        self.ids = RequestIds(self.log, limits.remembered_ids)
        self.rejections = Rejections(self)
        self.express = Express(self)
        self.ready: list[Ready] = []
        self.waits: dict[str, Wait] = {}  # by workload
        self.history: dict[str, dict[int, bytes]] = {}  # by workload, then seq; see `history`
        self.lost: set[Node] = set()  # not stored: each leader listens for itself
        self.marks: dict[str, Mark] = {}  # by object; see `marks`
        self.risks: dict[str, Risk] = {}  # by key
        self.firing: dict[str, dict[str, Risk]] = {}  # by subject, then kind
        self.route: Route | None = None  # of the plan for the fleet, while that runs
        self.progress: Progress | None = None
        self.planned_ahead: tuple[Planned, str | None] | None = None  # with its warning
        self.unsaved_readings: dict[str, None] = {}  # by node; they wait for a checkpoint

    def stamp(self) -> Stamp:
        """What the next output starts with, after its type."""
        return {"seq": self.seq + 1, "time": rfc3339(self.now_ms)}

    def skip_to(self, seq: int) -> None:
        self.log.change(Kind.SEQ, None, self.seq, seq, self._set_seq)

    def _set_seq(self, _: None, seq: int) -> None:
        self.seq = seq

    def publish(self, output: Output) -> None:
        self.log.change(Kind.OUTPUT, output, False, True, self._set_published)

    def publish_all(self, outputs: list[Output]) -> None:
        """None is a tombstone."""
        self.log.note_all(Kind.OUTPUT, outputs, False, self._set_published)
        self.outputs += outputs
        self.seq += len(outputs)

    def put_wait(self, workload: str, wait: Wait | None) -> None:
        self.log.change(Kind.WAIT, workload, self.waits.get(workload), wait, self._set_wait)

    def put_change(self, workload: str, seq: int, change: bytes | None) -> None:
        old = self.history.get(workload, {}).get(seq)
        self.log.change(Kind.HISTORY, (workload, seq), old, change, self._set_change)

    def put_mark(self, key: str, mark: Mark | None) -> None:
        if mark != (old := self.marks.get(key)):
            self.log.change(Kind.MARK, key, old, mark, self._set_mark)

    def put_risk(self, key: str, risk: Risk | None) -> None:
        self.log.change(Kind.RISK, key, self.risks.get(key), risk, self._set_risk)

    def set_route(self, route: Route | None) -> None:
        self.log.change(Kind.FLEET_PLAN, "route", self.route, route, self.__setattr__)

    def set_progress(self, progress: Progress | None) -> None:
        if progress != self.progress:
            self.log.change(Kind.FLEET_PLAN, "progress", self.progress, progress, self.__setattr__)

    def _set_published(self, output: Output, is_published: bool) -> None:
        if is_published:
            self.outputs.append(output)
        else:
            self.outputs.pop()
        if output.value is not None:
            self.seq += 1 if is_published else -1

    def _set_change(self, key: tuple[str, int], change: bytes | None) -> None:
        workload, seq = key
        changes = self.history.get(workload, {})
        put(changes, seq, change)
        put(self.history, workload, changes or None)

    def _set_mark(self, key: str, mark: Mark | None) -> None:
        put(self.marks, key, mark)

    def _set_wait(self, workload: str, wait: Wait | None) -> None:
        put(self.waits, workload, wait)
        put(self.queued_at, workload, wait.seq if wait else None)
        reservation = None
        if wait and wait.reserved:
            ask = Workload.asked_by(wait.request)
            reservation = Reservation(self.fleet, ask, wait.seq, wait.reserved)
        put(self.reservations, workload, reservation)

    def _set_risk(self, key: str, risk: Risk | None) -> None:
        kind, _, subject = key.partition("/")
        put(self.risks, key, risk)
        of_subject = self.firing.get(subject, {})
        put(of_subject, kind, risk if risk and risk.resolved_ms is None else None)
        put(self.firing, subject, of_subject or None)


def encode(body: Mapping[str, object], most_bytes: int = OUTPUT_BYTES) -> bytes:
    value = encoded(body)
    if len(value) > most_bytes:
        problem = f"its answer would be {len(value):,} bytes, over the limit of {most_bytes:,}"
        raise TooLarge(f"{problem}; {ASK_FOR_CHANGES}" if "placements" in body else problem)
    return value
