"""Runs a property over seeded scenarios, and cuts a failing one down to a short replay file.

Hypothesis picks the seeds. Drawing each field from it instead took longer than the checks did.
Set PLACERD_TEST_EFFORT=50 for fifty times as many scenarios.
"""

import json
import os
from random import Random

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

EFFORT = float(os.environ.get("PLACERD_TEST_EFFORT", "1"))


def examples(count, **more):
    return settings(
        max_examples=int(count * EFFORT),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        **more,
    )


def seeds_below(end, first):
    """For a search that stops once it has met everything. `first` only shortens it."""
    return list(dict.fromkeys([*first, *range(end)]))


def for_scenarios(count, make, check):
    """Calls `check(events)` for `count` lists of events from `make(random)`."""

    @examples(count, phases=[Phase.generate])
    @given(st.integers(0, 2**64))
    def run(seed):
        events = make(Random(seed))
        try:
            check(events)
        except Exception as error:
            short = shorten(events, check, type(error))
            error.add_note("\n".join(["It also fails on:", *map(json.dumps, short)]))
            raise

    run()


def shorten(events, check, error_type):
    def fails(candidate):
        try:
            check(candidate)
        except Exception as error:
            return type(error) is error_type
        return False

    for size in (32, 8, 2, 1, 1):
        for start in reversed(range(0, len(events), size)):
            if fails(shorter := events[:start] + events[start + size :]):
                events = shorter
    return events
