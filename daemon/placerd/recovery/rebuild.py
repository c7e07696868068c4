"""From a stored cell and the topics, to a cell that contradicts nothing that was published.

Running the inputs through the engine again would not give the same answers: the order between
topics and the moments of timers are recorded nowhere. So outputs are adopted as they stand, and
what they do not state is named or forgotten. A new command, cause or risk needs no code here.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from placerd.core import Cell
from placerd.core.exchange import Input, Output, Records
from placerd.core.handlers.reports import take_heartbeat
from placerd.core.records.tables import changed_records
from placerd.core.request_ids import UNKNOWN_CONTENT, digest
from placerd.core.state import Risk
from placerd.model.decode import parse
from placerd.model.errors import Invalid
from placerd.model.events.base import Event
from placerd.model.events.commands import Command, Move, Restart, Revert
from placerd.model.events.reports import Heartbeat
from placerd.model.events.requests import Place, Scale, WorkloadRequest
from placerd.model.times import milliseconds, read_time_ms, rfc3339
from placerd.model.values import Json
from placerd.model.words import Outcome
from placerd.recovery.losses import Loss, Losses
from placerd.recovery.pairing import Partition, Sent, is_remembered, is_verdict, pair
from placerd.recovery.published import Published, time_of
from placerd.recovery.workloads import Workloads

_UNDO_ENTRIES = 10_000
_NOT_TO_REPEAT = Move, Restart, Revert  # their decisions have said what they did
_RISK_ENVELOPE = {"type", "seq", "time", "key", "state", "kind", "level", "labels", "since"}


class Rebuilt(NamedTuple):
    records: Records  # to lay over the stored ones
    positions: dict[Partition, tuple[int, int]]  # of the partitions that moved
    outbox: list[Output]
    left_to_daemon: int


class Rebuild:
    """Give it the requests and commands, then `hear` every heartbeat, then `finish`."""

    def __init__(
        self,
        cell: Cell,
        published: Published,
        requests: Iterable[Input],
        losses: Losses,
        now_ms: int,
    ) -> None:
        self._cell, self._state, self._losses, self._now_ms = cell, cell.state, losses, now_ms
        self._published, self._outputs = published, published.in_order()
        self._horizon_ms = published.horizon_ms(now_ms) or 0
        self._state.now_ms = max(cell.state.now_ms, self._horizon_ms, *map(time_of, self._outputs))
        self._workloads = Workloads(cell.state, losses)
        self._requests = [Sent.read(record) for record in requests]
        self._waiting: dict[str, Event | None] = {
            wait.request.id: wait.request for wait in cell.state.waits.values()
        }
        self._records: Records = defaultdict(dict)
        self._positions: dict[Partition, tuple[int, int]] = {}
        self._unread: set[Partition] = set()

    def hear(self, record: Input) -> None:
        sent = Sent.read(record)
        if isinstance(sent.event, Heartbeat):
            with suppress(Invalid):
                take_heartbeat(self._state, sent.event, record.time_ms, record.partition)
        elif record.time_ms > self._state.now_ms:
            self._unread.add(sent.partition)  # no output answers it, so the daemon must read it
        if sent.partition not in self._unread:
            self._positions[sent.partition] = record.offset + 1, record.time_ms
        if len(self._state.log.changes) > _UNDO_ENTRIES:
            self._collect()

    def finish(self) -> Rebuilt:
        state, published = self._state, self._published
        pair(self._requests, self._outputs, set(self._waiting))
        if self._horizon_ms:
            self._doubt_the_base()
        self._follow_outputs()
        self._drop_new_waits()
        left = self._pass_requests()
        self._silence_the_unheard()
        state.skip_to(published.last_used_seq(self._now_ms))
        self._prevent_harm()
        self._collect(state.fleet.by_name)
        for node in state.fleet.sorted_nodes() if published.absent or self._losses else ():
            if node.load and node.overdrawn():
                self._losses.add(Loss.OVERDRAWN, node.name)
        return Rebuilt(self._records, self._positions, published.still_to_publish(), left)

    def _collect(self, readings: Iterable[str] = ()) -> None:
        for table, rows in changed_records(self._state, self._state.log.changes, readings).items():
            self._records[table] |= rows
        self._cell.commit()

    def _doubt_the_base(self) -> None:
        """Answers that have expired may have ended any wait, and changed any spec."""
        state = self._state
        self._losses.add(Loss.DECISIONS, f"up to {rfc3339(self._horizon_ms)}")
        for name in list(state.waits):
            state.put_wait(name, None)
            self._workloads.freeze(name)
        for sent in self._requests:
            event = sent.event
            if not isinstance(event, WorkloadRequest) or sent.record.time_ms > self._horizon_ms:
                continue
            is_inert = sent.is_dead or event.dry_run or event.id in state.ids.known
            if not (is_inert or (sent.answer and is_verdict(sent.answer))):
                self._workloads.freeze(event.workload)

    def _follow_outputs(self) -> None:
        state = self._state
        events = {sent.answer["seq"]: sent.event for sent in self._requests if sent.answer}
        for output in self._outputs:
            if output["type"] == "risk":
                state.put_risk(output["key"], _risk_in(output))
            elif is_remembered(output):
                self._follow_answer(output, events.get(output["seq"]))
        for key in self._published.buried_risks():
            state.put_risk(key, None)

    def _follow_answer(self, answer: Json, event: Event | None) -> None:
        state, request_id, outcome = self._state, answer["request"], Outcome(answer["outcome"])
        if request_id in self._waiting and is_verdict(answer):
            event = self._waiting.pop(request_id)
            state.ids.conclude(request_id, outcome)
            state.put_wait(answer["workload"], None)
        elif request_id is not None and (request_id not in state.ids.known or is_verdict(answer)):
            if request_id not in state.ids.known:
                content = digest(event.body) if event else UNKNOWN_CONTENT
                state.ids.remember(request_id, answer["seq"], content, outcome)
            if outcome is Outcome.WAITING:
                self._waiting[request_id] = event
            elif outcome is Outcome.APPLIED and not isinstance(event, _NOT_TO_REPEAT):
                self._losses.add(Loss.COMMAND, request_id, _to_send_again(event))
        if answer["type"] != "ack":
            self._workloads.follow(answer, event if isinstance(event, Place | Scale) else None)

    def _drop_new_waits(self) -> None:
        stored = {wait.request.id for wait in self._state.waits.values()}
        for request_id, event in self._waiting.items():
            if request_id not in stored:
                self._state.ids.conclude(request_id, Outcome.CANCELLED)  # a repeat learns of it
                self._losses.add(Loss.WAIT, request_id, _to_send_again(event))

    def _pass_requests(self) -> int:
        """A partition is handled in order, so all before an answer was. How many are left."""
        for sent in self._requests:
            if sent.answer or sent.is_dead or sent.record.time_ms <= self._horizon_ms:
                self._positions[sent.partition] = sent.record.offset + 1, sent.record.time_ms
        left = 0
        for sent in self._requests:
            if sent.record.offset >= self._positions.get(sent.partition, (0, 0))[0]:
                left += 1
            elif sent.id and not sent.answer:
                self._losses.add(Loss.ANSWER, sent.id)
                if isinstance(sent.event, Command):
                    self._losses.add(Loss.POLICY, "pause_moves")
        return left

    def _silence_the_unheard(self) -> None:
        """Or a node that died long ago would take replicas until its timeout had run again."""
        state = self._state
        timeout_ms = milliseconds(state.policy.heartbeat_timeout_s)
        newest_ms = max((node.reading.seen_ms for node in state.fleet.nodes), default=0)
        for node in state.fleet.sorted_nodes():
            if 0 < timeout_ms < newest_ms - node.reading.seen_ms:
                state.describe_node(node, node.description._replace(silent=True))

    def _prevent_harm(self) -> None:
        """The daemon must not act on the absence of what was lost."""
        cell, state, losses = self._cell, self._state, self._losses
        if losses.keys() & {Loss.COMMAND, Loss.DECISIONS, Loss.POLICY}:
            losses.pop(Loss.POLICY, None)  # so that the plan names it after the commands
            losses.add(Loss.POLICY, "pause_moves")
            state.set_policy(replace(state.policy, pause_moves=True))
        if losses.keys() & {Loss.POLICY, Loss.NODE, Loss.INPUT}:
            # The pause does not stop everything, so rehearse what a leader would do first.
            self._collect()
            cell.lead(self._now_ms)
            cell.settle(lambda: False)
            steps = [output.steps for output in state.outputs if output.steps]
            cell.rollback()
            for name in sorted({each.workload for each in steps if each.removed}):
                self._workloads.freeze(name)


def _to_send_again(event: Event | None) -> Json | None:
    return {k: v for k, v in parse(event.body).items() if k != "id"} if event else None


def _risk_in(body: Json) -> Risk:
    details: Any = {key: value for key, value in body.items() if key not in _RISK_ENVELOPE}
    message, since_ms = details.pop("message"), read_time_ms(body["since"])
    kind, _, subject = body["key"].partition("/")
    risk = Risk(kind, subject, body["level"], message, body["labels"], details, since_ms)
    if body["state"] == "resolved":
        return risk.resolved(time_of(body))
    named = details.get("workloads", [])
    return risk._replace(published_ms=time_of(body), published_workloads=named)
