"""Where a command gets its facts: running servers, or files."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Protocol

from placerd.cli.screen import Json
from placerd.model.outputs.changes import is_ruling


@dataclass
class Extent:
    """How far a search has come, in records."""

    read: int = 0
    total: int = 0
    gap: str = ""
    """What it could not look at."""


class Source(Protocol):
    @property
    def is_live(self) -> bool: ...

    async def health(self) -> Json:
        """What `/readyz` says: `ok`, `cell`, `role`, `problems` and `pause_moves`."""

    async def stamp(self) -> Json:
        """The `owner` and `labels` that a daemon puts on this token's requests; or nothing."""

    async def ask(self, type: str, **fields: object) -> Json:
        """The answer to a valid question."""

    async def send(self, event: Json, outlast_wait: bool = False) -> Json | None:
        """The answer to an event, or None for a node's report."""

    async def latest_decision(self, workload: str, generation: int, depth: int) -> Json | None:
        """The last among about `depth` records, or else the one numbered `generation`."""

    async def request_of(self, decision: Json, depth: int) -> Json | None:
        """The event that a decision answers."""

    async def dead_letters(self, count: int) -> list[Json]:
        """The last few, oldest first."""

    def past(self, since_ms: int, extent: Extent) -> AsyncGenerator[Json, None]:
        """The records of the decisions topic up to now, in order, once each."""

    def news(self, after: int | None) -> AsyncGenerator[Json, None]:
        """Decisions and risks. Without `after`, from now or from the start of the files."""


def is_decision(output: Json) -> bool:
    """A repeated id's answer explains nothing, and an invalid request decided nothing."""
    is_news = not output.get("duplicate") and output.get("outcome") != "invalid"
    return is_ruling(output) and is_news
