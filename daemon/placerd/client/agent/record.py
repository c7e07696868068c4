"""What has become of one run of a replica, and what that means for its next try and its report."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from placerd.client.agent.runner import Health
from placerd.client.results import Assignment
from placerd.model import limits

TRIES = 4
LONGEST_DELAY_S = 60


class Report(NamedTuple):
    state: Literal["started", "unhealthy", "failed", "completed"]
    generation: int
    message: str


def is_same_run(one: Assignment, other: Assignment) -> bool:
    """A workload that is released and placed again counts its revisions from 1 again."""
    is_alike = (one.revision, one.needs, one.data) == (other.revision, other.needs, other.data)
    return is_alike and _has_same_cards(one, other)


def _has_same_cards(earlier: Assignment, later: Assignment) -> bool:
    """Cards that were known by number or by count get names without a new generation."""
    old, new = ({card.name for card in each.gpus} for each in (earlier, later))
    is_renamed = all(map(str.isdecimal, old)) and not (old and all(map(str.isdecimal, new)))
    return old == new or (is_renamed and earlier.generation == later.generation)


def is_runnable(replica: Assignment) -> bool:
    return not (replica.stopped or replica.failed or replica.awaits)


@dataclass(slots=True)
class Record:
    health: Health | None = None
    has_served: bool = False
    crashes: int = 0
    serving_since: float | None = None
    next_try_at: float = 0
    ending: Report | None = None
    """Set once it is not to be tried again."""

    @property
    def is_complete(self) -> bool:
        return self.ending is not None and self.ending.state == "completed"

    def take(self, health: Health, replica: Assignment, at: float) -> None:
        is_job = replica.raw.get("run_s") is not None
        if health.state == "serving":
            self.has_served = True
            self.serving_since = self.serving_since or at
            if at - self.serving_since >= LONGEST_DELAY_S and not is_job:
                self.crashes = 0
        else:
            self.serving_since = None
        self.health = health
        if health.state == "finished" and is_job:
            self.ending = _report("completed", replica, health)
        elif health.state in ("finished", "crashed"):
            self.next_try_at = at + min(2**self.crashes, LONGEST_DELAY_S)
            self.crashes += 1
            # A service that has served is never given up: what it depends on may only be down.
            if self.crashes >= TRIES and (is_job or not self._was_started(replica)):
                self.ending = _report("failed", replica, health)

    def report(self, replica: Assignment) -> Report | None:
        if self.ending or self.health is None:
            return self.ending
        if self.health.state == "serving":
            return _report("started", replica, self.health)
        return _report("unhealthy", replica, self.health) if self._was_started(replica) else None

    def _was_started(self, replica: Assignment) -> bool:
        return self.has_served or replica.state != "starting"


def _report(
    state: Literal["started", "unhealthy", "failed", "completed"],
    replica: Assignment,
    health: Health,
) -> Report:
    printable = "".join(each if each.isprintable() else " " for each in health.message)
    return Report(state, replica.generation, printable.strip()[: limits.NAME_CHARACTERS])
