"""The shortcuts for simple events change no output."""

from random import Random

from placerd.core import cell
from placerd.core.risks.suspects import Suspects
from tests.lifecycle_properties.drivers import handle, never
from tests.lifecycle_properties.ledger import new_cell
from tests.lifecycle_properties.stories import plain_story, story
from tests.properties.seeds import EFFORT


def outputs_of(events):
    leader, now_ms = new_cell(), 0
    leader.lead(0)
    for event in events:
        if event["type"] == "clock":
            leader.listened({0: event["time"] * 1000 - now_ms})
            leader.advance(now_ms := event["time"] * 1000)
            leader.settle(never)
            leader.assess(never)
        else:
            handle(leader, event)
    leader.settle(never)
    leader.assess(never)
    return leader.batch()


def test_the_outputs_and_records_are_those_of_the_long_way(monkeypatch):
    seeds = range(int(15 * EFFORT))
    stories = [tell(Random(seed)) for seed in seeds for tell in (story, plain_story)]
    quick = list(map(outputs_of, stories))
    monkeypatch.setattr(cell, "_is_inert", lambda state, event: False)
    monkeypatch.setattr(Suspects, "_sound", lambda self, news: set())
    assert list(map(outputs_of, stories)) == quick
