"""What only a deciding cell keeps. All of it is derived from the state, and none is undone."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count

from placerd.core.changes import Feed
from placerd.core.exchange import OnFailure
from placerd.core.fleet_plans import next_step
from placerd.core.liveness import Liveness
from placerd.core.risks.assessor import Assessor
from placerd.core.risks.rule import Scene, Surroundings
from placerd.core.state import State
from placerd.core.timers import Alarms
from placerd.core.work.runner import Runner
from placerd.state.workloads import Replica


class Scheduler:
    def __init__(self, state: State, is_replay: bool, on_failure: OnFailure) -> None:
        self.state = state
        self.is_replay = is_replay
        self.on_failure = on_failure
        self.surroundings = Surroundings()
        self.alarms = Alarms()
        self.liveness = Liveness(state, is_replay)
        self.runner = Runner(state, self.liveness, on_failure, alarms=self.alarms)
        self.runner.review([*state.waits, *state.workloads])
        self.runner.review(hop.workload for hop in next_step(state))  # it may have been released
        scene = Scene(state, self.runner, self.surroundings)
        self.assessor = Assessor(scene, self.alarms, on_failure)
        # Moves must follow each event, whereas risks can take a whole batch's changes at once.
        self._risk_feed = Feed(state.log)

    def next_timer_ms(self) -> int | None:
        """When, in a replay, something next happens by itself."""
        dues = self.liveness.next_replay_ms(), self.alarms.next_ms()
        return min((due_ms for due_ms in dues if due_ms is not None), default=None)

    def listened(self, elapsed_ms: Mapping[int, int], behind_ms: int = 0) -> None:
        for partition in sorted(elapsed_ms):
            self.liveness.listened(partition, elapsed_ms[partition], behind_ms)
        self.runner.catch_up()

    def settle(self, out_of_time: Callable[[], bool]) -> bool:
        self.runner.settle(out_of_time)
        return self.runner.is_busy

    def settle_briefly(self, steps: int) -> None:
        self.runner.catch_up()
        if steps and self.runner.is_busy:
            taken = count(1)
            self.runner.settle(lambda: next(taken) >= steps)

    def _mark_dirty(self) -> None:
        runner = self.runner
        dirty = self.assessor.dirty
        if changes := self._risk_feed.take():
            dirty.notice(changes)
        dirty.nodes |= runner.reported
        runner.reported.clear()
        if runner.has_lost_or_found:
            runner.has_lost_or_found = False
            dirty.is_survey_due = True
        dirty.is_cell |= self.state.policy.pause_moves  # any task may be one that it holds back

    def read_changes(self) -> None:
        """Have every reader of the undo log come to its end."""
        self.runner.catch_up()
        self._mark_dirty()

    def pass_over(self, mark: int, newcomers: Sequence[Replica]) -> None:
        """All since `mark` is the coming of these, which sets nothing off."""
        self.runner.feed.skip_from(mark)
        if self.assessor.dirty.pass_over(newcomers):
            self._risk_feed.skip_from(mark)

    def assess(self, out_of_time: Callable[[], bool]) -> bool:
        self.read_changes()
        return self.assessor.assess(out_of_time, is_settled=not self.runner.is_busy)

    def is_survey_due(self) -> bool:
        self._mark_dirty()
        dirty = self.assessor.dirty
        has_zones = len(dirty.zone_members) > 1
        return dirty.is_survey_due and (has_zones or bool(self.assessor.surveyed))

    def end_batch(self) -> None:
        """Read the last of the undo log, which is about to be emptied."""
        self.read_changes()
        self.runner.feed.rewind()
        self._risk_feed.rewind()
        self.assessor.reported_nodes.clear()
