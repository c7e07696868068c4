"""What the end of a program means."""

import pytest

from placerd.client import Health
from placerd.client.agent.record import Record
from tests.offline.agent.support import assignment


@pytest.mark.parametrize(
    ("fields", "states", "reported"),
    [
        ({}, ["waiting"], None),
        ({}, ["crashed"] * 3, None),
        ({}, ["crashed"] * 4, "failed"),
        ({}, ["finished"] * 4, "failed"),
        ({}, ["serving", "finished"], "unhealthy"),
        ({}, ["serving", *["crashed"] * 50], "unhealthy"),
        ({"state": "started"}, ["crashed"] * 50, "unhealthy"),
        ({"run_s": 60}, ["finished"], "completed"),
        ({"run_s": 60}, ["serving", "crashed"] * 4, "failed"),
    ],
)
def test_what_is_reported(fields, states, reported):
    record, replica = Record(), assignment(**fields)
    for state in states:
        record.take(Health(state), replica, at=1)
    report = record.report(replica)
    assert (report and report.state) == reported


def test_the_delay_doubles_up_to_a_minute_and_a_minute_of_service_resets_it():
    record, replica = Record(), assignment(state="started")

    def delay():
        record.take(Health("crashed"), replica, at=100)
        return record.next_try_at - 100

    assert [delay() for _ in range(8)] == [1, 2, 4, 8, 16, 32, 60, 60]
    for at in (1, 61):
        record.take(Health("serving"), replica, at)
    assert delay() == 1


def test_any_message_fits_in_a_report():
    record, replica = Record(), assignment(state="started")
    record.take(Health("crashed", "no\nway " * 100), replica, at=1)
    assert record.report(replica).message == ("no way " * 100)[:253]
