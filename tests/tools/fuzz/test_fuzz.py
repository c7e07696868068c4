"""Seeded fuzzing of the decoders, the step and the questions. `make fuzz` goes on for longer."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from placerd.core.handlers import reports
from placerd.core.records import tables as records
from tests.properties.seeds import examples
from tests.tools.fuzz.mutations import EVENTS, STORIES, mutated_story
from tests.tools.fuzz.oracle import CheckedCell, check_story

BEAT = b'{"type": "node.heartbeat", "node": "n", "labels": {"a": "b"}}'


@st.composite
def spliced_events(draw):
    event = draw(st.sampled_from(EVENTS))
    start = draw(st.integers(0, len(event)))
    return event[:start] + draw(st.binary(max_size=4)) + event[start + draw(st.integers(0, 4)) :]


@examples(150)
@given(
    st.binary() | spliced_events(),
    st.sampled_from(["heartbeats", "requests", "control"]),
    st.none() | st.binary(),
)
def test_any_bytes_as_a_record_or_a_question(value, topic, key):
    cell = CheckedCell()
    cell.send(value, topic, key)
    cell.ask(value)
    cell.check_reload()


@examples(120)
@given(st.integers(0, 2**64))
def test_spoilt_stories(seed):
    random = Random(seed)
    lines = mutated_story(random, random.choice(STORIES))
    try:
        check_story(lines)
    except Exception as error:
        error.add_note(b"\n".join(lines).decode())
        raise


def test_the_oracle_sees_an_exception_that_the_cell_survives(monkeypatch):
    monkeypatch.setattr(reports, "take_heartbeat", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        check_story([BEAT])


def test_the_oracle_sees_a_record_that_loses_something(monkeypatch):
    forgetful = [
        table._replace(encode=lambda *_: b'{"labels": {}, "capacity": {}}')
        if table.name == "nodes"
        else table
        for table in records._TABLES
    ]
    monkeypatch.setattr(records, "_TABLES", forgetful)
    with pytest.raises(AssertionError):
        check_story([BEAT])
