"""What only a deciding cell keeps. All of it is derived from the state, and none is undone."""

from collections.abc import Callable, Mapping

from placerd.core.changes import Feed
from placerd.core.exchange import OnFailure
from placerd.core.liveness import Liveness
from placerd.core.risks.assessor import Assessor
from placerd.core.risks.rule import Scene
from placerd.core.state import State
from placerd.core.timers import Alarms
from placerd.core.work.runner import Runner


class Scheduler:
    def __init__(self, state: State, is_replay: bool, on_failure: OnFailure) -> None:
        self.state = state
        self.on_failure = on_failure
        self._is_replay = is_replay
        self.liveness = Liveness(state, is_replay)
        self.runner = Runner(state, self.liveness.lost, on_failure)
        self.runner.review([*state.waits, *state.workloads])
        self.alarms = Alarms()
        self.assessor = Assessor(Scene(state, self.runner), self.alarms, on_failure)
        self._deadlines = self.alarms.add(self.runner.review)
        for name, wait in state.waits.items():
            self._deadlines.set(name, wait.deadline_ms)
        # Moves must follow each event, whereas risks can take a whole batch's changes at once.
        self._feed = Feed(state.log)
        self._risk_feed = Feed(state.log)

    def _catch_up(self) -> None:
        liveness, waits = self.liveness, self.state.waits
        while True:
            while changes := self._feed.take():
                if changes.nodes or changes.settings:
                    liveness.notice(changes)
                self.runner.notice(changes)
                for name in changes.waits:
                    self._deadlines.set(name, waits[name].deadline_ms if name in waits else None)
            if not self._is_replay or not liveness.follow_replay():
                break
        if liveness.lost_or_found:
            self.runner.review_residents(liveness.lost_or_found)
            liveness.lost_or_found.clear()
            self.assessor.dirty.is_survey_due = True

    def next_timer_ms(self) -> int | None:
        """When, in a replay, something next happens by itself."""
        dues = self.liveness.next_replay_ms(), self.alarms.next_ms()
        return min((due_ms for due_ms in dues if due_ms is not None), default=None)

    def listened(self, elapsed_ms: Mapping[int, int]) -> None:
        for partition in sorted(elapsed_ms):
            self.liveness.listened(partition, elapsed_ms[partition])
        self._catch_up()

    def settle(self, out_of_time: Callable[[], bool]) -> bool:
        self._catch_up()
        while self.runner.is_busy:
            self.runner.step()
            self._catch_up()
            if out_of_time():
                break
        return self.runner.is_busy

    def settle_briefly(self, steps: int) -> None:
        self._catch_up()
        while steps and self.runner.is_busy:
            self.runner.step()
            self._catch_up()
            steps -= 1

    def _suspect(self) -> None:
        if changes := self._risk_feed.take():
            self.assessor.dirty.notice(changes)

    def assess(self, out_of_time: Callable[[], bool]) -> bool:
        self._catch_up()
        self._suspect()
        return self.assessor.assess(out_of_time, is_settled=not self.runner.is_busy)

    def is_survey_due(self) -> bool:
        self._suspect()
        dirty = self.assessor.dirty
        has_zones = len(dirty.zone_members) > 1
        return dirty.is_survey_due and (has_zones or bool(self.assessor.surveyed))

    def end_batch(self) -> None:
        """Read the last of the undo log, which is about to be emptied."""
        self._catch_up()
        self._suspect()
        self._feed.rewind()
        self._risk_feed.rewind()
        self.assessor.reported_nodes.clear()
