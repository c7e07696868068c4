"""Notices a daemon that leads the same cell from another Redis."""

import time

from placerd.recovery.copy.reader import End
from placerd.recovery.copy.writer import writer_of

MOST_LOSSES = 3
QUIET_S = 30
FORGET_AFTER_S = 600


class OtherWriter(Exception):
    """A daemon with another Redis leads this cell."""


class Rivalry:
    """Each would heal its Redis from the other's commits for ever, so the first to tire halts."""

    def __init__(self) -> None:
        self._was_overtaken = False
        self._losses = 0
        self._end = 0
        self._moved_at = 0.0

    def overtaken(self) -> None:
        self._was_overtaken = True

    def replaced(self) -> None:
        """Another daemon has the lease in this Redis, which explains being overtaken."""
        self._was_overtaken = False

    def agreed(self) -> None:
        """Redis has all that the copy has, so whoever wrote that shares it."""
        self._was_overtaken = False
        self._losses = 0

    def before_healing(self, end: End) -> None:
        now = time.monotonic()
        if now - self._moved_at > FORGET_AFTER_S:
            self._losses = 0
        self._losses += self._was_overtaken
        self._was_overtaken = False
        if end.offsets.stop != self._end:
            self._end = end.offsets.stop
            self._moved_at = now
        if end.label and self._losses >= MOST_LOSSES and now - self._moved_at < QUIET_S:
            raise OtherWriter(
                f"{writer_of(end.label)} leads this cell from another Redis. Give all its daemons "
                "the same redis setting, or give the two cells different names."
            )
