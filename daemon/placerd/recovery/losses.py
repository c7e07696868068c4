"""Whatever a recovery cannot rebuild, by kind, in the words of its plan."""

from enum import Enum

from placerd.model.values import Json


class Loss(Enum):
    INPUT = (
        "Input is gone. Senders should repeat unanswered requests with the same ids, and agents "
        "send whole heartbeats"
    )
    OUTBOX = "Outputs that Redis had committed are gone, perhaps unpublished, after revision"
    DECISIONS = (
        "Retention has removed decisions, so placements, specs and commands may be unknown. "
        "Compare what runs with `query.workloads`, and adopt it with `pin`"
    )
    ANSWER = (
        "These requests and commands are passed over with no answer on the topics. Repeat each "
        "that is still wanted, with the same id"
    )
    SPEC = (
        "These workloads keep their last known nodes, and are unmovable, as their specs are "
        "unknown or would now cost them replicas. Send each again under a new id, after any "
        "commands, or release it"
    )
    COMMAND = (
        "These commands were applied, and are not in force now. Send each again under a new id, "
        "in this order"
    )
    WAIT = "These requests no longer wait, and get no last answer. Send each under a new id"
    NODE = "These nodes have no heartbeat left, and are offline until they send a whole one"
    OVERDRAWN = "These nodes hold more than their room, which a lost move or command may explain"
    POLICY = (
        "Commands may be missing, so drains and replacements are paused. Once the commands are "
        "back, set this key of the policy to false, unless one of them set it"
    )


class Losses(dict[Loss, dict[str, Json | None]]):
    """The names under each kind in the order found, each with the event to send again, if known."""

    def add(self, loss: Loss, name: str, event: Json | None = None) -> None:
        self.setdefault(loss, {})[name] = event

    def discard(self, loss: Loss, name: str) -> None:
        self.get(loss, {}).pop(name, None)
        if not self.get(loss):
            self.pop(loss, None)
