"""Whatever a recovery cannot rebuild, by kind, in the words of its plan."""

from enum import Enum


class Loss(Enum):
    INPUT = (
        "Input is gone. Senders should repeat unanswered requests with the same ids, and agents "
        "send whole heartbeats"
    )
    OUTBOX = "Outputs that Redis had committed are gone, perhaps unpublished, after revision"
    DECISIONS = (
        "Retention has removed decisions, so moves and ends of waits may be unknown. Compare what "
        "runs with `query.workloads`, and adopt it with `pin`"
    )
    ANSWER = (
        "These requests may have had answers that retention removed, so they get no other. "
        "Their commands and releases are applied"
    )
    PLACEMENT = "These workloads may run on nodes that are not booked. Adopt them with `pin`"
    SPEC = (
        "These workloads keep their published nodes, but their specs are guesses, and those "
        "with no request left are unmovable. Send each again under a new id"
    )
    COMMAND = "These commands were applied, but cannot be applied again. Send each under a new id"
    WAIT = "These requests no longer wait, and get no last answer. Send each under a new id"
    NODE = "These nodes have no heartbeat left, and are offline until they send a whole one"
    OVERDRAWN = "These nodes hold more than their room, which a lost move may have caused"


class Losses(dict[Loss, dict[str, None]]):
    """The names under each kind, in the order in which they were found."""

    def add(self, loss: Loss, name: str) -> None:
        self.setdefault(loss, {})[name] = None

    def discard(self, loss: Loss, name: str) -> None:
        self.get(loss, {}).pop(name, None)
        if not self.get(loss):
            self.pop(loss, None)
