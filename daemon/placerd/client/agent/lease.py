"""How long a node's fenced replicas may run."""

import math
import sys
import time
from typing import NamedTuple

from placerd.client.results import Assignments

# On macOS it is this clock that goes on while the machine sleeps.
CLOCK = time.CLOCK_BOOTTIME if sys.platform == "linux" else time.CLOCK_MONOTONIC


def now() -> float:
    """Seconds on a clock that nobody sets, that counts a suspend, and that processes share."""
    return time.clock_gettime(CLOCK)


class Deadline(NamedTuple):
    """In the seconds of `now()`."""

    stop_at: float
    """When to ask a fenced replica to stop."""
    kill_at: float
    """When to kill it, which is a little before it may start elsewhere."""
    replace_after_s: float


class Lease:
    """A promise begins it. Heartbeats only prolong it: a late one may follow a replacement."""

    def __init__(self, stop_timeout_s: float) -> None:
        self.was_promised = False
        self.replace_after_s = 0.0
        self._stop_timeout_s = stop_timeout_s
        self._promised_until = self._heard_at = self._ends_at = -math.inf
        self._unready_at = math.inf

    @property
    def deadline(self) -> Deadline:
        kill_at = self._ends_at - self._margin_s
        grace_s = min(self._stop_timeout_s, self.replace_after_s / 5)
        return Deadline(kill_at - grace_s, kill_at, self.replace_after_s)

    @property
    def _margin_s(self) -> float:
        return min(1, max(0.1, self.replace_after_s / 20))

    def holds(self, at: float) -> bool:
        return at < self.deadline.stop_at

    def resume(self, deadline: Deadline) -> None:
        """Go on from where an earlier agent left its watchdogs."""
        self.replace_after_s = deadline.replace_after_s
        self._promised_until = self._ends_at = deadline.kill_at + self._margin_s

    def take_heartbeat(self, sent_at: float, acknowledged_at: float) -> None:
        self._heard_at, self._unready_at = sent_at, math.inf
        if self.holds(acknowledged_at):
            self._renew()

    def take_unready(self, sent_at: float) -> None:
        """The delay before replacement starts at once, and promises cover only silence."""
        self._unready_at = min(self._unready_at, sent_at)
        self._ends_at = min(self._ends_at, self._unready_at + self.replace_after_s)

    def take_answer(self, answer: Assignments, asked_at: float, at: float) -> None:
        held = self.holds(at)
        if answer.replace_after_s < self.replace_after_s:
            self._promised_until = -math.inf
        self.replace_after_s = answer.replace_after_s
        if is_promise := asked_at + answer.safe_for_s > at:
            self._promised_until, self.was_promised = asked_at + answer.safe_for_s, True
        if held or is_promise:
            self._renew()
        else:
            self._ends_at = -math.inf  # or a shorter grace could bring it back

    def _renew(self) -> None:
        promised_until = min(self._promised_until, self._unready_at + self.replace_after_s)
        self._ends_at = max(promised_until, self._heard_at + self.replace_after_s)
