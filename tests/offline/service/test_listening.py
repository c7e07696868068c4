from random import Random

import pytest

from placerd.service.leading.listening import ListeningClock


def at(*offsets):
    return {partition: (offset, None) for partition, offset in enumerate(offsets)}


def test_an_idle_partition_advances_and_one_with_a_backlog_does_not():
    clock = ListeningClock()
    assert not clock.caught_up
    clock.mark({0: 0, 1: 10}, 5000)
    assert clock.advance(at(0, 9)) == {0: 0}
    clock.mark({0: 0, 1: 20}, 6000)
    assert clock.advance(at(0, 9)) == {0: 1000}
    assert clock.advance(at(0, 9)) == {}
    assert not clock.caught_up


def test_a_partition_that_is_always_a_little_behind_still_advances():
    clock = ListeningClock()
    total_ms = 0
    for second in range(11):
        clock.mark({0: 100 * (second + 1)}, second * 1000)
        total_ms += clock.advance(at(100 * second + 50)).get(0, 0)
    assert total_ms == 8000
    assert clock.caught_up


def test_an_outage_counts_for_two_seconds_at_most():
    clock = ListeningClock()
    for at_ms, elapsed_ms in (0, 0), (600_000, 2000), (601_000, 1000):
        clock.mark({0: 0}, at_ms)
        assert clock.advance(at(0)) == {0: elapsed_ms}


@pytest.mark.parametrize("seed", range(20))
def test_however_late_the_marks_are_reached_no_delay_counts_time_from_before_its_start(seed):
    """Each tick dates a delay. What the clock gains beyond that date has really passed since."""
    random, clock = Random(seed), ListeningClock()
    now_ms, clock_ms, asked_ms, dates = 0, 0, None, []
    for _ in range(300):
        now_ms += random.choice([1, 10, 1000, 1000, 3000, 60_000])
        if random.random() < 0.5 and asked_ms is None:
            asked_ms = now_ms
        elif random.random() < 0.5 and asked_ms is not None:
            clock.mark({0: 0}, asked_ms)
            asked_ms = None
        elif elapsed_ms := clock.advance(at(0)):
            clock_ms += elapsed_ms[0]
            assert all(clock_ms - date <= now_ms - started for date, started in dates)
            dates.append((clock_ms + clock.behind_ms(elapsed_ms, now_ms), now_ms))
    assert dates
