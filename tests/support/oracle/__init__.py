"""Judges a cell by its events and published outputs alone. It shares no code with the engine.

    oracle = Oracle()
    complaints = oracle.take(event, outputs)  # after each event
    complaints = oracle.left_undone()         # whenever the cell is at rest
    complaints = oracle.left_asleep()         # likewise

It does not model plugins, `disk_free`, or which of the eligible nodes is the best.
"""

from tests.support.oracle.judge import Oracle
from tests.support.oracle.plan import Complaint

__all__ = ["Complaint", "Oracle"]
