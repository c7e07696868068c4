from placerd.model.catalogue import EVENTS
from tests.tools.growth.__main__ import seconds_of
from tests.tools.growth.scenarios import SCENARIOS


def test_every_type_of_event_is_measured_and_every_scenario_is_valid():
    measured = set()
    for name, (make, _, _) in SCENARIOS.items():
        before, events = make(30)
        measured.update(event["type"] for event in events)
        assert seconds_of(before[:300], events[:20]) is not None, name
    assert measured == EVENTS.keys()
