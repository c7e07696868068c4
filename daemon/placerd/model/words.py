"""The fixed words of outputs and metrics."""

from enum import StrEnum, auto


class Cause(StrEnum):
    """Why a decision was made."""

    # Within one priority, what nobody asked for is done in this order.
    REQUEST = auto()
    COMPLETED = auto()
    EXPIRED = auto()
    PREEMPTED = auto()
    MOVE = auto()
    REBALANCE = auto()
    HANDOVER = auto()
    FENCE = auto()
    RETRY = auto()
    DRAIN = auto()
    NODE_LOSS = auto()
    CARD_LOSS = auto()  # its decisions say `node_loss`
    ROLLOUT = auto()
    RESERVATION = auto()  # no decision has it
    WAIT = auto()
    FLEET = auto()


PUBLISHED_CAUSES = tuple(each for each in Cause if each not in (Cause.CARD_LOSS, Cause.RESERVATION))


class Outcome(StrEnum):
    PLACED = auto()
    REJECTED = auto()
    WAITING = auto()
    CANCELLED = auto()
    RELEASED = auto()
    APPLIED = auto()
    INVALID = auto()


class Level(StrEnum):
    """How grave a risk is."""

    CRITICAL = auto()
    WARN = auto()
    INFO = auto()

    def at_most(self, highest: "Level") -> "Level":
        return max(self, highest, key=list(Level).index)


class RolloutState(StrEnum):
    ROLLING = auto()
    PAUSED = auto()
    HALTED = auto()


class Goal(StrEnum):
    """What a rebalance of the fleet is for."""

    MEND = auto()
    CONSOLIDATE = auto()
    LEVEL = auto()
    FIT = auto()


class Reason(StrEnum):
    """Why a request was rejected, where that is not the name of a check."""

    UNKNOWN_PROFILE = auto()
    UNKNOWN_NODE = auto()
    UNKNOWN_WORKLOAD = auto()
    UNMOVABLE = auto()
    PINNED = auto()
    OWNER = auto()
    SYNC_SET = auto()
    QUOTA = auto()
    BUDGET = auto()
    TOO_LARGE = auto()
    TOO_FEW_NODES = auto()
    CELL_FULL = auto()
    IF_GENERATION = auto()
    IF_PLAN = auto()
    WAIT_EXPIRED = auto()
    ERROR = auto()
    NO_NODES = auto()
    OTHER_RESOURCE = auto()
    OTHER = auto()
