"""From a stored cell, its later inputs and its published outputs, to the cell that they imply.

Running the inputs through the engine again would be simpler, but would not give the same answers:
the order between topics and the moments of timers are recorded nowhere. So outputs are adopted as
they stand, and the inputs only supply what outputs leave out.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from placerd.core import Cell, decisions
from placerd.core.exchange import Input, Output, Records
from placerd.core.handlers.acks import acknowledge, attempt
from placerd.core.handlers.commands import Refused
from placerd.core.handlers.dead_letters import refuse
from placerd.core.records.tables import changed_records
from placerd.core.request_ids import UNKNOWN_CONTENT, digest
from placerd.core.state import Origin, Risk
from placerd.model.errors import Invalid
from placerd.model.events.base import Request
from placerd.model.events.commands import Command, NodeRemove, Rebalance
from placerd.model.events.reports import Heartbeat, ReplicaStatus
from placerd.model.events.requests import Place, Release, WorkloadRequest
from placerd.model.times import read_time_ms, rfc3339
from placerd.model.values import Json
from placerd.model.words import Outcome
from placerd.recovery.losses import Loss, Losses
from placerd.recovery.nodes import Nodes
from placerd.recovery.pairing import Partition, Sent, is_remembered, pair
from placerd.recovery.published import Published, time_of
from placerd.recovery.starts import Starts
from placerd.recovery.workloads import Workloads

_UNDO_ENTRIES = 10_000
_RISK_ENVELOPE = {"type", "seq", "time", "key", "state", "kind", "level", "labels", "since"}


class Rebuilt(NamedTuple):
    records: Records  # to lay over the stored ones
    positions: dict[Partition, tuple[int, int]]  # of the partitions that moved
    outbox: list[Output]
    answered_now: int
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
        self._cell, self._state = cell, cell.state
        self._published, self._outputs = published, published.in_order()
        self._losses = losses
        self._now_ms = now_ms
        self._horizon_ms = published.horizon_ms(now_ms)
        self._nodes = Nodes(cell.state, losses)
        self._starts = Starts(cell.state)
        self._workloads = Workloads(cell.state, self._nodes, self._starts, losses)
        self._records: Records = defaultdict(dict)
        self._positions: dict[Partition, tuple[int, int]] = {}
        self._requests = [Sent.read(record) for record in requests]
        self._reports: list[Sent] = []  # those on the heartbeats topic that may need an output
        self._skipped: list[Sent] = []  # passed by later answers, with none of their own
        self._owed_acks: list[tuple[Sent, Refused | None]] = []
        self._unpassed: dict[Partition, deque[Sent]] = defaultdict(deque)
        self._by_seq = pair(cell.state, self._requests, self._outputs)
        self._answered_ids = {
            each["request"] for each in self._outputs if "outcome" in each and is_remembered(each)
        }
        self._last_answered: dict[tuple[Partition, str], int] = {}
        for sent in self._requests:
            self._index(sent)

    def _index(self, sent: Sent) -> None:
        self._unpassed[sent.partition].append(sent)
        event, answer = sent.event, sent.answer
        if answer and is_remembered(answer) and "duplicate" not in answer:
            if isinstance(event, WorkloadRequest):
                self._last_answered[sent.partition, event.workload] = sent.record.offset
            elif isinstance(event, NodeRemove) and answer["outcome"] == "applied":
                self._nodes.expect_removal(event.node, time_of(answer))

    def hear(self, record: Input) -> None:
        sent = Sent.read(record)
        self._move_past(sent)
        if isinstance(sent.event, Heartbeat):
            with suppress(Invalid):
                self._nodes.hear(sent.event, record)
                if len(self._state.log.changes) > _UNDO_ENTRIES:
                    self._collect()
                return
        self._reports.append(sent)

    def finish(self) -> Rebuilt:
        state = self._state
        if self._horizon_ms is not None:
            self._losses.add(Loss.DECISIONS, f"up to {rfc3339(self._horizon_ms)}")
        self._follow_outputs()
        for key in self._published.buried_risks():
            state.put_risk(key, None)
        seq = self._published.last_used_seq(self._now_ms)
        state.skip_to(seq)
        self._collect()
        owed = list(self._pay_what_is_owed())
        self._collect(state.fleet.by_name)
        if self._published.absent:
            for node in state.fleet.sorted_nodes():
                if node.load and node.overdrawn():
                    self._losses.add(Loss.OVERDRAWN, node.name)
        left = sum(map(len, self._unpassed.values()))
        outbox = self._published.still_to_publish() + owed
        return Rebuilt(self._records, self._positions, outbox, len(owed), left)

    def _collect(self, readings: Iterable[str] = ()) -> None:
        for table, rows in changed_records(self._state, self._state.log.changes, readings).items():
            self._records[table] |= rows
        self._cell.commit()

    # What was published

    def _follow_outputs(self) -> None:
        expired = deque(sorted(filter(self._is_expired, self._requests), key=_time_sent))
        reports = deque(sorted(self._reports, key=_time_sent))
        for output in self._outputs:
            time_ms = time_of(output)
            self._hear_reports(reports, before_ms=time_ms)
            self._state.now_ms = max(self._state.now_ms, time_ms)
            while expired and _time_sent(expired[0]) <= time_ms:
                self._pass(expired.popleft())
            if sent := self._by_seq.get(output["seq"]):
                self._pass(sent)
            self._state.seq = output["seq"]
            if output["type"] == "risk":
                self._follow_risk(output)
            elif output["type"] != "dead_letter" and is_remembered(output):
                self._follow_answer(output, sent)
                self._starts.forget_partings()
        for sent in expired:
            self._pass(sent)
        self._hear_reports(reports, before_ms=self._now_ms + 1)
        for workload in self._state.workloads.values():
            self._starts.forget_failures(workload, self._now_ms)

    def _hear_reports(self, reports: deque[Sent], before_ms: int) -> None:
        while reports and _time_sent(reports[0]) < before_ms:
            report = reports.popleft()
            if isinstance(report.event, ReplicaStatus):
                self._starts.hear(report.event, _time_sent(report))

    def _follow_answer(self, answer: Json, sent: Sent | None) -> None:
        state, request_id, event = self._state, answer["request"], sent.event if sent else None
        if request_id is not None and not state.ids.get(request_id):
            content = digest(event.body) if event else UNKNOWN_CONTENT
            state.ids.remember(request_id, answer["seq"], content, answer["outcome"])
        if answer["type"] == "decision":
            request = event if isinstance(event, Place) else None
            self._workloads.follow(answer, request, sent.record.traceparent if sent else None)
        elif answer["outcome"] == "applied" and "duplicate" not in answer:
            if isinstance(event, Command):
                self._nodes.redo(event, time_of(answer))
            else:
                self._losses.add(Loss.COMMAND, request_id)

    def _follow_risk(self, body: Json) -> None:
        details: Any = {key: value for key, value in body.items() if key not in _RISK_ENVELOPE}
        message, since_ms = details.pop("message"), read_time_ms(body["since"])
        kind, _, subject = body["key"].partition("/")
        risk = Risk(kind, subject, body["level"], message, body["labels"], details, since_ms)
        if body["state"] == "resolved":
            risk = risk.resolved(time_of(body))
        else:
            named = details.get("workloads", [])
            risk = risk._replace(published_ms=time_of(body), published_workloads=named)
        self._state.put_risk(risk.key, risk)
        if kind == "node_offline":
            self._nodes.set_silence(subject, since_ms if body["state"] == "firing" else None)

    # What was handled, with no answer on the topics

    def _pass(self, sent: Sent) -> None:
        """A partition is handled in order, so all before this record was handled too."""
        unpassed = self._unpassed[sent.partition]
        while unpassed and unpassed[0].record.offset <= sent.record.offset:
            passed = unpassed.popleft()
            self._move_past(passed)
            if self._is_expired(passed) or self._is_overtaken(passed):
                self._presume(passed)
            elif not passed.was_handled and self._is_new_command(passed):
                self._owed_acks.append((passed, self._apply_in_its_turn(passed)))
            else:
                self._skipped.append(passed)

    def _move_past(self, sent: Sent) -> None:
        self._positions[sent.partition] = sent.record.offset + 1, sent.record.time_ms

    def _is_expired(self, sent: Sent) -> bool:
        is_old = self._horizon_ms is not None and sent.record.time_ms <= self._horizon_ms
        return is_old and not sent.answer

    def _is_overtaken(self, sent: Sent) -> bool:
        """One workload's decisions are published in order, so this one's answer was, too."""
        if sent.was_handled or not isinstance(sent.event, WorkloadRequest):
            return False
        last = self._last_answered.get((sent.partition, sent.event.workload), -1)
        return sent.record.offset < last and self._is_new(sent.event)

    def _is_new(self, request: Request) -> bool:
        is_seen = request.id in self._answered_ids or self._state.ids.get(request.id)
        return not (is_seen or request.dry_run)

    def _is_new_command(self, sent: Sent) -> bool:
        event = sent.event
        is_command = isinstance(event, Command) and not isinstance(event, Rebalance)
        return is_command and isinstance(event, Request) and self._is_new(event)

    def _apply_in_its_turn(self, sent: Sent) -> Refused | None:
        """Later commands may have been answered, and must not be undone by this one."""
        assert isinstance(sent.event, Command)
        refused = attempt(self._state, sent.event)
        outcome = Outcome.REJECTED if refused else Outcome.APPLIED
        self._state.ids.remember(sent.event.id, self._state.seq, digest(sent.event.body), outcome)
        return refused

    def _presume(self, sent: Sent) -> None:
        event = sent.event
        if sent.letter or not isinstance(event, Request) or not self._is_new(event):
            return
        self._losses.add(Loss.ANSWER, event.id)
        if isinstance(event, Place | Release):
            self._workloads.presume(event)
        elif self._is_new_command(sent):
            self._apply_in_its_turn(sent)

    def _pay_what_is_owed(self) -> Iterator[Output]:
        """Answer the records that the offsets now pass, though nothing published answers them."""
        cell, state = self._cell, self._state
        cell.lead(self._now_ms)
        for sent, refused in self._owed_acks:
            assert isinstance(sent.event, Command)
            decisions.publish(state, acknowledge(state, sent.event, refused), _origin(sent))
        yield from state.outputs
        invalid = [
            each
            for each in self._outputs
            if each["seq"] not in self._by_seq
            and (each["type"] == "dead_letter" or each.get("outcome") == "invalid")
        ]
        pair(state, self._reports, invalid)
        for sent in (*filter(self._is_still_due, self._reports), *self._skipped):
            already = len(state.outputs)
            if sent.was_handled:
                yield from self._other_half(sent)
            else:
                cell.handle(sent.record)
                yield from state.outputs[already:]

    def _is_still_due(self, report: Sent) -> bool:
        if isinstance(report.event, ReplicaStatus):
            return self._starts.is_news(report.event, report.record.time_ms)
        return not self._is_expired(report)

    def _other_half(self, sent: Sent) -> list[Output]:
        """An invalid event has a dead letter and an answer, and a crash can part them."""
        state, record, said = self._state, sent.record, sent.answer or sent.letter or {}
        if said.get("outcome", "invalid") != "invalid" or (
            sent.letter and (sent.answer or not sent.id)
        ):
            return []
        error = Invalid(said["error"].removeprefix(f"{said['field']}: "), said["field"])
        already = len(state.outputs)
        refuse(state, error, record, sent.raw, _origin(sent))
        return [state.outputs[already + 1 if sent.letter else already]]


def _time_sent(sent: Sent) -> int:
    return sent.record.time_ms


def _origin(sent: Sent) -> Origin:
    return Origin(sent.record.time_ms, sent.record.traceparent)
