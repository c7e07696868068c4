"""The check that a profile's filter plugins make."""

from placerd.placement.applied import Applied
from placerd.placement.checks.check import FitCheck, Input, Inputs, dropping
from placerd.placement.plugin_views import Reads


def _reads(filters: tuple[Applied, ...]) -> Inputs:
    inputs = {Reads.READINGS: Input.READINGS, Reads.USAGE: Input.ROOM}
    return frozenset(inputs[part] for part in inputs for each in filters if part in each.reads)


FILTERS = FitCheck[tuple[Applied, ...]](
    name="filter",
    meaning="the filter refused it",
    reads=frozenset({Input.NODE, Input.LABELS, Input.NAME}),
    also_reads=_reads,
    asks=lambda site, workload: (site.profiles and site.filters(workload)) or None,
    refuses=lambda fleet, filters, rows: [~each.refresh()[0][rows] for each in filters],
    relax=dropping("profile"),
    width=40,
    parts=lambda filters: [each.name for each in filters],
)
