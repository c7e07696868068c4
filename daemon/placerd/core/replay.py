"""The daemon's core with no server: events in, lines out, and time from the events themselves."""

import orjson

from placerd.core.cell import Cell
from placerd.core.exchange import Input
from placerd.core.handlers.dead_letters import as_invalid, refuse
from placerd.core.request_ids import digest
from placerd.core.state import Origin, Risk
from placerd.model.decode import decode, parse, type_in
from placerd.model.errors import Invalid
from placerd.model.events.base import Clock, Request
from placerd.model.events.questions import Question
from placerd.model.outputs.published import (
    LineSource,
)
from placerd.model.repeats import refuse_repeated_keys
from placerd.model.times import read_time_ms
from placerd.model.values import Json

_SURVEY_DELAY_MS = 30_000


def _never() -> bool:
    return False


class Replay:
    def __init__(self, cell: Cell | None = None) -> None:
        self.cell = cell or Cell()
        self.cell.lead(0, is_replay=True)
        self.dead_letters = 0
        self._lines: list[bytes] = []
        self._events = 0
        self._survey_ms: int | None = None

    def feed(self, line: bytes, source: LineSource | None = None) -> list[bytes]:
        """Take one event, and return every output and answer that it leads to."""
        self._events += 1
        record = Input(
            line, None, 0, 0, self.cell.state.now_ms, line=source or {"line": self._events}
        )
        raw = {}
        try:
            raw = parse(line)
            refuse_repeated_keys(raw, line)
            event = decode(raw, line)
            time_ms = self._time_of(raw, isinstance(event, Clock))
            if isinstance(event, Request):  # an invalid event must not move the clock
                self.cell.state.ids.seen_before(event.id, digest(event.body))
        except Exception as error:
            self._refuse(record, raw, error)
        else:
            self._advance(time_ms)
            if isinstance(event, Question):
                self._answer(event, record, raw)
            elif not isinstance(event, Clock):
                self.cell.handle(record._replace(time_ms=time_ms, event=event))
        self._finish()
        lines = self._lines
        self._lines = []
        return lines

    def _answer(self, question: Question, record: Input, raw: Json) -> None:
        try:
            self._lines.append(orjson.dumps(self.cell.answer(question, self._firing)))
        except Exception as error:
            self._refuse(record, raw, error)

    def _time_of(self, raw: Json, is_required: bool) -> int:
        if raw.get("time") is not None:
            return read_time_ms(raw["time"])
        if is_required:
            raise Invalid("is required", "time")
        return self.cell.state.now_ms

    def _refuse(self, record: Input, raw: Json, error: Exception) -> None:
        cell = self.cell
        if not type_in(raw).startswith("query."):
            cell.handle(record._replace(event=error))
            return
        invalid = as_invalid(error, cell.on_failure)
        refuse(cell.state, invalid, record, {}, Origin(cell.state.now_ms))
        self._finish()
        self._lines.append(orjson.dumps(cell.refusal(raw, invalid)))

    def _advance(self, time_ms: int) -> None:
        while (due_ms := self._next_timer_ms()) is not None and due_ms <= time_ms:
            self.cell.advance(due_ms)
            self._finish()
        self.cell.advance(time_ms)

    def _next_timer_ms(self) -> int | None:
        dues = self.cell.scheduler.next_timer_ms(), self._survey_ms
        return min((due_ms for due_ms in dues if due_ms is not None), default=None)

    def _finish(self) -> None:
        """Let all that is due happen, and collect what it publishes."""
        cell, now_ms = self.cell, self.cell.state.now_ms
        cell.settle(_never)
        cell.advance(now_ms)  # a wait may have been over as it began
        cell.settle(_never)
        cell.assess(_never)
        if self._survey_ms is not None and self._survey_ms <= now_ms:
            self._survey_ms = None
            cell.begin_survey()
            cell.accept_survey(cell.survey())
        if self._survey_ms is None and cell.survey_due():
            self._survey_ms = now_ms + _SURVEY_DELAY_MS
        self._lines += [output.value for output in cell.state.outputs if output.value]
        self.dead_letters += sum(output.type == "dead_letter" for output in cell.state.outputs)
        self.on_batch()
        cell.commit()

    def on_batch(self) -> None:
        """Called before each commit, for a subclass that wants `cell.batch()`."""

    def _firing(self) -> list[Risk]:
        if self._survey_ms is None:
            return self.cell.firing()
        return self.cell.scheduler.assessor.as_if_surveyed(self.cell.firing(), self.cell.survey())
