"""A plain, slow scheduler that says what the engine must decide.

It shares no code with placerd, caches nothing between requests and expects valid events. It leaves
out drains, waits, node loss, handovers, risks, plugins and repeated ids.
"""

from tests.properties.reference.scheduler import Scheduler

__all__ = ["Scheduler"]
