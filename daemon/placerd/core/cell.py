"""One cell, as the daemon and a replay see it."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice

from placerd.core import cards, step
from placerd.core.exchange import Batch, Input, Limits, OnFailure, Records, Stats, TopicFault
from placerd.core.handlers.commands import Refused, fleet
from placerd.core.handlers.dead_letters import as_invalid
from placerd.core.queries import questions
from placerd.core.records.plans import read_route, route_record
from placerd.core.records.tables import batch_records, load_records
from placerd.core.risks.survey import finds_nothing, survey_zones
from placerd.core.scheduler import Scheduler
from placerd.core.state import Risk, State
from placerd.core.stats import take_stats
from placerd.model.catalogue import QUESTIONS
from placerd.model.decode import decode, parse
from placerd.model.errors import Invalid
from placerd.model.events.commands import FleetRebalance
from placerd.model.events.questions import Question
from placerd.model.outputs.answers import Answer, Refusal
from placerd.model.values import Json, is_name
from placerd.model.words import Outcome
from placerd.placement.applied import PluginError
from placerd.placement.plugins import Plugins
from placerd.placement.rebalancing.planner import Planned
from placerd.state.nodes import Node
from placerd.state.undo import Change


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
        self._saving: set[str] = set()

    @property
    def seq(self) -> int:
        return self.state.seq

    @property
    def scheduler(self) -> Scheduler:
        assert self._scheduler, "lead() comes first"
        return self._scheduler

    # Storage

    def load(self, records: Records) -> list[Change]:
        """Take stored records, table by table, or those of the next journal entry."""
        self._scheduler = None
        return load_records(self.state, records)

    def loaded(self) -> None:
        """The state is now whole, and any further records come from the journal in order."""
        self.state.ids.sort()

    def checkpoint(self, most: int) -> bool:
        """Add some unsaved readings to the batch. Whether more are left."""
        for name in list(islice(self.state.unsaved_readings, most)):
            del self.state.unsaved_readings[name]
            self._saving.add(name)
        return bool(self.state.unsaved_readings)

    def batch(self) -> Batch:
        state = self.state
        reported = self._scheduler.assessor.reported_nodes if self._scheduler else ()
        # A successor must see the reading that a risk rests on, or it would resolve that risk.
        records = batch_records(state, sorted(self._saving.union(reported)))
        return Batch(records, list(state.outputs))

    @property
    def is_usual(self) -> bool:
        """Whether the batch has only taken the express path, and no work waits."""
        state = self.state
        expressed = sum(len(ready.records["workloads"]) for ready in state.ready)
        return expressed == len(state.outputs) and not self.scheduler.runner.queue.tasks

    def commit(self) -> None:
        if self._scheduler:
            self._scheduler.end_batch()
        self._saving.clear()
        self.state.log.changes.clear()
        self.state.outputs.clear()
        self.state.ready.clear()

    def rollback(self) -> None:
        """Undo the batch. The cell must `lead` again before it decides anything."""
        self.state.log.undo_to(0)
        self.state.ready.clear()
        self.state.unsaved_readings.update(dict.fromkeys(self._saving))
        self._saving.clear()
        self._scheduler = None

    # Time and follow-up work

    def lead(self, now_ms: int, is_replay: bool = False) -> None:
        """Start deciding. Silence starts again, and everything is looked at once more."""
        self.state.now_ms = max(self.state.now_ms, now_ms)
        cards.seat_all(self.state)
        self._scheduler = Scheduler(
            self.state, is_replay, lambda *failure: self.on_failure(*failure)
        )

    def advance(self, now_ms: int) -> None:
        self.state.now_ms = max(self.state.now_ms, now_ms)
        self.scheduler.alarms.fire(self.state.now_ms)

    def listened(self, elapsed_ms: Mapping[int, int], behind_ms: int = 0) -> None:
        """Advance these partitions' clocks, which may yet count `behind_ms` of the past."""
        self.scheduler.listened(elapsed_ms, behind_ms)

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

    def survey_failed(self) -> None:
        if self._scheduler:
            self._scheduler.assessor.dirty.is_survey_due = True

    def needs_survey(self) -> bool:
        """False if it is quickly shown that `survey` would give nothing."""
        return not finds_nothing(self.state, self._lost())

    def survey(self) -> Json:
        """Rehearse the loss of each zone, for `accept_survey`. It changes nothing, but is slow."""
        return survey_zones(self.state, self._lost(), self.on_failure)

    def accept_survey(self, result: Json) -> None:
        self.scheduler.assessor.accept_survey(result)

    def note_topics(self, faults: list[TopicFault]) -> None:
        """Take all that is wrong with the topics. It changes nothing before the next `assess`."""
        if self._scheduler and faults != self._scheduler.surroundings.topic_faults:
            self._scheduler.surroundings.topic_faults = faults
            self._scheduler.assessor.dirty.is_cell = True

    def stats(self) -> Stats:
        return take_stats(self.state)

    def _lost(self) -> set[Node]:
        return self._scheduler.liveness.lost if self._scheduler else set()

    # Events

    def handle_all(self, records: Sequence[Input], out_of_time: Callable[[], bool]) -> int:
        """Take records in order, at least one, until `out_of_time`. How many were taken."""
        return step.take(self.scheduler, records, out_of_time)

    def handle(self, record: Input) -> None:
        self.handle_all([record], lambda: False)

    def would_plan(self, command: FleetRebalance) -> bool:
        """Whether handling it may take seconds, unless it comes with its `plan`."""
        return not (self.state.route or command.id in self.state.ids.known)

    def plan(self, command: FleetRebalance) -> Json | None:
        """For `handle_planned`. It changes nothing, but is slow. None if the command would fail."""
        try:
            planned, warning = fleet.plan_for(self.state, command)
        except (Refused, Invalid, PluginError):
            return None
        return planned._asdict() | {"route": route_record(planned.route), "warning": warning}

    def handle_planned(self, record: Input, plan: Json | None) -> None:
        """The plan may be of an earlier state, as each step is checked again in its turn."""
        if plan:
            route = read_route(plan["route"])
            planned = Planned(route, plan["emptied"], plan["is_partial"])
            self.state.planned_ahead = planned, plan["warning"]
        try:
            self.handle(record)
        finally:
            self.state.planned_ahead = None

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
            return dict(self.answer(_question(raw, question), self.firing))
        except (Invalid, PluginError) as error:
            return dict(self.refusal(raw, as_invalid(error, self.on_failure)))

    def answer(self, question: Question, firing: Callable[[], list[Risk]]) -> Answer:
        return questions.answer(self.state, question, self._lost(), firing, self.on_failure)

    def refusal(self, raw: Json, error: Invalid) -> Refusal:
        return {
            "type": "answer",
            "request": raw["id"] if is_name(raw.get("id")) else None,
            "as_of": self.seq,
            "outcome": Outcome.INVALID,
            "error": str(error),
            "field": error.field,
        }

    def firing(self) -> list[Risk]:
        return [risk for risks in self.state.firing.values() for risk in risks.values()]


def _question(raw: Json, value: bytes) -> Question:
    event = decode(raw, value)
    if not isinstance(event, Question):
        raise Invalid(f"must be a question: one of {', '.join(QUESTIONS)}", "type")
    return event
