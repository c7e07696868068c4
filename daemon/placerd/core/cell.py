"""One cell's state, and the step that every input goes through."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from placerd.core import decisions, requests
from placerd.core.exchange import Batch, Input, Limits, Records, Stats
from placerd.core.handlers.commands import handle_command
from placerd.core.handlers.dead_letters import refuse
from placerd.core.handlers.newcomers import place_newcomers
from placerd.core.handlers.reports import take_heartbeat, take_status
from placerd.core.queries import questions
from placerd.core.records.tables import changed_records, load_records
from placerd.core.request_ids import UNKNOWN_CONTENT, Seen, digest
from placerd.core.risks.survey import survey_zones
from placerd.core.scheduler import Scheduler
from placerd.core.state import Origin, Risk, State, TooLarge
from placerd.core.stats import take_stats
from placerd.core.work.queue import Queue
from placerd.core.work.runner import OnFailure
from placerd.model import events
from placerd.model.decode import QUESTIONS, decode, parse
from placerd.model.errors import Invalid
from placerd.model.questions import Question
from placerd.model.values import Json, is_name
from placerd.placement.plugins import PluginError, Plugins
from placerd.state.nodes import Node

_STEPS_AFTER_AN_EVENT = 64


class Cell:
    """A standby only loads and answers questions. After `lead` a cell also decides.

    Changes stay in the undo log until `commit` forgets them or `rollback` undoes them.
    """

    def __init__(
        self, name: str = "main", limits: Limits | None = None, plugins: Plugins | None = None
    ) -> None:
        self.state = State(name, limits or Limits(), plugins or Plugins.installed())
        self.on_failure: OnFailure = lambda what, error: None
        self._scheduler: Scheduler | None = None
        self._is_loaded = False
        self._unsaved: dict[str, None] = {}  # nodes whose latest reading is not stored
        self._saving: set[str] = set()

    @property
    def seq(self) -> int:
        return self.state.seq

    @property
    def scheduler(self) -> Scheduler:
        assert self._scheduler, "lead() comes first"
        return self._scheduler

    # Storage

    def load(self, records: Records) -> None:
        """Take stored records, table by table, or those of the next journal entry."""
        self._scheduler = None
        load_records(self.state, records, self._is_loaded)

    def loaded(self) -> None:
        """The state is now whole, and any further records come from the journal in order."""
        self.state.ids.sort()
        self._is_loaded = True

    def checkpoint(self, most: int) -> bool:
        """Add some unsaved readings to the batch. Whether more are left."""
        for name in list(islice(self._unsaved, most)):
            del self._unsaved[name]
            self._saving.add(name)
        return bool(self._unsaved)

    def batch(self) -> Batch:
        state, reported = (
            self.state,
            self._scheduler.assessor.reported_nodes if self._scheduler else (),
        )
        # A successor must see the reading that a risk rests on, or it would resolve that risk.
        records = changed_records(state, state.log.changes, sorted(self._saving.union(reported)))
        return Batch(records, list(state.outputs))

    def commit(self) -> None:
        if self._scheduler:
            self._scheduler.end_batch()
        self._saving.clear()
        self.state.log.changes.clear()
        self.state.outputs.clear()

    def rollback(self) -> None:
        """Undo the batch. The cell must `lead` again before it decides anything."""
        self.state.log.undo_to(0)
        self._unsaved.update(dict.fromkeys(self._saving))
        self._saving.clear()
        self._scheduler = None

    # Time and follow-up work

    def lead(self, now_ms: int, is_replay: bool = False) -> None:
        """Start deciding. Silence starts again, and everything is looked at once more."""
        self.state.now_ms = max(self.state.now_ms, now_ms)
        self._scheduler = Scheduler(
            self.state, is_replay, lambda *failure: self.on_failure(*failure)
        )

    def advance(self, now_ms: int) -> None:
        self.state.now_ms = max(self.state.now_ms, now_ms)
        self.scheduler.fire_timers()

    def listened(self, elapsed_ms: Mapping[int, int]) -> None:
        """Advance the listening clocks of these heartbeat partitions."""
        self.scheduler.listened(elapsed_ms)

    def settle(self, out_of_time: Callable[[], bool]) -> bool:
        """Make the moves that are due. Whether more are left."""
        return self.scheduler.settle(out_of_time)

    def assess(self, out_of_time: Callable[[], bool]) -> bool:
        """Bring the risks up to date. Whether more is left."""
        return self.scheduler.assess(out_of_time)

    def survey_due(self) -> bool:
        return self._scheduler is not None and self._scheduler.is_survey_due()

    def begin_survey(self) -> None:
        self.scheduler.assessor.dirty.is_survey_due = False

    def survey(self) -> Json:
        """Rehearse the loss of each zone, for `accept_survey`. It changes nothing, but is slow."""
        return survey_zones(self.state, self._lost())

    def accept_survey(self, result: Json) -> None:
        self.scheduler.assessor.accept_survey(result)

    def stats(self) -> Stats:
        return take_stats(self.state)

    def _lost(self) -> set[Node]:
        return self._scheduler.liveness.lost if self._scheduler else set()

    # Events

    def handle_all(self, records: Sequence[Input], out_of_time: Callable[[], bool]) -> int:
        """Take records in order, at least one, until `out_of_time`. How many were taken."""
        taken = 0
        while taken < len(records):
            record = records[taken]
            is_place = type(record.event) is events.Place
            if is_place and (placed := self._place_newcomers(records[taken:], out_of_time)):
                taken += placed
            else:
                self.handle(record)
                taken += 1
            if out_of_time():
                break
        return taken

    def _place_newcomers(self, records: Sequence[Input], out_of_time: Callable[[], bool]) -> int:
        state, mark = self.state, self.state.log.mark()
        try:
            return place_newcomers(state, self.scheduler.runner.queue, records, out_of_time)
        except Exception:  # `handle` meets it again, and reports it
            state.log.undo_to(mark)
            return 0

    def handle(self, record: Input) -> None:
        """Take one record. Whatever goes wrong costs that record alone."""
        state, scheduler = self.state, self.scheduler
        origin = Origin(min(record.time_ms, state.now_ms), record.traceparent)
        mark, was_busy = state.log.mark(), scheduler.runner.is_busy
        try:
            event = record.event or decode(parse(record.value), record.value or b"", record.topic)
            is_inert = _is_inert(state, scheduler.runner.queue, event)
            self.apply(event, origin, record.partition)
            if is_inert:
                return  # its changes can be read later, with that of many others
        except Exception as error:
            state.log.undo_to(mark)
            self._refuse(record, error, origin)
        # What one event sets off happens before the next, unless it is a lot or joins a queue.
        scheduler.settle_briefly(0 if was_busy else _STEPS_AFTER_AN_EVENT)

    def _refuse(self, record: Input, error: Exception, origin: Origin) -> None:
        state, raw = self.state, {}
        with suppress(Invalid):
            raw = parse(record.value)
        topic = f"placerd.{state.name}.{record.topic}"
        source = {"topic": topic, "partition": record.partition, "offset": record.offset}
        refuse(state, self.as_invalid(error), record.value, raw, source, origin, record.key)

    def as_invalid(self, error: Exception) -> Invalid:
        if isinstance(error, Invalid):
            return error
        self.on_failure("an event", error)
        if isinstance(error, PluginError | TooLarge):
            return Invalid(str(error))
        return Invalid(f"placerd failed on this event: {error!r}")

    def apply(self, event: events.Event, origin: Origin, partition: int = 0) -> None:
        """If this raises, what it changed must be undone."""
        state = self.state
        if isinstance(event, events.Request):
            content = digest(event.body)
            if seen := self.seen_before(event, content):
                self._answer_again(event, seen.outcome, origin)
                return
            outcome = self._answer(event, origin)
            if not event.dry_run:
                state.ids.remember(event.id, state.seq, content, outcome)
        elif isinstance(event, events.Heartbeat):
            if node := take_heartbeat(state, event, origin.time_ms, partition):
                self.scheduler.liveness.hear(node)
                self._unsaved[node.name] = None
        elif isinstance(event, events.ReplicaStatus):
            take_status(state, event)

    def seen_before(self, request: events.Request, content: int) -> Seen | None:
        seen = self.state.ids.get(request.id)
        if seen and seen.digest not in (content, UNKNOWN_CONTENT):
            raise Invalid("was used before, for a request with other content", "id")
        return seen

    def _answer_again(self, request: events.Request, outcome: str, origin: Origin) -> None:
        if isinstance(request, events.WorkloadRequest):
            requests.answer_again(self.state, request, outcome, origin)
            return
        ack = decisions.ack(self.state, request.id, outcome) | {"duplicate": True}
        if outcome != "applied":
            ack["error"] = "this id was rejected before, and is not tried again"
        decisions.publish(self.state, ack, origin)

    def _answer(self, request: events.Request, origin: Origin) -> str:
        if isinstance(request, events.Place):
            return requests.handle_place(self.state, request, origin)
        if isinstance(request, events.Release):
            return requests.handle_release(self.state, request, origin)
        assert isinstance(request, events.Command)
        return handle_command(self.state, request, origin, self.scheduler.runner)

    # Questions

    def is_slow(self, question: bytes) -> bool:
        """Whether to ask it of a snapshot, so as not to hold up decisions."""
        try:
            return questions.is_slow(self.state, _question(parse(question), question))
        except Invalid:
            return False

    def ask(self, question: bytes) -> Json:
        raw = {}
        try:
            raw = parse(question)
            return self.answer(_question(raw, question), self.firing)
        except (Invalid, PluginError) as error:
            return self.invalid_answer(raw, self.as_invalid(error))

    def answer(self, question: Question, firing: Callable[[], list[Risk]]) -> Json:
        reply = {"type": "answer", "request": question.id, "as_of": self.seq}
        return reply | questions.answer(self.state, question, self._lost(), firing)

    def invalid_answer(self, raw: Json, error: Invalid) -> Json:
        request_id = raw["id"] if is_name(raw.get("id")) else None
        reply = {"type": "answer", "request": request_id, "as_of": self.seq}
        return reply | {"outcome": "invalid", "error": str(error), "field": error.field}

    def firing(self) -> list[Risk]:
        return [risk for risks in self.state.firing.values() for risk in risks.values()]


def _is_inert(state: State, queue: Queue, event: events.Event) -> bool:
    """Whether it can set nothing off."""
    if type(event) is events.Heartbeat:
        node = state.fleet.by_name.get(event.node)
        if node is None or not (event.ready and node.online):
            return False
        return not queue.tasks or not (event.describes or queue.depends_on_reading(node))
    return type(event) is events.Release and not queue.tasks


def _question(raw: Json, value: bytes) -> Question:
    event = decode(raw, value)
    if not isinstance(event, Question):
        raise Invalid(f"must be a question: one of {', '.join(QUESTIONS)}", "type")
    return event
