"""The stories and their shrinking, whatever the engine makes of them."""

import pytest

from tests.support.scenario import Sim
from tests.support.stories.changes import ChangeStory
from tests.support.stories.run import Run
from tests.support.stories.shrink import report
from tests.support.stories.story import play

pytestmark = pytest.mark.stories


class HatesDrains(Run):
    kinds = ("drained",)

    def play(self, event):
        if any(output.get("cause") == "drain" for output in self.send(event)):
            self.complain("drained", "something moved")


def test_a_seed_always_tells_the_same_story():
    assert play(1).events == play(1).events != play(2).events


def test_stories_reach_every_cause_of_a_decision():
    unmet = {"request", "wait", "drain", "node_loss", "fleet", "handover", "retry"}
    for seed in range(40):
        for step in play(seed).steps:
            unmet -= {each["cause"] for each in step.outputs if each.get("outcome") == "placed"}
        if not unmet:
            break
    assert not unmet


def test_stories_of_change_reach_every_turn_of_a_rollout():
    unmet = {"rolling", "paused", "halted", "stopped", "change", "two sizes"}
    unmet |= {f"{cause} in a rollout" for cause in ("drain", "node_loss", "move", "handover")}
    unmet |= {f"workload.{verb}" for verb in ("promote", "revert", "restart", "move")}
    for seed in range(40):
        for event, outputs, _ in play(seed, story=ChangeStory).steps:
            unmet -= {turn for output in outputs for turn in _turns(event, output)}
        if not unmet:
            break
    assert not unmet


def _turns(event, output):
    if output.get("outcome") == "applied":
        yield event["type"]
    if rollout := output.get("rollout"):
        yield from (rollout["state"], f"{output['cause']} in a rollout")
    if "added" in output:
        yield "change"
    for placed in output.get("placements", ()):
        yield from ("stopped",) * ("stopped" in placed) + ("two sizes",) * ("needs" in placed)


def test_a_report_is_a_short_replay_file_that_shows_the_fault():
    run = next(run for seed in range(20) if (run := play(seed, HatesDrains)).complaints)
    lines = report(run).splitlines()
    events = [line for line in lines if not line.startswith("#")]
    assert "# WRONG drained: something moved" in lines
    assert len(events) < 10 < len(run.events)
    sim = Sim()
    for line in events:
        sim.feed(line.encode())
    assert any(output.get("cause") == "drain" for output in sim.outputs)
