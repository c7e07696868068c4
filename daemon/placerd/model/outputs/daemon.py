"""What a daemon says of itself over HTTP, and its list of recent decisions."""

from typing import Literal

from typing_extensions import TypedDict

from placerd.model.outputs.parts import Authored, Tally, Time


class Condition(TypedDict):
    cell: str
    role: Literal["starting", "standby", "leader", "stopping"]
    problems: dict[str, str]
    """The cause of each."""
    pause_moves: bool | None
    """Null until it has the cell."""


class Probe(Condition):
    """The answer to a health check."""

    ok: bool


class Caller(TypedDict):
    name: str | None
    """That of its token."""
    role: Literal["read", "write", "admin"]
    owner: str | None
    labels: dict[str, str]
    """Those that are laid over its workloads' own."""


class DaemonStatus(Condition):
    """How a daemon is, and what the caller may do."""

    may_write: bool
    has_token: bool
    """Whether the daemon has any."""
    caller: Caller
    tokens_problem: str | None
    """Why `tokens_file` is not in force as it is now."""
    time: Time


class DecisionSummary(Authored):
    seq: Tally
    time: Time
    workload: str | None
    cause: str
    outcome: str
    why: str


class RecentDecisions(TypedDict):
    """The latest decisions, newest first."""

    decisions: list[DecisionSummary]
    unread: Tally
    """How many records are still to be searched. Ask again for more."""
    more: bool
    """Whether there may be older ones."""
    skipped: Tally
    """How many records came too fast to be read."""
